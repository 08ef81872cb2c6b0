"""Item tables: ids, titles and typed columns."""
