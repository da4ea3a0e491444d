"""Read all stored records in pages, in the order of their keys."""

from collections.abc import Iterator

from sqlalchemy import Connection, select

from inkstar.data.events import EventRow
from inkstar.data.records import ReviewRow
from inkstar.store.events import select_events
from inkstar.store.items import ItemRow, find_items_by_key
from inkstar.store.reviews import select_reviews
from inkstar.store.state import DatabaseState
from inkstar.store.tables import events, reviews, users

PAGE_ROWS = 2_000


def list_hidden_user_ids(connection: Connection) -> list[str]:
    return list(connection.scalars(select(users.c.id).where(users.c.hidden).order_by(users.c.key)))


def iter_item_pages(connection: Connection, state: DatabaseState) -> Iterator[list[ItemRow]]:
    for start in range(0, state.next_item, PAGE_ROWS):
        yield find_items_by_key(connection, range(start, start + PAGE_ROWS))


def iter_review_pages(connection: Connection, state: DatabaseState) -> Iterator[list[ReviewRow]]:
    for start in range(0, state.next_review, PAGE_ROWS):
        page = select_reviews(connection, reviews.c.key.between(start, start + PAGE_ROWS - 1))
        yield [review.row for review in sorted(page)]


def iter_event_pages(connection: Connection, state: DatabaseState) -> Iterator[list[EventRow]]:
    for start in range(0, state.next_event, PAGE_ROWS):
        page = select_events(connection, events.c.key.between(start, start + PAGE_ROWS - 1))
        yield [event.row for event in sorted(page)]
