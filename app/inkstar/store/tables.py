"""The tables. Times are microseconds since 1970; `changed` is the change sequence of a row's last write."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

VERSION_TABLE = "inkstar_alembic_version"
metadata = MetaData(naming_convention={"pk": "%(table_name)s_pk", "fk": "%(table_name)s_%(column_0_name)s_fk"})

# On SQLite only a key of type INTEGER is the row id.
Number = BigInteger().with_variant(Integer(), "sqlite")
# Ids sort by code point on both databases.
Identifier = Text().with_variant(Text(collation="C"), "postgresql")
IS_REPLY = text("reply_to IS NOT NULL")
HAS_ID = text("id IS NOT NULL")
HAS_VARIANT = text("variant_key IS NOT NULL")


def _build_key_column(name: str = "key") -> Column[Any]:
    """Keys are allocated under the state row's lock. They are dense, so that they index arrays, and never reused."""
    return Column(name, Number, primary_key=True, autoincrement=False)


def _build_number_columns(*names: str) -> list[Column[Any]]:
    return [Column(name, Number, nullable=False) for name in names]


state = Table(
    "inkstar_state",
    metadata,
    _build_key_column(),
    *_build_number_columns("counter", "items_changed", "criteria_changed", "retrain_after", "erased", "model_version"),
    *_build_number_columns(
        "next_user", "next_item", "next_review", "next_rebuild", "rebuilds_succeeded", "rebuilds_failed"
    ),
    Column("rating_scale", Text),
    Column("criteria_scale", Text),
    Column("default_rating_scale", Text),
    Column("default_criteria_scale", Text),
    *_build_number_columns("scale_version"),
    Column("pinned_version", Number),
    *_build_number_columns("pin_sequence", "next_event", "event_sequence", "event_types_version"),
)

users = Table(
    "inkstar_users",
    metadata,
    _build_key_column(),
    Column("id", Identifier, nullable=False),
    Column("hidden", Boolean, nullable=False),
    # The state row's `event_sequence` after the last change to this user's events.
    Column("event_sequence", Number, nullable=False, server_default="0"),
    Index("inkstar_users_by_id", "id", unique=True),
)

items = Table(
    "inkstar_items",
    metadata,
    _build_key_column(),
    Column("id", Identifier),  # null once deleted; the row remains so that other processes see the deletion
    Column("title", Text),
    Column("categories", Text),
    Column("hidden", Boolean, nullable=False),
    *_build_number_columns("changed"),
    Column("attributes", Text),  # a JSON object
    Column("description", Text),
    Column("published_at", Number),
    Index("inkstar_items_by_id", "id", unique=True),
    Index("inkstar_items_by_change", "changed"),
)

# On Postgres, a column with a user's id or text needs SET STATISTICS 0, or its values outlive an erasure in pg_stats.
reviews = Table(
    "inkstar_reviews",
    metadata,
    _build_key_column(),
    Column("id", Identifier, nullable=False),
    Column("user_key", Number, ForeignKey(users.c.key), nullable=False),
    Column("item_key", Number, ForeignKey(items.c.key), nullable=False),
    *_build_number_columns("changed", "created_at"),
    Column("rating", Double),
    Column("label", Text),
    Column("hidden", Boolean, nullable=False),
    Column("reply_to", Text),
    Column("criteria", Text),
    Column("text", Text),
    Column("pros", Text),
    Column("cons", Text),
    Column("title", Text),
    Index("inkstar_reviews_by_id", "id", unique=True),
    Index("inkstar_reviews_by_change", "changed"),
    Index("inkstar_reviews_by_reply", "reply_to", sqlite_where=IS_REPLY, postgresql_where=IS_REPLY),
    Index(
        "inkstar_reviews_by_hidden",
        "user_key",
        "item_key",
        sqlite_where=text("hidden = 1"),  # as SQLAlchemy writes the condition, which SQLite must match literally
        postgresql_where=text("hidden"),
    ),
    # These end in `changed`, so that finding the changes since a snapshot is an index-only scan.
    Index("inkstar_reviews_by_time", "created_at", "key", "changed"),
    Index("inkstar_reviews_by_user", "user_key", "created_at", "key", "changed"),
    Index("inkstar_reviews_by_item", "item_key", "created_at", "key", "changed"),
)

