"""Where tasks run: in this process or on Dask. The only importer of distributed."""
