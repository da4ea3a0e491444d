"""`inkstar import` beside json.loads and a bare executemany into the same tables."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

from benchmarks.speed.harness import Dataset, measure_seconds, print_result, read_rows, run_command


def import_without_validation(reviews_path: Path, database_path: Path) -> None:
    """Insert every row in one transaction, with SQLite's default settings."""
    user_keys: dict[str, int] = {}
    item_keys: dict[str, int] = {}
    rows = (
        (
            key,
            row["id"],
            user_keys.setdefault(row["user_id"], len(user_keys)),
            item_keys.setdefault(row["item_id"], len(item_keys)),
            int(datetime.fromisoformat(row["created_at"]).timestamp() * 1e6),
            row.get("rating"),
            json.dumps(row["criteria"]) if "criteria" in row else None,
            row.get("text"),
        )
        for key, row in enumerate(read_rows(reviews_path))
    )
    columns = "key, id, user_key, item_key, created_at, rating, criteria, text, changed, hidden"
    with closing(sqlite3.connect(database_path)) as connection, connection:
        connection.executemany(f"INSERT INTO inkstar_reviews ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1, 0)", rows)
        connection.executemany("INSERT INTO inkstar_users (id, key, hidden) VALUES (?, ?, 0)", user_keys.items())
        insert_items = "INSERT INTO inkstar_items (id, key, hidden, changed) VALUES (?, ?, 0, 1)"
        connection.executemany(insert_items, item_keys.items())


def measure_import(dataset: Dataset, *, with_baseline: bool) -> None:
    seconds = measure_seconds(run_command, dataset, "import", dataset.reviews_path)
    if not with_baseline:
        print_result("import", f"{seconds:.1f} s")
        return
    baseline_path = dataset.directory / "unvalidated.db"
    run_command(dataset._replace(database_url=f"sqlite:///{baseline_path}"), "migrate")
    baseline_seconds = measure_seconds(import_without_validation, dataset.reviews_path, baseline_path)
    baseline_path.unlink()
    print_result("import (times as long)", f"{seconds:.1f} s", f"{baseline_seconds:.1f} s", seconds / baseline_seconds)
