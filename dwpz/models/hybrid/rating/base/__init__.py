"""The base model: what all users' ratings and the items' content say before any kernel is applied."""
