"""The in-memory state from which a process serves requests."""

from dataclasses import dataclass, field

from inkstar.data.events import EventColumns
from inkstar.data.records import DataSettings
from inkstar.numeric.arrays import Floats, Ints
from inkstar.pipeline.event_index import EventIndex, EventTypeTable
from inkstar.pipeline.snapshot import Snapshot
from inkstar.pipeline.training import TextModels
from inkstar.runtime.catalogue import Catalogue
from inkstar.store.users import CacheVersion


@dataclass(frozen=True)
class ModelCache:
    version: CacheVersion
    snapshot: Snapshot
    models: TextModels  # the snapshot's, with the currently declared criteria
    declared_keywords: dict[str, list[str]]
    catalogue: Catalogue
    data_settings: DataSettings
    event_types: EventTypeTable  # as currently configured
    hidden_review_items: dict[int, list[int]]  # item keys by user key; valid for users unchanged since the snapshot
    # Per criterion, the strength of each item. Computed when a request first prefers the criterion.
    criterion_strengths: dict[str, Floats] = field(default_factory=dict)
    # Per ranking, its item keys and scores. Computed on first use.
    item_orders: dict[str, tuple[Ints, Floats]] = field(default_factory=dict)

    def get_user_events(self, user_key: int | None, live_columns: EventColumns | None = None) -> EventIndex:
        """Return a user's events.

        Args:
            live_columns: The result of `read_user_events`, if the user's events changed after the snapshot.
        """
        if live_columns is None:
            return self.snapshot.event_index.select_user(user_key)
        return EventIndex.from_columns([live_columns])
