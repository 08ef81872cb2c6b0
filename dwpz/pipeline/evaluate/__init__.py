"""Refits without some of the data, and scores the result on it."""
