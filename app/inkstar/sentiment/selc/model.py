"""SELC as described by Zhang et al. (2013), section 4. It never uses explicit ratings."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Arrays, Floats, add_key_prefix, pack_json, select_by_prefix, unpack_json
from inkstar.parallel.chunks import ChunkMap
from inkstar.sentiment.base import EvidenceSpans, LearnedWord, SentimentPredictions, SentimentTrainingData, SkipReason
from inkstar.sentiment.prediction import build_predictions, find_evidence_in_batches, merge_overlaps, predict_in_batches
from inkstar.sentiment.selc.bootstrap import SelcConfig
from inkstar.sentiment.selc.elements import ElementExtractor, Occurrences
from inkstar.sentiment.selc.seeds import SeedLexicon
from inkstar.sentiment.selc.svm import ElementClassifier, train_classifier

PAPER_CONFIG = SelcConfig()
MIN_EVIDENCE_SHARE = 0.25  # of the largest contribution in the review


@dataclass(frozen=True, slots=True)
class SelcModel:
    seeds: SeedLexicon
    config: SelcConfig
    classifier: ElementClassifier | None  # None with too little training data; then Equation 4 uses the seeds

    @classmethod
    def train(
        cls, training_data: SentimentTrainingData, chunk_map: ChunkMap, config: SelcConfig = PAPER_CONFIG
    ) -> Self:
        seeds = SeedLexicon.from_custom_lexicon(training_data.custom_lexicon)
        return cls(seeds=seeds, config=config, classifier=train_classifier(training_data, seeds, config, chunk_map))

    @property
    def lexicon(self) -> None:
        """The seed words have no graded weights, so there is no lexicon for scoring clauses."""
        return None

    def predict(self, documents: Documents) -> SentimentPredictions:
        return predict_in_batches(self._predict_batch, documents)

    def find_evidence(self, documents: Documents) -> EvidenceSpans:
        return find_evidence_in_batches(self._find_batch_evidence, documents)

    def _compute_contributions(self, extractor: ElementExtractor) -> tuple[Occurrences, Floats]:
        """Return the occurrences of sentiment elements, and the term of each in its review's decision value."""
        if self.classifier:
            return self.classifier.compute_contributions(extractor)
        return self.seeds.compute_contributions(extractor, self.config)

    def _predict_batch(self, documents: Documents) -> SentimentPredictions:
        reason, extractor = self.seeds.parse_documents(documents)
        occurrences, contributions = self._compute_contributions(extractor)
        is_neutral = np.bincount(occurrences.review, minlength=len(documents)) == 0
        intercept = self.classifier.intercept if self.classifier else 0
        margin = np.bincount(occurrences.review, contributions, len(documents)) + intercept
        score = np.where(is_neutral, 0, np.tanh(margin))
        return build_predictions(reason, is_neutral, score, rating=score)

    def _find_batch_evidence(self, documents: Documents) -> EvidenceSpans:
        reason, extractor = self.seeds.parse_documents(documents)
        occurrences, contributions = self._compute_contributions(extractor)
        max_contribution = np.zeros(len(documents))
        np.maximum.at(max_contribution, occurrences.review, np.abs(contributions))
        keep_mask = np.abs(contributions) > MIN_EVIDENCE_SHARE * max_contribution[occurrences.review]
        keep_mask &= reason[occurrences.review] == SkipReason.NONE.value
        occurrences = occurrences.take(keep_mask)
        start, end, weight = merge_overlaps(occurrences.start, occurrences.end, contributions[keep_mask])
        return EvidenceSpans(*extractor.tokens.to_source_offsets(start, end), weight=np.tanh(weight).astype(np.float32))

    def get_learned_words(self) -> list[LearnedWord]:
        return list(self.classifier.learned_words) if self.classifier else []

    def get_metrics(self) -> dict[str, float]:
        return dict(self.classifier.metrics) if self.classifier else {"trained_reviews": 0}

    def to_arrays(self) -> Arrays:
        return {
            "config": pack_json(asdict(self.config)),
            **add_key_prefix("seeds", self.seeds.to_arrays()),
            **add_key_prefix("classifier", self.classifier.to_arrays() if self.classifier else {}),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        classifier_arrays = select_by_prefix("classifier", arrays)
        return cls(
            seeds=SeedLexicon.from_arrays(select_by_prefix("seeds", arrays)),
            config=SelcConfig(**unpack_json(arrays["config"])),
            classifier=ElementClassifier.from_arrays(classifier_arrays) if classifier_arrays else None,
        )
