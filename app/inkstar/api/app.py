"""Create the API application. `inkstar.server` adds the dashboard to it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline

from inkstar.api.authentication import Authenticator
from inkstar.api.batching import RequestBatcher
from inkstar.api.dependencies import get_operation_id
from inkstar.api.media_types import register_static_media_types
from inkstar.api.middleware import RequestMiddleware
from inkstar.api.openapi import SWAGGER_PATH, install_openapi
from inkstar.api.problems import install_error_handlers
from inkstar.api.route_table import RouteTable
from inkstar.api.routes import events, files, items, models, operations, recommendations, reviews, sentiment, users
from inkstar.api.user_status import UserStatusBatcher
from inkstar.runtime.context import Runtime
from inkstar.service.events import create_concurrent_events
from inkstar.service.reviews import create_concurrent_reviews, find_concurrent_reviews
from inkstar.service.sentiment_batches import analyze_concurrent_texts
from inkstar.settings import Settings

ROUTERS = (
    models.router,
    items.router,
    users.router,
    files.router,
    operations.router,
)


def create_app(settings: Settings, key_location: str | None = None) -> FastAPI:
    """Create the application. `key_location` describes where a generated API key is stored, for 401 responses."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with Runtime.open(settings) as runtime:
            runtime.get_current_cache()
            app.state.runtime = runtime
            app.state.user_statuses = UserStatusBatcher(runtime)
            app.state.sentiment_batcher = RequestBatcher(partial(analyze_concurrent_texts, runtime))
            app.state.event_batcher = RequestBatcher(partial(create_concurrent_events, runtime))
            app.state.review_write_batcher = RequestBatcher(partial(create_concurrent_reviews, runtime))
            app.state.review_read_batcher = RequestBatcher(partial(find_concurrent_reviews, runtime))
            app.state.route_table = RouteTable(app.routes)
            yield

    app = FastAPIOffline(
        title="Inkstar",
        summary="Recommendations from what people write.",
        version=version("inkstar"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        static_url=SWAGGER_PATH,
        # Looking up the OpenTelemetry providers slows each request, and spans would contain paths with user ids.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        redirect_slashes=False,
        generate_unique_id_function=get_operation_id,
    )
    authenticator = Authenticator(settings, key_location)
    app.state.authenticator = authenticator
    app.add_middleware(RequestMiddleware, authenticator=authenticator)
    install_error_handlers(app)
    # The most frequent routes are matched first, and without the overhead of an included router.
    frequent_routes = [
        route for module in (recommendations, sentiment, reviews, events) for route in module.router.routes
    ]
    for route in frequent_routes:
        if isinstance(route, APIRoute):
            route.operation_id = get_operation_id(route)
    app.router.routes[:0] = frequent_routes
    for router in ROUTERS:
        app.include_router(router)
    install_openapi(app, has_key=authenticator.has_key)
    register_static_media_types()
    return app
