"""A model for people to look at."""
