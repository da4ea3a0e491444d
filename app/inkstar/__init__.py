"""Recommendations from what people write."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from inkstar.estimators.recommender import Recommender
    from inkstar.estimators.sentiment import SentimentAnalyzer
    from inkstar.evaluation.facade import evaluate_ranking, read_corpus, save_plots

__all__ = ["Recommender", "SentimentAnalyzer", "evaluate_ranking", "read_corpus", "save_plots"]
_MODULE_BY_NAME = {
    "Recommender": "inkstar.estimators.recommender",
    "SentimentAnalyzer": "inkstar.estimators.sentiment",
    "evaluate_ranking": "inkstar.evaluation.facade",
    "read_corpus": "inkstar.evaluation.facade",
    "save_plots": "inkstar.evaluation.facade",
}


def __getattr__(name: str) -> object:
    # Imported on first use: scikit-learn takes a second to load, which would slow down every command.
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return __all__
