from dataclasses import replace

import numpy as np
import pytest

from fairtail import model_file
from fairtail.errors import DamagedModel
from fairtail.model_file import load_model, model_bytes, save_model
from tests.support.models import random_model


def test_a_model_comes_back_whole_though_an_array_was_transposed(tmp_path):
    model = replace(random_model(), session_map=np.arange(256, dtype=np.float32).reshape(16, 16).T)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert (loaded.session_map == model.session_map).all() and loaded.rule == model.rule
    assert model_bytes(loaded) == model_bytes(model)


def test_a_cut_file_and_a_newer_format_are_refused(tmp_path, monkeypatch):
    (tmp_path / "cut").write_bytes(model_bytes(random_model())[:-9])
    with monkeypatch.context() as newer:
        newer.setattr(model_file, "FORMAT", model_file.FORMAT + 1)
        save_model(random_model(), tmp_path / "newer")
    for name, says in ("cut", "not a whole"), ("newer", "Upgrade"):
        with pytest.raises(DamagedModel, match=says):
            load_model(tmp_path / name)
