"""Aspect-based sentiment: a rating for each criterion (aspect) of a review."""
