"""Without INKSTAR_API_KEY, `inkstar serve` generates a key."""

import json
import os
import pty
import re
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.nginx import run_nginx
from tests.support.postgres import find_free_port
from tests.support.servers import ApiClient, build_environment, run_cli, wait_until


def test_a_proxy_that_looks_like_a_local_program_needs_the_key(launch, database_url, tmp_path):
    server = launch("serve", "--no-worker", database_url=database_url, no_auth=False).wait_until_ready()
    with run_nginx(tmp_path / "nginx", server.port) as client:
        responses = [client.get("/export"), client.delete("/items/m1"), client.get("/")]
        assert [response.status_code for response in responses] == [401] * 3
        assert "inkstar.key" in responses[0].json()["detail"]
        assert str(tmp_path) not in responses[0].text

        key_path = tmp_path / "inkstar.key"
        key = key_path.read_text().strip()
        assert client.get("/export", headers={"X-API-Key": key}).status_code == 200
    assert stat.S_IMODE(key_path.stat().st_mode) == 0o600
    assert any(str(key_path) in json.loads(line)["message"] for line in server.log.splitlines())
    assert key not in server.log
    assert "token=" not in server.log


def test_the_login_link_is_printed_on_a_terminal_and_the_key_survives_a_restart(launch, sqlite_url, tmp_path):
    port = find_free_port()
    working_directory = tmp_path / "elsewhere"
    working_directory.mkdir()
    primary, secondary = pty.openpty()
    command = [sys.executable, "-m", "inkstar", "serve", "--no-worker", "--port", str(port)]
    variables = build_environment(database_url=sqlite_url)
    with (
        subprocess.Popen(command, cwd=working_directory, env=variables, stderr=secondary) as first,
        ApiClient(port) as client,
    ):
        try:
            wait_until(client.is_ready)
            output = os.read(primary, 2**16).decode()
            [link] = re.findall(r"http://\S+/ui/login\S+", output)
            key = (tmp_path / "inkstar.key").read_text().strip()
            assert key not in output
            assert client.get(link[:-1]).status_code == 401
            assert client.get(link, follow_redirects=True).url.path == "/"
            assert client.get("/export").status_code == 200
            client.post("/ui/logout")
            assert "no longer valid" in client.get(link).text
            assert client.get("/export").status_code == 401
        finally:
            first.terminate()
            os.close(primary)
            os.close(secondary)

    second = launch("serve", "--no-worker", "--workers", 2, database_url=sqlite_url, no_auth=False).wait_until_ready()
    for _ in range(20):
        with ApiClient(second.port, key) as client:
            assert client.get("/items").status_code == 200
    assert "inkstar.key" in second.api.get("/items").json()["detail"]


def test_concurrent_starts_get_the_same_key(tmp_path):
    from inkstar.api.key_file import load_or_create_key

    with ThreadPoolExecutor(8) as pool:
        keys = set(pool.map(load_or_create_key, [tmp_path / "inkstar.key"] * 8))
    assert [len(key) for key in keys] == [64]
    assert [path.name for path in tmp_path.iterdir()] == ["inkstar.key"]


@pytest.mark.parametrize(
    ("content", "mode", "expected_message"),
    [("known\n", 0o644, "mode 0644"), ("\n", 0o600, "one line"), ("a\nb\n", 0o600, "one line")],
)
def test_an_unsafe_key_file_is_rejected(tmp_path, content, mode, expected_message):
    from inkstar.api.key_file import load_or_create_key
    from inkstar.errors import SetupError

    path = tmp_path / "inkstar.key"
    path.write_text(content)
    path.chmod(mode)
    with pytest.raises(SetupError, match=expected_message):
        load_or_create_key(path)


def test_no_auth_conflicts_with_a_configured_key(tmp_path):
    result = run_cli("serve", "--no-auth", "--port", find_free_port(), cwd=tmp_path, timeout=60, api_key="configured")
    assert result.returncode == 1
    assert "--no-auth conflicts with INKSTAR_API_KEY" in result.stderr


def test_no_auth_serves_without_a_key(launch, tmp_path):
    server = launch("serve", "--no-worker", "--no-auth", no_auth=False).wait_until_ready()
    assert server.api.get("/items").status_code == 200
    assert not (tmp_path / "inkstar.key").exists()
