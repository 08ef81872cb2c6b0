"""Users' tables to ids, labels and features, and results back to files."""
