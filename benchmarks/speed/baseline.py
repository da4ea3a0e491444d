"""The baseline: jieba, scikit-learn's TF-IDF and LinearSVC, implicit's ALS and plain FastAPI routes.

It trains on Inkstar's tables: `python -m benchmarks.speed.baseline DATABASE_URL`. Uvicorn serves `create_app`.
"""

import os
import pickle
import sqlite3
import sys
import threading
import time
from pathlib import Path

import jieba
import numpy as np
from fastapi import FastAPI
from implicit.als import AlternatingLeastSquares
from pydantic import BaseModel
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC
from sqlalchemy import create_engine, select
from threadpoolctl import threadpool_limits

from benchmarks.speed.harness import read_peak_megabytes
from inkstar.store.database import parse_url
from inkstar.store.tables import items, reviews, users

MODEL_PATH = Path("baseline.pickle")
WRITES_PATH = Path("baseline.db")
jieba.setLogLevel("ERROR")


class RecommendedItem(BaseModel):
    item_id: str
    score: float


class RecommendationResponse(BaseModel):
    user_id: str
    items: list[RecommendedItem]


class SentimentRequest(BaseModel):
    texts: list[str]


class ReviewRequest(BaseModel):
    id: str
    user_id: str
    item_id: str
    text: str


class EventRequest(BaseModel):
    user_id: str
    item_id: str
    type: str


def segment_words(text: str) -> list[str]:
    """A module-level function, because pickle cannot store jieba's bound method."""
    return jieba.lcut(text)


def train_classifier(texts: list[str], labels: list[bool], *, use_jieba: bool = True) -> Pipeline:
    vectorizer = TfidfVectorizer(tokenizer=segment_words, token_pattern=None) if use_jieba else TfidfVectorizer()
    return make_pipeline(vectorizer, LinearSVC()).fit(texts, labels)


def train_models(database_url: str) -> None:
    """Train sentiment on the rated reviews, predict it for the others, and factorize the resulting matrix."""
    with create_engine(parse_url(database_url)).connect() as connection:
        query = select(reviews.c.user_key, reviews.c.item_key, reviews.c.text, reviews.c.rating)
        rows = connection.execute(query).all()
        item_ids = list(connection.scalars(select(items.c.id).order_by(items.c.key)))
    rated_rows = [row for row in rows if row.rating is not None]
    unrated_rows = [row for row in rows if row.rating is None]
    labels = [row.rating > 3 for row in rated_rows]
    classifier = train_classifier([row.text for row in rated_rows], labels)
    labels += classifier.predict([row.text for row in unrated_rows]).tolist()
    coordinates = np.array([row[:2] for row in rated_rows + unrated_rows]).T
    matrix = csr_matrix((np.where(labels, 1, -1).astype(np.float32), coordinates))
    with threadpool_limits(1, "blas"):
        recommender = AlternatingLeastSquares(factors=64, random_state=0)
        recommender.fit(matrix, show_progress=False)
    MODEL_PATH.write_bytes(pickle.dumps((classifier, recommender, item_ids)))


def open_write_database(path: Path) -> sqlite3.Connection:
    """Open a SQLite database in WAL mode. Its commits are durable, since `synchronous` is FULL by default."""
    connection = sqlite3.connect(path, check_same_thread=False)
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("CREATE TABLE IF NOT EXISTS reviews (id TEXT PRIMARY KEY, user_id, item_id, text, is_positive)")
    connection.execute("CREATE TABLE IF NOT EXISTS events (user_id, item_id, type, created_at)")
    connection.execute("CREATE INDEX IF NOT EXISTS events_by_user ON events (user_id)")
    return connection


def create_app() -> FastAPI:
    threadpool_limits(1, "blas")
    app = FastAPI()
    engine = create_engine(parse_url(os.environ["BASELINE_DATABASE_URL"]), pool_size=16)
    classifier, recommender, item_ids = pickle.loads(MODEL_PATH.read_bytes())
    write_connection = open_write_database(WRITES_PATH)
    write_lock = threading.Lock()
    jieba.initialize()

    def commit_row(table: str, *values: object) -> None:
        with write_lock, write_connection:
            write_connection.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)

    @app.get("/users/{user_id}/recommendations", response_model=RecommendationResponse)
    def recommend_items(user_id: str, n: int = 10) -> object:
        with engine.connect() as connection:
            query = select(users.c.key, reviews.c.item_key).join(reviews).where(users.c.id == user_id)
            history = connection.execute(query).all()
        seen_keys = [row.item_key for row in history]
        weights = np.ones(len(seen_keys), np.float32)
        user_items = csr_matrix((weights, seen_keys, [0, len(seen_keys)]), shape=(1, len(item_ids)))
        keys, scores = recommender.recommend(history[0].key, user_items, N=n)
        ranking = zip(keys.tolist(), scores.tolist(), strict=True)
        return {"user_id": user_id, "items": [{"item_id": item_ids[key], "score": score} for key, score in ranking]}

    @app.post("/sentiment")
    def predict_sentiment(request: SentimentRequest) -> list[bool]:
        return classifier.predict(request.texts).tolist()

    @app.post("/reviews")
    def create_review(review: ReviewRequest) -> bool:
        is_positive = bool(classifier.predict([review.text])[0])
        commit_row("reviews", review.id, review.user_id, review.item_id, review.text, is_positive)
        return is_positive

    @app.post("/events")
    def create_event(event: EventRequest) -> None:
        commit_row("events", event.user_id, event.item_id, event.type, time.time())

    return app


if __name__ == "__main__":
    # Imported by name, so that the pickle does not refer to `__main__`.
    from benchmarks.speed import baseline

    start_time = time.perf_counter()
    baseline.train_models(sys.argv[1])
    print(time.perf_counter() - start_time, read_peak_megabytes(os.getpid()))
