"""A notebook's recommender as one zip file of arrays and JSON, never pickle."""

from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

import numpy as np
import orjson
from safetensors.numpy import load, save

from fairtail.data.catalogue import Catalogue, Item
from fairtail.data.events import Events
from fairtail.errors import BadInput, DamagedModel
from fairtail.files.writer import replacing
from fairtail.model import Model
from fairtail.model_file import load_model, model_bytes
from fairtail.report import Report

FORMAT = 1
_MODEL, _EVENTS, _REST = "model.safetensors", "events.safetensors", "recommender.json"


def save_recommender(
    path: Path, model: Model, report: Report, events: Events, catalogue: Catalogue
) -> None:
    columns = {field.name: getattr(events, field.name) for field in fields(events)}
    arrays = {k: np.ascontiguousarray(v) for k, v in columns.items() if isinstance(v, np.ndarray)}
    rest = {
        "format": FORMAT,
        "report": report.model_dump(mode="json"),
        "names": {name: column for name, column in columns.items() if name not in arrays},
        "items": [(item_id, *item) for item_id, item in catalogue.items()],
    }
    with replacing(path) as stream, ZipFile(stream, "w") as archive:
        archive.writestr(_MODEL, model_bytes(model))
        archive.writestr(_EVENTS, save(arrays))
        archive.writestr(_REST, orjson.dumps(rest, option=orjson.OPT_SERIALIZE_NUMPY))


def load_recommender(path: Path) -> tuple[Model, Report, Events, Catalogue]:
    try:
        # The model's arrays are mapped from its file, and outlast the file's name.
        with ZipFile(path) as archive, TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            rest = orjson.loads(archive.read(_REST))
            if rest["format"] > FORMAT:
                raise DamagedModel(f"{path.name} comes from a newer fairtail. Upgrade to load it.")
            model = load_model(archive.extract(_MODEL, folder))
            events = Events(**rest["names"] | load(archive.read(_EVENTS)))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror or error}.") from None
    except (BadZipFile, KeyError) as error:
        raise DamagedModel(f"{path.name} is not a whole saved recommender: {error}") from None
    catalogue = {
        item_id: Item(title, tuple(categories), *others)
        for item_id, title, categories, *others in rest["items"]
    }
    return model, Report.model_validate(rest["report"]), events, catalogue
