"""Review records and shared field types, validated the same way whether they are posted or imported."""

import hashlib
import re
import time
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import islice
from typing import Annotated, Literal, NamedTuple, Self

import orjson
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from inkstar import limits
from inkstar.data.scale import Scale
from inkstar.errors import FieldError

CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
FIRST_YEAR = 1900
LAST_YEAR = 2200
MAX_UNFILTERED_FIELDS = 12
# An import gives each review by a placeholder user ("NULL", "A Google user") its own user id with this prefix.
ANONYMOUS_USER_PREFIX = "anonymous:"
SCALE_NAMES = ("rating_scale", "criteria_scale")


def validate_name(name: str) -> str:
    if name in (".", ".."):
        raise ValueError("'.' and '..' cannot be used, because a URL cannot contain them as a segment")
    if not name.isprintable() and CONTROL_CHARACTERS.search(name):  # the first test is much faster
        raise ValueError("control characters, such as tabs and line breaks, are not allowed")
    return name


Name = Annotated[str, Field(min_length=1, max_length=limits.MAX_ID_CHARACTERS), AfterValidator(validate_name)]


def _convert_id_to_string(value: object) -> object:
    if type(value) is str:
        return value
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("an id is a string or an integer")
    return str(value)


Id = Annotated[
    Name,
    BeforeValidator(_convert_id_to_string),
    WithJsonSchema(
        {"anyOf": [{"type": "string", "minLength": 1, "maxLength": limits.MAX_ID_CHARACTERS}, {"type": "integer"}]}
    ),
]


def _validate_text(text: str) -> str:
    if "\0" in text:
        raise ValueError("the NUL character is not allowed")
    return text


Text = Annotated[str, Field(max_length=limits.MAX_REVIEW_CHARACTERS), AfterValidator(_validate_text)]
Title = Annotated[str, Field(max_length=limits.MAX_TITLE_CHARACTERS), AfterValidator(_validate_text)]
Rating = Annotated[float, Field(allow_inf_nan=False, strict=True)]


def _validate_year(time: datetime) -> datetime:
    if not FIRST_YEAR <= time.year <= LAST_YEAR:
        raise ValueError(f"the year must be from {FIRST_YEAR} to {LAST_YEAR}")
    return time


Time = Annotated[datetime, AfterValidator(_validate_year)]
Label = Literal["positive", "negative", "neutral"]


class DataSettings(NamedTuple):
    """The settings by which ratings and times are interpreted."""

    rating_scale: Scale = Scale()
    criteria_scale: Scale = Scale()
    timezone: tzinfo = UTC
    configured_scales: tuple[tuple[str, Scale], ...] = ()  # set explicitly; the others follow the database


class Record(BaseModel):
    # A misspelled field would otherwise be silently ignored.
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _limit_unknown_fields(cls, fields: object) -> object:
        """Keep three unknown fields: each one's error takes a kilobyte, and a body can contain a million."""
        if not isinstance(fields, dict) or len(fields) <= MAX_UNFILTERED_FIELDS:
            return fields
        unknown_names = islice((name for name in fields if name not in cls.model_fields), 3)
        return {name: fields[name] for name in (*cls.model_fields, *unknown_names) if name in fields}


class ReviewRow(NamedTuple):
    """A validated review. Each field has the name of its export key, and of its column unless it is a joined id."""

    id: str
    user_id: str
    item_id: str
    text: str | None
    pros: str | None
    cons: str | None
    rating: float | None
    criteria: str | None  # JSON with sorted keys
    created_at: int | None  # microseconds since 1970
    reply_to: str | None
    label: Label | None = None  # this and `hidden` come only from a file
    hidden: bool = False
    title: str | None = None

    def generate_id(self, created_at: int | None) -> str:
        """Return the id that this review gets if it is posted with `created_at` and without an id."""
        return _generate_review_id((*self[1:8], created_at, self.reply_to), self.title)

    def has_generated_id(self) -> bool:
        """Return whether `id` was generated from the fields, including `created_at`."""
        return self.id == self.generate_id(self.created_at)

    def hash_content(self) -> str:
        """Return a hash of the user, item, texts and ratings, which is the same under any id and date."""
        texts = [(text or "").strip() for text in (self.text, self.pros, self.cons)]
        fields = (self.user_id, self.item_id, *texts, self.rating, self.criteria)
        return _hash_fields((*fields, self.title.strip()) if self.title and not any(texts) else fields)


