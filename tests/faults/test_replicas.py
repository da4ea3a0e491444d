"""Two API processes and two workers on one Postgres are one service."""

import time

from tests.support.inspection import fetch_rows
from tests.support.reviews import generate_reviews
from tests.support.servers import wait_until
from tests.support.soak import select_count
from tests.support.traffic import Traffic


def check_reads_follow_writes(writer, reader, index):
    user, review = f"u{index % 40}", f"round{index}"
    top_item = reader.get_recommended_ids(user)[0]
    writer.request_json("POST", "/reviews", {"id": review, "user_id": user, "item_id": top_item, "text": "太失望了"})
    assert top_item not in reader.get_recommended_ids(user)
    assert reader.request_json("GET", f"/reviews/{review}/sentiment")["polarity"] == "negative"
    writer.request_json("DELETE", f"/reviews/{review}")
    assert reader.get(f"/reviews/{review}").status_code == 404

    purchased = reader.get_recommended_ids(user)[0]
    event = writer.request_json("POST", "/events", {"user_id": user, "item_id": purchased, "type": "purchase"})
    assert purchased not in reader.get_recommended_ids(user)
    assert reader.request_json("GET", f"/events/{event['id']}") == event
    writer.request_json("DELETE", f"/events/{event['id']}")
    assert purchased in reader.get_recommended_ids(user, n=1000)

    writer.request_json("PUT", f"/items/{top_item}", {"hidden": True})
    assert top_item not in reader.get_recommended_ids("stranger", n=100)
    writer.request_json("PUT", f"/items/{top_item}", {"title": review})
    assert reader.request_json("GET", f"/items/{top_item}/summary")["title"] == review
    writer.request_json("PUT", "/criteria/屏幕", {"words": ["屏幕", review]})
    assert ["屏幕", review] in [
        criterion["declared"] for criterion in reader.request_json("GET", "/criteria")["criteria"]
    ]


def test_replicas_are_consistent_and_survive_kills(launch, postgres_url, report_metrics):
    settings = {"database_url": postgres_url, "lease_seconds": 2}
    servers = [launch("serve", "--no-worker", **settings) for _ in range(2)]
    workers = [launch("worker", **settings) for _ in range(2)]
    first, second = (server.wait_until_ready().api for server in servers)
    first.add_reviews(generate_reviews(600, items=100))
    version = first.rebuild()["model_version"]
    assert second.request_json("GET", "/users/u1/recommendations")["model_version"] >= version

    with Traffic(*(server.port for server in servers), interval_seconds=0.05) as traffic:
        for index in range(select_count(6, 100)):
            check_reads_follow_writes(*((first, second) if index % 2 else (second, first)), index)

        def find_lease_holders():
            [(fencing_token,)] = fetch_rows(postgres_url, "SELECT fence FROM inkstar_lease")
            return [worker for worker in workers if f'"fence":{fencing_token}}}' in worker.log]

        [leader] = wait_until(find_lease_holders)
        job = first.request_json("POST", "/rebuilds")["id"]
        wait_until(lambda: second.request_json("GET", f"/rebuilds/{job}")["started_at"])
        leader.kill_group()
        killed = time.monotonic()
        assert second.wait_for_rebuild(job)["status"] == "succeeded"
        second.rebuild()
        takeover = time.monotonic() - killed
        assert find_lease_holders() == [worker for worker in workers if worker is not leader]

        servers[0].kill_group()
        traffic.wait_for_writes()
    lost = traffic.find_lost_writes(postgres_url)
    report_metrics(acknowledged=len(traffic.acknowledged), lost=len(lost), takeover=f"{takeover:.1f} s")
    assert not lost
    assert set(traffic.statuses) == {200, 201}
