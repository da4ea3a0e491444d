"""The default sentiment model: a weighted lexicon with syntax rules, plus a linear model trained on the reviews."""

from dataclasses import dataclass
from typing import Self

from inkstar.data.corpus import Documents
from inkstar.numeric.arrays import Arrays, add_key_prefix, pack_json, select_by_prefix, unpack_json
from inkstar.parallel.chunks import ChunkMap
from inkstar.sentiment.base import EvidenceSpans, LearnedWord, Polarity, SentimentPredictions, SentimentTrainingData
from inkstar.sentiment.lexicon_scoring import ParsedBatch, parse_documents
from inkstar.sentiment.linear.config import SelfTrainingConfig
from inkstar.sentiment.linear.decision import predict_batch
from inkstar.sentiment.linear.evidence import find_evidence_spans
from inkstar.sentiment.linear.learned_lexicon import LearnedLexicon, build_learned_lexicon
from inkstar.sentiment.linear.training import train_linear_model
from inkstar.sentiment.linear.weights import LinearSentimentModel
from inkstar.sentiment.prediction import find_evidence_in_batches, predict_in_batches
from inkstar.sentiment.sampling import sample_training_data
from inkstar.text.lexicon import Lexicon, load_lexicon

DEFAULT_CONFIG = SelfTrainingConfig()


@dataclass(frozen=True, slots=True)
class SelfTrainedSentimentModel:
    lexicon: Lexicon
    linear_model: LinearSentimentModel
    learned_lexicon: LearnedLexicon
    metrics: dict[str, float]

    @classmethod
    def train(
        cls, training_data: SentimentTrainingData, chunk_map: ChunkMap, config: SelfTrainingConfig = DEFAULT_CONFIG
    ) -> Self:
        lexicon = load_lexicon(training_data.custom_lexicon)
        sample = sample_training_data(training_data, config.max_training_characters, prefer_rated=True)
        result = train_linear_model(sample, lexicon, config, chunk_map)
        learned_lexicon = build_learned_lexicon(result, sample.documents, lexicon)
        return cls(lexicon=lexicon, linear_model=result.model, learned_lexicon=learned_lexicon, metrics=result.metrics)

    def predict(self, documents: Documents) -> SentimentPredictions:
        return predict_in_batches(lambda batch: self.predict_parsed(parse_documents(batch, self.lexicon)), documents)

    def find_evidence(self, documents: Documents) -> EvidenceSpans:
        return find_evidence_in_batches(self._find_batch_evidence, documents)

    def predict_parsed(self, batch: ParsedBatch) -> SentimentPredictions:
        """Predict a batch that was parsed with this model's `lexicon`."""
        return predict_batch(batch, self.linear_model)

    def _find_batch_evidence(self, documents: Documents) -> EvidenceSpans:
        batch = parse_documents(documents, self.lexicon)
        polarity = self.predict_parsed(batch).polarity
        sign = (polarity == Polarity.POSITIVE.value).astype(float) - (polarity == Polarity.NEGATIVE.value)
        return find_evidence_spans(batch, self.linear_model, self.learned_lexicon.ngram_keys, sign)

    def get_learned_words(self) -> list[LearnedWord]:
        return list(self.learned_lexicon.words)

    def get_metrics(self) -> dict[str, float]:
        return dict(self.metrics)

    def to_arrays(self) -> Arrays:
        return {
            **add_key_prefix("lexicon", self.lexicon.to_arrays()),
            **add_key_prefix("linear_model", self.linear_model.to_arrays()),
            "learned_words": pack_json(self.learned_lexicon.words),
            "learned_ngram_keys": self.learned_lexicon.ngram_keys,
            "metrics": pack_json(self.metrics),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            lexicon=Lexicon.from_arrays(select_by_prefix("lexicon", arrays)),
            linear_model=LinearSentimentModel.from_arrays(select_by_prefix("linear_model", arrays)),
            learned_lexicon=LearnedLexicon(
                words=[LearnedWord(*word) for word in unpack_json(arrays["learned_words"])],
                ngram_keys=arrays["learned_ngram_keys"],
            ),
            metrics=unpack_json(arrays["metrics"]),
        )