class Review(Record):
    """One user's review of one item."""

    id: Id | None = Field(
        None, description="Posting an id again replaces that review. By default, a hash of the fields"
    )
    user_id: Id = Field(description="The author, who is created on first mention")
    item_id: Id = Field(description="The item, which is created on first mention")
    title: Title | None = Field(None, description="A headline, which the models read with the text")
    text: Text | None = Field(None, description="The main text")
    pros: Text | None = Field(None, description="The advantages, if the form asks for them separately")
    cons: Text | None = Field(None, description="The disadvantages, if the form asks for them separately")
    rating: Rating | None = Field(None, description="The user's own rating, on RATING_SCALE")
    criteria: Annotated[dict[Name, Rating], Field(max_length=limits.MAX_REVIEW_CRITERIA, fail_fast=True)] | None = (
        Field(None, description="The user's own rating per criterion, on CRITERIA_SCALE")
    )
    created_at: Time | None = Field(None, description="Now by default. A time without an offset is in TIMEZONE")
    reply_to: Id | None = Field(
        None, description="The id of the user or review that this replies to. A reply is not an opinion of the item"
    )

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"id": "r1", "user_id": "u1", "item_id": "phone-7", "text": "屏幕清晰，但是信号很差"}]
        }
    )

    @model_validator(mode="after")
    def _validate_total_length(self) -> Self:
        if len(self.text or "") + len(self.pros or "") + len(self.cons or "") > limits.MAX_REVIEW_CHARACTERS:
            raise ValueError(f"text, pros and cons together have at most {limits.MAX_REVIEW_CHARACTERS} characters")
        return self

    def find_scale_errors(self, data_settings: DataSettings) -> list[FieldError]:
        field_errors = []
        if self.rating is not None and self.rating not in data_settings.rating_scale:
            message = f"{self.rating:g} is outside RATING_SCALE, {data_settings.rating_scale}"
            field_errors.append(FieldError("rating", message))
        for name, rating in self.criteria.items() if self.criteria else ():
            if rating not in data_settings.criteria_scale:
                message = f"{rating:g} is outside CRITERIA_SCALE, {data_settings.criteria_scale}"
                field_errors.append(FieldError(f"criteria.{name}", message))
        return field_errors

    def to_row(self, timezone: tzinfo) -> ReviewRow:
        """A `created_at` without an offset is in `timezone`."""
        criteria = orjson.dumps(self.criteria, option=orjson.OPT_SORT_KEYS).decode() if self.criteria else None
        created_at = None if self.created_at is None else to_microseconds(self.created_at, timezone)
        fields = (
            self.user_id,
            self.item_id,
            self.text,
            self.pros,
            self.cons,
            self.rating,
            criteria,
            created_at,
            self.reply_to,
        )
        return ReviewRow(self.id or _generate_review_id(fields, self.title), *fields, title=self.title)


def _generate_review_id(fields: tuple[object, ...], title: str | None) -> str:
    """`fields` are those of ReviewRow from `user_id` to `reply_to`. Stored ids depend on this exact hash."""
    # The title counts only if it is the only text, so a file has the same ids with or without its title column.
    is_title_only = title and not any(fields[2:5])
    return _hash_fields((*fields, title) if is_title_only else fields)


def _hash_fields(fields: tuple[object, ...]) -> str:
    return hashlib.blake2b(orjson.dumps(fields), digest_size=16).hexdigest()


class CriterionRequest(Record):
    """The definition of a criterion."""

    words: list[Name] = Field(
        min_length=1, max_length=limits.MAX_CRITERION_KEYWORDS, description="The keywords by which reviews mention it"
    )

    model_config = ConfigDict(json_schema_extra={"examples": [{"words": ["屏幕", "显示", "分辨率"]}]})


def to_microseconds(time: datetime, timezone: tzinfo) -> int:
    return ((time if time.tzinfo else time.replace(tzinfo=timezone)) - EPOCH) // timedelta(microseconds=1)


def from_microseconds(microseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=microseconds)


def get_current_microseconds() -> int:
    return time.time_ns() // 1000
