"""An erased user is gone from the API at once, and from everything stored after the next rebuild."""

import subprocess

from tests.support.inspection import fetch_rows, find_locations_containing, load_snapshots
from tests.support.rebuilds import queue_automatic_rebuild, run_queued_rebuilds
from tests.support.reviews import generate_reviews

USER, WORD = "quillfeather", "zebrawood"


def add_user(api):
    fields = {
        "user_id": USER,
        "text": f"{WORD} is great, {WORD} 非常满意",
        "title": WORD,
        "rating": 5,
        "criteria": {WORD: 5},
    }
    api.add_reviews(review | fields for review in generate_reviews(30, 300))
    api.add_reviews([{"id": "reply", "user_id": "u1", "item_id": "m1", "text": "同意", "reply_to": USER}])
    events = [{"user_id": USER, "item_id": "m1", "type": name} for name in ("impression", "view", "purchase")]
    api.request_json("POST", "/events/batch", [*events, events[0] | {"id": f"{WORD}-order"}])
    api.rebuild()
    api.rebuild()


def test_erasure(seeded_client, database_url, tmp_path):
    add_user(seeded_client)
    assert any(location.startswith("model") for location in find_locations_containing(database_url, WORD))
    seeded_client.request_json("DELETE", f"/users/{USER}")

    assert seeded_client.get(f"/users/{USER}").status_code == seeded_client.get("/reviews/r300").status_code == 404
    paths = ["/export", "/export?format=csv", "/reviews?limit=1000", "/reviews/reply", "/events"]
    paths += [f"/items/m{item}/summary" for item in range(30)]
    paths += [f"/users/u{user}/similar?n=100" for user in range(40)]
    for path in paths:
        body = seeded_client.get(path).raise_for_status().text
        assert USER not in body, path
        assert f"{WORD} is great" not in body, path

    assert fetch_rows(database_url, "SELECT count(*) FROM inkstar_events") == [(0,)]

    version = seeded_client.rebuild()["model_version"]
    assert [snapshot.metadata.version for snapshot in load_snapshots(database_url)] == [version]
    assert find_locations_containing(database_url, USER) == find_locations_containing(database_url, WORD) == set()
    assert WORD not in seeded_client.get("/lexicon?n=1000").text + seeded_client.get("/criteria").text
    # Another process reads SQLite's files, because closing one here would drop this process's locks on it.
    search = subprocess.run(["grep", "-rlE", f"{USER}|{WORD}", tmp_path], capture_output=True, text=True)
    assert (search.returncode, search.stdout) == (1, "")


def test_refresh_queued_before_an_erasure_becomes_a_full_rebuild(seeded_client, database_url):
    add_user(seeded_client)
    job = queue_automatic_rebuild(seeded_client, "refresh")
    seeded_client.request_json("DELETE", f"/users/{USER}")
    run_queued_rebuilds(seeded_client)
    assert seeded_client.wait_for_rebuild(job)["kind"] == "full"
    assert find_locations_containing(database_url, WORD) == set()
