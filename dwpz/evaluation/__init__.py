"""Splits and metrics, on arrays."""
