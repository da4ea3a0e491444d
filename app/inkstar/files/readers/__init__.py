"""One reader per file format. Each yields rows of cells under headers."""
