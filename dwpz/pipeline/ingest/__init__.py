"""From tables to a snapshot in the store."""
