"""Baseline recommenders that use only who reviewed what and when, each with two settings."""

from collections.abc import Iterator

import numpy as np
from implicit.als import AlternatingLeastSquares  # type: ignore[import-untyped]
from scipy.linalg import inv
from scipy.sparse import csr_matrix

from inkstar.evaluation.holdout import Holdout
from inkstar.numeric.arrays import Floats, Ints
from inkstar.recommend.feedback import AgeScale


def iter_peer_lists(holdout: Holdout, users: Ints, count: int) -> Iterator[tuple[str, list[Ints]]]:
    """Yield each peer's name and its top `count` unseen items for each of `users`."""
    for name, scores in _iter_peer_scores(holdout, users):
        scores[:, ~holdout.catalogue_mask] = -np.inf
        for row, user in enumerate(users.tolist()):
            scores[row, holdout.get_history(user).items] = -np.inf
        yield name, list(np.argsort(-scores, kind="stable")[:, :count])


def _iter_peer_scores(holdout: Holdout, users: Ints) -> Iterator[tuple[str, Floats]]:
    interactions = holdout.training_data.interactions
    ages = AgeScale.from_times(interactions.times).compute_ages(interactions.times)
    shape = (int(interactions.users.max()) + 1, len(holdout.catalogue_mask))

    def build_matrix(half_life: float) -> csr_matrix[np.float32]:
        weights = np.exp2(-ages / half_life).astype(np.float32)
        return csr_matrix((weights, (interactions.users, interactions.items)), shape)

    for half_life in (0.02, 0.1):
        yield "trending", np.tile(np.asarray(build_matrix(half_life).sum(axis=0)), (len(users), 1))
    for name, half_life in (("EASE", np.inf), ("recent EASE", 0.5)):
        matrix = build_matrix(half_life)
        gram_matrix = (matrix.T @ matrix).toarray()
        for regularization in (100, 1000):
            precision = inv(gram_matrix + regularization * np.eye(len(gram_matrix), dtype=np.float32), assume_a="pos")
            yield name, np.asarray(matrix[users] @ (precision / -precision.diagonal()))
    for factor_count, regularization in ((16, 10), (64, 30)):
        model = AlternatingLeastSquares(factor_count, regularization, alpha=5, random_state=0, num_threads=1)
        model.fit(build_matrix(np.inf), show_progress=False)
        yield "implicit ALS", model.user_factors[users] @ model.item_factors.T
