"""A real nginx on loopback, as a reverse proxy that adds no forwarding header."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.postgres import find_free_port
from tests.support.servers import ApiClient, wait_until

CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://127.0.0.1:{upstream_port};
            proxy_http_version 1.1;
        }}
        {server_directives}
    }}
}}
"""


@contextmanager
def run_nginx(directory, upstream_port, server_directives=""):
    """Yield a client, without a key, of an nginx that forwards to `upstream_port`."""
    if not (executable := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("nginx is not installed")
    port = find_free_port()
    directory.mkdir()
    configuration = CONFIGURATION.format(port=port, upstream_port=upstream_port, server_directives=server_directives)
    (directory / "nginx.conf").write_text(configuration)
    command = [executable, "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process, ApiClient(port) as client:
        try:
            wait_until(lambda: process.poll() is not None or client.is_ready())
            assert process.poll() is None, f"nginx exited with code {process.returncode}"
            yield client
        finally:
            process.terminate()
