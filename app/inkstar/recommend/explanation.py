"""Explanations: the additive terms of a listed item's score, and the terms that two similar items share."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inkstar.numeric.arrays import Floats, Ints, Sparse
from inkstar.recommend.base import Contribution, ContributionKind, Query
from inkstar.recommend.selection import CandidateScores, Selection
from inkstar.recommend.similarity.content import HASH_BITS
from inkstar.recommend.sparse_rows import SparseRows, gather_rows
from inkstar.text.content_words import FUNCTION_CHARACTERS, WordClass, classify_word
from inkstar.text.language import contains_han
from inkstar.text.ngrams import hash_ngram_columns
from inkstar.text.normalization import CharacterKind
from inkstar.text.tokenization import Tokens, tokenize_texts

MAX_TERM_CHARACTERS = 6  # of a phrase that is assembled from overlapping character bigrams
MAX_SPARSE_TEXT_COUNT = 20  # among more texts than this, a term that occurs once is noise
MAX_EXAMINED_TERMS = 40  # per pair of items


class Evidence(NamedTuple):
    """Weighted similarity rows from which personal scores were summed."""

    rows: SparseRows
    source_rows: Ints | None  # per row, as in `Feedback.rows`; None where the rows are those of similar users
    is_linear: bool = False  # whether the sums enter the score unchanged, and not through a transformation


def explain_scores(
    query: Query, candidates: CandidateScores, selection: Selection, evidence: Sequence[Evidence]
) -> list[list[Contribution]]:
    """Return every term of each listed item's score, largest first.

    The part of a personal score that is not linear is divided among its sources in proportion to their sums.
    """
    items = selection.items
    terms: dict[ContributionKind, Floats] = {"baseline": np.full(len(items), candidates.offset)}
    for kind, values in candidates.prior.components.items():
        terms[kind] = values.take(items, mode="clip") * candidates.prior_weight
    for kind, values in candidates.adjustments.items():
        terms[kind] = np.append(values, 0).take(selection.candidate_positions)
    if query.preference_boost is not None:
        terms["preference"] = candidates.preference_weight * np.nan_to_num(query.preference_boost.take(items))
    if selection.diversity_penalties is not None:
        terms["diversity"] = -selection.diversity_penalties

    linear = _collect_contributions([source for source in evidence if source.is_linear], items)
    transformed = _collect_contributions([source for source in evidence if not source.is_linear], items)
    explanations = []
    for position, item in enumerate(items.tolist()):
        weights: defaultdict[Contribution, float] = defaultdict(float)
        for part in linear[item]:
            weights[part._replace(weight=0)] += part.weight
        remainder = float(selection.personal_scores[position]) - sum(weights.values())
        total = sum(part.weight for part in transformed[item])
        scale = remainder / total if abs(total) > 1e-9 else 1
        for part in transformed[item]:
            weights[part._replace(weight=0)] += part.weight * scale
        parts = [Contribution(kind, float(values[position])) for kind, values in terms.items() if values[position]]
        parts += [part._replace(weight=weight) for part, weight in weights.items()]
        explanations.append(sorted(parts, key=lambda part: -part.weight))
    return explanations


def recover_shared_terms(
    item_terms: Sparse, item: int, others: Ints, texts: Sequence[str], count: int
) -> list[list[str]]:
    """Return, for each of `others`, the text of up to `count` terms with the largest product of weights with `item`.

    Args:
        item_terms: Term weights, shape (items, 2**HASH_BITS). The model stores hashes only.
        texts: Texts about `item`, in which the hashes are looked up.
    """
    if item >= item_terms.shape[0] or not texts:
        return [[] for _ in others]
    hashes, weights, _ = gather_rows(item_terms, np.array([item]))
    index = _TermIndex(tokenize_texts(texts), hashes)
    results = []
    for other in others.tolist():
        rows = [other] if other < item_terms.shape[0] else []
        other_hashes, other_weights, _ = gather_rows(item_terms, np.array(rows, np.intp))
        shared, positions, other_positions = np.intersect1d(hashes, other_hashes, return_indices=True)
        order = np.argsort(-weights[positions] * other_weights[other_positions], kind="stable")
        results.append(index.decode_terms(shared[order].tolist(), count))
    return results


class _TermIndex:
    """The token positions at which some hashed terms occur as words."""

    def __init__(self, tokens: Tokens, hashes: Ints) -> None:
        self.tokens = tokens
        self.characters = tokens.text.decode()
        columns = hash_ngram_columns(tokens.ids, HASH_BITS)
        is_word = tokens.kinds >= CharacterKind.DIGIT.value
        is_function_character = np.isin(tokens.text.codes[tokens.start], list(map(ord, FUNCTION_CHARACTERS)))
        is_character = (tokens.kinds >= CharacterKind.HAN.value) & ~is_word & ~is_function_character
        is_term = is_word | is_character
        # A single Chinese character or a bare number says too little.
        is_unigram = tokens.kinds >= CharacterKind.LATIN.value
        is_bigram = is_term & np.roll(is_term, 1)
        self.character_bigrams = np.where(is_character & np.roll(is_character, 1), columns[:, 1], -1).tolist()
        self.spans: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for extra_tokens, mask in enumerate((is_unigram, is_bigram)):
            ends = np.flatnonzero(mask & np.isin(columns[:, extra_tokens], hashes))
            for term, end in zip(columns[ends, extra_tokens].tolist(), ends.tolist(), strict=True):
                self.spans[term].append((end - extra_tokens, end))

    def decode_terms(self, hashes: list[int], count: int) -> list[str]:
        """Return the most frequent text of each term, in order, without those that overlap an earlier one."""
        shared = set(hashes)
        terms: list[str] = []
        min_count = 2 if self.tokens.review_count > MAX_SPARSE_TEXT_COUNT else 1
        frequent_hashes = [term_hash for term_hash in hashes if len(self.spans.get(term_hash, ())) >= min_count]
        for term_hash in frequent_hashes[:MAX_EXAMINED_TERMS]:
            texts = Counter(self._decode_phrase(first, last, shared) for first, last in self.spans[term_hash][:20])
            text = texts.most_common(1)[0][0]
            is_content = contains_han(text) or classify_word(text) is not WordClass.OTHER
            if is_content and not any(text in term or term in text for term in terms):
                terms.append(text)
            if len(terms) == count:
                break
        return terms

    def _decode_phrase(self, first: int, last: int, shared: set[int]) -> str:
        """Extend a character bigram over the adjacent shared ones, which turns 黑手 and 手党 into 黑手党."""
        bigrams = self.character_bigrams
        if bigrams[last] in shared:
            while last - first + 1 < MAX_TERM_CHARACTERS and bigrams[first] in shared:
                first -= 1
            while last - first + 1 < MAX_TERM_CHARACTERS and last + 1 < len(bigrams) and bigrams[last + 1] in shared:
                last += 1
            # Shared bigrams can begin or end inside a word: complete 境太吵 to 环境太吵, and cut 鳗鱼饭味 before 味道.
            if self._is_word_end(first) and not self._is_word_end(first + 1):
                first -= 1
            if last - first > 1 and self._is_word_end(last + 1) and not self._is_word_end(last):
                last -= 1
        return self._decode_span(first, last)

    def _is_word_end(self, position: int) -> bool:
        """Return whether the character at `position` and the one before it form a dictionary word."""
        if position >= len(self.character_bigrams) or self.character_bigrams[position] < 0:
            return False
        return classify_word(self._decode_span(position - 1, position)) in (WordClass.CONTENT, WordClass.DESCRIPTIVE)

    def _decode_span(self, first: int, last: int) -> str:
        return self.characters[self.tokens.start[first] : self.tokens.end[last]]


def _collect_contributions(evidence: Sequence[Evidence], items: Ints) -> defaultdict[int, list[Contribution]]:
    """Return, per item, what each review or event added, or what the similar users for it and against it added."""
    contributions = defaultdict(list)
    for rows, source_rows, _ in evidence:
        is_listed = np.isin(rows.columns, items) & (rows.values != 0)
        if source_rows is None:
            for mask in (is_listed & (rows.values > 0), is_listed & (rows.values < 0)):
                columns, groups, counts = np.unique(rows.columns[mask], return_inverse=True, return_counts=True)
                sums = np.bincount(groups, rows.values[mask])
                for item, weight, user_count in zip(columns.tolist(), sums.tolist(), counts.tolist(), strict=True):
                    contributions[item].append(Contribution("similar_users", weight, user_count=user_count))
            continue
        entry_rows = source_rows[rows.get_row_positions()[is_listed]].tolist()
        entries = zip(rows.columns[is_listed].tolist(), rows.values[is_listed].tolist(), entry_rows, strict=True)
        for item, weight, row in entries:
            if row >= 0:
                contributions[item].append(Contribution("review", weight, history_row=row))
            else:
                contributions[item].append(Contribution("event", weight, event_row=~row))
    return contributions
