"""`SOAK=1` turns the short, seeded fault tests into their long forms."""

import os

SOAK = os.environ.get("SOAK") == "1"


def select_count(short, long):
    return long if SOAK else short
