"""Add events, the history of imports, review titles, item attributes and the pinned model version."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Identifier = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NULLABLE_COLUMNS: dict[str, dict[str, Any]] = {
    "inkstar_state": {"pinned_version": Number},
    "inkstar_items": {"attributes": sa.Text, "description": sa.Text, "published_at": Number},
    "inkstar_reviews": {"title": sa.Text},
    "inkstar_snapshots": {"base_version": Number, "summary": sa.Text},
}
COUNTER_COLUMNS = {
    "inkstar_state": ("pin_sequence", "next_event", "event_sequence", "event_types_version"),
    "inkstar_users": ("event_sequence",),
}
BUILTIN_EVENT_TYPES = ("impression", "view", "click", "like", "favorite", "cart", "purchase", "dislike")


def build_key_column(name: str, column_type: Any = Number) -> sa.Column[Any]:
    return sa.Column(name, column_type, primary_key=True, autoincrement=False)


def build_required_columns(column_type: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type, nullable=False) for name in names]


def upgrade() -> None:
    for table, column_types in NULLABLE_COLUMNS.items():
        for name, column_type in column_types.items():
            op.add_column(table, sa.Column(name, column_type))
    for table, names in COUNTER_COLUMNS.items():
        for name in names:
            op.add_column(table, sa.Column(name, Number, nullable=False, server_default="0"))
    create_event_tables()
    create_import_tables()
    if op.get_bind().dialect.name == "postgresql":
        # ANALYZE copies sample values into pg_stats, where they would outlive an erasure.
        op.execute("ALTER TABLE inkstar_reviews ALTER COLUMN title SET STATISTICS 0")
        op.execute("ALTER TABLE inkstar_events ALTER COLUMN id SET STATISTICS 0")


def create_event_tables() -> None:
    event_types = op.create_table(
        "inkstar_event_types",
        build_key_column("key"),
        *build_required_columns(Identifier, "name"),
        sa.Column("weight", sa.Double),
        sa.Column("consumed", sa.Boolean),
    )
    op.bulk_insert(event_types, [{"key": key, "name": name} for key, name in enumerate(BUILTIN_EVENT_TYPES)])
    op.create_table(
        "inkstar_variants", build_key_column("key"), *build_required_columns(Identifier, "method", "variant")
    )
    op.create_index("inkstar_variants_by_name", "inkstar_variants", ["method", "variant"], unique=True)
    op.create_table(
        "inkstar_events",
        build_key_column("key"),
        *build_required_columns(Number, "created_at", "nonce"),
        *build_required_columns(sa.Integer, "user_key", "item_key", "type_key"),
        sa.Column("variant_key", sa.Integer),
        sa.Column("model_version", sa.Integer),
        sa.Column("id", Identifier),
    )
    op.create_index("inkstar_events_by_time", "inkstar_events", ["created_at", "nonce"])
    op.create_index("inkstar_events_by_user", "inkstar_events", ["user_key", "type_key", "created_at", "item_key"])
    op.create_index("inkstar_events_by_item", "inkstar_events", ["item_key", "created_at"])
    for name, column, condition, unique in (
        ("inkstar_events_by_id", "id", sa.text("id IS NOT NULL"), True),
        ("inkstar_events_by_attribution", "created_at", sa.text("variant_key IS NOT NULL"), False),
    ):
        op.create_index(
            name, "inkstar_events", [column], unique=unique, sqlite_where=condition, postgresql_where=condition
        )


def create_import_tables() -> None:
    op.create_table(
        "inkstar_imports",
        build_key_column("id"),
        sa.Column("file_name", sa.Text),
        *build_required_columns(sa.Text, "kind", "status"),
        *build_required_columns(Number, "created_at", "row_count", "bad_row_count"),
        *build_required_columns(sa.Text, "counts"),
        sa.Column("criteria", sa.Text),
        sa.Column("undone_at", Number),
    )
    op.create_table(
        "inkstar_import_ranges",
        build_key_column("import_id"),
        build_key_column("record_type", sa.Text),
        build_key_column("start_key"),
        *build_required_columns(Number, "end_key", "change_sequence"),
    )
