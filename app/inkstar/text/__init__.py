"""Text processing for Chinese and English: normalization, tokenization, lexicon matching, syntax rules and n-grams."""
