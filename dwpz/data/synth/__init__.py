"""Made-up data whose structure is known."""
