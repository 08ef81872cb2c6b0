"""What a prediction is made of, as data and in words."""
