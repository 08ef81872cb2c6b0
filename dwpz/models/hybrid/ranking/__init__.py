"""Learns from the latest events of a log how to weigh the evidence for each candidate, and ranks the candidates."""
