"""Print a Markdown table per input file. Requires Linux, wrk, the `bench` extra and an otherwise idle machine."""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed.harness import Dataset
from benchmarks.speed.imports import measure_import
from benchmarks.speed.rebuilds import measure_rebuild, measure_refresh, measure_refresh_writes
from benchmarks.speed.requests import measure_event_batches, measure_requests, measure_requests_during_jobs
from benchmarks.speed.routes import measure_routes
from benchmarks.speed.sentiment import measure_sentiment
from tests.support.postgres import Postgres, find_binaries

FLAGS = {
    "--sqlite": "import, rebuild, single requests and refresh, beside the baseline",
    "--all-routes": "as --sqlite, then requests during jobs, and every other route and command",
    "--postgres": "as --sqlite on Postgres, then requests during jobs",
    "--no-baseline": "as --sqlite without the baseline, to measure growth",
    "--refresh-writes": "bytes written to disk while single reviews arrive",
    "--texts": "sentiment in batches; rows need only a text",
}


def print_heading(title: str) -> None:
    print(f"\n## {title}\n\n| work | Inkstar | baseline | ratio |\n| --- | --- | --- | --- |", flush=True)


def create_dataset(stack: ExitStack, reviews_path: Path, *, on_postgres: bool = False) -> Dataset:
    """Create an empty database and a scratch directory, which `stack` removes."""
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="inkstar-bench-")))
    database_url = f"sqlite:///{directory}/inkstar.db"
    if on_postgres:
        postgres = Postgres(find_binaries())
        stack.callback(postgres.remove)
        postgres.start()
        database_url = postgres.create_database()
    return Dataset(reviews_path=reviews_path.resolve(), database_url=database_url, directory=directory)


def measure_dataset(
    reviews_path: Path, *, on_postgres: bool = False, with_baseline: bool = True, all_routes: bool = False
) -> None:
    print_heading(f"{reviews_path.name} on {'Postgres' if on_postgres else 'SQLite'}")
    with ExitStack() as stack:
        dataset = create_dataset(stack, reviews_path, on_postgres=on_postgres)
        measure_import(dataset, with_baseline=with_baseline and not on_postgres)
        rebuild_seconds = measure_rebuild(dataset, with_baseline=with_baseline)
        measure_refresh(dataset, rebuild_seconds)
        measure_requests(dataset, with_baseline=with_baseline)
        if with_baseline and not on_postgres:
            measure_event_batches(dataset)
        if all_routes or on_postgres:
            measure_requests_during_jobs(dataset)
        if all_routes:
            measure_routes(dataset)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    for flag, description in FLAGS.items():
        parser.add_argument(flag, type=Path, nargs="+", default=[], metavar="JSONL", help=description)
    arguments = parser.parse_args()
    if not any(vars(arguments).values()):
        parser.error("name at least one file of reviews")
    for paths, measure in ((arguments.texts, measure_sentiment), (arguments.refresh_writes, measure_refresh_writes)):
        for path in paths:
            print_heading(path.name)
            with ExitStack() as stack:
                measure(create_dataset(stack, path))
    for path in arguments.sqlite + arguments.all_routes:
        measure_dataset(path, all_routes=path in arguments.all_routes)
    for path in arguments.postgres:
        measure_dataset(path, on_postgres=True)
    for path in arguments.no_baseline:
        measure_dataset(path, with_baseline=False)


main()
