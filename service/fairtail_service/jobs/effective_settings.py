"""The settings of one run: `[train]`, then those given to the live version, then its own."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fairtail.settings import TrainSettings
from fairtail_service.registry.versions import Version

Values = Mapping[str, Any]

# These mean the same to every model. The others were chosen for one, and go when it does.
_FOR_ANY_MODEL = {
    *("min_rating", "type_weights", "seen_types", "head_share", "min_likes", "stale_after"),
    *("gamma", "accuracy_budget", "retune", "device", "seed"),
}
_FOR_ONE_RUN = {"retune", "device"}


class EffectiveSettings(NamedTuple):
    settings: TrainSettings
    configured: dict[str, Any]  # What `[train]` says.
    inherited: dict[str, Any]  # What is kept from the live version.
    overrides: dict[str, Any]  # What later runs will keep from this one.


def combine(
    configured: TrainSettings, live: Version | None, requested: Values
) -> EffectiveSettings:
    from_file = configured.model_dump(mode="json", exclude_unset=True)
    inherited = _inherit(live, from_file) if live else {}
    model = _merge(from_file, inherited, requested).get("model", configured.model)
    if live and model != live.report.settings.model:
        inherited = _for_any_model(inherited)
    base = from_file if from_file.get("model", model) == model else _for_any_model(from_file)
    settings = TrainSettings.parse(_merge(base, inherited, requested))

    lasting = (inherited.keys() | requested.keys()) - _FOR_ONE_RUN
    if settings.gamma == "estimate":  # Retrains keep the estimate, so that DI stays comparable.
        lasting.discard("gamma")
    overrides = settings.model_dump(mode="json", include=lasting)
    kept = {name: value for name, value in inherited.items() if name not in requested}
    return EffectiveSettings(settings, from_file, kept, overrides)


def _inherit(live: Version, from_file: Values) -> dict[str, Any]:
    """Where `[train]` has been edited since, the edit is the later word."""
    return {
        name: value
        for name, value in live.overrides.items()
        if from_file.get(name) == live.configured.get(name)
    }


def _for_any_model(values: Values) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in _FOR_ANY_MODEL}


def _merge(*layers: Values) -> dict[str, Any]:
    """Later layers win. Tables, such as `type_weights`, merge by key."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(name), dict)
            merged[name] = merged[name] | value if both_tables else value
    return merged
