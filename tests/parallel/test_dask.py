"""Rebuilds on a real Dask scheduler and worker processes, all on loopback."""

import itertools
import operator
import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest

from inkstar.errors import SetupError
from inkstar.parallel import dask as dask_module
from inkstar.parallel.pools import open_chunk_pool
from inkstar.pipeline import inference
from tests.support.inspection import load_snapshots
from tests.support.postgres import find_free_port
from tests.support.reviews import generate_reviews


class Dask:
    def __init__(self, stack, directory):
        self._stack, self._log = stack, directory / "dask.log"
        port = find_free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self._start("scheduler", "--port", str(port))

    def start_workers(self, count):
        directory_flag = f"--local-directory={self._log.parent}"
        workers = [
            self._start("worker", self.address, "--no-nanny", "--nthreads=1", directory_flag) for _ in range(count)
        ]
        with dask_module.Client(self.address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)
        return workers

    @property
    def log(self):
        return self._log.read_text()

    def _start(self, *arguments):
        loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        with self._log.open("ab") as log:
            process = subprocess.Popen([sys.executable, "-m", "dask", *arguments, *loopback], stdout=log, stderr=log)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def dask(tmp_path):
    with ExitStack() as stack:
        yield Dask(stack, tmp_path)


def test_a_cluster_that_loses_a_worker_gives_the_local_snapshot(serve, postgres_url, dask, monkeypatch):
    workers, presets = dask.start_workers(2), ("default", "paper")
    monkeypatch.setattr(inference, "CHUNK_CHARACTERS", 1_000)
    get_result, result_counter = dask_module.Task.result, itertools.count(1)

    def get_result_and_kill_worker(task, _timeout=None):
        if next(result_counter) == 12:  # midway through the first rebuild
            workers[0].kill()
        return get_result(task)

    monkeypatch.setattr(dask_module.Task, "result", get_result_and_kill_worker)
    for preset in presets:
        local = serve(database_url=postgres_url, preset=preset)
        local.add_reviews(generate_reviews(1_000))
        local.request_json("PUT", "/criteria/屏幕", {"words": ["屏幕"]})
        local.rebuild()
        serve(database_url=postgres_url, preset=preset, dask_scheduler=dask.address).rebuild()
        assert workers[0].wait(60) == -9
        actual, expected = (snapshot.to_arrays() for snapshot in load_snapshots(postgres_url)[:2])
        assert actual.keys() == expected.keys()
        for name in expected.keys() - {"metadata"}:
            np.testing.assert_array_equal(actual[name], expected[name], name, strict=True)


def test_a_failing_cluster_ends_the_rebuild_with_the_cause(dask, monkeypatch):
    [worker] = dask.start_workers(1)
    with open_chunk_pool(dask.address) as chunk_map:
        with pytest.raises(TypeError):
            list(chunk_map(operator.add, 1, ["a private review"]))
        with monkeypatch.context() as patch, pytest.raises(SetupError, match=r"a Dask worker has Inkstar .* needs 99"):
            patch.setattr(dask_module, "version", lambda _: "99")
            list(chunk_map(operator.add, 1, [1]))
        assert "TypeError" in dask.log
        assert "private" not in dask.log

        worker.kill()
        monkeypatch.setattr(dask_module, "TIMEOUT_SECONDS", 1)
        with pytest.raises(SetupError, match="has no workers"):
            list(chunk_map(operator.add, 1, [1]))

        dask.scheduler.kill()
        with pytest.raises(SetupError, match="scheduler was lost"):
            list(chunk_map(operator.add, 1, [1]))


def test_an_unresponsive_scheduler_fails_the_rebuild(monkeypatch):
    monkeypatch.setattr(dask_module, "TIMEOUT_SECONDS", 0.5)
    with socket.socket() as unresponsive_socket:
        unresponsive_socket.bind(("127.0.0.1", 0))
        with (
            pytest.raises(SetupError, match="does not respond"),
            open_chunk_pool(f"tcp://127.0.0.1:{unresponsive_socket.getsockname()[1]}"),
        ):
            pass
