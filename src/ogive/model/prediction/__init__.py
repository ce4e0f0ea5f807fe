"""Probabilities for new rows, and how well they fit the outcomes."""
