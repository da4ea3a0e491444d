"""Sparse item-item similarity matrices. Row i holds the items that an interaction with item i supports."""
