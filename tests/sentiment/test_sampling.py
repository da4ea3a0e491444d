import numpy as np

from inkstar.data.corpus import Documents
from inkstar.sentiment.base import Polarity, SentimentTrainingData
from inkstar.sentiment.sampling import sample_training_data
from tests.support.texts import generate_shop_reviews


def test_the_sample_prefers_corrected_and_rated_reviews_within_the_budget():
    texts, labels = generate_shop_reviews(2000)
    ratings = np.full(2000, np.nan)
    ratings[:50] = labels[:50]
    corrections = np.zeros(2000, np.int8)
    corrections[50:60] = Polarity.NEUTRAL
    training_data = SentimentTrainingData(Documents.from_texts(texts), ratings, corrections)
    sampled_texts = sample_training_data(training_data, 10_000, prefer_rated=True).documents.text
    assert set(texts[:60]) < set(sampled_texts)
    assert sum(map(len, sampled_texts)) <= 10_000
