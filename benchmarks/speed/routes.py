"""Every other route and command, on a dataset with a user of 10,000 reviews and an item of 100,000."""

import itertools
import statistics
from urllib.parse import quote

from benchmarks.speed.harness import Dataset, measure_seconds, print_result, read_rows, run_command, start_server
from benchmarks.speed.rebuilds import rebuild_model
from inkstar import limits

HEAVY_USER_REVIEW_COUNT = 10_000
HEAVY_ITEM_REVIEW_COUNT = 100_000
REPEAT_COUNT = 5
READ_PATHS = """
/users/heavy/recommendations /users/heavy/recommendations?method=user /users/heavy/recommendations?method=item
/users/heavy/recommendations?explain=true /users/heavy/recommendations?prefer={criterion}
/users/{user}/recommendations?n=1000 /users/{user}/recommendations?diversity=0.5
/users/heavy /users/heavy/similar /users/{user}
/rankings/top_rated /rankings/trending /rankings/newest
/items/heavy /items/heavy/similar /items/heavy/summary /items/{item}/summary /items
/reviews /reviews?user_id=heavy /reviews?item_id=heavy&polarity=negative /reviews?polarity=unknown
/reviews?contains=no-such-phrase /reviews/{review}/sentiment
/events /reports/clicks /reports/complaints /imports /models
/lexicon /criteria /rebuilds /health /metrics
/ /ui/reviews /ui/items /ui/items/heavy /ui/users/heavy
"""
COMMANDS = (
    "--help",
    "recommend heavy",
    "recommend --all -o all.csv",
    "export -o all.jsonl",
    "export -o reviews.csv",
    "backup copy",
    "evaluate --suite ranking",
)


def measure_routes(dataset: Dataset) -> None:
    rows = list(itertools.islice(read_rows(dataset.reviews_path), HEAVY_USER_REVIEW_COUNT + HEAVY_ITEM_REVIEW_COUNT))
    heavy_reviews = [
        row | {"id": f"heavy-{index}", "user_id" if index < HEAVY_USER_REVIEW_COUNT else "item_id": "heavy"}
        for index, row in enumerate(rows)
    ]
    criterion = next(iter(next(row["criteria"] for row in rows if "criteria" in row)))
    ids = {"user": rows[0]["user_id"], "item": rows[0]["item_id"], "review": rows[0]["id"], "criterion": criterion}
    encoded_ids = {name: quote(str(value), safe="") for name, value in ids.items()}
    with start_server(dataset) as server:
        api = server.api

        def measure_write(method: str, path: str, body: object = None) -> None:
            print_result(
                f"`{method} {path}`", f"{measure_seconds(api.request_json, method, path, body) * 1000:,.0f} ms"
            )

        def send_read(path: str) -> None:
            api.get(path).raise_for_status()

        for batch in itertools.batched(heavy_reviews, limits.MAX_BATCH_ENTRIES, strict=False):
            api.add_reviews(batch)
        rebuild_model(api)
        # A review newer than the snapshot takes this user and item off the fast path.
        measure_write("POST", "/reviews", {"user_id": "heavy", "item_id": "heavy", "text": "很好吃"})
        for pattern in READ_PATHS.split():
            path = pattern.format(**encoded_ids)
            times_ms = [measure_seconds(send_read, path) * 1000 for _ in range(REPEAT_COUNT)]
            print_result(f"`GET {pattern}`", f"{statistics.median(times_ms):,.0f} ms (first {times_ms[0]:,.0f})")
        for command in COMMANDS:
            print_result(f"`inkstar {command}`", f"{measure_seconds(run_command, dataset, *command.split()):.1f} s")
        batch_reviews = [row | {"id": f"batch-{row['id']}"} for row in rows[: limits.MAX_BATCH_ENTRIES]]
        measure_write("POST", "/reviews/batch", batch_reviews)
        measure_write("PUT", "/reviews/heavy-0/label", {"polarity": "neutral"})
        measure_write("POST", "/moderation", {"user_ids": ["heavy"]})
        measure_write("DELETE", "/users/heavy")
        measure_write("DELETE", "/items/heavy")
