"""Jobs that write to a store, and the only importer of distributed."""
