"""Language selection, and the translations in strings/*.toml."""

import tomllib
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache
from importlib.resources import files
from typing import Any

from fastapi import Request

LANGUAGES = {"en": "English", "zh": "中文"}
LANGUAGE_COOKIE = "inkstar_language"


def get_language(request: Request) -> str:
    """Use the `lang` parameter, else the cookie that it set, else the Accept-Language header."""
    candidates = [
        request.query_params.get("lang"),
        request.cookies.get(LANGUAGE_COOKIE),
        *_parse_accept_language(request.headers.get("accept-language", "")),
    ]
    return next((code for code in candidates if code and code in LANGUAGES), "en")


def _parse_accept_language(header: str) -> list[str]:
    """Return the primary subtags by descending quality."""
    entries = []
    for entry in header.lower().replace(" ", "").split(","):
        tag, _, quality = entry.partition(";q=")
        weight = float(quality) if quality.replace(".", "", 1).isdecimal() else 1
        entries.append((weight, tag.partition("-")[0]))
    return [code for weight, code in sorted(entries, key=lambda entry: -entry[0]) if weight]


@cache
def load_strings(language: str) -> dict[str, dict[str, Any]]:
    return tomllib.loads((files("inkstar.dashboard") / "strings" / f"{language}.toml").read_text("utf-8"))


class Translator:
    """Returns plain text, which the templates escape."""

    def __init__(self, language: str, timezone: tzinfo = UTC) -> None:
        self.language = language
        self._strings = load_strings(language)
        self._timezone = timezone

    def __call__(self, key: str, **values: object) -> str:
        """Format the entry `section.name`. A pair is a singular and a plural, which `count` selects between."""
        section, _, name = key.partition(".")
        entry = self._strings[section][name]
        pattern: str = entry if isinstance(entry, str) else entry[values["count"] != 1]
        return pattern.format(**values)

    def get_label(self, section: str, name: str) -> str:
        """Return the entry for a name from an open set, or the name itself if it has no entry."""
        return str(self._strings[section].get(name, name))

    def format_date(self, day: date, unit: str = "day") -> str:
        month = self("date.months").split()[day.month - 1]
        return self(f"date.{unit}", year=day.year, quarter=(day.month + 2) // 3, month=month, day=day.day)

    def format_period(self, start: datetime, end: datetime) -> str:
        """Format the first and the last local day of a period whose `end` is exclusive."""
        last_instant = end - timedelta(microseconds=1)
        return " – ".join(self.format_date(time.astimezone(self._timezone)) for time in (start, last_instant))

    def format_time(self, time: datetime) -> str:
        local_time = time.astimezone(self._timezone)
        return f"{self.format_date(local_time)} {local_time:%H:%M}"
