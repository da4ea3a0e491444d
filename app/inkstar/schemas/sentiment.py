"""Requests and responses of sentiment analysis."""

from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import ConfigDict, Field

from inkstar import limits
from inkstar.data.records import Record, Text
from inkstar.schemas.common import ModelVersion, add_example

PolarityName = Literal["unknown", "positive", "negative", "neutral"]
BinaryPolarityName = Literal["positive", "negative"]
SkipReasonName = Literal["empty", "placeholder", "reply", "advert", "language"]
TextFieldName = Literal["title", "text", "pros", "cons"]


class TextSpan(TypedDict):
    """A part of one field of a review."""

    field: Annotated[TextFieldName, Field(description="The field that contains the span")]
    start: Annotated[int, Field(description="Offset of the first character, in code points of the field as sent")]
    end: Annotated[int, Field(description="Offset after the last character")]


class Evidence(TextSpan):
    """A phrase that contributed to a prediction."""

    text: Annotated[str, Field(description="The phrase, as sent")]
    weight: Annotated[float, Field(description="Its sentiment, from -1 to 1")]


class Opinion(TextSpan):
    """What a text says about one aspect. The span covers the opinion and its aspect."""

    aspect: Annotated[str | None, Field(description="What is judged, as sent; null if the text names nothing")]
    opinion: Annotated[str, Field(description="The words that judge it, as sent")]
    polarity: Annotated[BinaryPolarityName, Field(description="Whether the opinion is praise or a complaint")]


class CriterionSentiment(TypedDict):
    """A text's rating of one criterion."""

    stars: Annotated[float, Field(description="The rating, on CRITERIA_SCALE")]
    source: Annotated[Literal["given", "inferred"], Field(description="Whether the reviewer or the model rated it")]
    mentioned: Annotated[bool, Field(description="Whether the text mentions the criterion")]
    evidence: Annotated[list[Evidence], Field(description="The clauses that mention it")]


@add_example(
    review_id="r1",
    polarity="negative",
    score=-0.62,
    stars=1.8,
    reason=None,
    corrected=False,
    model_version=3,
    evidence=[{"field": "text", "start": 7, "end": 11, "text": "信号很差", "weight": -0.9}],
    criteria={"信号": {"stars": 1.3, "source": "inferred", "mentioned": True, "evidence": []}},
    opinions=[{"aspect": "信号", "opinion": "很差", "polarity": "negative", "field": "text", "start": 7, "end": 11}],
)
class SentimentResponse(TypedDict):
    """The sentiment of a text or of a stored review."""

    review_id: NotRequired[Annotated[str, Field(description="The id of a stored review")]]
    polarity: Annotated[PolarityName, Field(description="The predicted polarity; `reason` explains `unknown`")]
    score: Annotated[float | None, Field(description="From -1 to 1, with the decision boundary at 0")]
    stars: Annotated[float | None, Field(description="The virtual rating, on RATING_SCALE")]
    reason: Annotated[SkipReasonName | None, Field(description="Why there is no prediction")]
    corrected: NotRequired[Annotated[bool, Field(description="Whether an operator set the review's polarity")]]
    model_version: ModelVersion
    evidence: NotRequired[Annotated[list[Evidence], Field(description="The phrases behind the prediction")]]
    criteria: NotRequired[Annotated[dict[str, CriterionSentiment], Field(description="Ratings by criterion name")]]
    opinions: NotRequired[Annotated[list[Opinion], Field(description="The opinions, in the order of the text")]]


class SentimentRequest(Record):
    """Texts to analyze."""

    texts: list[Text] = Field(max_length=limits.MAX_BATCH_ENTRIES, description="The texts, in Chinese or English")
    evidence: bool = Field(False, strict=True, description="Add the phrases behind each prediction")
    criteria: bool = Field(False, strict=True, description="Add a rating per criterion")
    opinions: bool = Field(False, strict=True, description="Add each opinion with its aspect and polarity")

    model_config = ConfigDict(json_schema_extra={"examples": [{"texts": ["屏幕清晰，但是信号很差"], "evidence": True}]})


class SentimentListResponse(TypedDict):
    """The results of a batch."""

    results: Annotated[list[SentimentResponse], Field(description="One per text, in request order")]
