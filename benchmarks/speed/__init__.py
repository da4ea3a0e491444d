"""Speed benchmarks of Inkstar beside a baseline built from common libraries. Run them with `make bench`."""
