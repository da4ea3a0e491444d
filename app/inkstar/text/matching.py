"""Multi-pattern phrase matching. It runs over tokens, so an English phrase matches whole words only."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from inkstar.numeric.arrays import Bools, Ints
from inkstar.text.tokenization import Tokens, tokenize_texts

type Keys = NDArray[np.uint64]

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
SLOTS_PER_BUCKET = 4


def _get_top_bits(values: Keys, table_size: int) -> Ints:
    """Return indices below `table_size`, which is a power of two."""
    return (values >> np.uint64(65 - table_size.bit_length())).view(np.int64)


class PerfectHashTable(NamedTuple):
    """Looks up an array of keys in a few passes, with no probing.

    A key's top bits select a bucket, whose multiplier was chosen to map each of its keys to a free slot.
    """

    multipliers: Keys  # per bucket
    keys: Keys  # per slot

    @classmethod
    def from_keys(cls, keys: Keys) -> Self:
        """Build the table. `keys` must be distinct and uniformly distributed."""
        bucket_count = 2 ** max(len(keys).bit_length(), 1)
        rng = np.random.default_rng(0)
        table = cls(np.ones(bucket_count, np.uint64), np.ones(SLOTS_PER_BUCKET * bucket_count, np.uint64))
        occupancy = np.zeros(len(table.keys), np.intp)
        pending_keys = keys
        while len(pending_keys):
            buckets = _get_top_bits(pending_keys, bucket_count)
            table.multipliers[buckets] = rng.integers(2**64, size=len(pending_keys), dtype=np.uint64)
            slots = table.get_slots(pending_keys)
            collides = (occupancy + np.bincount(slots, minlength=len(occupancy)))[slots] > 1
            is_inserted = ~np.isin(buckets, buckets[collides], kind="table")
            occupancy[slots[is_inserted]] = 1
            table.keys[slots[is_inserted]] = pending_keys[is_inserted]
            pending_keys = pending_keys[~is_inserted]
        return table

    def get_slots(self, keys: Keys) -> Ints:
        """Return the slot that holds each key if the table contains it, and an arbitrary slot otherwise."""
        multipliers = self.multipliers.take(_get_top_bits(keys, len(self.multipliers)))
        return _get_top_bits(keys * multipliers, len(self.keys))


class PhraseMatches(NamedTuple):
    """A row per match, in order of position."""

    entry: Ints  # an index into the matcher's phrases
    start: Ints  # a token index
    end: Ints

    def select(self, mask: Bools) -> PhraseMatches:
        rows = mask.nonzero()[0]
        return PhraseMatches(entry=self.entry.take(rows), start=self.start.take(rows), end=self.end.take(rows))


class _PrefixMatches(NamedTuple):
    """A row per occurrence of a prefix of any phrase, ordered by length and then by start."""

    start: Ints
    length: Ints
    slot: Ints


def _extend_prefix_hashes(prefix_hashes: Keys | np.uint64, next_token_ids: Ints) -> Keys:
    hashes: Keys = np.add(prefix_hashes, next_token_ids, dtype=np.uint64) * HASH_MULTIPLIER
    return hashes


def _select_longest(prefixes: _PrefixMatches, entry_by_slot: Ints, token_count: int) -> PhraseMatches:
    """Return the longest complete phrase at each start."""
    entries = entry_by_slot.take(prefixes.slot)
    complete = (entries >= 0).nonzero()[0]
    # The prefixes are ordered by length, so the greatest index at each start is the longest phrase.
    index_by_start = np.full(token_count, -1)
    np.maximum.at(index_by_start, prefixes.start.take(complete), complete)
    start = (index_by_start >= 0).nonzero()[0]
    longest = index_by_start.take(start)
    return PhraseMatches(entries.take(longest).astype(np.intp), start=start, end=start + prefixes.length.take(longest))


def _select_leftmost(matches: PhraseMatches) -> PhraseMatches:
    """Select non-overlapping matches greedily from the left. Pointer doubling bounds the rounds by log(matches)."""
    _, start, end = matches
    keep_mask = np.ones(len(start) + 1, bool)
    keep_mask[1:-1] = start[1:] >= np.maximum.accumulate(end)[:-1]
    if keep_mask.all():
        return matches
    successors = np.concatenate((start.searchsorted(end), [len(start)]))
    while not keep_mask.take(reached := successors[keep_mask]).all():
        keep_mask[reached] = True
        successors = successors.take(successors)
    return matches.select(keep_mask[:-1])


class PhraseMatcher:
    """Leftmost-longest matching. Phrases are normalized like texts; of two that become equal, the later one wins.

    It extends hashed prefixes from every token at once, so it runs on the token arrays without a Python loop per text.
    """

    def __init__(self, phrases: Sequence[str], cues: Sequence[str] = ()) -> None:
        """`cues` is a second set of phrases, which is matched independently but in the same pass."""
        tokens = tokenize_texts([*phrases, *cues])
        lengths = np.diff(tokens.review_starts, append=len(tokens)) - 1
        phrase_hashes = np.full(len(lengths), HASH_MULTIPLIER)
        prefix_hashes = [np.zeros(0, np.uint64)]
        for length in range(1, lengths.max(initial=0) + 1):
            rows = np.flatnonzero(lengths >= length)
            next_token_ids = tokens.ids[tokens.review_starts[rows] + length]
            phrase_hashes[rows] = _extend_prefix_hashes(phrase_hashes[rows], next_token_ids)
            prefix_hashes.append(phrase_hashes[rows])
        self._prefixes = PerfectHashTable.from_keys(np.unique(np.concatenate(prefix_hashes)))
        self._entry_by_slot = self._index_slots(phrase_hashes[: len(phrases)], lengths[: len(phrases)])
        self._cue_by_slot = self._index_slots(phrase_hashes[len(phrases) :], lengths[len(phrases) :])

    def _index_slots(self, phrase_hashes: Keys, lengths: Ints) -> Ints:
        """Return the index of the phrase that ends at each slot of the prefix table, or -1."""
        entry_by_slot = np.full(len(self._prefixes.keys), -1, np.int32)
        nonempty = np.flatnonzero(lengths).astype(np.int32)
        np.maximum.at(entry_by_slot, self._prefixes.get_slots(phrase_hashes[nonempty]), nonempty)
        return entry_by_slot

    def _find_prefixes(self, tokens: Tokens) -> _PrefixMatches:
        token_ids = np.concatenate((tokens.ids, tokens.ids[:1]))  # no prefix continues through a boundary token
        prefix_hashes = _extend_prefix_hashes(HASH_MULTIPLIER, tokens.ids)
        starts: list[Ints] = []
        slots: list[Ints] = []
        while len(prefix_hashes) or not starts:
            candidate_slots = self._prefixes.get_slots(prefix_hashes)
            hits = (self._prefixes.keys.take(candidate_slots) == prefix_hashes).nonzero()[0]
            starts.append(starts[-1].take(hits) if starts else hits)
            slots.append(candidate_slots.take(hits))
            prefix_hashes = _extend_prefix_hashes(prefix_hashes.take(hits), token_ids[len(starts) :].take(starts[-1]))
        length = np.arange(1, len(starts) + 1).repeat([len(part) for part in starts])
        return _PrefixMatches(start=np.concatenate(starts), length=length, slot=np.concatenate(slots))

    def find_matches(self, tokens: Tokens) -> PhraseMatches:
        return _select_leftmost(_select_longest(self._find_prefixes(tokens), self._entry_by_slot, len(tokens)))

    def find_matches_and_cues(self, tokens: Tokens) -> tuple[PhraseMatches, PhraseMatches]:
        """Also return the matches of the cues. Those may overlap, but none is contained in another."""
        prefixes = self._find_prefixes(tokens)
        cues = _select_longest(prefixes, self._cue_by_slot, len(tokens))
        is_maximal = np.ones(len(cues.end), bool)
        is_maximal[1:] = cues.end[1:] > np.maximum.accumulate(cues.end)[:-1]
        return _select_leftmost(_select_longest(prefixes, self._entry_by_slot, len(tokens))), cues.select(is_maximal)
