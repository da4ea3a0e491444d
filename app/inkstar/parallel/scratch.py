"""Private temporary directories that are removed even if their process is killed."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX = ".inkstar-scratch-"
# Standard input reaches EOF when the owner exits. The retries outlast a subprocess that is still exiting.
CLEANUP_SCRIPT = """
import os, sys
sys.stdin.buffer.read()
import shutil, time
for _ in range(100):
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    if not os.path.exists(sys.argv[1]):
        break
    time.sleep(0.1)
"""


@contextmanager
def create_scratch_directory(parent: Path | None = None) -> Iterator[Path]:
    """Yield an owner-only directory under `parent` (default: TMPDIR).

    After SIGKILL, a cleanup process in its own session removes it. If that process is killed too, as when a container
    stops, the next call with the same `parent` does.
    """
    remove_stale_directories(parent)
    with ExitStack() as stack:
        root = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
        command = [sys.executable, "-I", "-S", "-c", CLEANUP_SCRIPT, str(root)]
        cleanup = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True))
        stack.callback(cleanup.kill)
        stack.callback(shutil.rmtree, root, ignore_errors=True)
        stack.enter_context(FileLock(root / "lock", thread_local=False))
        # Created under the lock, so that `remove_stale_directories` cannot match a directory that is being set up.
        directory = root / "files"
        directory.mkdir()
        yield directory


def remove_stale_directories(parent: Path | None = None) -> None:
    """Remove the scratch directories under `parent` (default: TMPDIR) whose lock no process holds."""
    for directory in Path(parent or tempfile.gettempdir()).glob(f"{PREFIX}*/files"):
        root = directory.parent
        with suppress(OSError):  # the lock is held (TimeoutError), or the directory is another user's
            if not root.is_symlink():
                with FileLock(root / "lock", timeout=0):
                    shutil.rmtree(directory)
                shutil.rmtree(root)


@contextmanager
def redirect_temporary_files(directory: Path) -> Iterator[None]:
    """Make `directory` the default of `tempfile`. This is process-wide, so the API process must not call it."""
    previous_directory = tempfile.tempdir
    tempfile.tempdir = str(directory)
    try:
        yield
    finally:
        tempfile.tempdir = previous_directory
