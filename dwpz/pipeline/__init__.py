"""Jobs that write to a store, as tasks over partitions."""
