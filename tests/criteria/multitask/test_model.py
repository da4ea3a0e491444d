"""The default model's features, and what its criteria gain from sharing a model."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from inkstar.criteria.clause_features import ClauseFeatures, NgramVocabulary
from inkstar.criteria.clause_sentiment import ClauseSentimentConfig, compute_overall_target
from inkstar.criteria.multitask.model import MultiTaskConfig, MultiTaskCriteriaModel
from tests.criteria.corpora import PHONES, generate_reviews, rate_review, train_model


def test_review_features_are_tfidf_and_summed_clause_sentiment():
    # One review with two clauses. N-gram 1 is in both, and n-gram 2 only in the second.
    clauses = ClauseFeatures(
        ngrams=csr_array(np.array([[0, 1, 0], [0, 1, 1]], np.float32)),
        review_offsets=np.array([0, 2]),
        lexicon_scores=np.zeros(2),
    )
    vocabulary = NgramVocabulary(hashes=np.arange(3), idf=np.array([0, 1, 2], np.float32))
    features = vocabulary.compute_review_features(clauses, np.array([0.9, -0.5]))
    expected_tfidf = np.array([0, 1 + np.log(2), 2])
    assert features.tfidf.toarray()[0] == pytest.approx(expected_tfidf / np.linalg.norm(expected_tfidf))
    assert features.sentiment_weighted.toarray()[0] == pytest.approx([0, 0.4 / np.sqrt(2), -0.5])


def test_the_overall_target_is_the_mean_of_the_centered_ratings():
    targets = np.array([[1, 0.5], [0, np.nan], [-1, -0.1], [np.nan, np.nan]])
    assert compute_overall_target(targets) == pytest.approx([0.65, 0, -0.65, np.nan], nan_ok=True)


def test_a_rarely_rated_criterion_learns_from_the_others():
    # These words are in no lexicon, and in no review that rates `rare`.
    reviews = [
        {"text": f"{word} {index}", "criteria": {"common": stars}}
        for index in range(40)
        for word, stars in (("zorp", 5), ("blick", 1))
    ]
    reviews += [{"text": "plain", "criteria": {"rare": 3}}] * 6
    model = train_model(MultiTaskCriteriaModel, reviews)
    assert rate_review(model, "zorp")["rare"].rating - rate_review(model, "blick")["rare"].rating > 0.3


def test_criteria_in_one_sentence_get_opposite_ratings():
    model = train_model(MultiTaskCriteriaModel, generate_reviews(PHONES, 40))
    result = rate_review(model, "屏幕清晰，但是信号很差")
    assert result["屏幕"].rating > 0.3
    assert result["信号"].rating < -0.3


def test_the_config_limits_the_vocabulary():
    config = MultiTaskConfig(clause_sentiment=ClauseSentimentConfig(max_coefficients=30))
    model = train_model(MultiTaskCriteriaModel, generate_reviews(PHONES, 40), config=config)
    assert model.regressor.coefficients.shape == (2, 1 + 10, 3)
