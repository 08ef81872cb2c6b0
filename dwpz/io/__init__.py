"""Reads and writes tables: file formats, schema inference, databases and exports."""
