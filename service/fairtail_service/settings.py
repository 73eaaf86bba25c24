"""Service settings, from `FAIRTAIL_*` variables or `fairtail.toml` in the working folder."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from fairtail.durations import Duration
from fairtail.errors import BadInput, describe_invalid
from fairtail.settings import TrainSettings


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FAIRTAIL_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        toml_file="fairtail.toml",
        extra="forbid",
        frozen=True,
    )

    home: Path = Path("fairtail-data")
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    artifact_url: SecretStr | None = None
    api_key: SecretStr | None = None
    admin_key: SecretStr | None = None
    default_alpha: float = Field(0.0, ge=0, le=1)
    default_weights: str = "popularity"
    default_include_seen: bool = False
    new_item_share: float = Field(0.02, ge=0, le=0.5)
    retrain_every: Duration | None = None
    keep_models: int = Field(10, ge=2)
    gate_tolerance: float = Field(0.15, ge=0)
    train: TrainSettings = TrainSettings()

    @field_validator("home")
    @classmethod
    def _expand(cls, home: Path) -> Path:
        return home.expanduser()

    @field_validator("default_weights")
    @classmethod
    def _one_or_a_mix(cls, weights: str) -> str:
        if ":" in weights or "," in weights:
            from fairtail.ranking.weights import parse_mix  # Late, since it loads numba.

            parse_mix(weights)
        return weights

    @field_validator("api_key", "admin_key")
    @classmethod
    def _not_blank(cls, key: SecretStr | None) -> SecretStr | None:
        """A blank key would count as set, and guard nothing."""
        if key is not None and not key.get_secret_value().strip():
            raise ValueError("a key cannot be blank")
        return key

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls)


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        raise BadInput(describe_invalid(error, "settings")) from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"fairtail.toml is not valid TOML: {error}") from None
    except SettingsError as error:
        raise BadInput(f"Bad settings: {error}") from None
