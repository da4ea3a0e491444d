"""Review sentiment, learned without labels: the default linear model, and SELC from the paper."""
