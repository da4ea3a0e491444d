"""Run the text models on texts or stored reviews, and format their predictions."""

from collections.abc import Iterator, Sequence

import numpy as np

from inkstar import limits
from inkstar.criteria.base import CriterionRating, ReviewBatch
from inkstar.criteria.mentions import parse_with_model
from inkstar.data.corpus import TEXT_FIELDS, Corpus, Documents
from inkstar.data.records import DataSettings
from inkstar.data.scale import Scale
from inkstar.opinions.extraction import Opinions, extract_opinions, locate_opinions
from inkstar.pipeline.corpus_builder import build_corpus, locate_span
from inkstar.pipeline.inference import REVIEW_OVERHEAD, find_parsed_evidence, predict_parsed
from inkstar.pipeline.training import TextModels
from inkstar.runtime.context import Runtime
from inkstar.runtime.model_cache import ModelCache
from inkstar.schemas.sentiment import (
    CriterionSentiment,
    Evidence,
    Opinion,
    PolarityName,
    SentimentResponse,
    SkipReasonName,
    TextFieldName,
    TextSpan,
)
from inkstar.sentiment.base import EvidenceSpans, Polarity, SentimentPredictions
from inkstar.sentiment.lexicon_scoring import ParsedBatch
from inkstar.service.statistics import format_rating, round_values
from inkstar.store.reviews import StoredReview
from inkstar.text.batching import split_batches

POLARITY_NAMES: tuple[PolarityName, ...] = ("unknown", "positive", "negative", "neutral")
REASON_NAMES: tuple[SkipReasonName | None, ...] = (None, "empty", "placeholder", "reply", "advert", "language")
FIELD_NAMES: tuple[TextFieldName, ...] = ("text", "pros", "cons")  # indexed like TEXT_FIELDS
SCORE_DIGITS = 4
type WeightedSpan = tuple[int, int, int, float]  # field index, start, end, weight


def analyze_texts(
    runtime: Runtime, texts: Sequence[str], *, evidence: bool, criteria: bool, opinions: bool = False
) -> list[SentimentResponse]:
    cache = runtime.get_current_cache()
    return analyze_texts_with_cache(cache, texts, evidence=evidence, criteria=criteria, opinions=opinions)


def analyze_texts_with_cache(
    cache: ModelCache, texts: Sequence[str], *, evidence: bool, criteria: bool, opinions: bool
) -> list[SentimentResponse]:
    zeros = np.zeros(len(texts), np.int32)
    corpus = Corpus(
        documents=Documents.from_texts(texts),
        users=zeros,
        items=zeros,
        times=zeros,
        explicit_ratings=np.full(len(texts), np.nan, np.float32),
        corrections=zeros,
        criteria=[None] * len(texts),
        titles=[""],
        categories=[()],
    )
    version = cache.snapshot.metadata.version
    return analyze_corpus(
        cache.models, corpus, cache.data_settings, version, evidence=evidence, criteria=criteria, opinions=opinions
    )


def analyze_reviews(
    cache: ModelCache, reviews: Sequence[StoredReview], *, evidence: bool, criteria: bool, opinions: bool = False
) -> list[SentimentResponse]:
    corpus = build_corpus(reviews, cache.catalogue, cache.data_settings)
    version = cache.snapshot.metadata.version
    results = analyze_corpus(
        cache.models, corpus, cache.data_settings, version, evidence=evidence, criteria=criteria, opinions=opinions
    )
    for result, review in zip(results, reviews, strict=True):
        result["review_id"] = review.row.id
        result["corrected"] = review.row.label is not None
        if review.row.title:
            _relocate_spans(result, review)
    return results


def analyze_corpus(
    models: TextModels,
    corpus: Corpus,
    data_settings: DataSettings,
    model_version: int,
    *,
    evidence: bool,
    criteria: bool,
    opinions: bool = False,
) -> list[SentimentResponse]:
    """Return a result per review. Each of the three flags adds the response field of its name."""
    scale = data_settings.rating_scale
    if not len(corpus) or not (evidence or criteria or opinions):
        return format_predictions(models.predict_sentiment(corpus), scale, model_version)
    results = []
    for rows in split_batches(corpus.documents, review_overhead=REVIEW_OVERHEAD):
        batch = corpus.take(rows)
        documents = batch.documents
        # Parsing is most of the cost of a small batch, so all models share it.
        parsed = parse_with_model(documents, models.sentiment)
        uncorrected = predict_parsed(models.sentiment, documents, parsed)
        predictions = uncorrected.apply_corrections(batch.corrections)
        batch_results = format_predictions(predictions, scale, model_version)
        if evidence:
            spans = find_parsed_evidence(models.sentiment, documents, parsed, uncorrected.polarity)
            for result, phrases in zip(batch_results, _format_evidence(documents, spans), strict=True):
                result["evidence"] = phrases if result["reason"] is None else []
        if criteria:
            criterion_maps = _rate_criteria(models, batch, predictions, parsed, data_settings.criteria_scale)
            for result, ratings in zip(batch_results, criterion_maps, strict=True):
                result["criteria"] = ratings
        if opinions:
            opinion_lists = _format_opinions(documents, extract_opinions(parsed, predictions.score))
            for result, review_opinions in zip(batch_results, opinion_lists, strict=True):
                result["opinions"] = review_opinions
        results += batch_results
    return results


