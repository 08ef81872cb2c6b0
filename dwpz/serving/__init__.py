"""Answers from a published run, without Dask."""
