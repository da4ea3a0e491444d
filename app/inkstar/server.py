"""Compose the API and the dashboard, and serve them with a supervised worker."""

import gc
import logging
import os
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from inkstar.api.authentication import Authenticator, is_loopback
from inkstar.api.key_file import KEY_FILE_NAME, load_or_create_key
from inkstar.errors import SetupError
from inkstar.logs import configure_logging
from inkstar.pipeline.config import ModelConfig
from inkstar.settings import Settings, load_settings
from inkstar.store.database import Database, get_sqlite_path
from inkstar.store.opening import open_database
from inkstar.worker.supervisor import stop_with_parent, supervise_worker

logger = logging.getLogger(__name__)
GRACEFUL_SHUTDOWN_SECONDS = 25
# Internal: passes the description of a generated key's location to the API processes.
KEY_LOCATION_VARIABLE = "_INKSTAR_KEY_LOCATION"


def run_server(host: str, port: int, process_count: int, *, with_worker: bool, no_auth: bool = False) -> None:
    settings = load_settings()
    _check_authentication(settings, host, no_auth=no_auth)
    configure_logging(settings.log_level)
    # Validate here, so that a startup error is reported once and not by each process.
    ModelConfig.from_settings(settings)
    _check_port_available(host, port)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        database = stack.enter_context(open_database(settings))
        database.close()
        base_url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        if not settings.api_key and not no_auth:
            _use_generated_key(database, base_url)
        # Uvicorn raises the signal again after its graceful shutdown, and that must unwind this stack.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if process_count > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="inkstar-"))
        if with_worker:
            stack.enter_context(supervise_worker())
        logger.info("serving on %s", base_url)
        uvicorn.run(
            f"{__name__}:create_process_app",
            factory=True,
            host=host,
            port=port,
            workers=process_count,
            http="inkstar.api.protocol:HttpProtocol",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than common proxies' timeouts, so that they close first
            timeout_graceful_shutdown=GRACEFUL_SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=60,
        )


def create_app(settings: Settings, key_location: str | None = None) -> FastAPI:
    """Create the API application with the dashboard."""
    # prometheus_client reads PROMETHEUS_MULTIPROC_DIR on import, so these imports must follow `run_server`'s setup.
    from inkstar.api import app as api
    from inkstar.dashboard.app import install_dashboard

    app = api.create_app(settings, key_location)
    install_dashboard(app)
    return app


def create_process_app() -> FastAPI:
    """Configure an API process, and create its application."""
    settings = load_settings()
    configure_logging(settings.log_level)
    stop_with_parent()
    app = create_app(settings, os.environ.get(KEY_LOCATION_VARIABLE))
    # Imported objects are never freed, and traversing them in each full collection would delay requests.
    gc.freeze()
    return app


def _check_authentication(settings: Settings, host: str, *, no_auth: bool) -> None:
    if no_auth and settings.api_key:
        raise SetupError("--no-auth conflicts with INKSTAR_API_KEY: remove one of them")
    if not settings.api_key and not is_loopback(host):
        raise SetupError(f"serving on {host or 'every address'} needs a configured key: set INKSTAR_API_KEY")


def _use_generated_key(database: Database, base_url: str) -> None:
    """Export the key to the API processes, log its path, and print a login link if there is a terminal."""
    if database.is_sqlite:
        directory = get_sqlite_path(database.url).parent
        location = "the directory of the server's database"
    else:
        directory = Path.cwd()
        location = "the server's working directory"
    path = directory / KEY_FILE_NAME
    os.environ["INKSTAR_API_KEY"] = load_or_create_key(path)
    os.environ[KEY_LOCATION_VARIABLE] = f"the file {KEY_FILE_NAME}, in {location}"
    logger.info("INKSTAR_API_KEY is not set; using the generated key in %s", path)
    # A pipe or a file may be a collected log. The link holds a session, not the key, because browsers record URLs.
    if terminal := next((stream for stream in (sys.stderr, sys.stdout) if stream and stream.isatty()), None):
        link = f"{base_url}/ui/login?token={Authenticator(load_settings()).create_session()}"
        print(f"\nLog in to the dashboard:\n  {link}\nThe API key is in {path}\n", file=terminal, flush=True)


def _check_port_available(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise SetupError(
            f"cannot listen on {host}:{port} ({error.strerror}): choose another --host or --port"
        ) from None
