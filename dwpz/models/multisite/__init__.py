"""The classifier for any grouped table: a set is a user, and a row is an item that only its own set has labelled."""