def format_predictions(predictions: SentimentPredictions, scale: Scale, version: int) -> list[SentimentResponse]:
    # Rounding must not remove the sign of a score that is close to zero.
    min_magnitude = 10.0**-SCORE_DIGITS
    scores = np.where(predictions.score < 0, np.minimum(predictions.score, -min_magnitude), predictions.score)
    scores = np.where(predictions.polarity == Polarity.POSITIVE, np.maximum(scores, min_magnitude), scores)
    virtual_ratings = round_values(scale.denormalize_rating(predictions.rating.clip(-1, 1)), 2)
    return [
        {
            "polarity": POLARITY_NAMES[polarity],
            "score": score,
            "stars": virtual_rating,
            "reason": REASON_NAMES[reason],
            "model_version": version,
        }
        for polarity, score, virtual_rating, reason in zip(
            predictions.polarity.tolist(),
            round_values(scores, SCORE_DIGITS),
            virtual_ratings,
            predictions.reason.tolist(),
            strict=True,
        )
    ]


def relocate_span(span: TextSpan, review: StoredReview) -> str:
    """Update `span` from the models' text, whose first line is the title, to a field of `review`. Return its text."""
    field, span["start"], span["end"] = locate_span(review.row.title, span["field"], span["start"], span["end"])
    if field == "title":
        span["field"] = "title"
    text: str = getattr(review.row, field)
    return text[span["start"] : span["end"]]


def _relocate_spans(result: SentimentResponse, review: StoredReview) -> None:
    for phrase in _iter_evidence(result):
        phrase["text"] = relocate_span(phrase, review)
    for opinion in result.get("opinions", ()):
        relocate_span(opinion, review)


def _iter_evidence(result: SentimentResponse) -> Iterator[Evidence]:
    yield from result.get("evidence", ())
    for criterion in result.get("criteria", {}).values():
        yield from criterion["evidence"]


def _rate_criteria(
    models: TextModels, corpus: Corpus, predictions: SentimentPredictions, parsed: ParsedBatch, scale: Scale
) -> Iterator[dict[str, CriterionSentiment]]:
    categories = [corpus.categories[item] for item in corpus.items.tolist()]
    batch = ReviewBatch(corpus.documents, predictions, categories, parsed)
    for row, inferred in enumerate(models.criteria.predict_ratings(batch, models.sentiment)):
        explicit = corpus.criteria[row] or {}
        ratings = {name: CriterionRating(rating, []) for name, rating in explicit.items()} | inferred
        yield {
            name: {
                "stars": format_rating(explicit.get(name, rating), scale),
                "source": "given" if name in explicit else "inferred",
                "mentioned": bool(clauses),
                "evidence": _format_spans(corpus.documents, row, clauses, limits.MAX_CRITERION_CLAUSES),
            }
            for name, (rating, clauses) in ratings.items()
        }


def _format_opinions(documents: Documents, opinions: Opinions) -> list[list[Opinion]]:
    fields = (documents.text, documents.pros, documents.cons)
    results: list[list[Opinion]] = [[] for _ in range(len(documents))]
    columns = (column.tolist() for column in locate_opinions(opinions))
    for row, field, start, end, aspect_start, aspect_end, is_negative in zip(*columns, strict=True):
        if len(results[row]) < limits.MAX_OPINIONS:
            text = fields[field][row]
            opinion: Opinion = {
                "aspect": text[aspect_start:aspect_end] or None,
                "opinion": text[start:end],
                "polarity": "negative" if is_negative else "positive",
                "field": FIELD_NAMES[field],
                "start": min(start, aspect_start),
                "end": max(end, aspect_end),
            }
            results[row].append(opinion)
    return results


def _format_evidence(documents: Documents, evidence: EvidenceSpans) -> list[list[Evidence]]:
    spans_by_row: list[list[WeightedSpan]] = [[] for _ in range(len(documents))]
    columns = (column.tolist() for column in evidence)
    for row, field, start, end, weight in zip(*columns, strict=True):
        spans_by_row[row].append((field, start, end, weight))
    return [_format_spans(documents, row, spans, limits.MAX_EVIDENCE_PHRASES) for row, spans in enumerate(spans_by_row)]


def _format_spans(documents: Documents, row: int, spans: Sequence[WeightedSpan], max_count: int) -> list[Evidence]:
    """Past `max_count`, keep the spans with the highest and the lowest weights, in their original order."""
    if len(spans) > max_count:
        order = np.argsort([weight for _, _, _, weight in spans], kind="stable").tolist()
        half_count = max_count // 2
        spans = [spans[index] for index in sorted(order[:half_count] + order[-half_count:])]
    return [_format_span(documents, row, *span) for span in spans]


def _format_span(documents: Documents, row: int, field: int, start: int, end: int, weight: float) -> Evidence:
    text = getattr(documents, TEXT_FIELDS[field])[row][start:end]
    return {"field": FIELD_NAMES[field], "start": start, "end": end, "text": text, "weight": round(float(weight), 3)}
