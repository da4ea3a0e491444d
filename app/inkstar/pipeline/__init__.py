"""The training order and the snapshot format."""
