"""Create the tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Identifier = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
COUNTERS = (
    "counter", "items_changed", "criteria_changed", "retrain_after", "erased", "model_version",
    "next_user", "next_item", "next_review", "next_rebuild", "rebuilds_succeeded", "rebuilds_failed",
)  # fmt: skip
INDEXES = {
    "users": {"id": ["id"]},
    "items": {"id": ["id"], "change": ["changed"]},
    "reviews": {
        "id": ["id"],
        "change": ["changed"],
        "time": ["created_at", "key", "changed"],
        "user": ["user_key", "created_at", "key", "changed"],
        "item": ["item_key", "created_at", "key", "changed"],
    },
    "tombstones": {"user": ["user_key", "changed"], "item": ["item_key", "changed"]},
}


def keys(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, Number, primary_key=True, autoincrement=False) for name in names]


def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def upgrade() -> None:
    state = op.create_table(
        "inkstar_state",
        *keys("key"),
        *required(Number, *COUNTERS),
        *optional(sa.Text, "rating_scale", "criteria_scale"),
    )
    op.create_table("inkstar_users", *keys("key"), *required(Identifier, "id"), *required(sa.Boolean, "hidden"))
    op.create_table(
        "inkstar_items",
        *keys("key"),
        *optional(Identifier, "id"),
        *optional(sa.Text, "title", "categories"),
        *required(sa.Boolean, "hidden"),
        *required(Number, "changed"),
    )
    op.create_table(
        "inkstar_reviews",
        *keys("key"),
        *required(Identifier, "id"),
        sa.Column("user_key", Number, sa.ForeignKey("inkstar_users.key"), nullable=False),
        sa.Column("item_key", Number, sa.ForeignKey("inkstar_items.key"), nullable=False),
        *required(Number, "changed", "created_at"),
        *optional(sa.Double, "rating"),
        *optional(sa.Text, "label"),
        *required(sa.Boolean, "hidden"),
        *optional(sa.Text, "reply_to", "criteria", "text", "pros", "cons"),
    )
    op.create_table("inkstar_tombstones", *keys("changed", "review_key"), *required(Number, "user_key", "item_key"))
    op.create_table("inkstar_deletions", *keys("digest"))
    op.create_table("inkstar_criteria", sa.Column("name", Identifier, primary_key=True), *required(sa.Text, "words"))
    lease = op.create_table("inkstar_lease", *keys("key"), *required(Number, "fence", "expires_at"))
    op.create_table(
        "inkstar_rebuilds",
        *keys("id"),
        *required(sa.Text, "status", "trigger", "kind"),
        *optional(sa.Text, "stage"),
        *required(sa.Double, "progress"),
        *optional(sa.Text, "error"),
        *required(Number, "attempts", "requested_at"),
        *optional(Number, "started_at", "finished_at", "model_version"),
    )
    op.create_table("inkstar_snapshots", *keys("version"), *required(Number, "counter", "created_at", "chunks"))
    op.create_table(
        "inkstar_snapshot_chunks",
        *keys("version", "position"),
        *required(Number, "checksum"),
        *required(sa.LargeBinary, "data"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Compressing a model saves a fifth of its size, and costs seconds at every refresh.
        op.execute("ALTER TABLE inkstar_snapshot_chunks ALTER COLUMN data SET STORAGE EXTERNAL")
    for table, indexes in INDEXES.items():
        for name, columns in indexes.items():
            op.create_index(f"inkstar_{table}_by_{name}", f"inkstar_{table}", columns, unique=name == "id")
    is_reply = sa.text("reply_to IS NOT NULL")
    op.create_index(
        "inkstar_reviews_by_reply", "inkstar_reviews", ["reply_to"], sqlite_where=is_reply, postgresql_where=is_reply
    )
    op.bulk_insert(state, [{"key": 1, **dict.fromkeys(COUNTERS, 0), "next_rebuild": 1}])
    op.bulk_insert(lease, [{"key": 1, "fence": 0, "expires_at": 0}])
