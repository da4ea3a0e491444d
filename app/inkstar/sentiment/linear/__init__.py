"""The default sentiment model: lexicon scores plus ridge regressions on n-grams, self-trained and supervised."""
