"""Read the package's lexicon and grammar files."""

from collections.abc import Iterator
from importlib.resources import files


def read_data_rows(name: str) -> Iterator[list[str]]:
    """Yield the rows of the file `name`.tsv, without comments and blank lines."""
    lines = files("inkstar.text").joinpath(f"{name}.tsv").read_text("utf-8").split("\n")
    return (line.split("\t") for line in lines if line and not line.startswith("# "))
