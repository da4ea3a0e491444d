"""Background clients that write and read, and record the responses."""

import itertools
import threading
from collections import Counter

import httpx

from tests.support.inspection import fetch_rows
from tests.support.reviews import generate_reviews
from tests.support.servers import ApiClient, wait_until

FIRST_REVIEW_INDEX = 1_000_000
BATCH_SIZE = 5


class Traffic:
    """Writes reviews and events, singly and in batches, which must be atomic. `ports` may change while it runs."""

    def __init__(self, *ports, interval_seconds=0.02):
        self.ports = list(ports)
        self.acknowledged = {}  # record id to the review's text or the event's item id
        self.batches = []
        self.responses = []
        self._interval_seconds = interval_seconds
        self._request_indices = itertools.count()
        self._write_indices = itertools.count()
        self._stop_event = threading.Event()
        senders = (self._send_write, self._send_write, self._send_read)
        self._threads = [threading.Thread(target=self._run, args=(send,)) for send in senders]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop_event.set()
        for thread in self._threads:
            thread.join()

    @property
    def statuses(self):
        return Counter(status for status, _ in list(self.responses))

    def wait_for_writes(self, count=10):
        expected_count = len(self.acknowledged) + count
        wait_until(lambda: len(self.acknowledged) >= expected_count)

    def find_lost_writes(self, url):
        """Return the acknowledged records that are not stored, and the partly stored batches."""
        stored = dict(fetch_rows(url, "SELECT id, text FROM inkstar_reviews"))
        stored |= fetch_rows(url, "SELECT e.id, i.id FROM inkstar_events e JOIN inkstar_items i ON i.key = e.item_key")
        partial_batches = [batch for batch in self.batches if len({record_id in stored for record_id in batch}) > 1]
        lost_ids = [record_id for record_id, value in self.acknowledged.items() if stored.get(record_id) != value]
        return lost_ids + partial_batches

    def _send_write(self, api, _request_index):
        write_index = next(self._write_indices)
        is_batch = write_index // 2 % 3 == 0
        records = generate_reviews(BATCH_SIZE if is_batch else 1, FIRST_REVIEW_INDEX + BATCH_SIZE * write_index)
        path, checked_field = ("/events", "item_id") if write_index % 2 else ("/reviews", "text")
        if path == "/events":
            records = [
                {"id": f"e{review['id']}", "user_id": review["user_id"], "item_id": review["item_id"], "type": "view"}
                for review in records
            ]
        self.batches.append([record["id"] for record in records])
        response = api.post(f"{path}/batch", json=records) if is_batch else api.post(path, json=records[0])
        if response.is_success:
            self.acknowledged.update({record["id"]: record[checked_field] for record in records})
        return response

    def _send_read(self, api, index):
        return api.get(f"/users/u{index % 40}/recommendations" if index % 3 else f"/items/m{index % 30}/summary")

    def _run(self, send):
        with ApiClient(0) as api:
            while not self._stop_event.wait(self._interval_seconds):
                request_index = next(self._request_indices)
                api.base_url = f"http://127.0.0.1:{self.ports[request_index % len(self.ports)]}"
                try:
                    response = send(api, request_index)
                except httpx.TransportError:
                    continue
                self.responses.append((response.status_code, response.headers.get("retry-after")))
