"""Read a custom lexicon: a directory with positive.txt and negative.txt, one word per line."""

import re
from pathlib import Path

from inkstar.data.corpus import Documents
from inkstar.errors import InkstarError, SetupError
from inkstar.files.readers.decoding import open_text
from inkstar.text.normalization import normalize_documents

# A comma with no number after it is allowed, because proverbs contain one.
WEIGHT_OR_LIST = re.compile(r"\t|、|,[-+]?[\d.]+$| [-+]?\d*\.\d+$| [-+]\d+$")


def read_custom_lexicon(directory: Path) -> dict[str, float]:
    """Map each normalized word to 1 or -1. A word that is in both files is omitted."""
    positive_words = _read_words(directory / "positive.txt")
    negative_words = _read_words(directory / "negative.txt")
    unambiguous_words = sorted(positive_words ^ negative_words)
    if not unambiguous_words:
        raise SetupError(f"LEXICON: the files in {directory} contain no word that is only positive or only negative")
    return {word: 1.0 if word in positive_words else -1.0 for word in unambiguous_words}


def _read_words(path: Path) -> set[str]:
    try:
        with path.open("rb") as binary, open_text(binary) as text:
            lines = [line.strip() for line in text]
    except OSError as error:
        raise SetupError(
            f"LEXICON must be a directory with positive.txt and negative.txt, but {path} cannot be read: "
            f"{error.strerror}"
        ) from None
    except (InkstarError, UnicodeError) as error:
        raise SetupError(f"LEXICON: {path} cannot be read: {error}") from None
    raw_words = []
    for line_number, line in enumerate(lines, 1):
        if line.startswith("# "):
            continue
        if WEIGHT_OR_LIST.search(line):
            raise SetupError(f"LEXICON: line {line_number} of {path} has a weight or a list; write one word per line")
        raw_words.append(line)
    words = normalize_documents(Documents.from_texts(raw_words)).decode_sections()
    return {word.strip() for word in words} - {""}
