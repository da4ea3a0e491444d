"""Listing and pinning models."""

import json

import pytest

from tests.support.inspection import execute_sql
from tests.support.reviews import generate_reviews
from tests.support.servers import run_cli


@pytest.fixture
def trained_api(api):
    """Model 1 has 100 reviews, and model 2 has 150."""
    for reviews in (generate_reviews(100), generate_reviews(50, 100)):
        api.add_reviews(reviews)
        api.rebuild()
    return api


def get_serving_version(api):
    return api.request_json("GET", "/users/u1/recommendations")["model_version"]


def test_a_pin_holds_on_every_replica_until_it_is_deleted(trained_api, serve, database_url):
    api = trained_api
    replica = serve(database_url=database_url)
    models = api.request_json("GET", "/models")["models"]
    assert [(model["model_version"], model["reviews"]) for model in models] == [(2, 150), (1, 100)]
    assert models[0].items() >= api.request_json("GET", "/model").items()
    assert get_serving_version(replica) == 2

    api.request_json("DELETE", "/reviews/r1")
    review_count = api.request_json("GET", "/users/u1")["reviews"]
    assert api.request_json("PUT", "/models/active", {"version": 1})["active_version"] == 1
    assert get_serving_version(replica) == 1
    for _ in range(4):
        api.rebuild()
    restarted = serve(database_url=database_url)
    assert [get_serving_version(server) for server in (api, replica, restarted)] == [1, 1, 1]
    assert restarted.request_json("GET", "/users/u1")["reviews"] == review_count
    health = replica.request_json("GET", "/health")
    assert (health["pinned_version"], health["problems"]) == (1, ["no worker is running"])
    assert [model["model_version"] for model in api.request_json("GET", "/models")["models"]] == [6, 5, 4, 1]

    api.request_json("DELETE", "/models/active")
    assert get_serving_version(replica) == 6


def test_an_erasure_ends_a_pin(trained_api):
    api = trained_api
    api.request_json("PUT", "/models/active", {"version": 1})
    api.request_json("DELETE", "/users/u2")
    assert get_serving_version(api) == 2
    assert "before a user was erased" in api.put("/models/active", json={"version": 1}).json()["detail"]
    api.rebuild()
    listing = api.request_json("GET", "/models")
    assert (listing["pinned_version"], [model["model_version"] for model in listing["models"]]) == (None, [3])


def test_a_missing_or_corrupt_model_cannot_be_pinned(trained_api, database_url):
    execute_sql(database_url, "DELETE FROM inkstar_snapshot_chunks WHERE version = 1")
    for version, message in [(9, "the stored versions are: 2, 1"), (1, "is corrupt"), (0, "greater"), ("2", "integer")]:
        response = trained_api.put("/models/active", json={"version": version})
        [error] = response.json()["errors"]
        assert (response.status_code, error["field"]) == (422, "version")
        assert message in error["message"]
    assert trained_api.request_json("GET", "/models")["pinned_version"] is None


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_models_command_pins_and_unpins(trained_api, database_url):
    assert "pinned" in run_cli("models", "--pin", 1, database_url=database_url).stdout
    assert get_serving_version(trained_api) == 1
    listing = json.loads(run_cli("models", "--unpin", "--json", database_url=database_url).stdout)
    assert listing == trained_api.request_json("GET", "/models")
    assert get_serving_version(trained_api) == 2
