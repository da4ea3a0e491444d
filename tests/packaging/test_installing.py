"""An installed Inkstar works outside the checkout, with only its own dependencies."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.postgres import find_free_port
from tests.support.servers import ApiClient, wait_until

ROOT = Path(__file__).parents[2]


def build_wheel(directory):
    subprocess.run([sys.executable, "-m", "build", "--outdir", directory / "dist", ROOT], check=True)
    return next((directory / "dist").glob("*.whl"))


@pytest.mark.installs
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(tmp_path, source):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    bin_directory, port = tmp_path / "venv/bin", find_free_port()
    package = build_wheel(tmp_path) if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([bin_directory / "pip", "install", "--quiet", "-c", ROOT / "constraints.txt", package], check=True)

    with (
        subprocess.Popen([bin_directory / "inkstar", "demo", "--port", str(port)], cwd=tmp_path) as demo,
        ApiClient(port) as api,
    ):
        try:
            wait_until(lambda: demo.poll() is not None or api.is_ready(), 120)
            results = api.request_json("POST", "/sentiment", {"texts": ["很好吃", "awful"]})["results"]
            assert [result["polarity"] for result in results] == ["positive", "negative"]
            assert len(api.get_recommended_ids("u1")) == 10
            assert all(api.get(page).is_success for page in ("/", "/docs", "/static/swagger/swagger-ui.css"))
        finally:
            demo.terminate()

    command = [
        bin_directory / "inkstar",
        "rebuild",
        "--json",
        "--preset=paper",
        "--database-url=sqlite:///inkstar-demo.db",
    ]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path))["status"] == "succeeded"
