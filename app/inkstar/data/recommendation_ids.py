"""The `recommendation_id` token. It contains all that a click report needs, so serving a list writes nothing."""

import base64
import re
from functools import lru_cache
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from inkstar import limits
from inkstar.data.records import validate_name

CACHE_SIZE = 4_096
MAX_TOKEN_LENGTH = 512
PAYLOAD_PATTERN = re.compile(rf"([a-z_]{{1,32}}) ([0-9]{{1,9}}) ([^\x00-\x1f]{{0,{limits.MAX_VARIANT_CHARACTERS}}})\n")

Variant = Annotated[str, Field(min_length=1, max_length=limits.MAX_VARIANT_CHARACTERS), AfterValidator(validate_name)]


class Attribution(NamedTuple):
    """The list that led to an event."""

    method: str
    variant: str | None
    model_version: int


@lru_cache(CACHE_SIZE)
def encode_recommendation_id(method: str, variant: str | None, model_version: int) -> str:
    """Return a URL-safe token. `method` consists of lower-case letters and underscores."""
    # The final line feed makes a truncated token invalid.
    payload = f"{method} {model_version} {variant or ''}\n"
    return base64.urlsafe_b64encode(payload.encode()).decode().rstrip("=")


@lru_cache(CACHE_SIZE)
def decode_recommendation_id(token: str) -> Attribution:
    """Raise ValueError unless `encode_recommendation_id` returns `token` for some arguments."""
    try:
        match = PAYLOAD_PATTERN.fullmatch(base64.urlsafe_b64decode(f"{token}==").decode())
    except ValueError:
        match = None
    if match:
        attribution = Attribution(method=match[1], variant=match[3] or None, model_version=int(match[2]))
        if encode_recommendation_id(*attribution) == token:
            return attribution
    raise ValueError(f"{token!r} is not the recommendation_id of a list: send it unchanged, or omit it")


def _validate_recommendation_id(token: str) -> str:
    decode_recommendation_id(token)
    return token


RecommendationId = Annotated[str, Field(max_length=MAX_TOKEN_LENGTH), AfterValidator(_validate_recommendation_id)]
