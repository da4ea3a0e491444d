import numpy as np
from scipy.sparse import csr_array

from inkstar.sentiment.linear.config import SelfTrainingConfig
from inkstar.sentiment.linear.folds import FOLD_COUNT, TrainingRows
from inkstar.sentiment.linear.self_training import fit_pseudo_labels


def compute_margins(lexicon_score, features=None):
    """Self-train on long reviews. By default the only feature is constant, so the regression learns only the prior."""
    review_count = len(lexicon_score)
    rows = TrainingRows(
        features=csr_array(np.ones((review_count, 1), np.float32) if features is None else features),
        lexicon_score=lexicon_score,
        token_count=np.full(review_count, 200),
        fold=np.arange(review_count) % FOLD_COUNT,
        explicit_rating=np.full(review_count, np.nan),
        corrected_label=np.full(review_count, np.nan),
    )
    return fit_pseudo_labels(rows, SelfTrainingConfig()).compute_margins(rows)


def test_the_minority_class_does_not_collapse():
    lexicon_score = np.append(np.full(900, 0.9), np.linspace(-0.8, -0.1, 100))
    margins = compute_margins(lexicon_score)
    assert (margins[:900] > 0).all()
    assert (margins[lexicon_score < -0.6] < 0).all()


def test_weak_negative_scores_in_a_positive_dataset_do_not_form_a_class():
    lexicon_score = np.concatenate([np.full(800, 0.9), np.linspace(-0.2, -0.1, 160), np.linspace(-0.9, -0.8, 40)])
    is_negative = compute_margins(lexicon_score) < 0
    assert is_negative[-40:].all()
    assert is_negative.mean() < 0.05


def test_a_bimodal_dataset_of_polite_reviews_is_split_between_its_modes():
    rng = np.random.default_rng(0)
    is_positive = np.arange(2000) % 2 == 0
    lexicon_score = np.where(is_positive, rng.normal(0.8, 0.08, 2000), rng.normal(-0.1, 0.3, 2000)).clip(-1, 1)
    features = np.column_stack([1 + lexicon_score, 1 - lexicon_score]).astype(np.float32) / 2
    assert ((lexicon_score > 0) == is_positive).mean() < 0.85
    assert ((compute_margins(lexicon_score, features) > 0) == is_positive).mean() > 0.92
