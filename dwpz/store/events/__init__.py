"""How an event log lies in a store."""
