"""Fill a database with the demo and build its first model."""

from collections.abc import Callable
from datetime import UTC, datetime

from inkstar.demo.corpus import add_demo_attributes, generate_demo_corpus, generate_demo_events
from inkstar.settings import Settings
from inkstar.store.event_writes import upsert_events
from inkstar.store.items import upsert_items
from inkstar.store.opening import open_database
from inkstar.store.review_writes import upsert_reviews
from inkstar.store.state import begin_write
from inkstar.worker.on_demand import rebuild_now


def load_demo(settings: Settings, report_progress: Callable[[str, float], None]) -> None:
    """Insert the demo data, unless the database already has any."""
    with open_database(settings) as database:
        with begin_write(database) as transaction:
            if not transaction.state.counter:
                now = datetime.now(UTC).replace(microsecond=0)
                items, reviews = generate_demo_corpus(now)
                upsert_items(transaction, add_demo_attributes(items, now))
                upsert_reviews(transaction, [review.to_row(UTC) for review in reviews], settings.data_settings)
                upsert_events(transaction, [event.to_row(UTC) for event in generate_demo_events(items, now)])
        if not transaction.state.model_version:
            rebuild_now(settings, database, report_progress)
