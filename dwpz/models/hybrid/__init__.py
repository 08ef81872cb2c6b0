"""The default model: Parzen sums that correct a low-rank start, blended and ranked as a holdout teaches."""
