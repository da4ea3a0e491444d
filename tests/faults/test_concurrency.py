"""Every kind of request at once, on the same few records, through two servers, while models are replaced."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

from inkstar.worker import scheduler
from tests.support.inspection import fetch_rows, load_snapshots
from tests.support.rebuilds import queue_automatic_rebuild, run_queued_rebuilds
from tests.support.reviews import generate_reviews
from tests.support.soak import select_count


def generate_request(rng, *, retraining):
    """Without `retraining`, only writes that a refresh can apply."""
    user, item, review = f"u{rng.randrange(5)}", f"m{rng.randrange(5)}", f"r{rng.randrange(20)}"
    posted = generate_reviews(1, rng.randrange(1_000))[0] | {"id": review, "user_id": user, "item_id": item}
    requests = [
        *[("POST", "/reviews", posted)] * 3,
        ("DELETE", f"/reviews/{review}", None),
        ("POST", "/events", {"id": review, "user_id": user, "item_id": item, "type": rng.choice(["view", "share"])}),
        ("DELETE", f"/events/{review}", None),
        ("GET", f"/events?user_id={user}", None),
        ("PUT", f"/items/{item}", {"categories": [rng.choice("ab")], "hidden": rng.random() < 0.3}),
        ("POST", "/recommendations", {"user_id": user, "liked": [item], "prefer": ["做工"], "explain": True}),
        ("GET", f"/users/{user}{rng.choice(['', '/similar', '/recommendations'])}", None),
        ("GET", f"/items/{item}{rng.choice(['/similar?category=a', '/summary'])}", None),
        ("GET", f"/reviews?polarity=positive&item_id={item}", None),
    ]
    retraining_requests = [
        ("DELETE", rng.choice([f"/users/{user}", f"/items/{item}", "/criteria/屏幕"]), None),
        ("POST", "/moderation", {"user_ids": [user], "hidden": rng.random() < 0.4}),
        ("PUT", f"/reviews/{review}/label", {"polarity": "neutral"}),
        ("PUT", "/criteria/屏幕", {"words": ["屏幕", item]}),
    ]
    return rng.choice(requests + retraining_requests * retraining)


def test_concurrent_requests_succeed_and_the_final_model_matches_the_database(serve, database_url, monkeypatch):
    monkeypatch.setattr(scheduler, "FULL_REBUILD_CHURN", 1_000)
    servers = [serve(database_url=database_url, lock_timeout=60) for _ in range(2)]
    servers[0].add_reviews(generate_reviews(300))

    def refresh():
        job = queue_automatic_rebuild(servers[0], "refresh")
        run_queued_rebuilds(servers[0])
        finished = servers[1].wait_for_rebuild(job)
        assert finished["status"] == "succeeded"
        return finished["kind"]

    def send_until(done, seed, retraining):
        rng = random.Random(seed)
        while not done.wait(0.02):
            method, path, body = generate_request(rng, retraining=retraining)
            response = rng.choice(servers).request(method, path, json=body)
            assert response.status_code < 500, (method, path, response.text)

    for retraining in (True, False):
        done = threading.Event()
        refresh()
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(send_until, done, seed, retraining) for seed in range(4)]
            try:
                kinds = {refresh() for _ in range(select_count(2, 15))}
            finally:
                done.set()
        for client in clients:
            client.result()
    assert kinds | {refresh()} == {"refresh"}
    review_index = load_snapshots(database_url)[0].review_index
    visible = "inkstar_reviews r JOIN inkstar_users u ON u.key = user_key WHERE NOT r.hidden AND NOT u.hidden"
    indexed_rows = zip(review_index.keys, review_index.interactions.users, review_index.interactions.items, strict=True)
    assert sorted(indexed_rows) == sorted(fetch_rows(database_url, f"SELECT r.key, user_key, item_key FROM {visible}"))
