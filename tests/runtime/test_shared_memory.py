"""The API processes of one server map one copy of the model."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from inkstar.runtime.shared_memory import load_shared_buffer
from tests.support.reviews import generate_reviews
from tests.support.servers import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="models are shared only on Linux")


def list_model_files(server):
    """Return the name, inode and mode of each model file that a child process of `server` has open."""
    model_files = []
    for process in psutil.Process(server.pid).children():
        for descriptor in Path(f"/proc/{process.pid}/fd").glob("*"):
            with suppress(FileNotFoundError):
                name = str(descriptor.readlink()).split()[0]
                if name.startswith("/memfd:model-"):
                    status = descriptor.stat()
                    model_files.append((name.removeprefix("/memfd:"), status.st_ino, stat.S_IMODE(status.st_mode)))
    return model_files


def test_processes_share_a_private_model_file_and_close_it_after_an_erasure(serve, launch, sqlite_url):
    api = serve(database_url=sqlite_url)
    api.add_reviews(generate_reviews(100))
    api.rebuild()
    server = launch("serve", "--workers", 2, "--no-worker", database_url=sqlite_url).wait_until_ready()

    def wait_for_shared_model(name):
        wait_until(lambda: [model_file[0] for model_file in list_model_files(server)] == [name, name], 120)
        [(_, _, mode)] = set(list_model_files(server))
        assert mode == 0o600

    wait_for_shared_model("model-1")
    assert server.api.get_recommended_ids("u1") == api.get_recommended_ids("u1")
    api.request_json("DELETE", "/users/u2")
    api.rebuild()
    wait_for_shared_model("model-2")


def test_a_stale_link_is_replaced(tmp_path):
    with (tmp_path / "other").open("wb") as other_file:
        (tmp_path / "model-1").symlink_to(f"/proc/{os.getpid()}/fd/{other_file.fileno()}")
        first = load_shared_buffer(tmp_path, "model-1", lambda file: file.write(b"first"))
    second = load_shared_buffer(tmp_path, "model-1", lambda file: file.write(b"second"))
    assert first[:] == second[:] == b"first"
    del first, second
    assert load_shared_buffer(tmp_path, "model-1", lambda file: file.write(b"third"))[:] == b"third"
