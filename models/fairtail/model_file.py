"""A model as one safetensors file: arrays and JSON, never pickle."""

import struct
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fairtail.data.like_rule import LikeRule
from fairtail.errors import DamagedModel
from fairtail.model import Embeddings, Links, Model, Scorer

FORMAT = 2
_GROUPS: dict[str, Any] = {
    "embeddings": Embeddings,
    "neighbours": Links,
    "followers": Links,
    "scorer": Scorer,
}
_DTYPES = {"F32": np.float32, "I8": np.int8, "I32": np.int32, "I64": np.int64, "U8": np.uint8}


def model_bytes(model: Model) -> bytes:
    """The same model always gives the same bytes."""
    values = {name: getattr(model, name) for name in Model.__dataclass_fields__}
    for group in _GROUPS:
        values |= _flat(group, values.pop(group))
    values |= {"rule": asdict(model.rule), "format": FORMAT}
    # safetensors writes a transposed array wrongly, and says nothing.
    arrays = {k: np.ascontiguousarray(v) for k, v in values.items() if isinstance(v, np.ndarray)}
    rest = {name: value for name, value in values.items() if name not in arrays}
    # As an array, because the file's header is limited to 100 MB and ids can take more.
    arrays["json"] = np.frombuffer(orjson.dumps(rest), np.uint8)
    return save(arrays)


def save_model(model: Model, path: str | Path) -> None:
    Path(path).write_bytes(model_bytes(model))


def load_model(path: str | Path) -> Model:
    """The arrays stay on disk, mapped into memory, so that processes share one copy."""
    try:
        with safe_open(path, "numpy"):
            values: dict[str, Any] = _map_arrays(Path(path))
        values |= orjson.loads(values.pop("json").tobytes())
    except (SafetensorError, KeyError, orjson.JSONDecodeError) as error:
        raise DamagedModel(f"{Path(path).name} is not a whole fairtail model: {error}") from None
    if (found := values.pop("format")) > FORMAT:
        raise DamagedModel(f"{Path(path).name} comes from a newer fairtail. Upgrade to load it.")
    if found == 1:
        _upgrade_format_1(values)
    for group, shape in _GROUPS.items():
        values[group] = shape(*(values.pop(f"{group}.{name}") for name in shape._fields))
    values["rule"] = LikeRule(**values["rule"])
    return Model(**values)


def _flat(group: str, parts: Any) -> dict[str, Any]:
    return {f"{group}.{name}": part for name, part in parts._asdict().items()}


def _upgrade_format_1(values: dict[str, Any]) -> None:
    """It had three terms, and kept the weights of the built-in types among the user's own."""
    gains = {"bias": 1, "taste_trained": 1, "neighbours_all": values.pop("neighbours.gain")}
    values |= _flat("scorer", Scorer.of(gains)) | _flat("followers", Links.none())
    values |= {"demand": values["popularity"], "repeat_rates": np.zeros_like(values["offsets"])}
    values["counts_fresh_likes"] = False
    weights = values["rule"]["type_weights"]
    for name in [name for name in weights if weights[name] == LikeRule().type_weight(name)]:
        del weights[name]


def _map_arrays(path: Path) -> dict[str, NDArray[Any]]:
    # safetensors' own loader copies. Copy-on-write keeps the arrays of the type that the kernels
    # were compiled for; nothing writes to them.
    file = np.asarray(np.memmap(path, np.uint8, mode="c"))
    (header_size,) = struct.unpack("<Q", file[:8].tobytes())
    header = orjson.loads(file[8 : 8 + header_size].tobytes())
    data = file[8 + header_size :]
    return {
        name: data[slice(*entry["data_offsets"])]
        .view(_DTYPES.get(entry["dtype"], np.bool_))
        .reshape(entry["shape"])
        for name, entry in header.items()
    }
