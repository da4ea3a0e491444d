"""Search items and users, and sort them by review count or damped mean rating."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from inkstar import limits
from inkstar.data.interactions import Interactions
from inkstar.data.records import Title
from inkstar.numeric.arrays import Bools, Ints
from inkstar.recommend.ratings import compute_effective_ratings
from inkstar.runtime.backlog import read_dataset_index
from inkstar.runtime.context import ReadContext, Runtime
from inkstar.runtime.model_cache import ModelCache
from inkstar.schemas.common import PolarityCounts
from inkstar.service.statistics import compute_mean_rating, count_polarities
from inkstar.store.exports import list_hidden_user_ids
from inkstar.store.search import list_anonymous_user_keys
from inkstar.store.users import User, find_user, find_user_keys, find_visible_user_ids
from inkstar.text.search import fold_text

SortOrder = Literal["reviews", "best", "worst"]
PAGE_SIZE = 30
# The number of pseudo-reviews at the global mean, so that a single positive review does not rank first.
RATING_DAMPING = 5
# User ids are not in memory, so a substring search reads only this many. A complete id finds any user.
MAX_SEARCHED_USERS = 20_000


class SearchParams(BaseModel):
    q: Title = ""
    order: SortOrder = "reviews"
    hidden: bool = False  # list only the hidden ones
    offset: int = Field(0, ge=0, le=limits.MAX_LIST_OFFSET)


class RatingStats(NamedTuple):
    review_count: int
    mean_rating: float | None
    polarities: PolarityCounts


class SearchEntry(NamedTuple):
    id: str
    title: str | None
    is_hidden: bool
    stats: RatingStats


class SearchResult(NamedTuple):
    entries: list[SearchEntry]
    has_more: bool
    pending_change_count: int


class RatingRanking:
    """Rating statistics of `group_count` items or users. `groups` has the item or user key of each interaction."""

    def __init__(self, cache: ModelCache, interactions: Interactions, groups: Ints, group_count: int) -> None:
        self._groups = groups
        self._polarities = interactions.polarity
        self._scale = cache.data_settings.rating_scale
        self._ratings = compute_effective_ratings(interactions, cache.snapshot.metadata.rating_source)
        is_rated = ~np.isnan(self._ratings)
        rating_sums = np.bincount(groups, weights=np.where(is_rated, self._ratings, 0), minlength=group_count)
        rating_counts = np.bincount(groups, weights=is_rated, minlength=group_count)
        global_mean = rating_sums.sum() / max(rating_counts.sum(), 1)
        self.review_counts = np.bincount(groups, minlength=group_count)
        self.damped_mean_offsets = (rating_sums - rating_counts * global_mean) / (rating_counts + RATING_DAMPING)

    def sort_keys(self, order: SortOrder, mask: Bools) -> Ints:
        """Return the keys in `mask`, with those that have no review last."""
        keys = np.flatnonzero(mask)
        offsets = self.damped_mean_offsets
        sort_values = {"reviews": -self.review_counts, "best": -offsets, "worst": offsets}[order]
        return keys[np.lexsort((sort_values[keys], self.review_counts[keys] == 0))]

    def compute_stats(self, keys: list[int]) -> list[RatingStats]:
        selected_rows = np.flatnonzero(np.isin(self._groups, np.array(keys, np.int64)))
        selected_groups = self._groups[selected_rows]
        rows_by_key = (selected_rows[selected_groups == key] for key in keys)
        return [
            RatingStats(
                review_count=len(rows),
                mean_rating=compute_mean_rating(self._ratings[rows], self._scale),
                polarities=count_polarities(self._polarities[rows]),
            )
            for rows in rows_by_key
        ]


def rank_items(cache: ModelCache, interactions: Interactions) -> tuple[RatingRanking, Bools]:
    """Return the ranking, and the mask of the items that are not deleted."""
    existing_mask = cache.catalogue.get_existing_mask()
    return RatingRanking(cache, interactions, interactions.items, len(existing_mask)), existing_mask


def build_item_entries(cache: ModelCache, ranking: RatingRanking, keys: Ints) -> list[SearchEntry]:
    catalogue = cache.catalogue
    allowed_mask = catalogue.get_allowed_mask()
    return [
        SearchEntry(id=catalogue.ids[key], title=catalogue.titles[key], is_hidden=not allowed_mask[key], stats=stats)
        for key, stats in zip(keys.tolist(), ranking.compute_stats(keys.tolist()), strict=True)
    ]


def search_items(runtime: Runtime, params: SearchParams) -> SearchResult:
    """Match a substring of the id, the title or a category, after folding."""
    with runtime.begin_read() as context:
        review_index, pending_change_count = read_dataset_index(context)
    catalogue = context.cache.catalogue
    ranking, mask = rank_items(context.cache, review_index.interactions)
    if params.hidden:
        mask &= ~catalogue.get_allowed_mask()[: len(mask)]
    if phrase := fold_text(params.q).strip():
        items = zip(catalogue.ids, catalogue.titles, catalogue.categories, strict=False)
        texts = ("\n".join((item_id, title, *categories)) for item_id, title, categories in items)
        mask &= np.fromiter((phrase in fold_text(text) for text in texts), bool, len(mask))
    keys = ranking.sort_keys(params.order, mask)[params.offset :]
    entries = build_item_entries(context.cache, ranking, keys[:PAGE_SIZE])
    return SearchResult(entries, has_more=len(keys) > PAGE_SIZE, pending_change_count=pending_change_count)


def find_item_ids(runtime: Runtime, id_or_title: str) -> list[str]:
    """Return the item with exactly this id, or else those whose id or title equals it after folding and stripping."""
    catalogue = runtime.get_current_cache().catalogue
    for item_id in (id_or_title, id_or_title.strip()):
        if catalogue.find_keys([item_id]):
            return [item_id]
    name = fold_text(id_or_title).strip()
    keys = np.flatnonzero(catalogue.get_existing_mask()).tolist()
    return [
        catalogue.ids[key]
        for key in keys
        if name in (fold_text(catalogue.ids[key]), fold_text(catalogue.titles[key]).strip())
    ]


def find_user_id(runtime: Runtime, user_id: str) -> str | None:
    """Return `user_id` as it is stored, which may be without its surrounding whitespace."""
    with runtime.database.connect() as connection:
        user = find_user(connection, user_id) or find_user(connection, user_id.strip())
    return user.id if user else None


def select_named_interactions(context: ReadContext, interactions: Interactions) -> Interactions:
    """Return the interactions whose user is not anonymous."""
    is_anonymous = np.isin(interactions.users, list_anonymous_user_keys(context.connection))
    return interactions.take((interactions.users >= 0) & ~is_anonymous)


def search_users(runtime: Runtime, params: SearchParams) -> SearchResult:
    """Match a substring of the id, after folding. The user with exactly this id comes first."""
    query = params.q.strip()
    phrase = fold_text(query)
    end = params.offset + PAGE_SIZE
    with runtime.begin_read() as context:
        review_index, pending_change_count = read_dataset_index(context)
        interactions = select_named_interactions(context, review_index.interactions)
        ranking = RatingRanking(context.cache, interactions, interactions.users, context.state.next_user)
        is_active = ranking.review_counts > 0
        event_users = context.cache.snapshot.event_index.users
        is_active[event_users[event_users < len(is_active)]] = True
        if params.hidden:
            candidates = _list_hidden_users(context)
        else:
            # Twice the page's end leaves a margin for users who were erased or hidden since the snapshot.
            keys = ranking.sort_keys(params.order, is_active)[: MAX_SEARCHED_USERS if query else 2 * end]
            visible_ids = find_visible_user_ids(context.connection, keys.tolist())
            candidates = [User(key, visible_ids[key], hidden=False) for key in keys.tolist() if key in visible_ids]
            if exact_match := find_user(context.connection, query):
                candidates.insert(0, exact_match)
    users = list(dict.fromkeys(user for user in candidates if phrase in fold_text(user.id)))
    page = users[params.offset : end]
    entries = [
        SearchEntry(id=user.id, title=None, is_hidden=user.hidden, stats=stats)
        for user, stats in zip(page, ranking.compute_stats([user.key for user in page]), strict=True)
    ]
    return SearchResult(entries, has_more=len(users) > end, pending_change_count=pending_change_count)


def _list_hidden_users(context: ReadContext) -> list[User]:
    keys = find_user_keys(context.connection, list_hidden_user_ids(context.connection))
    return [User(key, user_id, hidden=True) for user_id, key in sorted(keys.items())]
