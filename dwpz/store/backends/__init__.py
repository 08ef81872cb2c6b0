"""The places where a store's files can live, each with its job lock."""
