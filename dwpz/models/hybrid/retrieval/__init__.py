"""Finds the items worth ranking for a person, from item-to-item tables, user neighbours and popularity."""
