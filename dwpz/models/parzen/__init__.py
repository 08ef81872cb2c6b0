"""The Parzen engine that the models share: compiled kernels, an optimiser and a neighbour search."""
