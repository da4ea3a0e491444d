"""A small synthetic corpus, for trying Inkstar out."""
