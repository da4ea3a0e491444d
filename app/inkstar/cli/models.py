"""`inkstar models`."""

from typing import Annotated

import typer

from inkstar.cli.options import JsonFlag
from inkstar.cli.output import print_json, print_table
from inkstar.errors import InvalidInputError

COLUMNS = ("version", "status", "kind", "published (UTC)", "preset", "reviews", "events", "NDCG", "overlap")
METRIC_NAMES = ("validation_ndcg_auto", "validation_overlap_auto")


def models(
    pin: Annotated[
        int | None, typer.Option(metavar="VERSION", min=1, help="Serve this stored model on every replica.")
    ] = None,
    unpin: Annotated[bool, typer.Option("--unpin", help="Serve the newest model again.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the stored models with their metrics, or roll back to one."""
    if pin and unpin:
        raise InvalidInputError("--pin and --unpin cannot be combined")
    from inkstar.runtime.context import Runtime
    from inkstar.service.models import list_models, pin_model, unpin_model
    from inkstar.settings import load_settings

    with Runtime.open(load_settings()) as runtime:
        if unpin:
            unpin_model(runtime)
        result = pin_model(runtime, pin) if pin else list_models(runtime)
    if as_json:
        print_json(result)
    elif not result["models"]:
        print("No model is stored. Run `inkstar rebuild`.")
    else:
        statuses = {result["active_version"]: "active", result["pinned_version"]: "pinned"}
        rows = [
            (
                model["model_version"],
                statuses.get(model["model_version"]),
                model["kind"],
                f"{model['created_at']:%Y-%m-%d %H:%M:%S}",
                model["preset"],
                model["reviews"],
                model["events"],
                *(
                    f"{model['recommender'][name]:.3f}" if name in model["recommender"] else "-"
                    for name in METRIC_NAMES
                ),
            )
            for model in result["models"]
        ]
        print_table(COLUMNS, rows)
