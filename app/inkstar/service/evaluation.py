"""Run the evaluation suites on the database's records, or on files."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from inkstar.data.corpus import Corpus
from inkstar.data.events import EventColumns
from inkstar.data.interactions import Events
from inkstar.data.records import SCALE_NAMES
from inkstar.errors import InvalidInputError
from inkstar.evaluation.criteria_experiments import run_criteria_experiments
from inkstar.evaluation.event_ranking import run_event_evaluation
from inkstar.evaluation.filtering_experiments import run_filtering_experiments
from inkstar.evaluation.ranking import run_ranking_evaluation
from inkstar.evaluation.selc_experiments import run_selc_experiments
from inkstar.evaluation.tables import Table
from inkstar.numeric.arrays import concatenate_columns
from inkstar.parallel.pools import open_chunk_pool
from inkstar.pipeline.config import ModelConfig
from inkstar.pipeline.event_index import EMPTY_COLUMNS, EventTypeTable, convert_single_events
from inkstar.pipeline.file_corpus import Dataset
from inkstar.pipeline.presets import PRESETS
from inkstar.runtime.training_data import read_all_reviews
from inkstar.settings import Settings, load_settings
from inkstar.store.event_columns import iter_event_columns
from inkstar.store.event_types import read_event_types
from inkstar.store.opening import open_database
from inkstar.store.scales import load_data_settings
from inkstar.store.state import read_state

Suite = Literal["ranking", "events", "selc", "filtering", "criteria"]
REQUIRED_DATA = {
    "ranking": "reviews at several dates",
    "events": "events at several dates",
    "selc": "reviews with both text and real stars",
    "filtering": "users with several reviews each",
    "criteria": "reviews with stars per criterion",
}


class EvaluationData(NamedTuple):
    corpus: Corpus
    events: Events | None  # one row per event: aggregated rows could not be split by date


def adopt_stored_scales(settings: Settings) -> Settings:
    """Return a copy of `settings` in which the database's scales are configured."""
    data_settings = load_data_settings(settings)
    return load_settings(**dict(settings) | {name: getattr(data_settings, name) for name in SCALE_NAMES})


def read_stored_data(settings: Settings) -> EvaluationData:
    """`settings` must come from `adopt_stored_scales`."""
    with open_database(settings) as database, database.begin_read() as connection:
        state = read_state(connection)
        corpus = read_all_reviews(connection, state, settings.data_settings).corpus
        columns = EventColumns(*concatenate_columns([EMPTY_COLUMNS, *iter_event_columns(connection, state.next_event)]))
        events = convert_single_events(columns, EventTypeTable.from_types(read_event_types(connection)))
    if not len(corpus) and not events:
        raise InvalidInputError("the database holds no reviews or events: import some, or name a FILE to evaluate")
    return EvaluationData(corpus, events)


def convert_dataset(dataset: Dataset) -> EvaluationData:
    events = convert_single_events(dataset.events, dataset.event_types)
    if not len(dataset.reviews.corpus) and not events:
        raise InvalidInputError("the file holds no reviews or events")
    return EvaluationData(dataset.reviews.corpus, events)


def select_suites(data: EvaluationData, requested: Suite | Literal["all"] | None) -> list[Suite]:
    if requested and requested != "all":
        return [requested]
    is_selected: dict[Suite, bool] = {
        "ranking": len(data.corpus) > 0,
        "events": data.events is not None,
        "selc": requested == "all",
        "filtering": requested == "all",
        "criteria": requested == "all" or any(data.corpus.criteria),
    }
    return [suite for suite in is_selected if is_selected[suite]]


def run_suites(
    data: EvaluationData, settings: Settings, suites: Sequence[Suite], count: int, split_at: int | None
) -> Iterator[list[Table] | str]:
    """Yield each suite's tables, or the reason why `data` cannot support it."""
    corpus = data.corpus
    custom_lexicon = ModelConfig.from_settings(settings).custom_lexicon
    with open_chunk_pool() as chunk_map:

        def run_event_suite() -> list[Table]:
            if not data.events:
                return []
            return run_event_evaluation(
                corpus,
                data.events,
                PRESETS[settings.preset],
                source=settings.ratings,
                custom_lexicon=custom_lexicon,
                count=count,
                split_at=split_at,
                chunk_map=chunk_map,
            )

        runners: dict[Suite, Callable[[], list[Table]]] = {
            "ranking": lambda: run_ranking_evaluation(
                corpus,
                PRESETS[settings.preset],
                rating_scale=settings.rating_scale,
                source=settings.ratings,
                custom_lexicon=custom_lexicon,
                count=count,
                split_at=split_at,
                chunk_map=chunk_map,
            ),
            "events": run_event_suite,
            "selc": lambda: run_selc_experiments(corpus, settings.rating_scale, custom_lexicon, chunk_map),
            "filtering": lambda: run_filtering_experiments(
                corpus, source=settings.ratings, custom_lexicon=custom_lexicon, chunk_map=chunk_map
            ),
            "criteria": lambda: run_criteria_experiments(corpus, settings.criteria_scale, chunk_map),
        }
        for suite in suites:
            try:
                tables = runners[suite]() if len(corpus) or suite == "events" else []
                yield tables or f"it needs more {REQUIRED_DATA[suite]}"
            except InvalidInputError as error:
                yield error.detail
