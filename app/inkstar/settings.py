"""Settings, from INKSTAR_* variables or a .env file."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, DirectoryPath, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from inkstar.data.records import SCALE_NAMES, DataSettings
from inkstar.data.scale import Scale
from inkstar.errors import SetupError


def _parse_scale(value: object) -> object:
    return Scale.parse(value) if isinstance(value, str) else value


def _split_names(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


ScaleSetting = Annotated[Scale, NoDecode, BeforeValidator(_parse_scale)]


class Settings(BaseSettings):
    # The .env file may be a site's own, with other names in it and a byte order mark before them.
    model_config = SettingsConfigDict(
        env_prefix="INKSTAR_", env_file=".env", env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore"
    )

    database_url: str = Field("sqlite:///inkstar.db", repr=False)
    preset: Literal["default", "paper"] = "default"
    ratings: Literal["auto", "virtual", "real", "both"] = "auto"
    rating_scale: ScaleSetting = Scale()
    criteria_scale: ScaleSetting = Scale()
    criteria_sets: Annotated[list[str], NoDecode, BeforeValidator(_split_names)] = []
    lexicon: DirectoryPath | None = None
    auto_rebuild: bool = True
    rebuild_interval: float | None = Field(None, ge=0, allow_inf_nan=False)
    lease_seconds: float = Field(15, ge=1, le=3600)
    lock_timeout: float = Field(10, gt=0, le=3600)
    event_retention_days: float | None = Field(None, gt=0, le=36_500)
    api_key: SecretStr | None = None
    read_key: SecretStr | None = None
    timezone: ZoneInfo = ZoneInfo("UTC")
    dask_scheduler: str | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        api_key, read_key = (key.get_secret_value().strip() if key else None for key in (self.api_key, self.read_key))
        if "" in (api_key, read_key):
            raise ValueError("INKSTAR_API_KEY and INKSTAR_READ_KEY cannot be blank")
        if read_key and api_key in (None, read_key):
            raise ValueError(
                "INKSTAR_READ_KEY needs an INKSTAR_API_KEY that differs from it, or it would restrict no caller"
            )
        return self

    @cached_property
    def data_settings(self) -> DataSettings:
        """As configured. Where there is a database, use `store.scales.resolve_conventions` on them."""
        configured_scales = tuple((name, getattr(self, name)) for name in SCALE_NAMES if name in self.model_fields_set)
        return DataSettings(self.rating_scale, self.criteria_scale, self.timezone, configured_scales)


def load_settings(**overrides: Any) -> Settings:
    """Read the settings. An error names the variable but never contains a secret."""
    try:
        return Settings(**overrides)
    except ValidationError as error:
        causes = [
            "".join(f"INKSTAR_{str(name).upper()}: " for name in entry["loc"][:1])
            + entry["msg"].removeprefix("Value error, ")
            for entry in error.errors()
        ]
        raise SetupError("; ".join(causes)) from None
    except UnicodeDecodeError:
        raise SetupError("the .env file is not UTF-8: save it as UTF-8") from None
