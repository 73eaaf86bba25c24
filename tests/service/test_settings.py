import re
from datetime import timedelta
from pathlib import Path

import pytest

from fairtail.errors import BadInput
from fairtail.settings import TrainSettings
from fairtail_service.cli.assignments import parse_assignments
from fairtail_service.settings import Settings, load_settings

PAGE = (Path(__file__).parents[2] / "docs/settings.md").read_text()


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "fairtail.toml"


def test_the_documented_sample_loads_and_variables_override_it(file, monkeypatch):
    file.write_text(re.search(r"```toml\n(.*?)```", PAGE, re.S)[1])
    monkeypatch.setenv("FAIRTAIL_DEFAULT_ALPHA", "0.5")
    monkeypatch.setenv("FAIRTAIL_TRAIN__SEED", "7")
    settings = load_settings()
    assert (settings.default_alpha, settings.retrain_every) == (0.5, timedelta(days=1))
    assert (settings.train.seed, settings.train.type_weights["wishlist"]) == (7, 2)


def test_the_page_lists_every_setting_and_no_other():
    documented = set(re.findall(r"^\| `(\w+)` \|", PAGE, re.M))
    assert documented == {*Settings.model_fields, *TrainSettings.model_fields} - {"train"}


@pytest.mark.parametrize("line", re.findall(r"^fairtail train --set .*", PAGE, re.M))
def test_the_documented_assignments_are_valid(line):
    assert TrainSettings.parse(parse_assignments(line.split()[3::2])) != TrainSettings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('apikey = "hunter2"', "apikey: there is no such setting"),
        ("[train]\nmodle = 1", "train.modle: there is no such setting"),
        ('retrain_every = "daily"', "retrain_every: give a whole number and a unit"),
        ('admin_key = " "', "admin_key: a key cannot be blank"),
        ("gate_tolerance = nan", "gate_tolerance"),
        ("api_key = hunter2", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_without_its_value(file, text, message):
    file.write_text(text)
    with pytest.raises(BadInput, match=message) as refusal:
        load_settings()
    assert "hunter2" not in str(refusal.value)
