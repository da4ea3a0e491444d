"""SELC's initial sentiment word set and emoticon set (section 4.1.1)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Arrays, Floats, Ints, add_key_prefix, select_by_prefix
from inkstar.sentiment.base import SkipReason
from inkstar.sentiment.lexicon_scoring import parse_documents
from inkstar.sentiment.selc.bootstrap import SelcConfig
from inkstar.sentiment.selc.elements import ElementExtractor, Occurrences, concatenate_occurrences
from inkstar.text.language import Language
from inkstar.text.lexicon import Lexicon, LexiconEntry, Role, load_lexicon

SWEAT_CHARACTERS = "汗😓😅💦"  # the paper lists this emoticon as both positive and negative
MIN_SEED_WEIGHT = 1.0  # a weaker entry of the built-in lexicon is not rounded to 1 or -1


@dataclass(frozen=True, slots=True)
class SeedLexicon:
    lexicon: Lexicon  # the built-in lexicon, which finds emoticons and skip reasons
    dictionary: Lexicon  # the seed words, each with weight 1 or -1
    emoticon_scores: Floats  # per row of `lexicon`

    @classmethod
    def from_custom_lexicon(cls, custom_lexicon: Mapping[str, float] | None) -> Self:
        """Use `custom_lexicon` as the seed words, or the built-in opinion words if it is empty or None."""
        lexicon = load_lexicon()
        signs = np.sign(lexicon.weights) * (np.abs(lexicon.weights) >= MIN_SEED_WEIGHT)
        entries = zip(lexicon.phrases, lexicon.roles.tolist(), signs.tolist(), strict=True)
        words = custom_lexicon or {phrase: sign for phrase, role, sign in entries if role == Role.OPINION and sign}
        dictionary = {word: LexiconEntry(Role.OPINION, sign) for word, sign in words.items() if len(word) > 1}
        is_sweat = np.array([any(character in phrase for character in SWEAT_CHARACTERS) for phrase in lexicon.phrases])
        emoticon_scores = signs * ((lexicon.roles == Role.EMOTICON) & ~is_sweat)
        return cls(lexicon=lexicon, dictionary=Lexicon.from_entries(dictionary), emoticon_scores=emoticon_scores)

    def parse_documents(self, documents: Documents) -> tuple[Ints, ElementExtractor]:
        """Return each review's SkipReason, and the element extractor for the batch."""
        batch = parse_documents(documents, self.lexicon)
        is_unsupported = (batch.language == Language.OTHER.value) & batch.has_no_opinion
        is_unsupported &= batch.reason == SkipReason.NONE.value
        return np.where(is_unsupported, np.int8(SkipReason.LANGUAGE), batch.reason), ElementExtractor(batch)

    def compute_contributions(self, extractor: ElementExtractor, config: SelcConfig) -> tuple[Occurrences, Floats]:
        """Return the occurrences of seeds, and the term of each in Equation 4, by Equations 1 to 3."""
        words = extractor.build_occurrences(*self.dictionary.matcher.find_matches(extractor.tokens))
        emoticons = extractor.extract_emoticons()
        occurrences = concatenate_occurrences(words, emoticons)
        scores = np.concatenate([self.dictionary.weights[words.key], self.emoticon_scores[emoticons.key]])
        terms = config.get_element_weights(occurrences.is_emoticon) * occurrences.factor * scores
        return occurrences.take(terms != 0), terms[terms != 0]

    def to_arrays(self) -> Arrays:
        return {
            **add_key_prefix("lexicon", self.lexicon.to_arrays()),
            **add_key_prefix("dictionary", self.dictionary.to_arrays()),
            "emoticon_scores": self.emoticon_scores,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            lexicon=Lexicon.from_arrays(select_by_prefix("lexicon", arrays)),
            dictionary=Lexicon.from_arrays(select_by_prefix("dictionary", arrays)),
            emoticon_scores=arrays["emoticon_scores"],
        )
