"""Keeps bad data and bad runs from being served."""
