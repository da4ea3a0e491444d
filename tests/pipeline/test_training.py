import io
import random

import numpy as np
import pytest

from inkstar.pipeline import spooled_texts
from inkstar.pipeline.array_format import parse_arrays, write_arrays
from inkstar.pipeline.corpus_builder import build_keyed_corpus
from inkstar.pipeline.snapshot import Snapshot
from inkstar.runtime.model_loading import load_preferred_model
from inkstar.store.deltas import ChangeScope, iter_visible_reviews
from tests.support.demo_data import generate_demo_reviews


def get_array_bytes(snapshot):
    return {name: array.tobytes() for name, array in snapshot.to_arrays().items() if name != "metadata"}


def load_published_snapshot(api):
    with api.runtime.database.begin_read() as connection:
        return load_preferred_model(connection).model.snapshot


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_same_reviews_give_the_same_snapshot_on_both_databases(
    serve, sqlite_url, postgres_url, preset, monkeypatch
):
    snapshots = []
    for url in (sqlite_url, postgres_url):
        api = serve(database_url=url, preset=preset)
        api.add_reviews(generate_demo_reviews())
        for max_memory_characters in (10**6, 100):
            monkeypatch.setattr(spooled_texts, "MAX_MEMORY_CHARACTERS", max_memory_characters)
            api.rebuild()
            snapshots.append(load_published_snapshot(api))
    assert all(get_array_bytes(snapshot) == get_array_bytes(snapshots[0]) for snapshot in snapshots)
    saved = io.BytesIO()
    write_arrays(snapshots[0].to_arrays(), saved)
    assert get_array_bytes(Snapshot.from_arrays(parse_arrays(saved.getbuffer()))) == get_array_bytes(snapshots[0])


def test_an_updated_review_index_equals_a_rebuilt_one(api):
    rng, reviews = random.Random(7), generate_demo_reviews(users=30)
    api.add_reviews(reviews[:250])
    api.rebuild()
    api.add_reviews(reviews[250:])
    for review in rng.sample(reviews, 40):
        other = rng.choice(reviews)
        if rng.random() < 0.3:
            api.request_json("DELETE", f"/reviews/{review['id']}")
        elif rng.random() < 0.3:
            api.request_json("POST", "/moderation", {"review_ids": [review["id"]]})
        else:
            api.add_reviews([other | {"id": review["id"], "criteria": {f"new{rng.randrange(3)}": 2}}])

    def list_criterion_ratings(review_index):
        names = [review_index.criterion_names[index] for index in review_index.criterion_ratings.criterion]
        return sorted(
            zip(
                review_index.criterion_ratings.review_keys,
                names,
                review_index.criterion_ratings.rating.round(4),
                review_index.criterion_ratings.is_explicit,
                strict=True,
            )
        )

    with api.runtime.begin_read() as context:
        snapshot_index = context.cache.snapshot.review_index
        updated_index = context.update_review_index(ChangeScope(), snapshot_index)
        cache = context.cache
        stored = build_keyed_corpus(
            iter_visible_reviews(context.connection, context.state.next_review), cache.catalogue, cache.data_settings
        )
    rebuilt_index = cache.models.index_reviews(stored)
    assert updated_index.keys.tolist() == rebuilt_index.keys.tolist() != snapshot_index.keys.tolist()
    for actual, expected in zip(updated_index.interactions, rebuilt_index.interactions, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert list_criterion_ratings(updated_index) == list_criterion_ratings(rebuilt_index)
    assert set(zip(*updated_index.review_tags, strict=True)) == set(zip(*rebuilt_index.review_tags, strict=True))
