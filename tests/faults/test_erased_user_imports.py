"""An import does not restore an erased user, and an erasure changes only that user's data."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from alembic import command
from alembic.config import Config

from inkstar.files.options import ReadOptions
from inkstar.files.report import ImportReport
from inkstar.service.import_staging import stage_file
from inkstar.service.imports import Importer
from inkstar.store.migrate import get_migrations_directory
from tests.support.inspection import connect_database, execute_sql, fetch_rows, find_locations_containing

USER_ID = "quillfeather"
REVIEW = {"user_id": USER_ID, "item_id": "m1", "text": "zebrawood 很好"}


def import_reviews(api, reviews, **params):
    content = "\n".join(map(json.dumps, reviews))
    return api.post("/imports", content=content, params=params).raise_for_status().json()["stored"]["reviews"]


def format_time(**offset):
    return (datetime.now(UTC) + timedelta(**offset)).isoformat()


def test_an_import_skips_an_erased_user_under_any_id_or_date(api, database_url):
    api.add_reviews([REVIEW])
    api.request_json("POST", "/moderation", {"user_ids": [USER_ID]})
    export = api.get("/export").content
    api.request_json("DELETE", f"/users/{USER_ID}")
    erased_reviews = [
        REVIEW | {"created_at": "2024-03-15"},
        REVIEW | {"id": "other-id"},
        REVIEW | {"created_at": format_time(hours=8)},
        REVIEW | {"text": "never stored"},
        REVIEW | {"text": "never stored", "created_at": "2024-03-15"},
    ]
    reply = {"id": "reply", "user_id": "u1", "item_id": "m1", "text": "同意", "reply_to": USER_ID}
    assert import_reviews(api, [*erased_reviews, reply]) == {"created": 1, "replaced": 0, "unchanged": 0, "kept": 5}
    api.post("/imports", content=export).raise_for_status()
    assert api.get(f"/users/{USER_ID}").status_code == 404
    assert find_locations_containing(database_url, USER_ID) == set()


def test_a_user_who_writes_again_gets_only_the_new_reviews(api):
    api.add_reviews([REVIEW])
    api.request_json("DELETE", f"/users/{USER_ID}")
    assert api.post("/reviews", json=REVIEW | {"text": "posted later"}).status_code == 201
    reviews = [REVIEW | {"created_at": "2024-03-15"}, REVIEW | {"text": "imported later", "created_at": format_time()}]
    assert import_reviews(api, reviews)["created"] == 1
    assert [review["text"] for review in api.request_json("GET", "/reviews")["reviews"]] == [
        "imported later",
        "posted later",
    ]
    api.request_json("DELETE", f"/users/{USER_ID}")
    assert import_reviews(api, [reviews[1] | {"text": "between the erasures"}])["created"] == 0


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_erasure_during_an_import_is_not_undone(api, database_url, tmp_path, monkeypatch, overwrite):
    monkeypatch.setattr("inkstar.files.record_reader.RECORDS_PER_CHUNK", 2)
    monkeypatch.setattr("inkstar.store.bulk_writes.MAX_TRANSACTION_SECONDS", 0)
    path = tmp_path / "reviews.jsonl"
    reviews = [REVIEW | {"item_id": f"m{index}", "created_at": format_time(days=index - 4)} for index in range(6)]
    path.write_text("\n".join(map(json.dumps, reviews)))
    statuses = []

    def erase_user(stage, progress):
        if not statuses:
            statuses.append(api.delete(f"/users/{USER_ID}").status_code)

    with stage_file(path, ReadOptions(), api.runtime.data_settings, ImportReport()) as staged:
        counts = Importer(api.runtime.database, staged, overwrite=overwrite).store(None, [], erase_user).stored
    assert statuses == [204]
    assert (counts["reviews"]["created"], counts["reviews"]["kept"]) == (2, 4)
    assert find_locations_containing(database_url, USER_ID) == set()


def test_erasing_a_user_keeps_replies_to_a_review_with_the_same_id(api):
    api.add_reviews(
        [
            {"id": 42, "user_id": 7, "item_id": "m1"},
            {"id": 1, "user_id": 42, "item_id": "m1"},
            {"id": 2, "user_id": 42, "item_id": "m2"},
            *({"id": f"on-m{index}", "user_id": 8, "item_id": f"m{index}", "reply_to": 42} for index in (1, 2, 3)),
        ]
    )
    api.request_json("DELETE", "/users/42")
    import_reviews(api, [{"id": "on-m4", "user_id": 9, "item_id": "m4", "reply_to": 42}])
    targets = [api.request_json("GET", f"/reviews/on-m{index}")["reply_to"] for index in (1, 2, 3, 4)]
    assert targets == ["42", "[erased]", "42", "42"]


def count_statistics_with_user_data(url):
    pattern = f"{USER_ID}|zebrawood"
    values = "concat(most_common_vals, histogram_bounds)"
    return fetch_rows(url, f"SELECT count(*) FROM pg_stats WHERE tablename ~ '^inkstar_' AND {values} ~ '{pattern}'")[
        0
    ][0]


def test_pg_stats_never_contains_user_data(serve, postgres_url):
    api = serve(database_url=postgres_url)
    texts = {
        "title": "zebrawood",
        "pros": "zebrawood",
        "cons": "zebrawood",
        "criteria": {"zebrawood": 5},
        "reply_to": USER_ID,
    }
    api.add_reviews(
        [*(REVIEW | texts | {"id": f"zebrawood{index}"} for index in range(5)), {"user_id": "u", "item_id": "m"}]
    )
    execute_sql(postgres_url, "ANALYZE")
    api.request_json("DELETE", f"/users/{USER_ID}")
    api.request_json(
        "POST",
        "/events/batch",
        [{"id": f"zebrawood{index}", "user_id": USER_ID, "item_id": "m1", "type": "view"} for index in range(50)],
    )
    execute_sql(postgres_url, "ANALYZE")
    assert count_statistics_with_user_data(postgres_url) == 0


def test_the_migration_deletes_user_data_from_pg_stats(serve, postgres_url):
    with connect_database(postgres_url) as database, database.begin_write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(get_migrations_directory()))
        command.upgrade(config, "0001")
        connection.exec_driver_sql(f"INSERT INTO inkstar_users VALUES (0, '{USER_ID}', false), (1, 'u', false)")
        connection.exec_driver_sql("INSERT INTO inkstar_items VALUES (0, 'm', NULL, NULL, false, 0)")
        connection.exec_driver_sql(
            "INSERT INTO inkstar_reviews (key, id, user_key, item_key, changed, created_at, hidden, text) "
            "SELECT n, n, 0, 0, 0, 0, false, 'zebrawood' FROM generate_series(0, 4) AS n"
        )
        connection.exec_driver_sql("ANALYZE")
    assert count_statistics_with_user_data(postgres_url) == 2
    serve(database_url=postgres_url)
    assert count_statistics_with_user_data(postgres_url) == 0
    assert fetch_rows(postgres_url, "SELECT text FROM inkstar_reviews") == [("zebrawood",)] * 5
