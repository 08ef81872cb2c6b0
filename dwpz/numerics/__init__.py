"""Sparse rows, compiled kernels, optimisers and seeded draws. Knows nothing of users or items."""
