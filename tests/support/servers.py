"""The real service on loopback: in a thread for most tests, or as subprocesses."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import uvicorn

from inkstar.server import create_app
from inkstar.settings import load_settings
from inkstar.worker.loop import Worker
from tests.support.postgres import find_free_port

POLL_INTERVAL_SECONDS = 0.05


def wait_until(predicate, timeout_seconds=60):
    """Poll `predicate` and return its first truthy result."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"predicate still returned {result!r} after {timeout_seconds=}"
        time.sleep(POLL_INTERVAL_SECONDS)
    return result


def build_environment(**settings):
    return os.environ | {f"INKSTAR_{name.upper()}": str(value) for name, value in settings.items()}


def run_cli(*arguments, cwd=None, stdin=None, timeout=300, **settings):
    """Run `inkstar`; keyword arguments become INKSTAR_* settings."""
    command = [sys.executable, "-m", "inkstar", *map(str, arguments)]
    return subprocess.run(
        command,
        cwd=cwd,
        env=build_environment(**settings),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )


class ApiClient(httpx.Client):
    """A client that sends the API key, if there is one."""

    runtime = None  # set where the server runs in this process

    def __init__(self, port, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False, verify=False
        )

    def request_json(self, method, path, /, body=None, **params):
        response = self.request(method, path, json=body, params=params or None)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text[:500]}"
        return response.json() if response.content else None

    def add_reviews(self, reviews):
        return self.request_json("POST", "/reviews/batch", list(reviews))

    def get_recommended_ids(self, user, **params):
        return [
            item["item_id"] for item in self.request_json("GET", f"/users/{user}/recommendations", **params)["items"]
        ]

    def rebuild(self):
        job = self.request_json("POST", "/rebuilds")
        if self.runtime:
            Worker(self.runtime.settings, self.runtime.database).run_queued()
        job = self.wait_for_rebuild(job["id"])
        assert job["status"] == "succeeded", job
        return job

    def wait_for_rebuild(self, rebuild_id):
        return wait_until(lambda: (job := self.request_json("GET", f"/rebuilds/{rebuild_id}"))["finished_at"] and job)

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.get("/health/ready").is_success


@contextmanager
def serve_in_thread(**settings):
    """No worker runs; `ApiClient.rebuild` does its work in the caller's thread."""
    app, port = create_app(load_settings(_env_file=None, **settings)), find_free_port()
    server = uvicorn.Server(uvicorn.Config(app, port=port, ws="none", log_config=None, access_log=False))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_until(lambda: server.started or not thread.is_alive())
        with ApiClient(port, settings.get("api_key")) as api:
            api.runtime = app.state.runtime
            yield api
    finally:
        server.should_exit = True
        thread.join()


class CliProcess(subprocess.Popen):
    """An `inkstar` command in a process group of its own, logging to a file.

    Without `api_key`, `serve` runs with authentication disabled; pass `no_auth=False` to get a generated key.
    """

    def __init__(self, directory, *arguments, **settings):
        settings.setdefault("no_auth", "api_key" not in settings)
        self.port = find_free_port()
        self.log_path = directory / f"{arguments[0]}-{self.port}.log"
        port = ["--port", str(self.port)] if arguments[0] in ("serve", "demo") else []
        command = [sys.executable, "-m", "inkstar", *map(str, arguments), *port]
        with self.log_path.open("wb") as log:
            super().__init__(
                command,
                cwd=directory,
                env=build_environment(**settings),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.api = ApiClient(self.port, settings.get("api_key"))

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_until_ready(self):
        wait_until(lambda: self.poll() is not None or self.api.is_ready())
        assert self.poll() is None, self.log
        return self

    def kill_group(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
        self.api.close()
