"""The default classifier for grouped tables."""
