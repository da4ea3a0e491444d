"""Placeholders such as NULL or `A***n`, which many people share. Each such row gets a user of its own."""

import hashlib
import re

from inkstar.data.records import ANONYMOUS_USER_PREFIX
from inkstar.files.values import DATABASE_NULLS

PLACEHOLDERS = DATABASE_NULLS | {
    *("0", "-1", "-", "--", "n/a", "undefined", "(null)", "<null>", "<na>", "unknown", "deleted", "[deleted]"),
    *("anonymous", "anonymous user", "anon", "guest", "customer", "verified buyer", "verified customer"),
    *("a google user", "google user", "amazon customer", "kindle customer", "a tripadvisor member"),
    *("匿名", "匿名用户", "匿名用戶", "匿名买家", "匿名网友", "匿名使用者", "游客", "遊客", "访客", "訪客"),
    *("已注销", "[已注销]", "用户已注销", "账号已注销", "google 用户", "google用户", "亚马逊买家"),
}
# Two asterisks, or one beside a Chinese character, as in 张*.
MASKED_NAME_PATTERN = re.compile(r"\*\*|[\u4e00-\u9fff]\*|\*[\u4e00-\u9fff]")
MAX_PLACEHOLDER_LENGTH = 200  # leaves room for the prefix and the hash in an id


def is_placeholder(user_id: str) -> bool:
    return user_id.lower() in PLACEHOLDERS or ("*" in user_id and bool(MASKED_NAME_PATTERN.search(user_id)))


def build_anonymous_user_id(placeholder: str, record_id: str) -> str:
    """Return a user id that is unique to one review or event, and the same in every import of it."""
    digest = hashlib.blake2b(record_id.encode(), digest_size=8).hexdigest()
    return f"{ANONYMOUS_USER_PREFIX}{digest}:{placeholder[:MAX_PLACEHOLDER_LENGTH]}"


def get_source_user_id(user_id: str) -> str:
    """Return the user id as it was in the file: the placeholder for an anonymous user, or else `user_id`."""
    return user_id.split(":", 2)[-1] if user_id.startswith(ANONYMOUS_USER_PREFIX) else user_id
