"""Corrupt and incompatible snapshots, rebuilds that raise, and edge-case reviews."""

import io
import random

import numpy as np
import pytest

from inkstar import limits
from inkstar.pipeline import snapshot
from inkstar.pipeline.array_format import write_arrays
from inkstar.pipeline.training import SnapshotBuilder
from inkstar.store.snapshots import write_chunk
from inkstar.worker.loop import MAX_ATTEMPTS
from tests.support.inspection import execute_sql, read_all_tables
from tests.support.rebuilds import run_queued_rebuilds
from tests.support.reviews import generate_reviews
from tests.support.soak import select_count

CORRUPTIONS = {
    "altered": "UPDATE inkstar_snapshot_chunks SET data = substr(data, 2) WHERE version = {} AND position = 0",
    "missing": "DELETE FROM inkstar_snapshot_chunks WHERE version = {} AND position = 0",
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_snapshot_falls_back_to_the_previous_and_is_rebuilt(seeded_client, serve, database_url, corruption):
    seeded_client.delete("/reviews/r0")
    seeded_client.add_reviews(generate_reviews(20, 300))
    seeded_client.rebuild()
    expected = seeded_client.request_json("GET", "/items/m24/summary")["reviews"]
    execute_sql(database_url, CORRUPTIONS[corruption].format(2))

    api = serve(database_url=database_url)
    assert api.is_ready()
    assert "model 2 cannot be loaded, so model 1 is serving" in api.request_json("GET", "/health")["problems"]
    assert api.request_json("GET", "/items/m24/summary")["reviews"] == expected
    assert sum(api.request_json("GET", f"/users/u{user}")["reviews"] for user in range(40)) == 319
    assert api.request_json("GET", "/rebuilds")["rebuilds"][0]["trigger"] == "repair"
    run_queued_rebuilds(api)
    assert api.request_json("GET", "/model")["model_version"] == 3


def assert_unready_until_rebuilt(api):
    assert api.get("/health/ready").json()["detail"] == "model 1 cannot be loaded; the worker will rebuild it"
    assert api.post("/reviews", json=generate_reviews(1, 300)[0]).status_code == 201
    run_queued_rebuilds(api)
    assert api.is_ready()
    assert api.request_json("GET", "/model")["reviews"] == 301


def test_corrupt_snapshot_without_fallback(seeded_client, serve, database_url):
    execute_sql(database_url, CORRUPTIONS["altered"].format(1))
    assert_unready_until_rebuilt(serve(database_url=database_url))


def test_a_snapshot_of_an_older_format(seeded_client, serve, database_url, monkeypatch):
    monkeypatch.setattr(snapshot, "FORMAT", snapshot.FORMAT + 1)
    assert_unready_until_rebuilt(serve(database_url=database_url))


def test_a_snapshot_that_lacks_this_releases_arrays(seeded_client, serve, database_url):
    content = io.BytesIO()
    write_arrays({"format": np.array(snapshot.FORMAT)}, content)
    execute_sql(database_url, "DELETE FROM inkstar_snapshot_chunks")
    execute_sql(database_url, "UPDATE inkstar_snapshots SET chunks = 1")
    with seeded_client.runtime.database.begin_write() as connection:
        write_chunk(connection, 1, 0, content.getvalue())
    assert_unready_until_rebuilt(serve(database_url=database_url))


def test_rebuild_that_raises_changes_nothing(seeded_client, database_url, monkeypatch):
    seeded_client.add_reviews(generate_reviews(20, 300))
    before, recommended = read_all_tables(database_url), seeded_client.get_recommended_ids("u1")
    job = seeded_client.request_json("POST", "/rebuilds")["id"]
    with monkeypatch.context() as patch:
        patch.setattr(SnapshotBuilder, "train_criteria", lambda *_: 1 / 0)
        run_queued_rebuilds(seeded_client)

    assert (
        seeded_client.wait_for_rebuild(job)["error"]
        == "ZeroDivisionError while rebuilding; the worker's log has the traceback"
    )
    assert f"rebuild {job} failed" in seeded_client.request_json("GET", "/health")["problems"]
    assert seeded_client.get_recommended_ids("u1") == recommended
    changed = {name for name, rows in read_all_tables(database_url).items() if rows != before[name]}
    assert changed == {"inkstar_lease", "inkstar_rebuilds", "inkstar_state"}
    assert seeded_client.rebuild()["model_version"] == 2


def test_a_rebuild_that_keeps_killing_its_worker_fails_and_lets_the_next_one_run(seeded_client, database_url):
    job = seeded_client.request_json("POST", "/rebuilds")["id"]
    execute_sql(
        database_url, f"UPDATE inkstar_rebuilds SET status = 'running', attempts = {MAX_ATTEMPTS} WHERE id = {job}"
    )
    assert seeded_client.rebuild()["model_version"] == 2
    assert "memory may be short" in seeded_client.wait_for_rebuild(job)["error"]


def generate_edge_case_reviews(rng):
    max_length = limits.MAX_REVIEW_CHARACTERS
    repeated_tokens = [
        "好",
        "不",
        "(",
        "<a ",
        "&#",
        "😀\u200d",
        "\u0301",
        "ﷺ",
        "\n",
        " ",
        "not ",
        "İ",
        "\U0010ffff",
        "，",
        "做工",
    ]
    fragments = [
        *repeated_tokens,
        "&#0;",
        "&#xd800;",
        "&#x110000;",
        "\ufeff",
        "\x1f",
        "\u202e",
        "nan",
        "但是",
        "http://",
        "\\",
    ]
    texts = [
        (token * max_length)[:max_length]
        for token in rng.sample(repeated_tokens, select_count(4, len(repeated_tokens)))
    ]
    texts += [*fragments, *("".join(rng.choices(fragments, k=rng.randrange(40))) for _ in range(select_count(60, 600)))]
    fields = [{rng.choice(["text", "pros", "cons"]): text} for text in texts]
    fields += [{}, {"rating": 3}, {"reply_to": "u1"}, {"criteria": {}}, {"criteria": {" ": 1, "/": 5, "\\": 2.5}}]
    fields += [{"created_at": f"{year}-01-01T00:00:00+14:00", "text": "很好"} for year in (1900, 1970, 2200)]
    fields += [{"criteria": {f"{number}{'长' * 250}": 1 for number in range(limits.MAX_REVIEW_CRITERIA)}}]
    return [
        {"id": f"edge_cases{n}", "user_id": f"u{n % 50}", "item_id": f"m{n % 35}", **entry}
        for n, entry in enumerate(fields)
    ]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_no_review_blocks_rebuilds(serve, request, preset):
    api = serve(
        database_url=request.getfixturevalue("sqlite_url" if preset == "paper" else "postgres_url"), preset=preset
    )
    api.request_json("PUT", "/criteria/做工", {"words": ["做工", "(", "😀"]})
    edge_cases = generate_edge_case_reviews(random.Random(preset))
    for review in [edge_cases[0], *edge_cases[-9 : select_count(-7, None)]]:
        api.add_reviews([review])
        api.rebuild()
        api.request_json("DELETE", f"/reviews/{review['id']}")
    api.add_reviews(generate_reviews(200) + edge_cases)
    api.rebuild()
    assert api.request_json("GET", "/model")["reviews"] == 200 + len(edge_cases)
    for number in range(30):
        api.request_json("GET", f"/items/m{number}/summary")
        assert api.get_recommended_ids(f"u{number}", explain=True)
