"""Recommenders: interaction data, item similarity, ranking and selection."""
