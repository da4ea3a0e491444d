"""SELC, the self-supervised sentiment classifier of Zhang et al. (2013), section 4."""
