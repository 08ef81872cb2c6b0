"""Grouped tables: labelled rows, each from one set."""
