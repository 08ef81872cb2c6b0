"""The Parzen correction of the base model, with bandwidths and weights for each user."""
