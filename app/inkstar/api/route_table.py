"""The methods and query parameters that each route declares."""

from collections.abc import Sequence
from difflib import get_close_matches
from re import Pattern
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute, iter_route_contexts
from starlette.routing import BaseRoute, Mount
from starlette.types import Scope

from inkstar.errors import FieldError, InvalidInputError

CACHE_BUSTER = "_"
MAX_REPORTED_PARAMETERS = 10
MIN_SUGGESTION_SIMILARITY = 0.7


class RouteEntry(NamedTuple):
    route: BaseRoute
    path_regex: Pattern[str]
    methods: frozenset[str]
    query_names: frozenset[str] | None  # None for pages and static files, which accept any parameter


class RouteTable:
    def __init__(self, routes: Sequence[BaseRoute]) -> None:
        self._entries: list[RouteEntry] = []
        for context in iter_route_contexts(routes):
            route = context.original_route
            methods = {"GET"} if isinstance(route, Mount) else set(context.methods or ())
            if "GET" in methods:
                methods.add("HEAD")
            query_names = _get_query_names(route) if isinstance(route, APIRoute) and context.include_in_schema else None
            self._entries.append(RouteEntry(route, context.path_regex, frozenset(methods), query_names))

    def get_allowed_methods(self, path: str) -> list[str]:
        """Return the methods of every route that matches `path`. The router reports only the first route's."""
        return sorted({method for entry in self._entries if entry.path_regex.match(path) for method in entry.methods})

    def validate_query(self, scope: Scope) -> None:
        """Reject query parameters that the matching API route does not declare, and remove the cache buster."""
        entry = self._find_entry(scope["method"], scope["path"])
        if entry is None or entry.query_names is None:
            return
        query = scope["query_string"].decode("latin-1")
        # Fast path: the names of a typical request match without decoding.
        if {pair.partition("=")[0] for pair in query.split("&")} <= entry.query_names:
            return
        # Latin-1 maps bytes one to one, so re-encoding preserves each value.
        pairs = parse_qsl(query, keep_blank_values=True, encoding="latin-1")
        pairs = [(name, value) for name, value in pairs if name != CACHE_BUSTER]
        if unknown_names := list(dict.fromkeys(name for name, _ in pairs if name not in entry.query_names)):
            scope["route"] = entry.route  # for the log and the metrics
            reported_names = unknown_names[:MAX_REPORTED_PARAMETERS]
            raise InvalidInputError.from_field_errors(
                [_describe_unknown_name(name, entry.query_names) for name in reported_names]
            )
        scope["query_string"] = urlencode(pairs, encoding="latin-1").encode()

    def _find_entry(self, method: str, path: str) -> RouteEntry | None:
        for entry in self._entries:
            if method in entry.methods and entry.path_regex.match(path):
                return entry
        return None


def _get_query_names(route: APIRoute) -> frozenset[str]:
    # No route declares a header or cookie parameter, so whatever is not in the path is in the query.
    names = {field.alias for field in get_flat_params(route.dependant)} - route.param_convertors.keys()
    # A FastRoute declares its parameters only in `openapi_extra`.
    extra_parameters = (route.openapi_extra or {}).get("parameters", ())
    return frozenset(names | {parameter["name"] for parameter in extra_parameters if parameter["in"] == "query"})


def _describe_unknown_name(raw_name: str, query_names: frozenset[str]) -> FieldError:
    name = raw_name.encode("latin-1").decode(errors="replace")
    if suggestions := get_close_matches(name.lower(), query_names, 1, MIN_SUGGESTION_SIMILARITY):
        hint = f"did you mean {suggestions[0]!r}?"
    else:
        hint = f"this route accepts {', '.join(sorted(query_names)) or 'none'}"
    return FieldError.from_location([name], f"unknown query parameter; {hint}")
