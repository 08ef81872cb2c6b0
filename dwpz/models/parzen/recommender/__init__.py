"""The model of Peltonen and Kaski, as a recommender."""
