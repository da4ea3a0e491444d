"""The default criteria model. All criteria share one clause sentiment model, and each has its own regressions.

1. Ridge regression on TF-IDF n-grams predicts each criterion and an overall target, the review's mean rating.
2. The overall target's coefficients and the lexicon give each clause a sentiment score.
3. A second ridge regression, on n-grams weighted by that score, learns which terms affect which criterion.
4. Stacking combines the out-of-fold predictions of both with the review's sentiment and its criterion mentions.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.sparse import vstack

from inkstar.criteria.clause_features import ClauseFeatures, NgramVocabulary
from inkstar.criteria.clause_sentiment import (
    ClauseSentimentConfig,
    assign_review_folds,
    compute_clause_sentiment,
    compute_overall_target,
    fit_clause_sentiment,
)
from inkstar.criteria.mentions import ParsedReviews
from inkstar.criteria.model import CriteriaConfig, KeywordCriteriaModel, RegressionTrainingData
from inkstar.criteria.multitask import stacking
from inkstar.numeric.arrays import Arrays, Floats
from inkstar.numeric.ridge import cross_fit_ridge
from inkstar.parallel.chunks import ChunkMap


@dataclass(frozen=True)
class MultiTaskConfig(CriteriaConfig):
    clause_sentiment: ClauseSentimentConfig = field(default_factory=ClauseSentimentConfig)
    sentiment_weighted_penalty: float = 4.0  # multiplied by the mean squared norm of a feature row
    stacking_config: stacking.StackingConfig = field(default_factory=stacking.StackingConfig)


@dataclass(frozen=True)
class MultiTaskRegressor:
    vocabulary: NgramVocabulary
    # Index 0 is the TF-IDF regression and 1 the sentiment-weighted one. The last target is the overall one.
    coefficients: Floats  # shape (2, vocabulary columns, criteria + 1)
    intercepts: Floats  # shape (2, criteria + 1)
    clause_coefficients: Floats  # shape (vocabulary columns, 1)
    stacking_weights: Floats  # shape (criteria, stacking features + 1)

    @classmethod
    def fit(cls, training_data: RegressionTrainingData, config: MultiTaskConfig, chunk_map: ChunkMap) -> Self:
        criterion_targets = training_data.targets
        batches = []
        batch_folds = []
        review_features = []
        mention_features = []
        for reviews in training_data.parsed_batches:
            clauses = ClauseFeatures.from_reviews(reviews)
            batches.append(clauses)
            batch_folds.append(assign_review_folds(reviews.tokens, config.clause_sentiment))
            review_features.append(stacking.compute_review_features(reviews, clauses))
            mention_features.append(stacking.compute_mention_features(reviews, criterion_targets.shape[1]))
        targets = np.column_stack([criterion_targets, compute_overall_target(criterion_targets)]).astype(np.float32)
        sentiment_fit = fit_clause_sentiment(batches, batch_folds, targets, config.clause_sentiment)
        batches.clear()  # frees the hashed n-grams
        vocabulary = sentiment_fit.vocabulary
        tfidf_fit = sentiment_fit.tfidf_fit

        scored_batches = list(zip(sentiment_fit.encoded_batches, sentiment_fit.clause_sentiment, strict=True))
        weighted_features = vstack(
            [vocabulary.compute_review_features(*batch).sentiment_weighted for batch in scored_batches], format="csr"
        )
        mean_squared_norm = max(float(np.square(weighted_features.data).sum()) / len(targets), 0.1)
        weighted_fit = cross_fit_ridge(
            weighted_features,
            targets,
            folds=np.concatenate(batch_folds),
            fold_count=config.clause_sentiment.fold_count,
            penalty=config.sentiment_weighted_penalty * mean_squared_norm,
        )

        stacking_features = stacking.assemble_features(
            tfidf_predictions=tfidf_fit.out_of_fold_predictions,
            sentiment_weighted_predictions=weighted_fit.out_of_fold_predictions,
            mention_features=np.vstack(mention_features),
            clause_summary=np.vstack([stacking.summarize_clause_sentiment(*batch) for batch in scored_batches]),
            review_features=np.vstack(review_features),
        )
        return cls(
            vocabulary=vocabulary,
            coefficients=np.stack([tfidf_fit.coefficients, weighted_fit.coefficients]),
            intercepts=np.stack([tfidf_fit.intercepts, weighted_fit.intercepts]),
            clause_coefficients=sentiment_fit.coefficients,
            stacking_weights=stacking.fit_weights(stacking_features, criterion_targets, config.stacking_config),
        )

    def predict(self, reviews: ParsedReviews) -> Floats:
        clauses = self.vocabulary.encode_clauses(ClauseFeatures.from_reviews(reviews))
        learned_scores = self.vocabulary.score_clauses(clauses, self.clause_coefficients)[:, 0]
        clause_sentiment = compute_clause_sentiment(clauses, learned_scores)
        features = self.vocabulary.compute_review_features(clauses, clause_sentiment)
        stacking_features = stacking.assemble_features(
            tfidf_predictions=features.tfidf @ self.coefficients[0] + self.intercepts[0],
            sentiment_weighted_predictions=features.sentiment_weighted @ self.coefficients[1] + self.intercepts[1],
            mention_features=stacking.compute_mention_features(reviews, len(self.stacking_weights)),
            clause_summary=stacking.summarize_clause_sentiment(clauses, clause_sentiment),
            review_features=stacking.compute_review_features(reviews, clauses),
        )
        return stacking.predict_ratings(stacking_features, self.stacking_weights)

    def to_arrays(self) -> Arrays:
        return {
            "hashes": self.vocabulary.hashes,
            "idf": self.vocabulary.idf,
            "coefficients": self.coefficients,
            "intercepts": self.intercepts,
            "clause_coefficients": self.clause_coefficients,
            "stacking_weights": self.stacking_weights,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            vocabulary=NgramVocabulary(hashes=arrays["hashes"], idf=arrays["idf"]),
            coefficients=arrays["coefficients"],
            intercepts=arrays["intercepts"],
            clause_coefficients=arrays["clause_coefficients"],
            stacking_weights=arrays["stacking_weights"],
        )


class MultiTaskCriteriaModel(KeywordCriteriaModel):
    regressor_type = MultiTaskRegressor
    default_config = MultiTaskConfig()
