"""The model classes of each preset."""

from typing import Literal, NamedTuple

from inkstar.criteria.base import CriteriaModel
from inkstar.criteria.multitask.model import MultiTaskCriteriaModel
from inkstar.criteria.svr.model import SvrCriteriaModel
from inkstar.recommend.base import Recommender
from inkstar.recommend.hybrid import HybridRecommender
from inkstar.recommend.knn_baseline import KnnBaselineRecommender
from inkstar.sentiment.base import SentimentModel
from inkstar.sentiment.linear.model import SelfTrainedSentimentModel
from inkstar.sentiment.selc.model import SelcModel

PresetName = Literal["default", "paper"]


class Preset(NamedTuple):
    sentiment: type[SentimentModel]
    criteria: type[CriteriaModel]
    recommender: type[Recommender]


PRESETS = {
    "default": Preset(SelfTrainedSentimentModel, MultiTaskCriteriaModel, HybridRecommender),
    "paper": Preset(SelcModel, SvrCriteriaModel, KnnBaselineRecommender),
}
