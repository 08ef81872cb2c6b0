"""The tables and conditions that come with a question: pairs, histories and filters."""
