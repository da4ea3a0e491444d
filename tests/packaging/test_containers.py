"""No Docker engine is needed: the files are linted, and their commands run natively, on loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.support.demo_data import generate_demo_reviews
from tests.support.postgres import find_free_port
from tests.support.servers import ApiClient, wait_until

ROOT = Path(__file__).parents[2]
BIN_DIRECTORY = Path(sys.executable).parent
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
HEALTH_CHECK, DEFAULT_COMMAND = map(json.loads, re.findall(r"CMD (\[.*\])", DOCKERFILE))
SECRETS = {"INKSTAR_API_KEY": "container-key", "POSTGRES_PASSWORD": "p@ss/word"}


class NativeRunner:
    """Runs a container's command here, with its host names and ports replaced by loopback ones."""

    def __init__(self, directory, bin_directory, stack, **replacements):
        self.directory = directory
        self.bin_directory = bin_directory
        self.stack = stack
        self.port = find_free_port()
        hosts = {"0.0.0.0": "127.0.0.1", "dask-scheduler": "127.0.0.1"}
        self.replacements = hosts | {"8000": str(self.port), "8786": str(find_free_port())} | replacements

    def localize_text(self, text):
        text = re.sub("|".join(map(re.escape, self.replacements)), lambda match: self.replacements[match[0]], text)
        return re.sub(r"\$\{(\w+):\?[^}]*\}", lambda match: SECRETS[match[1]], text)

    def start(self, command, environment=None):
        variables = {name: self.localize_text(value) for name, value in (environment or {}).items()}
        variables["PATH"] = f"{self.bin_directory}{os.pathsep}{os.environ['PATH']}"
        process = subprocess.Popen(
            list(map(self.localize_text, command)), cwd=self.directory, env=os.environ | variables
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.terminate)
        return process

    def assert_service_works(self):
        wait_until(lambda: self.start(HEALTH_CHECK).wait() == 0)
        with ApiClient(self.port, SECRETS["INKSTAR_API_KEY"]) as api:
            api.add_reviews(generate_demo_reviews(users=20))
            api.rebuild()
            assert len(api.get_recommended_ids("u1")) == 10


def test_the_dockerfile_passes_hadolint():
    if not (BIN_DIRECTORY / "hadolint").exists():
        pytest.skip("hadolint is installed on Linux only")
    subprocess.run([BIN_DIRECTORY / "hadolint", ROOT / "Dockerfile"], check=True)


def test_the_compose_file_fits_its_schema():
    command = [
        BIN_DIRECTORY / "check-jsonschema",
        "--builtin-schema",
        "vendor.compose-spec",
        ROOT / "docker-compose.yml",
    ]
    subprocess.run(command, check=True)


def test_the_image_has_two_stages_and_does_not_run_as_root():
    assert len(re.findall(r"^FROM ", DOCKERFILE, re.MULTILINE)) == 2
    assert re.findall(r"^USER (\d+)$", DOCKERFILE, re.MULTILINE) == ["10001"]


def test_compose_has_no_default_secret_and_publishes_only_the_api():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
    for service in SERVICES.values():
        for name, value in service.get("environment", {}).items():
            assert not re.search("KEY|PASSWORD", name) or re.fullmatch(r"\$\{\w+:\?.*\}", value)


@pytest.mark.parametrize("profile", [None, "dask"])
def test_the_compose_commands_make_a_working_service(tmp_path, postgres, postgres_url, profile):
    address = {"postgres:5432/inkstar": postgres_url.partition("@")[2], "5432": str(postgres.port)}
    dot_env = {"INKSTAR_DASK_SCHEDULER": "tcp://dask-scheduler:8786"} if profile else {}
    with ExitStack() as stack:
        runner = NativeRunner(tmp_path, BIN_DIRECTORY, stack, **address)
        _, program, *arguments = SERVICES["postgres"]["healthcheck"]["test"]
        assert runner.start([str(postgres.binaries / program), *arguments]).wait() == 0
        for service in SERVICES.values():
            if "command" in service and service.get("profiles") in (None, [profile]):
                runner.start(service["command"], service.get("environment", {}) | dot_env)
        runner.assert_service_works()


@pytest.mark.installs
def test_the_dockerfiles_build_stage_gives_a_working_service(tmp_path):
    source, data, prefix = tmp_path / "source", tmp_path / "data", tmp_path / "opt"
    source.mkdir()
    data.mkdir()
    for instruction, _, rest in (line.partition(" ") for line in DOCKERFILE.split("FROM")[1].splitlines()):
        if instruction == "COPY":
            *names, target = rest.split()
            for name in names:
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / target)
        elif instruction == "RUN":
            path = {"PATH": f"{BIN_DIRECTORY}{os.pathsep}{os.environ['PATH']}"}
            command = rest.replace("/opt/inkstar", str(prefix))
            subprocess.run(command, shell=True, cwd=source, env=os.environ | path, check=True)
    shutil.rmtree(source)
    with ExitStack() as stack:
        runner = NativeRunner(data, prefix / "bin", stack)
        assert runner.start(HEALTH_CHECK).wait() != 0
        runner.start(DEFAULT_COMMAND, SECRETS)
        runner.assert_service_works()
