"""Splits of a log, baselines and metrics."""
