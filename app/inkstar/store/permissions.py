"""Owners and modes of a SQLite database and its auxiliary files.

Existing database files are changed by path: closing any descriptor of one releases this process's SQLite locks on it.
"""

import logging
import os
import stat
import sys
import threading
from contextlib import suppress
from pathlib import Path

logger = logging.getLogger(__name__)
OWNER_MODE = 0o600
GROUP_MODE = 0o660
SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")
QUEUE_SUFFIX = "-queue"
LOCK_SUFFIX = "-lock"
# No other thread may connect between the creation of the file and the closing of its descriptor.
_creation_lock = threading.Lock()


def create_database_file(path: Path) -> None:
    """Create `path` with mode 600 unless it exists. SQLite copies that mode to the -wal and -shm files.

    Root assigns the file to the directory's owner, which is usually the service account.
    """
    # After any other error SQLite fails to open the file too, and that error is reported.
    with _creation_lock, suppress(OSError):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, OWNER_MODE)
        try:
            if sys.platform != "win32" and os.geteuid() == 0:
                directory = path.parent.stat()
                os.fchown(descriptor, directory.st_uid, directory.st_gid)
        finally:
            os.close(descriptor)


def restrict_database_files(path: Path) -> None:
    """Remove world access from the database at `path`, and any access beyond the database's from auxiliary files.

    Modes 640 and 660 are an operator's choice and stay. In 644 the group's read bit comes from the default umask, and
    the group may contain every user (`staff`, `users`), so a world-accessible file keeps only a group that can write.
    """
    if sys.platform == "win32":
        return
    allowed_mode = stat.S_IMODE(path.stat().st_mode)
    if allowed_mode & stat.S_IRWXO:
        allowed_mode &= GROUP_MODE if allowed_mode & stat.S_IWGRP else OWNER_MODE
    for suffix in (*SQLITE_SUFFIXES, QUEUE_SUFFIX, LOCK_SUFFIX):
        _restrict_mode(Path(f"{path}{suffix}"), allowed_mode | stat.S_IRWXU)


def _restrict_mode(path: Path, allowed_mode: int) -> None:
    try:
        status = path.lstat()
        mode = stat.S_IMODE(status.st_mode)
        if stat.S_ISREG(status.st_mode) and mode & ~allowed_mode:
            path.chmod(mode & allowed_mode)
            logger.info("changed the mode of %s from %o to %o", path, mode, mode & allowed_mode)
    except FileNotFoundError:
        pass
    except OSError as error:
        # An empty lock file discloses nothing, and the next write replaces an inaccessible one.
        if not path.name.endswith((QUEUE_SUFFIX, LOCK_SUFFIX)):
            logger.warning("cannot remove other users' access to %s: %s", path, error.strerror)


def copy_write_permissions(database: Path, descriptor: int) -> None:
    """Give the lock file `descriptor` to exactly the users who can write `database`, as far as this process may."""
    if sys.platform == "win32":
        return
    expected = database.stat()
    actual = os.fstat(descriptor)
    if actual.st_nlink != 1:  # a hard link may be another file
        return
    with suppress(OSError):
        owner = expected.st_uid if os.geteuid() == 0 else actual.st_uid
        if (actual.st_uid, actual.st_gid) != (owner, expected.st_gid):
            os.fchown(descriptor, owner, expected.st_gid)
        # Not reached if the group could not be set, so no other group gains access.
        mode = GROUP_MODE if expected.st_mode & stat.S_IWGRP else OWNER_MODE
        if stat.S_IMODE(actual.st_mode) != mode:
            os.fchmod(descriptor, mode)


def find_unwritable_path(database: Path) -> Path | None:
    """Return the first of SQLite's files for `database`, or their directory, that this process cannot write."""
    paths = [Path(f"{database}{suffix}") for suffix in SQLITE_SUFFIXES]
    for path in (*paths, database.parent):
        if os.access(path, os.F_OK) and not os.access(path, os.R_OK | os.W_OK):
            return path
    return None
