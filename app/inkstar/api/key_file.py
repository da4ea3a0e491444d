"""The API key that `serve` generates when INKSTAR_API_KEY is not set."""

import os
import secrets
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from inkstar.errors import SetupError

KEY_FILE_NAME = "inkstar.key"
KEY_BYTES = 32


def load_or_create_key(path: Path) -> str:
    """Return the key in `path`, which is created with mode 0600 if it does not exist."""
    try:
        if not path.exists():
            _create_key_file(path)
        with path.open("rb") as file:
            _check_permissions(path, os.fstat(file.fileno()))
            key = file.read().decode("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise SetupError(
            f"cannot use the key file {path} ({error.strerror}): make it accessible, or set INKSTAR_API_KEY"
        ) from None
    if not (key and key.isascii() and key.isprintable()):
        raise SetupError(f"the key file {path} must hold one line of ASCII: delete it to generate a new key")
    return key


def _create_key_file(path: Path) -> None:
    with tempfile.NamedTemporaryFile("w", prefix=".inkstar-", dir=path.parent) as file:
        file.write(secrets.token_hex(KEY_BYTES) + "\n")
        file.flush()
        os.fsync(file.fileno())
        # A link is atomic and never overwrites, so servers that start concurrently read the same complete key.
        with suppress(FileExistsError):
            os.link(file.name, path)


def _check_permissions(path: Path, status: os.stat_result) -> None:
    """Reject a key that another local user may have read or chosen. Windows has no such mode bits."""
    if os.name != "posix":
        return
    if status.st_uid != os.geteuid():
        raise SetupError(
            f"the key file {path} belongs to another user (uid {status.st_uid}): delete it, or set INKSTAR_API_KEY"
        )
    if status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise SetupError(
            f"the key file {path} is accessible to other users (mode {stat.S_IMODE(status.st_mode):04o}): "
            "delete it to generate a new key, or set INKSTAR_API_KEY"
        )
