"""The base model: a mixed logistic regression on a polynomial basis and boosted trees."""
