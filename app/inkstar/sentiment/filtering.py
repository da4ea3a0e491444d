"""Detect the texts that are not reviews: replies, placeholders and adverts (the paper's section 4.1.2)."""

import re
from functools import cache

import numpy as np

from inkstar.numeric.arrays import Bools, Floats, Ints
from inkstar.sentiment.base import SkipReason
from inkstar.text.language import detect_languages
from inkstar.text.lexicon import Role, read_grammar_phrases
from inkstar.text.lexicon_matches import LexiconMatches
from inkstar.text.normalization import LINK, CharacterKind
from inkstar.text.tokenization import Tokens, tokenize_texts

REPLY_WORD = "(?:回[复覆]|reply to|replying to)"
REPLY_PREFIX = re.compile(
    rf"\0\s{{0,9}}(?:[\[【(]{REPLY_WORD}[\]】)]|{REPLY_WORD}[ :]?(?:@|\d+楼|楼上|楼主)"
    r"|回[复覆][ :][^\0,。]{1,20}:)"
)
CONTACT_ADDRESS = re.compile(rf"\d{{5}}|[a-z_]\d{{3}}|{LINK}|\.(?:com|cn|net)\b")
PLACEHOLDER_CONTEXT_TOKENS = 12  # allowed around a placeholder phrase, such as 此用户 and 内容
ADVERT_TOKENS_PER_CUE = 30
MIN_COMPLAINT_SCORE = 2.0


def _count_by_review(review: Ints, category: Ints, review_count: int, category_count: int) -> Ints:
    """Return counts of shape (category_count, review_count)."""
    counts = np.bincount(review * category_count + category, minlength=review_count * category_count)
    return counts.reshape(review_count, category_count).T


def _hash_sections(tokens: Tokens) -> Ints:
    """Return a hash of each section's words, characters and emoji; it is 0 for a section that has none."""
    content_ids = tokens.ids * (tokens.kinds >= CharacterKind.EMOJI.value)
    hashes: Ints = np.add.reduceat(content_ids, tokens.section_starts, dtype=np.uint32)
    return hashes


@cache
def _load_null_answer_hashes() -> Ints:
    phrases = [phrase for phrase, role, _ in read_grammar_phrases() if role == Role.NULL_ANSWER]
    return np.sort(_hash_sections(tokenize_texts(phrases)))


class ReviewFilterRules:
    """Counts a batch's tokens by kind and its lexicon matches by role, and classifies each review from the counts."""

    def __init__(self, tokens: Tokens, matches: LexiconMatches) -> None:
        self._tokens = tokens
        self._kind_counts = _count_by_review(tokens.review, tokens.kinds, tokens.review_count, max(CharacterKind) + 1)
        self._role_counts = _count_by_review(matches.review, matches.role, tokens.review_count, len(Role))
        # Cues with the value 0 also occur in ordinary reviews, so they count only in a text without an opinion word.
        is_weak_cue = (matches.role >= Role.OFFER.value) & (matches.value == 0)
        self._strong_role_counts = self._role_counts
        if is_weak_cue.any():
            is_weak_cue &= self._role_counts[Role.OPINION, matches.review] > 0
            self._strong_role_counts = self._role_counts.copy()
            np.subtract.at(self._strong_role_counts, (matches.role[is_weak_cue], matches.review[is_weak_cue]), 1)
        self.token_count: Ints = self._kind_counts[CharacterKind.HAN :].sum(axis=0)  # per review, without punctuation
        section_hashes = _hash_sections(tokens)
        null_hashes = _load_null_answer_hashes()
        self.is_blank: Bools = section_hashes == 0  # per section
        nearest_null_hashes = null_hashes.take(null_hashes.searchsorted(section_hashes), mode="clip")
        self.is_null_answer: Bools = nearest_null_hashes == section_hashes  # per section: only 无, "n/a" or similar

    def detect_languages(self) -> Ints:
        return detect_languages(self._kind_counts, self._strong_role_counts[Role.FOREIGN])

    def find_skip_reasons(self, is_reply: Bools, positive_score: Floats, negative_score: Floats) -> Ints:
        """Return each review's SkipReason. LANGUAGE depends on the model, and is left to the caller."""
        text = self._tokens.text
        decoded = text.decode()
        has_no_opinion = positive_score + negative_score == 0
        content_count = self.token_count + self._kind_counts[CharacterKind.EMOJI]
        reason = np.zeros(self._tokens.review_count, np.int8)
        reason[has_no_opinion & self._find_placeholders()] = SkipReason.PLACEHOLDER
        reason[has_no_opinion & (content_count == self._kind_counts[CharacterKind.DIGIT])] = SkipReason.EMPTY
        reason[self._find_adverts(decoded, has_no_opinion, negative_score)] = SkipReason.ADVERT
        if reply_offsets := [match.start() for match in REPLY_PREFIX.finditer(decoded)]:
            sections = text.starts.searchsorted(reply_offsets)
            reason[text.review[sections[text.field[sections] == 0]]] = SkipReason.REPLY
        reason[is_reply] = SkipReason.REPLY
        return reason

    def _find_placeholders(self) -> Bools:
        has_content = ~(self.is_blank | self.is_null_answer)
        content_section_count = np.bincount(self._tokens.text.review, has_content, self._tokens.review_count)
        cue_count = self._role_counts[Role.PLACEHOLDER]
        is_stock_text = (cue_count > 0) & (self.token_count <= (cue_count + 1) * PLACEHOLDER_CONTEXT_TOKENS)
        mask: Bools = (content_section_count == 0) | is_stock_text
        return mask

    def _find_adverts(self, decoded: str, has_no_opinion: Bools, negative_score: Floats) -> list[int]:
        """Return the reviews with a high density of offers and contact phrases, unless they complain about them."""
        offer_counts = self._role_counts[Role.OFFER]
        contact_counts = self._role_counts[Role.CONTACT]
        candidates = np.flatnonzero((offer_counts + contact_counts) * ADVERT_TOKENS_PER_CUE > self.token_count // 2)
        adverts = []
        for review in candidates.tolist():
            if negative_score[review] >= MIN_COMPLAINT_SCORE or self._role_counts[Role.REPORTED, review]:
                continue
            start, end = self._tokens.review.searchsorted(np.array([review, review + 1], np.int32))
            has_address = bool(CONTACT_ADDRESS.search(decoded, self._tokens.start[start], self._tokens.end[end - 1]))
            role_counts = self._role_counts if has_address else self._strong_role_counts
            offer_count = min(role_counts[Role.OFFER, review], 3)
            has_contact = bool(contact_counts[review])
            gives_address = has_address and self._strong_role_counts[Role.CONTACT, review]
            signal_count = offer_count + has_contact + has_address + has_no_opinion[review]
            if (
                gives_address
                or (offer_count and has_contact)
                or (signal_count >= 3 and (has_address or offer_count == 3))
            ):
                adverts.append(review)
        return adverts
