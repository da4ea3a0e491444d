"""The settings that determine a model. A change to any of them triggers a full rebuild."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Self

from inkstar.criteria.builtin import load_builtin_criteria
from inkstar.data.scale import Scale
from inkstar.files.lexicon import read_custom_lexicon
from inkstar.numeric.arrays import pack_json
from inkstar.pipeline.presets import PresetName
from inkstar.recommend.base import RatingSource
from inkstar.settings import Settings


@dataclass(frozen=True)
class ModelConfig:
    preset: PresetName
    rating_source: RatingSource
    criteria_scale: Scale
    custom_lexicon: dict[str, float] | None
    builtin_criteria: dict[str, list[str]]

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(
            preset=settings.preset,
            rating_source=settings.ratings,
            criteria_scale=settings.criteria_scale,
            custom_lexicon=read_custom_lexicon(settings.lexicon) if settings.lexicon else None,
            builtin_criteria=load_builtin_criteria(settings.criteria_sets),
        )

    def with_criteria_scale(self, criteria_scale: Scale) -> Self:
        return self if criteria_scale == self.criteria_scale else replace(self, criteria_scale=criteria_scale)

    def describe_settings(self) -> dict[str, str]:
        """Return each setting's value by name. Word lists are hashed, since their paths differ between hosts."""
        return {
            "preset": self.preset,
            "ratings": self.rating_source,
            "criteria_scale": str(self.criteria_scale),
            "lexicon": _describe_words(self.custom_lexicon),
            "criteria_sets": _describe_words(self.builtin_criteria),
        }

    @cached_property
    def fingerprint(self) -> str:
        return _hash_json([version("inkstar"), self.describe_settings()])


def _describe_words(words: Mapping[str, object] | None) -> str:
    return f"(words with hash {_hash_json(sorted(words.items()))[:16]})" if words else "(unset)"


def _hash_json(value: object) -> str:
    return hashlib.sha256(pack_json(value).tobytes()).hexdigest()
