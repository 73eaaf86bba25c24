"""Which trainings a comparison consists of."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fairtail.errors import BadInput
from fairtail.settings import DEBIASING, TrainSettings

USUAL = ("blend", "mf", "mf+ipl", "rankals", "popular", "random")
USUAL_BY_TIME = ("blend", "mf", "mf+ipl", "recent", "own", "popular")
EVERY = (
    "blend",
    *(f"{model}+{debias}" for model in ("mf", "lightgcn") for debias in DEBIASING[model]),
    "rankals",
    "recent",
    "own",
    "popular",
    "random",
)


class Candidate(NamedTuple):
    method: str
    settings: TrainSettings
    swept: bool = False  # One of the further values of lambda_f, and not the method as asked for.


def candidates(
    methods: Sequence[str], values: Mapping[str, Any], lambda_fs: Sequence[float], *, timed: bool
) -> list[Candidate]:
    """Each method, and after each with IPL its sweep. MF and LightGCN always get their control."""
    if methods or not {"model", "debias"} & values.keys():
        asked = methods or (USUAL_BY_TIME if timed else USUAL)
        names = [each for name in asked for each in (EVERY if name == "all" else [name])]
        chosen = [_settings_of(name, values) for name in names]
    else:
        chosen = [TrainSettings.parse(values)]
    if lambda_fs and all(settings.debiasing != "ipl" for settings in chosen):
        raise BadInput("A sweep of lambda_f needs a method with IPL, such as mf+ipl.")
    found = []
    for method, settings in {_name_of(settings): settings for settings in chosen}.items():
        found.append(Candidate(method, settings))
        if settings.debiasing == "ipl" and (lambda_fs or settings.model != "blend"):
            for lambda_f in sorted({0.0, *lambda_fs} - {settings.lambda_f}):
                swept = TrainSettings.parse(dict(settings) | {"lambda_f": lambda_f})
                found.append(Candidate(method, swept, swept=True))
    return found


def _settings_of(name: str, values: Mapping[str, Any]) -> TrainSettings:
    """A name is MODEL or MODEL+DEBIAS. A model alone is plain, but for `blend`, the default."""
    model, _, debias = name.partition("+")
    debias = debias or values.get("debias") or ("ipl" if model == "blend" else "none")
    if debias not in DEBIASING.get(model, ()):
        raise BadInput(f"There is no method {name!r}. Use all, or any of: {', '.join(EVERY)}.")
    return TrainSettings.parse({**values, "model": model, "debias": debias})


def _name_of(settings: TrainSettings) -> str:
    implied = "ipl" if settings.model == "blend" else "none"
    return settings.model + ("" if settings.debiasing == implied else f"+{settings.debiasing}")
