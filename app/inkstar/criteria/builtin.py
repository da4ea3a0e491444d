"""The built-in criteria. `sets/` has one file per domain, with each criterion in Chinese and English."""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from inkstar.errors import SetupError

DOMAINS = ("restaurants", "hotels", "shopping", "films", "games")
LANGUAGES = ("zh", "en")
BUILTIN_SETS = tuple(f"{domain}-{language}" for domain in DOMAINS for language in LANGUAGES)


class BuiltinCriterion(NamedTuple):
    keywords: dict[str, list[str]]  # by language; the first is the criterion's name
    names: frozenset[str]  # in both languages, with aliases


@cache
def read_domain_criteria(domain: str) -> list[BuiltinCriterion]:
    document = tomllib.loads(files(__package__).joinpath("sets", f"{domain}.toml").read_text("utf-8"))
    return [
        BuiltinCriterion(
            keywords={
                "zh": [entry["zh"], *entry["zh_words"].split()],
                "en": [entry["en"], *(word.strip() for word in entry["en_words"].split(","))],
            },
            names=frozenset([entry["zh"], entry["en"], *entry["aliases"]]),
        )
        for entry in document["criterion"]
    ]


@cache
def read_word_list(name: str, separator: str | None = None) -> list[str]:
    """Read `sets/{name}.txt`, skipping comment lines. A `separator` of None splits on whitespace."""
    lines = files(__package__).joinpath("sets", f"{name}.txt").read_text("utf-8").splitlines()
    return [word for line in lines if not line.startswith("#") for word in line.split(separator)]


def load_builtin_criteria(set_names: Sequence[str]) -> dict[str, list[str]]:
    """Return the keywords by criterion name. A name that is in several of the sets gets the keywords of all."""
    keywords_by_name: dict[str, list[str]] = {}
    for set_name in set_names:
        if set_name not in BUILTIN_SETS:
            raise SetupError(f"{set_name!r} is not a built-in criteria set; choose from {', '.join(BUILTIN_SETS)}")
        domain, language = set_name.split("-")
        for criterion in read_domain_criteria(domain):
            keywords = criterion.keywords[language]
            name = keywords[0]
            keywords_by_name[name] = list(dict.fromkeys([*keywords_by_name.get(name, ()), *keywords]))
    return keywords_by_name


def list_builtin_names() -> list[str]:
    return sorted({name for criterion in _list_all_criteria() for name in criterion.names})


def normalize_criterion_name(name: str) -> str:
    """Return `name` as review text would spell it: `Work_Life` becomes `work life`."""
    return name.replace("_", " ").strip().lower()


def find_related_keywords(name: str, declared_keywords: Sequence[str]) -> list[str]:
    """Return the keywords of each built-in criterion that has this `name` or half of `declared_keywords`."""
    lowercase_keywords = {keyword.lower() for keyword in declared_keywords}
    min_overlap = max(2, len(declared_keywords) / 2)
    related_keywords: list[str] = []
    for criterion in _list_all_criteria():
        keywords = [keyword for language in LANGUAGES for keyword in criterion.keywords[language]]
        overlap = len(lowercase_keywords.intersection(keywords))
        if normalize_criterion_name(name) in criterion.names or overlap >= min_overlap:
            related_keywords += keywords
    return list(dict.fromkeys(related_keywords))


def _list_all_criteria() -> list[BuiltinCriterion]:
    return [criterion for domain in DOMAINS for criterion in read_domain_criteria(domain)]
