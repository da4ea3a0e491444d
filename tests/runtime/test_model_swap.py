"""Recommendations are served while a process loads a newer model."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from inkstar.runtime import context
from inkstar.schemas.recommendations import RecommendationParams
from inkstar.service.histories import look_up_users
from inkstar.service.recommendations import recommend_from_cache
from tests.support.reviews import generate_reviews
from tests.support.servers import ApiClient


@pytest.fixture
def replica(api, serve, database_url):
    """A second server, which holds model 1."""
    api.add_reviews(generate_reviews(200))
    api.rebuild()
    return serve(database_url=database_url)


def get_serving_version(server):
    with ApiClient(server.base_url.port) as client:
        return client.request_json("GET", "/users/u1/recommendations")["model_version"]


def test_only_the_first_request_waits_for_a_new_model(api, replica, monkeypatch):
    api.rebuild()
    loading = threading.Event()
    may_finish = threading.Event()
    load_model = context.load_preferred_model

    def load_slowly(*arguments):
        loading.set()
        may_finish.wait(60)
        return load_model(*arguments)

    monkeypatch.setattr(context, "load_preferred_model", load_slowly)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(get_serving_version, replica)
        assert loading.wait(60)
        version_during_load = get_serving_version(replica)
        may_finish.set()
    assert (version_during_load, first.result(), get_serving_version(replica)) == (1, 2, 2)


def test_an_unpublished_model_is_not_served(api, replica):
    def recommend_without_loading():
        return recommend_from_cache(
            replica.runtime, "u1", look_up_users(replica.runtime, ["u1"])[0], RecommendationParams()
        )

    api.rebuild()
    assert recommend_without_loading()["model_version"] == 1
    api.request_json("DELETE", "/users/u2")
    api.rebuild()
    assert recommend_without_loading() is None
