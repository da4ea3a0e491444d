"""The Prometheus metrics."""

import os
import signal
from contextlib import ExitStack

import psutil
from prometheus_client.parser import text_string_to_metric_families

from inkstar.pipeline.training import SnapshotBuilder
from tests.support.rebuilds import run_queued_rebuilds
from tests.support.reviews import generate_reviews
from tests.support.servers import ApiClient, wait_until


def scrape_metrics(api):
    families = text_string_to_metric_families(api.get("/metrics").raise_for_status().text)
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }


def test_backlog_model_age_and_outcomes(api, monkeypatch):
    api.add_reviews(generate_reviews(50))
    before = scrape_metrics(api)
    assert (before["inkstar_backlog",], before["inkstar_model_version",], before["inkstar_worker_up",]) == (50, 0, 0)
    assert ("inkstar_model_age_seconds",) not in before

    api.rebuild()
    api.add_reviews(generate_reviews(3, 50))
    api.post("/rebuilds")
    monkeypatch.setattr(SnapshotBuilder, "train_criteria", lambda *_: 1 / 0)
    run_queued_rebuilds(api)
    after = scrape_metrics(api)
    assert (after["inkstar_backlog",], after["inkstar_model_version",], after["inkstar_database_up",]) == (3, 1, 1)
    assert after["inkstar_rebuilds_total", "succeeded"] == after["inkstar_rebuilds_total", "failed"] == 1
    wait_until(lambda: scrape_metrics(api)["inkstar_model_age_seconds",] > after["inkstar_model_age_seconds",])


def test_labels_are_bounded(serve, sqlite_url):
    api = serve(database_url=sqlite_url)

    def get_series_after_requests(number, method):
        for path in (f"/users/u{number}/recommendations?n={number}", f"/nowhere/{number}", f"/static/ui/{number}"):
            api.get(path)
            api.request(method, path)
        scrape_metrics(api)
        return scrape_metrics(api).keys()

    assert get_series_after_requests(1, "TRACE") == get_series_after_requests(2, "OPTIONS")


def test_patch_has_its_own_method_label(serve, sqlite_url):
    api = serve(database_url=sqlite_url)
    api.patch("/model")
    wait_until(lambda: ("inkstar_request_seconds_count", "PATCH", "/model", "405") in scrape_metrics(api), 10)


def test_requests_are_counted_over_all_processes_including_killed_ones(launch, sqlite_url):
    server = launch("serve", "--no-worker", "--workers", 2, database_url=sqlite_url).wait_until_ready()
    series = ("inkstar_request_seconds_count", "GET", "/items", "200")
    request_count = 0
    clients = {}

    def find_serving_pid(api):
        port = api.get("/items").extensions["network_stream"].get_extra_info("client_addr")[1]
        for child in psutil.Process(server.pid).children():
            if any(connection.raddr and connection.raddr.port == port for connection in child.net_connections()):
                return child.pid
        raise AssertionError("no process holds the connection")

    with ExitStack() as stack:

        def connect_until_both_processes_serve():
            nonlocal request_count
            api = stack.enter_context(ApiClient(server.port))
            request_count += 1
            if clients.setdefault(find_serving_pid(api), api) is not api:
                api.close()
            return len(clients) == 2

        wait_until(connect_until_both_processes_serve, 120)
        (killed_pid, first), (_, second) = clients.items()
        wait_until(lambda: scrape_metrics(first).get(series) == scrape_metrics(second).get(series) == request_count)
        os.kill(killed_pid, signal.SIGKILL)
        second.get("/items")
        assert scrape_metrics(second)[series] == request_count + 1