# A deleted or updated review, whose entry in an older snapshot is invalid.
tombstones = Table(
    "inkstar_tombstones",
    metadata,
    _build_key_column("changed"),
    _build_key_column("review_key"),
    *_build_number_columns("user_key", "item_key"),
    Index("inkstar_tombstones_by_user", "user_key", "changed"),
    Index("inkstar_tombstones_by_item", "item_key", "changed"),
)

# Keys 0 to 7 are the built-in types. A null `weight` or `consumed` means the type's default.
event_types = Table(
    "inkstar_event_types",
    metadata,
    _build_key_column(),
    Column("name", Identifier, nullable=False),
    Column("weight", Double),
    Column("consumed", Boolean),
)

# Each method and variant that an event's `recommendation_id` has named. The empty string means no variant.
variants = Table(
    "inkstar_variants",
    metadata,
    _build_key_column(),
    Column("method", Identifier, nullable=False),
    Column("variant", Identifier, nullable=False),
    Index("inkstar_variants_by_name", "method", "variant", unique=True),
)

# The largest table, so it has no foreign keys, which cost a lookup per row. Rows are never updated.
events = Table(
    "inkstar_events",
    metadata,
    _build_key_column(),
    *_build_number_columns("created_at", "nonce"),
    Column("user_key", Integer, nullable=False),
    Column("item_key", Integer, nullable=False),
    Column("type_key", Integer, nullable=False),
    Column("variant_key", Integer),  # with `model_version`, the decoded `recommendation_id`
    Column("model_version", Integer),
    Column("id", Identifier),  # null for a generated id, which encodes `created_at` and `nonce`
    Index("inkstar_events_by_time", "created_at", "nonce"),
    Index("inkstar_events_by_user", "user_key", "type_key", "created_at", "item_key"),
    Index("inkstar_events_by_item", "item_key", "created_at"),
    Index("inkstar_events_by_id", "id", unique=True, sqlite_where=HAS_ID, postgresql_where=HAS_ID),
    Index("inkstar_events_by_attribution", "created_at", sqlite_where=HAS_VARIANT, postgresql_where=HAS_VARIANT),
)

# The history of imports. It is operational data, like `rebuilds`, and is not exported.
imports = Table(
    "inkstar_imports",
    metadata,
    _build_key_column("id"),
    Column("file_name", Text),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    *_build_number_columns("created_at", "row_count", "bad_row_count"),
    Column("counts", Text, nullable=False),
    Column("criteria", Text),
    Column("undone_at", Number),
)

# The keys that one transaction of an import allocated, from `start_key` to before `end_key`.
import_ranges = Table(
    "inkstar_import_ranges",
    metadata,
    _build_key_column("import_id"),
    Column("record_type", Text, primary_key=True),
    _build_key_column("start_key"),
    *_build_number_columns("end_key", "change_sequence"),
)

# Hashes of deleted reviews and events, so that importing an old file does not restore them.
deletions = Table("inkstar_deletions", metadata, _build_key_column("digest"))

# A hash of each erased user's id, with the time of the latest erasure.
erased_users = Table("inkstar_erased_users", metadata, _build_key_column("digest"), *_build_number_columns("erased_at"))

# A signed 64-bit hash of each logged-out dashboard session, kept until its cookie expires.
revoked_sessions = Table(
    "inkstar_revoked_sessions", metadata, _build_key_column("digest"), *_build_number_columns("expires_at")
)

criteria = Table(
    "inkstar_criteria",
    metadata,
    Column("name", Identifier, primary_key=True),
    Column("words", Text, nullable=False),
)

lease = Table(
    "inkstar_lease",
    metadata,
    _build_key_column(),
    *_build_number_columns("fence", "expires_at"),
)

rebuilds = Table(
    "inkstar_rebuilds",
    metadata,
    _build_key_column("id"),
    Column("status", Text, nullable=False),
    Column("trigger", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("stage", Text),
    Column("progress", Double, nullable=False),
    Column("error", Text),
    *_build_number_columns("attempts", "requested_at"),
    Column("started_at", Number),
    Column("finished_at", Number),
    Column("model_version", Number),
    Column("model_settings", Text),
)

snapshots = Table(
    "inkstar_snapshots",
    metadata,
    _build_key_column("version"),
    *_build_number_columns("counter", "created_at", "chunks"),
    Column("base_version", Number),
    Column("summary", Text),  # JSON: the model's metadata and metrics
)

snapshot_chunks = Table(
    "inkstar_snapshot_chunks",
    metadata,
    _build_key_column("version"),
    _build_key_column("position"),
    *_build_number_columns("checksum"),
    Column("data", LargeBinary, nullable=False),
)
