"""Commands that run and maintain the service."""

import os
from pathlib import Path
from typing import Annotated

import typer

from inkstar.cli.options import JsonFlag
from inkstar.cli.output import open_progress_bar, print_json, print_status

Host = Annotated[str, typer.Option(help="Any address but loopback needs INKSTAR_API_KEY.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]
DEMO_SETTINGS = {
    "INKSTAR_DATABASE_URL": "sqlite:///inkstar-demo.db",
    "INKSTAR_RATING_SCALE": "1-5",
    "INKSTAR_CRITERIA_SCALE": "1-5",
}


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, help="API processes.")] = 1,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave rebuilds to `inkstar worker`.")] = False,
    no_auth: Annotated[
        bool,
        typer.Option(
            "--no-auth", envvar="INKSTAR_NO_AUTH", help="Require no key. Only on loopback, and never behind a proxy."
        ),
    ] = False,
) -> None:
    """Migrate the database, serve the API and the dashboard, and run the worker.

    Without INKSTAR_API_KEY, a key is generated and stored in the file inkstar.key.
    """
    from inkstar import server
    from inkstar.runtime.shared_memory import enable_model_sharing

    with enable_model_sharing(workers):
        server.run_server(host, port, workers, with_worker=not no_worker, no_auth=no_auth)


def worker() -> None:
    """Run only the worker, which rebuilds the model. Further workers stand by."""
    from inkstar.worker.supervisor import run_worker

    run_worker()


def migrate(as_json: JsonFlag = False) -> None:
    """Create or upgrade the tables. Every other command does this by itself."""
    from contextlib import closing

    from inkstar.settings import load_settings
    from inkstar.store import migrate as migration
    from inkstar.store.database import Database

    with closing(Database(load_settings().database_url)) as database:
        migrated = migration.migrate_database(database)
    if as_json:
        print_json({"schema": migration.HEAD, "migrated": migrated})
    else:
        print(f"The database {'is now' if migrated else 'was already'} at schema {migration.HEAD}.")


def rebuild(as_json: JsonFlag = False) -> None:
    """Rebuild the model in full, in the running worker or, if there is none, in this process."""
    from inkstar.errors import InkstarError
    from inkstar.settings import load_settings
    from inkstar.store.opening import open_database
    from inkstar.worker.on_demand import rebuild_now

    settings = load_settings()
    with open_database(settings) as database, open_progress_bar() as report_progress:
        result = rebuild_now(settings, database, report_progress)
    if as_json:
        print_json(result)
    if result["status"] == "failed":
        raise InkstarError(f"the rebuild failed: {result['error']}")
    if not as_json:
        print(f"Model {result['model_version']} is published.")


def backup(target: Annotated[Path, typer.Argument(metavar="FILE", help="A file that does not exist yet.")]) -> None:
    """Copy the whole database as of one moment, model included, while it serves."""
    from inkstar.settings import load_settings
    from inkstar.store.backup import create_backup
    from inkstar.store.database import Database

    create_backup(Database(load_settings().database_url), target)
    print_status(f"Wrote {target}.")


def demo(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve synthetic restaurants with prices, 3,000 reviews and events, from a separate database, inkstar-demo.db."""
    from inkstar import server
    from inkstar.demo.loading import load_demo
    from inkstar.settings import load_settings

    os.environ.update(DEMO_SETTINGS)
    settings = load_settings()
    with open_progress_bar() as report_progress:
        load_demo(settings, report_progress)
    print_status(f"The demo's data is synthetic. Open http://{host}:{port}, or try:")
    print_status(f"  curl 'http://{host}:{port}/users/u1/recommendations?n=3'")
    print_status(f"  curl 'http://{host}:{port}/users/s1/recommendations?n=3&filter=price<100'")
    server.run_server(host, port, 1, with_worker=True, no_auth=not settings.api_key)
