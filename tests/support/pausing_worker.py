"""A real worker process that pauses after it writes a snapshot and before it publishes it."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers import build_environment


@contextmanager
def start_pausing_worker(flag, **settings):
    """The worker creates the file `flag` when it pauses, and resumes once that is deleted. It logs to `flag`.log."""
    command = [sys.executable, "-m", __name__, flag]
    variables = build_environment(**settings) | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    }
    with (
        flag.with_suffix(".log").open("wb") as log,
        subprocess.Popen(command, cwd=flag.parent, env=variables, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def main(flag):
    from inkstar.store import snapshots
    from inkstar.worker import rebuild, supervisor

    open_transaction = rebuild.begin_fenced_write

    def pause_then_begin(*arguments):
        flag.touch()
        while flag.exists():
            time.sleep(0.02)
        return open_transaction(*arguments)

    snapshots.CHUNK_BYTES, rebuild.begin_fenced_write = 2**17, pause_then_begin
    supervisor.run_worker()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
