import csv
import io
import json
import subprocess
import sys

import pytest

from inkstar.cli.output import escape_control_characters
from inkstar.demo.corpus import generate_demo_corpus, generate_demo_events
from tests.support.demo_data import UNTIL, generate_demo_items, generate_demo_reviews
from tests.support.servers import run_cli, serve_in_thread


@pytest.fixture(scope="module")
def seeded_client(tmp_path_factory):
    with serve_in_thread(database_url=f"sqlite:///{tmp_path_factory.mktemp('database')}/inkstar.db") as api:
        api.request_json(
            "POST", "/items/batch", [item | {"title": f"=[b]{item['title']}"} for item in generate_demo_items()]
        )
        api.add_reviews(generate_demo_reviews(users=150))
        api.rebuild()
        yield api


def run_command(seeded_client, *arguments):
    result = run_cli(*arguments, "--database-url", seeded_client.runtime.settings.database_url)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_help_and_version_import_no_large_library():
    assert run_cli("--version").stdout.startswith("inkstar 0.")
    script = "import sys, inkstar.cli.main; print({'numpy', 'pydantic', 'sqlalchemy', 'fastapi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_recommend_gives_what_the_api_gives(seeded_client):
    expected = seeded_client.request_json(
        "GET", "/users/u1/recommendations", n=3, method="item", category="日料", explain=True
    )
    flags = ("-n", "3", "--method", "item", "--category", "日料", "--explain")
    assert json.loads(run_command(seeded_client, "recommend", "u1", *flags, "--json")) == expected
    assert expected["items"][0]["title"] in run_command(seeded_client, "recommend", "u1", *flags)


def test_recommend_all_writes_every_users_list_without_formulas(seeded_client):
    rows = list(
        csv.DictReader(io.StringIO(run_command(seeded_client, "recommend", "--all", "-n", "2").lstrip("\ufeff")))
    )
    assert len(rows) == 300
    assert [row["item_id"] for row in rows if row["user_id"] == "u7"] == seeded_client.get_recommended_ids("u7", n=2)
    assert not any(row["title"].startswith("=") for row in rows)
    assert len(run_command(seeded_client, "recommend", "--all", "--json").splitlines()) == 150


def test_a_failed_batch_leaves_the_previous_output_intact(seeded_client, tmp_path):
    (output_path := tmp_path / "lists.csv").write_text("last week's")
    arguments = ("recommend", "--all", "--prefer", "no such", "-o", output_path)
    assert "unknown criterion" in run_cli(*arguments, database_url=seeded_client.runtime.settings.database_url).stderr
    assert output_path.read_text() == "last week's"


def test_evaluate_reports_the_same_for_a_database_and_its_file(seeded_client, tmp_path):
    (tmp_path / "export.jsonl").write_bytes(seeded_client.get("/export").content)
    stored = json.loads(run_command(seeded_client, "evaluate", "--suite", "ranking", "--json"))
    from_file = json.loads(
        run_command(seeded_client, "evaluate", tmp_path / "export.jsonl", "--suite", "ranking", "--json")
    )
    assert stored == from_file
    assert {"auto", "user", "item"} <= {row[0] for row in stored["tables"][0]["rows"]}


def test_evaluate_accepts_the_option_that_its_error_suggests(tmp_path):
    (tmp_path / "few.csv").write_text("user_id,item_id,text,date\nu,m,good,03/04/2024\nu,n,bad,05/04/2024\n")
    error_message = run_cli("evaluate", "few.csv", cwd=tmp_path).stderr
    assert "--date-order dmy" in error_message
    assert "--skip-bad" not in error_message
    assert "no ranking evaluation" in run_cli("evaluate", "few.csv", "--date-order", "dmy", cwd=tmp_path).stderr


def test_evaluate_reports_the_same_for_stored_events_and_their_file(tmp_path):
    items, _ = generate_demo_corpus(UNTIL, users=0)
    events = generate_demo_events(items, UNTIL, users=600)
    (tmp_path / "events.jsonl").write_text("".join(f"{event.model_dump_json(exclude_none=True)}\n" for event in events))
    assert run_cli("import", "events.jsonl", cwd=tmp_path).returncode == 0
    results = [run_cli("evaluate", "--json", *arguments, cwd=tmp_path) for arguments in ([], ["events.jsonl"])]
    assert [result.returncode for result in results] == [0, 0], results[0].stderr
    stored, from_file = (json.loads(result.stdout) for result in results)
    assert stored == from_file
    ndcg = {row[0]: row[3]["value"] for row in stored["tables"][0]["rows"]}
    assert ndcg["auto"] > 2 * ndcg["popularity"]


def test_evaluate_runs_every_suite_and_plots(seeded_client, tmp_path):
    text = run_command(seeded_client, "evaluate", "--suite", "all", "--plots", tmp_path / "plots")
    assert all(word in text for word in ("NDCG", "SELC", "SVR"))
    assert len(list((tmp_path / "plots").iterdir())) >= 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["recommend"], "either USER or --all"),
        (["recommend", "u1"], "inkstar rebuild"),
        (["recommend", "u1", "--category", ""], "category"),
        (["recommend", "--all", "--json", "-o", "lists.xlsx"], "--json cannot write"),
        (["export", "-o", "all.jsonl"], "there is no database"),
        (["export", "-o", "inkstar.db"], "must end in .jsonl"),
        (["evaluate"], "holds no reviews"),
        (["migrate", "--rating-scale", "five"], "INKSTAR_RATING_SCALE"),
        (["rebuild", "--criteria-sets", "cars"], "restaurants-zh"),
        (["backup", "no/directory/copy.db"], "does not exist"),
    ],
)
def test_a_users_error_is_one_message_and_a_failure(tmp_path, arguments, cause):
    result = run_cli(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert cause in result.stderr


def test_the_demo_ignores_the_configured_database(launch, tmp_path):
    demo = launch("demo", database_url="sqlite:///real.db", rating_scale="0-10").wait_until_ready()
    assert demo.api.request_json("GET", "/users/u1/recommendations")["items"][0]["source"] == "personal"
    items = demo.api.request_json("GET", "/users/s1/recommendations", filter="price<100")["items"]
    assert items[0]["source"] == "personal"
    assert all(demo.api.request_json("GET", f"/items/{item['item_id']}")["attributes"]["price"] < 100 for item in items)
    assert {row["variant"] for row in demo.api.request_json("GET", "/reports/clicks")["totals"]} == {"a", "b"}
    assert "synthetic" in demo.log
    assert not (tmp_path / "real.db").exists()


def test_control_characters_are_escaped():
    assert escape_control_characters("好\x1b[2J\r") == "好\\x1b[2J\\r"
