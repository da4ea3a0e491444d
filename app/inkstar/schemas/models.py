"""Requests and responses for models, the lexicon and criteria."""

from datetime import datetime
from typing import Annotated, TypedDict

from pydantic import ConfigDict, Field

from inkstar import limits
from inkstar.data.records import Label, Record, Title
from inkstar.pipeline.presets import PresetName
from inkstar.recommend.base import RatingSource
from inkstar.schemas.common import QueryParams, add_example
from inkstar.store.rebuilds import RebuildKind

ServingVersion = Annotated[int, Field(description="The serving model; 0 before the first rebuild")]
CriterionName = Annotated[str, Field(description="The criterion's name")]


class LexiconParams(QueryParams):
    polarity: Label | None = Field(None, description="Only phrases with this polarity")
    contains: Title | None = Field(None, description="Only phrases that contain this text")
    n: int = Field(100, ge=1, le=limits.MAX_LIST_ITEMS, description="Maximum number of phrases")
    offset: int = Field(0, ge=0, le=limits.MAX_LIST_OFFSET, description="Number of phrases to skip")


class LexiconWord(TypedDict):
    """A phrase that the sentiment model learned."""

    text: Annotated[str, Field(description="The phrase")]
    weight: Annotated[float, Field(description="Its sentiment weight; the sign is its polarity")]
    reviews: Annotated[int, Field(description="Number of training reviews that contain it")]
    seeded: Annotated[bool, Field(description="Whether the lexicon contained it before training")]


@add_example(model_version=3, total=1, words=[{"text": "断触", "weight": -1.4, "reviews": 37, "seeded": False}])
class LexiconResponse(TypedDict):
    model_version: ServingVersion
    total: Annotated[int, Field(description="Number of matching phrases on all pages")]
    words: Annotated[list[LexiconWord], Field(description="The requested page, by descending absolute weight")]


@add_example(name="屏幕", declared=["屏幕"], words=["屏幕", "显示"], rated_reviews=0, categories=[])
class CriterionResponse(TypedDict):
    name: CriterionName
    declared: Annotated[list[str], Field(description="The keywords from the API or a built-in set")]
    words: Annotated[list[str], Field(description="The declared and the learned keywords")]
    rated_reviews: Annotated[int, Field(description="Number of training reviews with an explicit rating for it")]
    categories: Annotated[list[str], Field(description="The item categories that it applies to; empty for all items")]


class CriterionListResponse(TypedDict):
    model_version: ServingVersion
    criteria: Annotated[list[CriterionResponse], Field(description="The declared and the learned criteria")]


class ModelResponse(TypedDict):
    """A model, with the metrics that its last full rebuild measured."""

    model_version: Annotated[int, Field(description="The model's version; 0 before the first rebuild")]
    preset: Annotated[PresetName, Field(description="The PRESET setting that it was built with")]
    ratings: Annotated[RatingSource, Field(description="The RATINGS setting that it was built with")]
    reviews: Annotated[int, Field(description="Number of reviews that it contains")]
    events: Annotated[int, Field(description="Number of events that it contains, without impressions")]
    sentiment: Annotated[dict[str, float], Field(description="Training metrics of the sentiment model, by name")]
    recommender: Annotated[dict[str, float], Field(description="Validation metrics of the recommender, by name")]


class StoredModel(ModelResponse):
    """A stored model, with the metrics that its last full rebuild measured."""

    kind: Annotated[RebuildKind, Field(description="The kind of rebuild that published it")]
    created_at: Annotated[datetime, Field(description="When it was published")]


class ModelListResponse(TypedDict):
    active_version: ServingVersion
    pinned_version: Annotated[int | None, Field(description="The pinned model; null while the newest one serves")]
    models: Annotated[list[StoredModel], Field(description="The stored models, newest first")]


class ModelPinRequest(Record):
    version: int = Field(ge=1, le=2**53, strict=True, description="A `model_version` from `GET /models`")

    model_config = ConfigDict(json_schema_extra={"examples": [{"version": 3}]})


@add_example(name="屏幕", words=["屏幕", "显示", "分辨率"])
class CriterionDeclarationResponse(TypedDict):
    name: CriterionName
    words: Annotated[list[str], Field(description="The declared keywords")]
