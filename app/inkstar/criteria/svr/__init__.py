"""The `paper` criteria model: support vector regression, after Shimada and Endo (2008)."""
