"""Placements other than a personal list: what is bought together, what is new, and whom to tell about an item."""
