"""A log of any size as typed events: plan from a sample, read the pieces side by side, check the tallies."""
