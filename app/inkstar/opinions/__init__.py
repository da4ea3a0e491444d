"""Aspect-based opinion mining: (aspect, opinion, polarity) triples, the tags that group them, and quotes."""
