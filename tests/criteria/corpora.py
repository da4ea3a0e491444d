"""Synthetic reviews whose criterion ratings follow from their sentences, and helpers that train on them."""

import random

import numpy as np

from inkstar.criteria.base import CriteriaTrainingData, ReviewBatch
from inkstar.data.corpus import TEXT_FIELDS, Corpus, Documents
from inkstar.data.scale import Scale
from inkstar.parallel.chunks import serial_map
from inkstar.sentiment.base import SentimentTrainingData
from inkstar.sentiment.linear.model import SelfTrainedSentimentModel

# Each domain maps a criterion to its positive and its negative sentences.
PHONES = {
    "屏幕": (["屏幕很清晰", "屏幕非常漂亮", "屏幕不错"], ["屏幕很模糊", "屏幕太差了", "屏幕很糟糕"]),
    "信号": (["信号很好", "信号非常稳定", "信号不错"], ["信号很差", "信号太烂了", "信号很糟糕"]),
}
HOTELS = {
    "sleep": (["The bed was wonderful", "The bed was comfortable"], ["The bed was awful", "The bed was terrible"]),
    "meals": (["The buffet was wonderful", "The buffet was great"], ["The buffet was awful", "The buffet was bad"]),
}
COLLEGES = {
    "lectures": (["授業がとても面白いです", "授業はわかりやすいです"], ["授業がつまらないです", "授業はひどいです"]),
    "access": (["駅からとても近いです", "駅が近くて便利です"], ["駅からかなり遠いです", "駅が遠くて不便です"]),
}


def generate_reviews(domain, count, seed=0):
    """Each review mentions every criterion, in random order, and rates it 1 or 5."""
    rng = random.Random(seed)
    reviews = []
    for index in range(count):
        is_negative = {name: rng.randrange(2) for name in domain}
        sentences = [rng.choice(domain[name][is_negative[name]]) for name in domain]
        rng.shuffle(sentences)
        ratings = {name: 1 if is_negative[name] else 5 for name in domain}
        reviews.append({"text": ". ".join([*sentences, str(index)]), "criteria": ratings})
    return reviews


def build_corpus(reviews, scale=None):
    """Each review has its own user and item."""
    scale = scale or Scale()
    count = len(reviews)
    fields = {field: [review.get(field, "") for review in reviews] for field in TEXT_FIELDS}
    return Corpus(
        documents=Documents(**fields, is_reply=np.array([review.get("is_reply", False) for review in reviews], bool)),
        users=np.arange(count),
        items=np.arange(count),
        times=np.arange(count),
        explicit_ratings=np.full(count, np.nan, np.float32),
        corrections=np.zeros(count, np.int8),
        criteria=[
            {name: scale.normalize_rating(stars) for name, stars in review.get("criteria", {}).items()} or None
            for review in reviews
        ],
        titles=[""] * count,
        categories=[review.get("categories", []) for review in reviews],
    )


def build_lexicon_model(custom_lexicon=None, model_type=SelfTrainedSentimentModel):
    """Return a sentiment model that is trained on no reviews."""
    corpus = build_corpus([])
    training_data = SentimentTrainingData(corpus.documents, corpus.explicit_ratings, corpus.corrections, custom_lexicon)
    return model_type.train(training_data, serial_map)


SENTIMENT_MODEL = build_lexicon_model()


def build_training_data(reviews, declared_keywords=None, scale=None):
    corpus = build_corpus(reviews, scale)
    return CriteriaTrainingData(
        corpus=corpus,
        sentiment_predictions=SENTIMENT_MODEL.predict(corpus.documents),
        declared_keywords=declared_keywords or {},
        scale=scale or Scale(),
    )


def train_model(model_type, reviews, declared_keywords=None, scale=None, config=None):
    training_data = build_training_data(reviews, declared_keywords, scale)
    return model_type.train(training_data, SENTIMENT_MODEL, serial_map, config)


def build_batch(reviews):
    """Each review is a dict of fields, or a text."""
    corpus = build_corpus([{"text": review} if isinstance(review, str) else review for review in reviews])
    return ReviewBatch(corpus.documents, SENTIMENT_MODEL.predict(corpus.documents), corpus.categories)


def rate_reviews(model, reviews, sentiment_model=SENTIMENT_MODEL):
    return model.predict_ratings(build_batch(reviews), sentiment_model)


def rate_review(model, review, sentiment_model=SENTIMENT_MODEL):
    return rate_reviews(model, [review], sentiment_model)[0]


def find_mentions(model, reviews):
    return model.find_mentions(build_batch(reviews), SENTIMENT_MODEL)


def get_clause_texts(text, criterion_rating):
    return [text[clause.start : clause.end] for clause in criterion_rating.clauses]
