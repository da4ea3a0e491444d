"""Offline evaluation: data splits, metrics, and the experiments of the two papers."""
