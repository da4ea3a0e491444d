"""Add revoked sessions, erased users, default scales and each rebuild's settings; keep user data out of pg_stats."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
PERSONAL_COLUMNS = (
    ("inkstar_users", "id", 'text COLLATE "C"'),
    ("inkstar_reviews", "id", 'text COLLATE "C"'),
    *(("inkstar_reviews", name, "text") for name in ("reply_to", "criteria", "text", "pros", "cons")),
)


def upgrade() -> None:
    for table, time_column in (("inkstar_revoked_sessions", "expires_at"), ("inkstar_erased_users", "erased_at")):
        op.create_table(
            table,
            sa.Column("digest", Number, primary_key=True, autoincrement=False),
            sa.Column(time_column, Number, nullable=False),
        )
    op.add_column("inkstar_state", sa.Column("default_rating_scale", sa.Text))
    op.add_column("inkstar_state", sa.Column("default_criteria_scale", sa.Text))
    op.add_column("inkstar_state", sa.Column("scale_version", Number, nullable=False, server_default="0"))
    op.add_column("inkstar_rebuilds", sa.Column("model_settings", sa.Text))
    op.create_index(
        "inkstar_reviews_by_hidden",
        "inkstar_reviews",
        ["user_key", "item_key"],
        sqlite_where=sa.text("hidden = 1"),
        postgresql_where=sa.text("hidden"),
    )
    if op.get_bind().dialect.name == "postgresql":
        disable_column_statistics()


def disable_column_statistics() -> None:
    """ANALYZE copies sample values into pg_stats, where they would outlive an erasure."""
    for table, column, column_type in PERSONAL_COLUMNS:
        # Setting the same type deletes the existing statistics and does not rewrite the table.
        op.execute(f'ALTER TABLE {table} ALTER COLUMN "{column}" TYPE {column_type}')
        op.execute(f'ALTER TABLE {table} ALTER COLUMN "{column}" SET STATISTICS 0')
