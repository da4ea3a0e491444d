"""Each release's frozen database and export open whole in this one."""

import json
import lzma
from collections import Counter
from pathlib import Path

import pytest

from inkstar.pipeline import snapshot
from inkstar.pipeline.array_format import MAGIC, parse_arrays
from inkstar.store.snapshots import list_published_snapshots, read_snapshot
from tests.fixtures import freeze
from tests.support.rebuilds import run_queued_rebuilds


@pytest.fixture(params=sorted(Path(freeze.__file__).parent.glob("[0-9]*")), ids=lambda directory: directory.name)
def release(request):
    return request.param


def parse_records(export):
    """By type and name. The first line only describes the file."""
    lines = map(json.loads, export.splitlines()[1:])
    return {(record["type"], record.get("id") or record["name"]): record for record in lines}


def assert_complete(api, release):
    """A later release may add fields to a record, and must keep those that it had."""
    frozen, current = parse_records((release / "export.jsonl").read_bytes()), parse_records(api.get("/export").content)
    assert {kind for kind, _ in frozen} == {"criterion", "user", "item", "review"}
    assert current.keys() == frozen.keys()
    for name, record in frozen.items():
        assert record.items() <= current[name].items()
    visible_counts = Counter(
        record["user_id"]
        for (kind, _), record in frozen.items()
        if kind == "review" and not record.get("hidden") and ("user", record["user_id"]) not in frozen
    )
    assert {user: api.request_json("GET", f"/users/{user}")["reviews"] for user in visible_counts} == visible_counts
    assert api.get_recommended_ids("u1", explain=True)
    assert api.request_json("GET", "/items/m1/summary")["criteria"]
    assert api.request_json("GET", "/reviews/r1/sentiment")["polarity"] == "neutral"
    assert api.request_json("GET", "/reviews/r5/sentiment")["polarity"] == "negative"
    top_item = api.get_recommended_ids("u1")[0]
    event = api.request_json("POST", "/events", {"user_id": "u1", "item_id": top_item, "type": "purchase"})
    assert top_item not in api.get_recommended_ids("u1")
    api.request_json("DELETE", f"/events/{event['id']}")


@pytest.mark.parametrize("later_formats", [0, 1])
def test_a_frozen_database_opens(release, serve, sqlite_url, monkeypatch, later_formats):
    monkeypatch.setattr(snapshot, "FORMAT", snapshot.FORMAT + later_formats)
    Path(sqlite_url.removeprefix("sqlite:///")).write_bytes(lzma.decompress((release / "inkstar.db.xz").read_bytes()))
    api = serve(database_url=sqlite_url, **freeze.SCALES)
    with api.runtime.database.begin_read() as connection:
        [published] = list_published_snapshots(connection)
        content = read_snapshot(connection, published)
    readable = content.startswith(MAGIC) and parse_arrays(content)["format"] == snapshot.FORMAT
    assert api.is_ready() == readable, "a model's arrays have changed: raise snapshot.model.FORMAT"

    run_queued_rebuilds(api)
    assert api.request_json("GET", "/model")["model_version"] == published.version + (not readable)
    assert_complete(api, release)
    api.rebuild()
    assert_complete(api, release)


def test_a_frozen_export_imports(release, serve, database_url):
    api = serve(database_url=database_url, **freeze.SCALES)
    api.post("/imports", content=(release / "export.jsonl").read_bytes()).raise_for_status()
    api.rebuild()
    assert_complete(api, release)


def test_a_frozen_database_supplies_its_scales_and_reimports_its_export_unchanged(release, serve, sqlite_url):
    Path(sqlite_url.removeprefix("sqlite:///")).write_bytes(lzma.decompress((release / "inkstar.db.xz").read_bytes()))
    api = serve(database_url=sqlite_url)
    export = api.get("/export").content
    assert freeze.SCALES.items() <= json.loads(export.splitlines()[0]).items()
    api.post("/imports", content=(release / "export.jsonl").read_bytes()).raise_for_status()
    assert api.get("/export").content == export
