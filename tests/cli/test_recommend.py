"""`inkstar recommend` returns the same lists as the API."""

import csv
import io

from inkstar.data.records import ANONYMOUS_USER_PREFIX
from tests.support.reviews import generate_reviews
from tests.support.servers import run_cli


def test_the_options_give_the_same_lists_as_the_api(serve, sqlite_url, tmp_path):
    api = serve(database_url=sqlite_url)
    api.request_json(
        "POST", "/items/batch", [{"id": f"m{index}", "attributes": {"price": index}} for index in range(30)]
    )
    api.add_reviews([*generate_reviews(200), {"user_id": f"{ANONYMOUS_USER_PREFIX}1", "item_id": "m1", "rating": 5}])
    api.rebuild()
    api.request_json("POST", "/events", {"user_id": "shopper", "item_id": "m3", "type": "purchase"})
    options = ["--filter=price<20", "--exclude-seen=none", "--diversity=0.5", "--variant=mail"]
    result = run_cli("recommend", "--all", *options, cwd=tmp_path, database_url=sqlite_url)
    rows = list(csv.DictReader(io.StringIO(result.stdout.removeprefix("\ufeff"))))
    assert not any(row["user_id"].startswith(ANONYMOUS_USER_PREFIX) for row in rows)
    params = {"filter": "price<20", "exclude_seen": "none", "diversity": 0.5, "variant": "mail"}
    for user_id in ("u1", "shopper"):
        response = api.request_json("GET", f"/users/{user_id}/recommendations", **params)
        expected = [(item["item_id"], response["recommendation_id"]) for item in response["items"]]
        assert [(row["item_id"], row["recommendation_id"]) for row in rows if row["user_id"] == user_id] == expected

    result = run_cli("recommend", "--all", "--filter=prise<20", cwd=tmp_path, database_url=sqlite_url)
    assert (result.returncode, result.stdout) == (1, "")
    assert "did you mean 'price'" in result.stderr
