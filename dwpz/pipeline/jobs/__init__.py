"""Job files: a whole night's work, and how it ended."""
