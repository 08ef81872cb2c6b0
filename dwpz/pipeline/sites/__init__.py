"""The commands on a grouped table."""
