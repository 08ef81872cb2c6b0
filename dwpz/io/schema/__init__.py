"""What each column of an event table holds, and its cells as values of that kind."""
