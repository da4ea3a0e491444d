"""Logs are JSON lines with request ids, and contain no key, password, id or review text."""

import json
import logging
import signal

import pytest

from inkstar.errors import InkstarError
from inkstar.logs import JsonFormatter
from inkstar.pipeline.training import TextModels
from inkstar.settings import load_settings
from inkstar.store.database import parse_url
from inkstar.store.opening import open_database
from tests.support.inspection import execute_sql
from tests.support.rebuilds import run_queued_rebuilds
from tests.support.reviews import generate_reviews

SECRET = "hush"
REVIEW = {"id": f"{SECRET}-review", "user_id": f"{SECRET}-user", "item_id": f"{SECRET}-item", "text": f"{SECRET} 很好"}


def test_debug_logs_contain_no_secrets(launch, postgres_url):
    url = postgres_url.replace("inkstar@", f"inkstar:{SECRET}-password@")
    server = launch("serve", database_url=url, api_key=f"{SECRET}-key", read_key=f"{SECRET}-read", log_level="debug")
    api = server.wait_until_ready().api
    posted = api.post("/reviews", json=REVIEW, headers={"x-request-id": "from-the-proxy"})
    unsafe = api.get(f"/users/{SECRET}-user/recommendations", headers={"x-request-id": f'{SECRET}" "level":'})
    api.post("/reviews", json=REVIEW | {"rating": SECRET, SECRET: 1})
    api.get("/reviews", params={"contains": SECRET})
    api.get(f"/{SECRET}")
    for key in (f"{SECRET}-wrong", f"{SECRET}-read"):
        assert api.get("/export", headers={"authorization": f"Bearer {key}"}).is_client_error
    api.post("/ui/login", data={"key": f"{SECRET}-key"})
    api.post("/imports", content=f"user,item,rating\n{SECRET},{SECRET},{SECRET}\n")
    api.rebuild()
    # Postgres's request_entries message quotes the row.
    execute_sql(url, "ALTER TABLE inkstar_reviews ADD CHECK (rating < 2)")
    failed = api.post("/reviews", json=REVIEW | {"rating": 5})
    server.send_signal(signal.SIGTERM)
    assert server.wait(60) == 0

    assert SECRET not in server.log + failed.text
    entries = [json.loads(line) for line in server.log.splitlines()]
    assert all({"time", "level", "logger", "message"} <= entry.keys() for entry in entries)

    def get_logged_values(response, field):
        request_entries = (entry for entry in entries if entry.get("request_id") == response.headers["x-request-id"])
        return [entry[field] for entry in request_entries if field in entry]

    assert posted.headers["x-request-id"] == "from-the-proxy"
    assert (get_logged_values(posted, "route"), get_logged_values(posted, "status")) == (["/reviews"], [201])
    assert get_logged_values(unsafe, "route") == ["/users/{user_id}/recommendations"]
    assert (get_logged_values(failed, "exception"), get_logged_values(failed, "status")) == (["CheckViolation"], [500])
    assert failed.headers["x-request-id"] in failed.json()["detail"]
    assert "rebuild succeeded" in [entry["message"] for entry in entries]


def test_an_exception_message_with_review_text_is_not_logged(serve, sqlite_url, monkeypatch, caplog):
    api = serve(database_url=sqlite_url)
    api.add_reviews([*generate_reviews(5), REVIEW])

    def raise_with_review_text(*_):
        raise ValueError(REVIEW["text"])

    monkeypatch.setattr(TextModels, "build_review_index", raise_with_review_text)
    caplog.handler.setFormatter(JsonFormatter())
    job = api.request_json("POST", "/rebuilds")["id"]
    with caplog.at_level(logging.INFO, "inkstar.worker"):
        run_queued_rebuilds(api)
    assert "in raise_with_review_text" in caplog.text
    assert SECRET not in caplog.text + api.wait_for_rebuild(job)["error"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://inkstar:{secret}@127.0.0.1:{port}/absent",
        "postgresql://inkstar@127.0.0.1:{port}/absent?password={secret}",
        "postgresql://inkstar:{secret}@127.0.0.1:port/absent",
        "mysql://inkstar:{secret}@127.0.0.1:{port}/absent",
        "inkstar:{secret}@127.0.0.1:{port}/absent",
    ],
)
def test_a_failed_start_never_repeats_the_password(postgres, url):
    settings = load_settings(_env_file=None, database_url=url.format(secret=SECRET, port=postgres.port))
    with pytest.raises(InkstarError) as failure, open_database(settings):
        pass
    assert SECRET not in failure.value.detail + repr(settings)


@pytest.mark.parametrize("password", ["a@b", "a@b/c", "a@b?c"])
def test_no_part_of_a_password_is_parsed_as_the_host(password):
    with pytest.raises(InkstarError, match="write an @ in the password as %40"):
        parse_url(f"postgresql://inkstar:{password}@127.0.0.1/inkstar")
