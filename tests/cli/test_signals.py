import signal
import subprocess
import sys

from tests.support.servers import build_environment, wait_until


def test_sigterm_removes_a_commands_temporary_files(tmp_path):
    temporary_directory = tmp_path / "tmp"
    temporary_directory.mkdir()
    command = [sys.executable, "-m", "inkstar", "import", "-"]
    variables = build_environment() | {"TMPDIR": str(temporary_directory)}
    with subprocess.Popen(
        command, cwd=tmp_path, env=variables, stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        # The command copies its standard input to a temporary file, and blocks because the pipe stays open.
        wait_until(lambda: list(temporary_directory.glob("*/*")))
        process.terminate()
        exit_code = process.wait(60)
        assert list(temporary_directory.iterdir()) == []
        assert (exit_code, process.stderr.read()) == (128 + signal.SIGTERM, b"")
