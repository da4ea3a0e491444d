"""Run each page's examples against the demo, compare their documented outputs, and check the page's links.

A `text` or `json` block that directly follows an `sh` or `python` block is that block's expected standard output.
Whitespace is ignored, and `…` matches anything.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from inkstar.files.writers.spreadsheets import write_sheet
from tests.support.demo_data import generate_demo_items, generate_demo_reviews
from tests.support.servers import run_cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE_PATTERN = re.compile(
    r"^```(sh|python)\n(.*?)^```\n(?:\n*```(?:text|json)\n(.*?)^```)?", re.DOTALL | re.MULTILINE
)
# These need a Docker engine or public data, or have their own tests in packaging/ and faults/test_backup.py.
EXCLUDED_COMMANDS = re.compile(r"^(make|source|docker|createdb|pg_restore) |-m benchmarks|> \.env|///restored$")
DOCUMENTED_POSTGRES_URL = "postgresql://inkstar@localhost/inkstar"


class Example(NamedTuple):
    language: str
    programs: list[str]  # a Python script, or shell commands
    expected_output: str


def list_examples(page):
    examples = []
    for language, code, expected_output in EXAMPLE_PATTERN.findall(page.read_text("utf-8")):
        programs = [code]
        if language == "sh":
            commands = (line.partition("# ")[0].strip() for line in code.replace("\\\n", "").splitlines())
            programs = [command for command in commands if command and not EXCLUDED_COMMANDS.search(command)]
        if programs:
            examples.append(Example(language, programs, expected_output))
    return examples


def matches_output(expected_output, actual_output):
    fragments = "".join(expected_output.split()).split("…")
    return re.fullmatch(".*".join(map(re.escape, fragments)), "".join(actual_output.split())) is not None


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    """A directory with the files that the pages name, and a database with reviews."""
    directory = tmp_path_factory.mktemp("examples")
    fields = ["user_id", "item_id", "text", "rating", "created_at"]
    rows = [[review.get(field) for field in fields] for review in generate_demo_reviews()]
    for name, headers, cells in [
        ("reviews.csv", fields, [[*row[:4], row[4].replace("2025", "2023").replace("2026", "2025")] for row in rows]),
        ("reviews.xlsx", ["用户ID", "商品ID", "评论内容", "评分", "发布时间"], rows[:100]),
        ("items.csv", ["id", "title"], [[item["id"], item["title"]] for item in generate_demo_items()]),
        ("comments.csv", ["comment"], [row[2:3] for row in rows[:100]]),
    ]:
        with (directory / name).open("wb") as file:
            write_sheet(file, name.partition(".")[2], headers, cells)
    (directory / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\nnoproxy = localhost\n")
    assert run_cli("import", "reviews.csv", cwd=directory).returncode == 0
    return directory


@pytest.mark.parametrize("page", [page for page in PAGES if list_examples(page)], ids=lambda page: page.name)
def test_examples_run_and_print_their_documented_output(page, example_directory, tmp_path, launch, request):
    shutil.copytree(example_directory, tmp_path, dirs_exist_ok=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "CURL_HOME": str(tmp_path)}
    demo = None

    def run_program(language, program):
        nonlocal demo
        if "localhost:8000" in program:
            demo = demo or launch("demo").wait_until_ready()
            program = program.replace("localhost:8000", f"localhost:{demo.port}")
        if DOCUMENTED_POSTGRES_URL in program:
            program = program.replace(DOCUMENTED_POSTGRES_URL, request.getfixturevalue("postgres_url"))
        if program.startswith("inkstar serve"):
            server = launch(*program.split()[1:]).wait_until_ready()
            assert server.api.get_recommended_ids("u1")
            server.kill_group()
            return ""
        if program.startswith("curl") and not shutil.which("curl"):
            pytest.skip("curl is not installed")
        interpreter = [sys.executable] if language == "python" else ["bash", "-eo", "pipefail"]
        command = [*interpreter, "-c", program]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
        assert result.returncode == 0, f"{program}\n{result.stdout}\n{result.stderr}"
        return result.stdout

    for language, programs, expected_output in list_examples(page):
        output = "".join(run_program(language, program) for program in programs)
        if expected_output:
            assert matches_output(expected_output, output), f"{programs}\nexpected:\n{expected_output}actual:\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_python_example_states_its_output_in_a_comment(page):
    """Such an output would not be compared."""
    scripts = [example.programs[0] for example in list_examples(page) if example.language == "python"]
    assert re.findall(r"^.*\)  # .*$", "".join(scripts), re.MULTILINE) == []


def test_a_different_output_does_not_match():
    assert matches_output('{"id": "…", "stars": 4.5}\n', '{"id":"r1","stars":4.5}')
    for output in ('{"id":"r1","stars":405}', '{"id":"r1","stars":4.5}, more', ""):
        assert not matches_output('{"id": "…", "stars": 4.5}\n', output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
