"""The process that rebuilds the model."""
