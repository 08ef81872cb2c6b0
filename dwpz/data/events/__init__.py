"""Events as a store holds them, and how they become what a model reads."""
