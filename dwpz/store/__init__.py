"""The only importer of zarr: layout, snapshots, runs and publishing."""
