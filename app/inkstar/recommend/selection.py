"""Select a list from scored candidates and a prior over all the other items."""

from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints, Sparse
from inkstar.recommend.base import ContributionKind, Query
from inkstar.recommend.item_priors import ItemPrior
from inkstar.recommend.sparse_rows import gather_rows, get_top_k_indices

TIE_BREAK_WEIGHT = 1e-6  # a prior's weight where it may only break ties and fill a short list
SMALL_PREFERENCE_WEIGHT = 0.5  # of the preference boost where scores are on the scale of a rating
DIVERSITY_POOL_SIZE = 100  # the top items whose neighbours are penalized
DIVERSITY_WEIGHT = 4.0  # penalty for an exact duplicate, in the pool's score range, times `diversity` squared


class CandidateScores(NamedTuple):
    """An item's score is `offset + prior_weight * prior`, plus, for a candidate, its personal and other terms."""

    items: Ints  # the candidates, each once
    personal_scores: Floats  # shape (candidates,)
    prior: ItemPrior
    prior_weight: float
    preference_weight: float  # of `Query.preference_boost`
    adjustments: dict[ContributionKind, Floats]  # each of shape (candidates,)
    offset: float = 0.0

    def sum_scores(self) -> Floats:
        """Return each candidate's personal score plus its prior."""
        return self.personal_scores + self.prior_weight * self.prior.scores.take(self.items, mode="clip")


class Selection(NamedTuple):
    """The listed items, best first. Every array has shape (listed items,)."""

    items: Ints
    scores: Floats
    personal_scores: Floats
    is_personal: Bools
    candidate_positions: Ints  # into `CandidateScores.items`, or past its end for an item that is no candidate
    diversity_penalties: Floats | None


def select_items(query: Query, candidates: CandidateScores, similarity: Sparse) -> Selection:
    """Return exactly the best allowed items, so that a shorter list is always a prefix of a longer one.

    Args:
        similarity: The item-item matrix that defines near-duplicates for `query.diversity`.
    """
    allowed = query.allowed
    if not query.buy_again:
        allowed[query.history.items] = False
    positions = allowed.take(candidates.items).nonzero()[0]
    allowed[candidates.items] = False
    if query.preference_boost is None and not query.diversity:
        other_items = candidates.prior.get_top_items(allowed, query.count)
    else:
        other_items = allowed.nonzero()[0]
    items = np.concatenate((candidates.items.take(positions), other_items))
    prior_scores = candidates.prior.scores.take(items, mode="clip") * candidates.prior_weight
    scores = prior_scores.copy()
    scores[: len(positions)] += sum(candidates.adjustments.values(), candidates.personal_scores).take(positions)
    if query.preference_boost is not None:
        scores += candidates.preference_weight * np.nan_to_num(query.preference_boost.take(items))
    penalties = None
    if query.diversity and len(items):
        penalties = query.diversity**2 * _compute_redundancy(items, scores, similarity, len(allowed))
        scores -= penalties

    top = get_top_k_indices(items, scores, query.count)
    if len(top) and top.max() < len(positions):
        candidate_positions = positions.take(top)
        personal_scores = candidates.personal_scores.take(candidate_positions)
    else:
        candidate_positions = np.append(positions, len(candidates.items)).take(top, mode="clip")
        personal_scores = np.append(candidates.personal_scores, 0).take(candidate_positions)
    is_personal = personal_scores > np.maximum(prior_scores.take(top), 0)
    if "repeat" in candidates.adjustments:
        is_personal |= np.append(candidates.adjustments["repeat"], 0).take(candidate_positions) > 0
    return Selection(
        items=items.take(top),
        scores=scores.take(top) + candidates.offset,
        personal_scores=personal_scores,
        is_personal=is_personal,
        candidate_positions=candidate_positions,
        diversity_penalties=None if penalties is None else penalties.take(top),
    )


def _compute_redundancy(items: Ints, scores: Floats, similarity: Sparse, item_count: int) -> Floats:
    """Return a penalty per item that grows with its largest similarity to a higher-scored one among the top items."""
    top = get_top_k_indices(items, scores, DIVERSITY_POOL_SIZE)
    pool = items.take(top)
    ranks = np.full(item_count, len(pool))
    ranks[pool] = np.arange(len(pool))
    sources = pool[pool < similarity.shape[0]]
    rows = gather_rows(similarity, sources)
    is_lower = ranks.take(rows.columns) > ranks.take(sources).repeat(rows.lengths)
    max_similarities = np.zeros(item_count)
    np.maximum.at(max_similarities, rows.columns[is_lower], rows.values[is_lower])
    score_range = float(scores[top[0]] - scores[top[-1]])
    return DIVERSITY_WEIGHT * score_range * bound_similarities(max_similarities.take(items)) ** 2


def bound_similarities(similarities: Floats) -> Floats:
    """Map non-negative similarities to [0, 1), keeping their order."""
    bounded: Floats = similarities / (1 + similarities)
    return bounded
