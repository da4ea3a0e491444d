"""Rebuild after rebuild, neither memory nor the database grows."""

from pathlib import Path
from statistics import median

import psutil

from inkstar.worker.retention import RECENT_FULL_REBUILDS
from tests.support.inspection import count_orphaned_chunks, fetch_rows
from tests.support.reviews import generate_reviews
from tests.support.servers import wait_until
from tests.support.soak import select_count

REVIEWS, MEGABYTE = 500, 2**20


def measure_database_bytes(url):
    if url.startswith("sqlite"):
        path = Path(url.removeprefix("sqlite:///"))
        return path.stat().st_size + path.with_name(f"{path.name}-wal").stat().st_size
    tables = "pg_class WHERE relkind = 'r' AND starts_with(relname, 'inkstar_')"
    return int(fetch_rows(url, f"SELECT sum(pg_total_relation_size(oid)) FROM {tables}")[0][0])


def test_memory_and_database_size_are_bounded_across_rebuilds(launch, database_url, report_metrics):
    settings, rebuilds = {"database_url": database_url, "auto_rebuild": False}, select_count(8, 200)
    server, worker = launch("serve", "--no-worker", **settings), launch("worker", **settings)
    api, sizes = server.wait_until_ready().api, {"api": [], "worker": [], "database": []}
    api.add_reviews(generate_reviews(REVIEWS))
    for index in range(rebuilds):
        api.add_reviews(review | {"pros": f"第{index}次"} for review in generate_reviews(5, 5 * index % REVIEWS))
        api.rebuild()
        assert api.get_recommended_ids(f"u{index % 40}")
        api.request_json("GET", f"/items/m{index % 30}/summary")
        wait_until(lambda: count_orphaned_chunks(database_url) == 0)
        for name, process in (("api", server), ("worker", worker)):
            sizes[name].append(psutil.Process(process.pid).memory_info().rss / MEGABYTE)
        sizes["database"].append(measure_database_bytes(database_url) / MEGABYTE)

    # The first quarter is for caches and free lists to fill.
    quarter = rebuilds // 4
    levels = {
        name: (median(samples[quarter : 2 * quarter]), median(samples[-quarter:])) for name, samples in sizes.items()
    }
    report_metrics(
        rebuilds=rebuilds, **{name: f"{early:.1f} -> {late:.1f} MB" for name, (early, late) in levels.items()}
    )
    for name, (early, late) in levels.items():
        assert late < 1.1 * early + 2, (name, sizes[name])
    assert fetch_rows(database_url, "SELECT count(*) FROM inkstar_snapshots") == [(RECENT_FULL_REBUILDS,)]
    assert fetch_rows(database_url, "SELECT count(*) FROM inkstar_rebuilds") == [(min(rebuilds, 100),)]
    wait_until(
        lambda: (
            fetch_rows(database_url, "SELECT count(*) FROM inkstar_tombstones") == [(5 * (RECENT_FULL_REBUILDS - 1),)]
        )
    )
