"""Run the text models over any number of reviews, one chunk at a time. The API and the worker both use this."""

from collections.abc import Iterable, Iterator

import numpy as np

from inkstar.criteria.base import CriteriaModel, Mentions, ReviewBatch
from inkstar.criteria.mentions import parse_with_model
from inkstar.data.corpus import Corpus, Documents
from inkstar.numeric.arrays import Ints, concatenate_columns
from inkstar.opinions.extraction import extract_opinions
from inkstar.opinions.tags import NO_TAG_ROWS, TagRows, list_review_tags
from inkstar.parallel.chunks import ChunkMap, serial_map
from inkstar.sentiment.base import EvidenceSpans, SentimentModel, SentimentPredictions
from inkstar.sentiment.lexicon_scoring import ParsedBatch
from inkstar.sentiment.linear.evidence import find_evidence_spans
from inkstar.sentiment.linear.model import SelfTrainedSentimentModel
from inkstar.text.batching import split_batches

CHUNK_CHARACTERS = 250_000
SIGN_BY_POLARITY = np.array([0.0, 1.0, -1.0, 0.0])
REVIEW_OVERHEAD = 16  # the fixed cost of a review, in characters


def split_chunks(documents: Documents) -> list[slice]:
    """Return row slices of about CHUNK_CHARACTERS characters, so that memory use is independent of text length."""
    return split_batches(documents, CHUNK_CHARACTERS, REVIEW_OVERHEAD)


def predict_sentiment(
    model: SentimentModel, documents: Documents, chunk_map: ChunkMap = serial_map
) -> SentimentPredictions:
    chunks = (documents.take(rows) for rows in split_chunks(documents))
    return SentimentPredictions(*concatenate_columns(chunk_map(_predict_chunk, model, chunks)))


def predict_parsed(model: SentimentModel, documents: Documents, parsed: ParsedBatch) -> SentimentPredictions:
    """Predict one batch. The default model reuses `parsed`, which is the result of `parse_with_model`."""
    return model.predict_parsed(parsed) if isinstance(model, SelfTrainedSentimentModel) else model.predict(documents)


def find_parsed_evidence(
    model: SentimentModel, documents: Documents, parsed: ParsedBatch, polarity: Ints
) -> EvidenceSpans:
    """Find the evidence of one batch. The default model reuses `parsed`, and the uncorrected `polarity`."""
    if not isinstance(model, SelfTrainedSentimentModel):
        return model.find_evidence(documents)
    return find_evidence_spans(parsed, model.linear_model, model.learned_lexicon.ngram_keys, SIGN_BY_POLARITY[polarity])


def predict_and_tag(
    model: SentimentModel, corpus: Corpus, chunk_map: ChunkMap = serial_map
) -> tuple[SentimentPredictions, TagRows]:
    """Return the corrected predictions and the tags of `corpus`. The default model parses each review once for both."""
    row_slices = split_chunks(corpus.documents)
    parts = chunk_map(_predict_and_tag_chunk, model, (corpus.documents.take(rows) for rows in row_slices))
    predictions, tags = _concatenate_parts(parts, row_slices)
    return predictions.apply_corrections(corpus.corrections), tags


def iterate_review_batches(
    corpus: Corpus, predictions: SentimentPredictions, row_slices: list[slice]
) -> Iterator[ReviewBatch]:
    """Yield the input of a criteria model for each slice of `corpus`."""
    for rows in row_slices:
        categories = [corpus.categories[item] for item in corpus.items[rows].tolist()]
        yield ReviewBatch(corpus.documents.take(rows), predictions.take(rows), categories)


def find_mentions(
    criteria: CriteriaModel,
    sentiment: SentimentModel,
    corpus: Corpus,
    predictions: SentimentPredictions,
    chunk_map: ChunkMap = serial_map,
) -> Mentions:
    """Return the criterion mentions of all reviews, with `review` as a row index into `corpus`."""
    row_slices = split_chunks(corpus.documents) if criteria.names else [slice(0, 0)]
    batches = iterate_review_batches(corpus, predictions, row_slices)
    parts = chunk_map(_find_chunk_mentions, (criteria, sentiment), batches)
    shifted = (part._replace(review=part.review + rows.start) for part, rows in zip(parts, row_slices, strict=True))
    return Mentions(*concatenate_columns(shifted))


def _predict_chunk(model: SentimentModel, documents: Documents) -> SentimentPredictions:
    return model.predict(documents)


def _predict_and_tag_chunk(model: SentimentModel, documents: Documents) -> tuple[SentimentPredictions, TagRows]:
    row_slices = split_batches(documents)
    return _concatenate_parts((_predict_and_tag_batch(model, documents.take(rows)) for rows in row_slices), row_slices)


def _predict_and_tag_batch(model: SentimentModel, documents: Documents) -> tuple[SentimentPredictions, TagRows]:
    if not len(documents):
        return model.predict(documents), NO_TAG_ROWS
    parsed = parse_with_model(documents, model)
    predictions = predict_parsed(model, documents, parsed)
    return predictions, list_review_tags(extract_opinions(parsed), predictions.score)


def _concatenate_parts(
    parts: Iterable[tuple[SentimentPredictions, TagRows]], row_slices: list[slice]
) -> tuple[SentimentPredictions, TagRows]:
    predictions, tags = zip(*parts, strict=True)
    shifted = (part._replace(review=part.review + rows.start) for part, rows in zip(tags, row_slices, strict=True))
    return SentimentPredictions(*concatenate_columns(predictions)), TagRows(*concatenate_columns(shifted))


def _find_chunk_mentions(models: tuple[CriteriaModel, SentimentModel], batch: ReviewBatch) -> Mentions:
    criteria, sentiment = models
    return criteria.find_mentions(batch, sentiment)
