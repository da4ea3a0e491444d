"""Every process uses the scales that are stored in the database."""

import json

import pytest

from inkstar.data.records import Review
from inkstar.data.scale import Scale
from inkstar.errors import UnavailableError
from inkstar.settings import load_settings
from inkstar.store.review_writes import upsert_reviews
from inkstar.store.scales import load_data_settings
from inkstar.store.state import begin_write
from tests.support.inspection import execute_sql, read_all_tables
from tests.support.reviews import generate_reviews
from tests.support.servers import run_cli

SCALES = {"rating_scale": "0-10", "criteria_scale": "0-10"}
REVIEW = {"user_id": "u", "item_id": "m", "rating": 4, "criteria": {"屏幕": 4}}


@pytest.mark.parametrize("settings", [{}, {"rating_scale": "1-5", "criteria_scale": "1-5"}], ids=["unset", "1-5"])
def test_a_running_server_reads_ratings_on_the_scale_of_another_process(serve, database_url, settings):
    api = serve(database_url=database_url, **settings)
    api.request_json("PUT", "/items/m", {})
    assert api.request_json("GET", "/users/stranger/recommendations")["items"][0]["predicted_stars"] == 3
    writer = serve(database_url=database_url, **SCALES)
    predicted_stars = api.request_json("GET", "/users/stranger/recommendations")["items"][0]["predicted_stars"]
    assert predicted_stars == (3 if settings else 5)
    writer.add_reviews([REVIEW])
    assert api.request_json("GET", "/users/stranger/recommendations")["items"][0]["predicted_stars"] == 5
    assert api.request_json("GET", "/users/u")["disliked"][0]["stars"] == 4
    assert api.request_json("GET", "/items/m/summary") == writer.request_json("GET", "/items/m/summary")
    export = api.get("/export")
    if settings:
        assert "INKSTAR_RATING_SCALE=1-5 would change" in export.json()["detail"]
    else:
        assert SCALES.items() <= json.loads(export.text.splitlines()[0]).items()
    for response in (
        api.post("/reviews", json=REVIEW | {"rating": 9}),
        api.post("/reviews/batch", json=[REVIEW | {"rating": 8}]),
    ):
        assert response.is_success != bool(settings)
        assert ("INKSTAR_RATING_SCALE=1-5 would change" in response.text) == bool(settings)


def test_a_worker_without_the_settings_trains_on_the_stored_scales(serve, database_url):
    api = serve(database_url=database_url)
    writer = serve(database_url=database_url, **SCALES)
    writer.add_reviews([REVIEW])
    api.rebuild()
    assert writer.request_json("GET", "/users/u")["disliked"][0]["stars"] == 4
    assert writer.request_json("GET", "/items/m/summary")["criteria"]["屏幕"]["stars"] == 4


def test_a_scale_without_ratings_can_change(serve, database_url):
    api = serve(database_url=database_url)
    api.add_reviews([{"id": "r", "user_id": "u", "item_id": "m", "rating": 4}])
    serve(database_url=database_url, criteria_scale="0-10")
    api.request_json("DELETE", "/reviews/r")
    serve(database_url=database_url, rating_scale="0-100")
    assert api.post("/reviews", json=REVIEW | {"rating": 90, "criteria": {"屏幕": 9}}).status_code == 201


def test_ratings_validated_before_the_scale_was_set_are_rejected(serve, database_url):
    service = serve(database_url=database_url).runtime
    data_settings = service.data_settings
    serve(database_url=database_url, **SCALES).add_reviews([REVIEW])
    row = Review(id="late", **REVIEW).to_row(data_settings.timezone)
    assert data_settings.rating_scale == Scale(1, 5)
    with pytest.raises(UnavailableError, match="RATING_SCALE to 0-10"), begin_write(service.database) as changes:
        upsert_reviews(changes, [row], data_settings)


def test_evaluate_adopts_the_stored_scale(serve, sqlite_url):
    serve(database_url=sqlite_url, **SCALES).add_reviews(generate_reviews(300))
    result = run_cli("evaluate", "--suite", "ranking", "--json", database_url=sqlite_url)
    assert "RMSE on 0-10" in result.stdout, result.stderr


def test_import_and_export_adopt_the_stored_scale(serve, database_url, tmp_path):
    api = serve(database_url=database_url)
    serve(database_url=database_url, **SCALES)
    assert api.post("/imports", content="user_id,item_id,rating\nu,m1,8\n").is_success
    path = tmp_path / "ratings.csv"
    path.write_text("user_id,item_id,rating\nu,m2,9\n")
    result = run_cli("import", path, database_url=database_url)
    assert result.returncode == 0, result.stderr
    assert [item["stars"] for item in api.request_json("GET", "/users/u")["liked"]] == [9, 8]
    export = run_cli("export", database_url=database_url).stdout
    assert json.loads(export.splitlines()[0])["rating_scale"] == "0-10"


def test_loading_the_scales_neither_creates_nor_migrates_a_database(database_url, tmp_path):
    settings = load_settings(_env_file=None, database_url=database_url)
    assert load_data_settings(settings) == settings.data_settings
    assert not list(tmp_path.iterdir())
    execute_sql(database_url, "CREATE TABLE inkstar_state AS SELECT '0-10' AS rating_scale")
    assert load_data_settings(settings).rating_scale == Scale(0, 10)
    assert list(read_all_tables(database_url)) == ["inkstar_state"]
