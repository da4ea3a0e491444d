"""The default model's decision rule: from the lexicon score and the learned margin to a polarity and a rating."""

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.sentiment.base import SentimentPredictions, SkipReason
from inkstar.sentiment.lexicon_scoring import ParsedBatch, compute_lexicon_scores
from inkstar.sentiment.linear.calibration import convert_to_scores, interpolate_ratings
from inkstar.sentiment.linear.folds import compute_lexicon_feature
from inkstar.sentiment.linear.weights import LinearSentimentModel
from inkstar.sentiment.prediction import build_predictions
from inkstar.text.language import Language

NEUTRAL_MARGIN = 0.03
NEUTRAL_SCORE_FACTOR = 0.1  # a neutral review keeps its sign, but its score stays near 0
MIN_LEARNED_MARGIN = 0.35  # for learned features to decide without, or against, the lexicon
MIN_VOCABULARY_COVERAGE = 0.3  # below this, a text in Language.OTHER is not in the language of the training data
MAX_SHORT_TOKENS = 16
MIN_CLEAR_DECISIVE_SCORE = 0.2
MIN_CLEAR_UNANIMOUS_SCORE = 0.6
MIN_NEGATIVE_RATING_SHARE = 0.8  # of the score
MIN_POSITIVE_RATING_SHARE = 0.5


def _is_supported(batch: ParsedBatch, model: LinearSentimentModel, model_index: Ints, has_lexicon: Bools) -> Bools:
    """Return which reviews are in a language that has a lexicon, or that was learned from ratings."""
    is_supervised = ~has_lexicon & model.has_both_classes[model_index]
    if not is_supervised.any():
        return has_lexicon
    return has_lexicon | (is_supervised & (model.compute_vocabulary_coverage(batch) >= MIN_VOCABULARY_COVERAGE))


def _is_clear(batch: ParsedBatch, lexicon_score: Floats) -> Bools:
    """Return which reviews have strong opinions of one sign, or a definite one in a short text or a follow-up."""
    strength = np.abs(lexicon_score)
    is_decisive = batch.token_count <= MAX_SHORT_TOKENS
    is_decisive[batch.tokens.review[batch.spans.start[batch.spans.is_overridden]]] = True
    mask: Bools = is_decisive & (strength >= MIN_CLEAR_DECISIVE_SCORE)
    mask |= (batch.positive_score * batch.negative_score == 0) & (strength >= MIN_CLEAR_UNANIMOUS_SCORE)
    return mask


def _compute_margins(batch: ParsedBatch, lexicon_weight: Floats, learned_margin: Floats, intercept: Floats) -> Floats:
    """Combine the terms per review. The class prior, which is the intercept, may decide only a weak or mixed text."""
    lexicon_score = compute_lexicon_scores(batch)
    lexicon_feature = compute_lexicon_feature(lexicon_score, batch.token_count)
    margin = lexicon_weight * lexicon_feature + learned_margin + intercept
    # Ratings that often disagree with the text shrink the lexicon's weight, which would also leave it to the prior.
    text_margin = np.maximum(lexicon_weight, 1) * lexicon_feature + learned_margin
    sign = np.sign(lexicon_score)
    is_weakened = sign * text_margin > np.maximum(sign * margin, 0)
    is_weakened &= sign * learned_margin > -MIN_LEARNED_MARGIN
    return np.where(is_weakened & _is_clear(batch, lexicon_score), text_margin, margin)


def _bound_ratings(rating: Floats, score: Floats) -> Floats:
    """Keep each rating on its score's side of the midpoint, at a distance that grows with the score.

    If nearly all ratings are high, even a harsh text has a high expected rating, which would misrepresent it.
    """
    negative_rating = np.minimum(rating, MIN_NEGATIVE_RATING_SHARE * score)
    return np.where(score < 0, negative_rating, np.maximum(rating, MIN_POSITIVE_RATING_SHARE * score))


def predict_batch(batch: ParsedBatch, model: LinearSentimentModel) -> SentimentPredictions:
    model_index, feature_margin, _ = model.score_features(batch)
    has_lexicon = batch.language != Language.OTHER.value
    is_supported = _is_supported(batch, model, model_index, has_lexicon)
    learned_margin = feature_margin * is_supported
    intercept = model.intercept[model_index] * is_supported
    margin = _compute_margins(batch, model.lexicon_weight[model_index], learned_margin, intercept)
    is_unsupported = batch.has_no_opinion & ~is_supported & (batch.reason == SkipReason.NONE.value)
    reason = np.where(is_unsupported, np.int8(SkipReason.LANGUAGE), batch.reason)

    # A polarity needs evidence of its own sign: a lexicon span, or learned features. The prior is not evidence.
    strength = np.abs(margin)
    has_evidence = np.where(margin > 0, batch.positive_score, batch.negative_score) > 0
    has_evidence |= np.minimum(strength, np.sign(margin) * learned_margin) >= MIN_LEARNED_MARGIN
    is_neutral = (strength < NEUTRAL_MARGIN) | (has_lexicon & ~has_evidence)
    score = convert_to_scores(margin)
    rating = interpolate_ratings(model.rating_curves, model_index, score)
    rating = np.where(is_neutral, rating, _bound_ratings(rating, score))
    score[is_neutral] *= NEUTRAL_SCORE_FACTOR
    return build_predictions(reason, is_neutral, score, rating)
