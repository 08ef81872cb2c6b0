"""Evaluates the classifier of a grouped table."""
