"""Labelled rows from several sets, as every classifier is given them."""
