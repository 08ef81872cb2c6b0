"""The Parzen sums that correct the base model."""
