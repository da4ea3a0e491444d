"""/health on storage that rejects writes, in a process that has attempted none."""

import resource
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.support.postgres import Postgres
from tests.support.reviews import generate_reviews
from tests.support.servers import run_cli, wait_until

NO_WORKER = "no worker is running"


def get_problems(api):
    return [problem for problem in api.request_json("GET", "/health")["problems"] if problem != NO_WORKER]


@contextmanager
def mount_tmpfs(size):
    with tempfile.TemporaryDirectory(prefix="inkstar-tmpfs-") as directory:
        command = ["mount", "-t", "tmpfs", "-o", f"size={size},mode=755", "tmpfs", directory]
        if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
            pytest.skip(f"cannot mount a tmpfs: {result.stderr}")
        try:
            yield Path(directory)
        finally:
            subprocess.run(["umount", "--lazy", directory], check=True)


@pytest.fixture(params=["sqlite", "postgres"])
def small_disk(request):
    """Yield the mount point of a small file system, and the URL of a database on it."""
    if request.param == "sqlite":
        with mount_tmpfs("8m") as directory:
            yield directory, f"sqlite:///{directory}/inkstar.db"
        return
    binaries = request.getfixturevalue("postgres").binaries
    with mount_tmpfs("96m") as directory:
        server = Postgres(binaries, directory)
        try:
            server.start()
            yield directory, server.url("postgres")
        finally:
            server.remove()


def test_every_process_reports_a_full_disk_and_recovers(small_disk, serve):
    directory, url = small_disk
    writer = serve(database_url=url)
    observer = serve(database_url=url)
    writer.add_reviews(generate_reviews(10))
    assert get_problems(observer) == []

    filler = directory / "filler"
    with filler.open("wb", buffering=0) as file, pytest.raises(OSError, match="No space left"):
        while True:
            file.write(bytes(2**20))
    assert writer.post("/reviews/batch", json=generate_reviews(500, 10)).status_code == 503
    for api in (writer, observer):
        assert get_problems(api) == ["the database's disk rejects writes: No space left on device"]
        assert api.request_json("GET", "/health")["status"] == "degraded"
        assert api.is_ready()

    filler.unlink()
    assert get_problems(observer) == []
    writer.add_reviews(generate_reviews(500, 10))
    assert get_problems(writer) == []


def test_health_reports_a_file_size_limit_and_recovers_without_a_write(launch, sqlite_url):
    server = launch("serve", "--no-worker", database_url=sqlite_url).wait_until_ready()
    server.api.add_reviews(generate_reviews(3_000))
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (400_000, resource.RLIM_INFINITY))
    assert get_problems(server.api) == ["the database's disk rejects writes: File too large"]
    assert server.api.post("/reviews", json=generate_reviews(1, 3_000)[0]).status_code == 503
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    wait_until(lambda: not get_problems(server.api))


def test_health_reports_a_read_only_postgres(serve, postgres_url):
    serve(database_url=postgres_url)
    api = serve(database_url=f"{postgres_url}?options=-c%20default_transaction_read_only%3Don")
    assert get_problems(api) == ["the database is read-only"]
    assert api.post("/reviews", json=generate_reviews(1)[0]).status_code == 503


def test_a_temporary_file_limit_is_not_a_full_disk(serve, postgres_url):
    with psycopg.connect(postgres_url) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET temp_file_limit = 0")
    assert get_problems(serve(database_url=postgres_url)) == []


def test_a_backup_to_a_full_disk_names_the_directory(serve, sqlite_url):
    serve(database_url=sqlite_url)
    with mount_tmpfs("16k") as directory:
        result = run_cli("backup", directory / "backup", database_url=sqlite_url)
        assert result.returncode == 1
        assert f"{directory}: database or disk is full" in result.stderr
        assert not list(directory.iterdir())
