"""Any sequence of writes, rebuilds and restarts agrees with an in-memory model."""

import itertools
from collections import Counter
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.support.inspection import find_locations_containing
from tests.support.rebuilds import queue_automatic_rebuild, run_queued_rebuilds
from tests.support.reviews import generate_reviews
from tests.support.servers import serve_in_thread
from tests.support.soak import select_count

USERS = ("writer-a", "writer-b", "writer-c")
ITEMS = ("m0", "m1", "new")
ids = st.sampled_from(["a", "b", "c", "d", "e"])
users = st.sampled_from(USERS)
# Enough reviews that a few changes trigger a refresh, not a full rebuild.
BACKGROUND = [review for review in generate_reviews(600, items=6) if review["item_id"] not in ITEMS[:1]]


class ServiceStateMachine(RuleBasedStateMachine):
    def __init__(self, url):
        super().__init__()
        self.url = url
        self.server = ExitStack()
        self.reviews = {}
        self.events = {}
        self.user_hidden = {}
        self.erased = set()
        self.restart()
        self.api.add_reviews(BACKGROUND)

    def teardown(self):
        self.server.close()

    @rule(record_id=ids, user=users, item=st.sampled_from(ITEMS), rating=st.integers(1, 5))
    def upsert_review(self, record_id, user, item, rating):
        review = {"id": record_id, "user_id": user, "item_id": item, "rating": rating, "text": f"{user} 很好"}
        assert self.api.post("/reviews", json=review).status_code == (200 if record_id in self.reviews else 201)
        self.reviews[record_id] = review | {"hidden": self.reviews.get(record_id, {}).get("hidden", False)}
        self.user_hidden.setdefault(user, False)
        self.erased.discard(user)

    @rule(record_id=ids)
    def delete_review(self, record_id):
        assert self.api.delete(f"/reviews/{record_id}").status_code == (
            204 if self.reviews.pop(record_id, None) else 404
        )

    @rule(
        record_id=ids,
        user=users,
        item=st.sampled_from(ITEMS),
        type_name=st.sampled_from(["impression", "view", "purchase"]),
    )
    def upsert_event(self, record_id, user, item, type_name):
        event = {"id": record_id, "user_id": user, "item_id": item, "type": type_name}
        assert self.api.post("/events", json=event).status_code == (200 if record_id in self.events else 201)
        self.events[record_id] = event
        self.user_hidden.setdefault(user, False)
        self.erased.discard(user)

    @rule(record_id=ids)
    def delete_event(self, record_id):
        assert self.api.delete(f"/events/{record_id}").status_code == (204 if self.events.pop(record_id, None) else 404)

    @rule(record_id=ids, hidden=st.booleans())
    def hide_review(self, record_id, hidden):
        response = self.api.post("/moderation", json={"review_ids": [record_id], "hidden": hidden})
        assert response.status_code == (200 if record_id in self.reviews else 422)
        self.reviews.get(record_id, {})["hidden"] = hidden

    @rule(user=users, hidden=st.booleans())
    def hide_user(self, user, hidden):
        response = self.api.post("/moderation", json={"user_ids": [user], "hidden": hidden})
        assert response.status_code == (200 if user in self.user_hidden else 422)
        if user in self.user_hidden:
            self.user_hidden[user] = hidden

    @rule(user=users)
    def erase_user(self, user):
        assert self.api.delete(f"/users/{user}").status_code == (204 if user in self.user_hidden else 404)
        self.reviews = {record_id: review for record_id, review in self.reviews.items() if review["user_id"] != user}
        self.events = {record_id: event for record_id, event in self.events.items() if event["user_id"] != user}
        self.user_hidden.pop(user, None)
        self.erased.add(user)

    @rule(kind=st.sampled_from(["refresh", "full"]))
    def rebuild(self, kind):
        job = queue_automatic_rebuild(self.api, kind)
        run_queued_rebuilds(self.api)
        assert self.api.wait_for_rebuild(job)["status"] == "succeeded"
        assert self.api.request_json("GET", "/model")["reviews"] == len(BACKGROUND) + len(self.get_visible_reviews())
        visible_events = [event for event in self.events.values() if not self.user_hidden[event["user_id"]]]
        assert self.api.request_json("GET", "/model")["events"] == sum(
            event["type"] != "impression" for event in visible_events
        )
        assert self.api.request_json("GET", "/health")["backlog"] == 0
        assert not [location for user in self.erased for location in find_locations_containing(self.url, user)]

    @rule()
    def restart(self):
        self.server.close()
        self.api = self.server.enter_context(serve_in_thread(database_url=self.url))

    def is_hidden(self, review):
        return review["hidden"] or self.user_hidden[review["user_id"]]

    def get_visible_reviews(self):
        return [review for review in self.reviews.values() if not self.is_hidden(review)]

    @invariant()
    def check_reviews(self):
        listed = self.api.request_json("GET", "/reviews", contains="writer-")["reviews"]
        expected = {
            record_id: review | {"hidden": self.is_hidden(review)} for record_id, review in self.reviews.items()
        }
        fields = ("id", "user_id", "item_id", "rating", "text", "hidden")
        assert {review["id"]: {field: review[field] for field in fields} for review in listed} == expected

    @invariant()
    def check_events(self):
        listed = self.api.request_json("GET", "/events")["events"]
        fields = ("id", "user_id", "item_id", "type")
        assert {event["id"]: {field: event[field] for field in fields} for event in listed} == self.events

    @invariant()
    def check_histories(self):
        counts = Counter(review["user_id"] for review in self.get_visible_reviews())
        for user in USERS:
            profile = self.api.get(f"/users/{user}").json()
            assert profile.get("reviews") == (counts[user] if user in self.user_hidden else None)
            purchases = [event for event in self.events.values() if event["type"] == "purchase"]
            consumed = {
                record["item_id"] for record in [*self.reviews.values(), *purchases] if record["user_id"] == user
            }
            assert consumed & set(self.api.get_recommended_ids(user, n=100)) == set()

    @invariant()
    def check_summaries(self):
        for item in ITEMS:
            reviews = [review for review in BACKGROUND + self.get_visible_reviews() if review["item_id"] == item]
            ratings = [review["rating"] for review in reviews if "rating" in review]
            summary = self.api.get(f"/items/{item}/summary").json()
            assert summary.get("reviews", 0) == len(reviews)
            assert summary.get("real_stars") == (
                pytest.approx(sum(ratings) / len(ratings), abs=0.01) if ratings else None
            )


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_service_agrees_with_a_simple_model(request, tmp_path, kind):
    if kind == "postgres":
        create_url = request.getfixturevalue("postgres").create_database
    else:
        create_url = map(f"sqlite:///{tmp_path}/{{}}.db".format, itertools.count()).__next__
    options = settings(
        max_examples=select_count(3, 12),
        stateful_step_count=select_count(25, 40),
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: ServiceStateMachine(create_url()), settings=options)
