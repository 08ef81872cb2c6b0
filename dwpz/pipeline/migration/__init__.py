"""Converts a store of format 1, which no other code reads."""
