"""The chance of a like: a factorization, corrected by Parzen sums over own and other users' residuals."""
