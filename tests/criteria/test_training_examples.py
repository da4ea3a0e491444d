import numpy as np
import pytest

from inkstar.criteria.training_examples import estimate_token_counts, select_training_examples
from tests.criteria.corpora import build_training_data


def test_a_rare_criterion_keeps_its_reviews_when_a_common_one_is_downsampled():
    reviews = [{"text": "很好用的手机", "criteria": {"common" if index % 50 else "rare": 5}} for index in range(1000)]
    training_data = build_training_data(reviews)
    examples = select_training_examples(training_data, max_tokens=2100)
    assert examples.criteria.review_counts == [980, 20]
    assert estimate_token_counts(training_data.corpus.documents.take(examples.rows)).sum() <= 2100
    assert (~np.isnan(examples.targets)).sum(axis=0).tolist() == [pytest.approx(80, abs=1), 20]
