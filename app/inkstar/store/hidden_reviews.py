"""The items of hidden reviews. The models ignore these reviews, but their authors have still seen the items."""

from collections import defaultdict

from sqlalchemy import Connection, select

from inkstar.store.tables import reviews, users
from inkstar.store.users import User


def find_hidden_review_items(connection: Connection, user: User) -> list[int]:
    """Return the item keys of the user's hidden reviews. All reviews of a hidden user are hidden."""
    query = select(reviews.c.item_key).where(reviews.c.user_key == user.key)
    return list(connection.scalars(query if user.hidden else query.where(reviews.c.hidden)))


def load_hidden_review_items(connection: Connection) -> dict[int, list[int]]:
    """Return the item keys by user key, for every user."""
    query = select(reviews.c.user_key, reviews.c.item_key)
    has_hidden_author = reviews.c.user_key.in_(select(users.c.key).where(users.c.hidden))
    item_keys = defaultdict(list)
    rows = connection.execute(query.where(reviews.c.hidden).union_all(query.where(has_hidden_author)))
    for user_key, item_key in rows:
        item_keys[user_key].append(item_key)
    return dict(item_keys)
