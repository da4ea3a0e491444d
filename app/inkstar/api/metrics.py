"""Prometheus metrics. Latency is summed over the processes of one `serve`; the rest is read from the database."""

import os
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, generate_latest, multiprocess
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from inkstar.errors import UnavailableError
from inkstar.runtime.context import Runtime
from inkstar.service.health import get_health

METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"})
LATENCY = Histogram(
    "inkstar_request_seconds",
    "Request latency",
    ["method", "route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60),
    registry=None,
)


def observe_request(method: str, route: str, status: int, seconds: float) -> None:
    _get_series(method if method in METHODS else "other", route, status).observe(seconds)


def render_metrics(runtime: Runtime) -> bytes:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(DatabaseCollector(runtime))
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(LATENCY)
    return generate_latest(registry)


class DatabaseCollector(Collector):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def collect(self) -> Iterator[Metric]:
        try:
            with self._runtime.begin_read() as context:
                state = context.state
                health = get_health(context)
        except UnavailableError:
            health = None
        yield GaugeMetricFamily("inkstar_database_up", "Whether the database is reachable", health is not None)
        if health is None:
            return
        yield GaugeMetricFamily("inkstar_worker_up", "Whether a worker holds the lease", health["worker"] != "absent")
        yield GaugeMetricFamily("inkstar_backlog", "Changes that are newer than the model", health["backlog"])
        yield GaugeMetricFamily("inkstar_model_version", "Version of the serving model", health["model_version"])
        if health["model_age_seconds"] is not None:
            yield GaugeMetricFamily(
                "inkstar_model_age_seconds", "Age of the serving model", health["model_age_seconds"]
            )
        rebuilds = CounterMetricFamily("inkstar_rebuilds", "Finished rebuilds", labels=["outcome"])
        rebuilds.add_metric(["succeeded"], state.rebuilds_succeeded)
        rebuilds.add_metric(["failed"], state.rebuilds_failed)
        yield rebuilds


@cache
def _get_series(method: str, route: str, status: int) -> Histogram:
    return LATENCY.labels(method, route, str(status))
