"""Generate a TypeScript client from the OpenAPI document, compile ordinary calls strictly and run them."""

import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE_DIRECTORY = Path(__file__).parent
NODE_MODULES = SOURCE_DIRECTORY / "node_modules"
API_KEY = "typescript-test-key"


def run_node(directory, *arguments):
    result = subprocess.run(["node", *map(str, arguments)], cwd=directory, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr


def test_generated_client_compiles_and_runs(serve, sqlite_url, tmp_path):
    if not NODE_MODULES.is_dir():
        pytest.skip("tests/typescript/node_modules is missing: install Node.js and run `make test`")
    api = serve(database_url=sqlite_url, api_key=API_KEY)
    (tmp_path / "openapi.json").write_bytes(api.get("/openapi.json").content)
    (tmp_path / "node_modules").symlink_to(NODE_MODULES)
    for name in ("client.ts", "package.json"):
        shutil.copy(SOURCE_DIRECTORY / name, tmp_path)

    run_node(tmp_path, NODE_MODULES / "openapi-typescript/bin/cli.js", "openapi.json", "--output", "schema.d.ts")
    compiler_options = ["--strict", "--noEmit", "--module", "nodenext", "--types", "node"]
    run_node(tmp_path, NODE_MODULES / "typescript-latest/bin/tsc", *compiler_options, "client.ts")
    run_node(tmp_path, "client.ts", str(api.base_url).rstrip("/"), API_KEY)

    assert api.get("/items/tea").json()["categories"] == ["drink"]
