import os
from contextlib import ExitStack

import pytest

from tests.support.postgres import Postgres, find_binaries
from tests.support.servers import CliProcess, serve_in_thread


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI everything is installed, so a skip there is a test that silently stopped running."""
    report = yield
    if report.skipped and os.environ.get("TESTS_MAY_NOT_SKIP"):
        report.outcome, report.longrepr = "failed", f"skipped where nothing may be: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _without_outside_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("INKSTAR_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def postgres():
    if not (binaries := find_binaries()):
        pytest.skip("Postgres's server binaries are not installed")
    server = Postgres(binaries)
    try:
        server.start()
        yield server
    finally:
        server.remove()


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/inkstar.db"


@pytest.fixture
def postgres_url(postgres):
    return postgres.create_database()


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """An empty database of each kind."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def serve():
    """Start a server in this process with the given settings, and return its client."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(serve_in_thread(**settings))


@pytest.fixture
def api(serve, database_url):
    return serve(database_url=database_url)


@pytest.fixture
def launch(tmp_path):
    """Start an `inkstar` command in the background: `launch("serve", database_url=url).wait_until_ready().api`."""
    with ExitStack() as stack:

        def start(*arguments, **settings):
            process = CliProcess(tmp_path, *arguments, **settings)
            stack.callback(process.kill_group)
            return process

        yield start
