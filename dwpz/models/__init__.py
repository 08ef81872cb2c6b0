"""The mathematics: arrays in, arrays out. Knows no files, ids, Dask or click."""
