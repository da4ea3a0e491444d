"""The evaluation functions that the top-level package exports. Their arguments are plain Python values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import get_args
from zoneinfo import ZoneInfo

from inkstar.data.corpus import Corpus
from inkstar.data.records import DataSettings, to_microseconds
from inkstar.data.scale import Scale
from inkstar.errors import InvalidInputError, SetupError
from inkstar.evaluation.ranking import run_ranking_evaluation
from inkstar.evaluation.tables import Table
from inkstar.files.lexicon import read_custom_lexicon
from inkstar.files.options import DateOrder, ReadOptions
from inkstar.parallel.chunks import serial_map
from inkstar.pipeline import file_corpus
from inkstar.pipeline.presets import PRESETS
from inkstar.recommend.base import RatingSource


@dataclass(frozen=True, slots=True)
class EvaluationCorpus:
    """A file's reviews, with the scales and the time zone in which they were read."""

    reviews: Corpus = field(repr=False)
    settings: DataSettings

    def __len__(self) -> int:
        return len(self.reviews)


def read_corpus(
    path: str | PathLike[str],
    *,
    rating_scale: str = "1-5",
    criteria_scale: str = "1-5",
    timezone: str = "UTC",
    columns: Mapping[str, str] | None = None,
    constants: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool = True,
    date_order: DateOrder | None = None,
) -> EvaluationCorpus:
    """Read the reviews of any file that `inkstar import` accepts. No database or environment variable is used.

    Args:
        rating_scale: Range of the overall ratings, such as "1-5" or "0.5-5".
        criteria_scale: Range of the ratings per criterion.
        timezone: IANA time zone of the times that have no UTC offset.
        columns: Field name to column header, for the columns that are not detected.
        constants: Field name to the value that every row gets.
        encoding: Text encoding. None detects it.
        sheet: Name of the worksheet to read.
        header: Whether the first row holds column headers.
        date_order: "dmy", "mdy" or "ymd", for ambiguous dates such as 03/04/2024.
    """
    if date_order is not None:
        _check_choice("date_order", date_order, get_args(DateOrder))
    options = ReadOptions(
        columns=columns or {},
        constants=constants or {},
        encoding=encoding,
        sheet=sheet,
        header=header,
        date_order=date_order,
        timezone=timezone,
    )
    settings = DataSettings(
        rating_scale=_parse_scale("rating_scale", rating_scale),
        criteria_scale=_parse_scale("criteria_scale", criteria_scale),
        timezone=options.parse_timezone() or ZoneInfo("UTC"),
    )
    return EvaluationCorpus(reviews=file_corpus.read_corpus(Path(path), options, settings), settings=settings)


def evaluate_ranking(
    corpus: EvaluationCorpus,
    *,
    n: int = 10,
    split_at: str | date | None = None,
    preset: str = "default",
    ratings: RatingSource = "auto",
    lexicon: str | PathLike[str] | Mapping[str, float] | None = None,
) -> list[Table]:
    """Train on the reviews before a date, test on the rest, and return the two tables of the `ranking` suite.

    Args:
        corpus: The result of `read_corpus`.
        n: Length of each recommendation list.
        split_at: Start of the test period: a date, a datetime or an ISO 8601 string. Without a UTC offset, it is in
            the corpus's time zone. None holds out about the newest 20% of the reviews.
        preset: "default" or "paper".
        ratings: Which ratings train the recommender: "auto", "virtual", "real" or "both".
        lexicon: A directory with positive.txt and negative.txt, or a mapping from word to 1 or -1.
    """
    if not isinstance(corpus, EvaluationCorpus):
        raise InvalidInputError(f"corpus must be the result of inkstar.read_corpus, got {type(corpus).__name__}")
    if n < 1:
        raise InvalidInputError(f"n must be at least 1, got {n}")
    _check_choice("preset", preset, list(PRESETS))
    _check_choice("ratings", ratings, get_args(RatingSource))
    return run_ranking_evaluation(
        corpus.reviews,
        PRESETS[preset],
        rating_scale=corpus.settings.rating_scale,
        source=ratings,
        custom_lexicon=read_custom_lexicon(Path(lexicon)) if isinstance(lexicon, str | PathLike) else lexicon,
        count=n,
        split_at=None if split_at is None else _parse_split_time(split_at, corpus.settings),
        chunk_map=serial_map,
    )


def save_plots(tables: Iterable[Table], output_directory: str | PathLike[str]) -> list[Path]:
    """Save a PNG file for each table that has a plot, creating `output_directory` if needed. Return the paths."""
    if not find_spec("matplotlib"):
        raise SetupError("save_plots requires Inkstar's `plots` extra: in a checkout, pip install '.[plots]'")
    from inkstar.evaluation import plots

    return plots.save_plots(tables, Path(output_directory))


def _check_choice(parameter: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise InvalidInputError(f"{parameter} must be one of {', '.join(choices)}, got {value!r}")


def _parse_scale(parameter: str, value: str) -> Scale:
    try:
        return Scale.parse(str(value))
    except ValueError as error:
        raise InvalidInputError(f"{parameter}: {error}") from None


def _parse_split_time(split_at: str | date, settings: DataSettings) -> int:
    """Return Unix time in seconds. `str` of a date or a datetime is in ISO 8601 format."""
    try:
        split_time = datetime.fromisoformat(str(split_at))
    except ValueError:
        raise InvalidInputError(f"split_at must be an ISO 8601 date such as 2024-06-01, got {split_at!r}") from None
    return to_microseconds(split_time, settings.timezone) // 10**6
