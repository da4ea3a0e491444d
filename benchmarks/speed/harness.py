"""Run commands and servers on a dataset, measure them and print the results."""

import gzip
import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from tests.support.servers import CliProcess, run_cli

API_KEY = "benchmark-key"


class Dataset(NamedTuple):
    """A JSON Lines file of reviews, the database that it is imported into, and a scratch directory."""

    reviews_path: Path
    database_url: str
    directory: Path


def print_result(work: str, result: object, baseline: object = "", ratio: float | None = None) -> None:
    print(f"| {work} | {result} | {baseline} | {'' if ratio is None else f'{ratio:.2f}'} |", flush=True)


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        yield from map(json.loads, lines)


def measure_seconds(function: Callable[..., object], *arguments: object) -> float:
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def run_command(dataset: Dataset, *arguments: object) -> None:
    result = run_cli(*arguments, cwd=dataset.directory, timeout=None, database_url=dataset.database_url)
    if result.returncode:
        raise SystemExit(result.stderr)


@contextmanager
def start_server(dataset: Dataset, *, auto_rebuild: bool = False) -> Iterator[CliProcess]:
    settings = {"database_url": dataset.database_url, "auto_rebuild": auto_rebuild, "api_key": API_KEY}
    server = CliProcess(dataset.directory, "serve", **settings)
    try:
        yield server.wait_until_ready()
    finally:
        server.terminate()
        server.wait()
        server.kill_group()


def read_peak_megabytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def list_child_processes(server: CliProcess) -> list[psutil.Process]:
    return psutil.Process(server.pid).children(recursive=True)
