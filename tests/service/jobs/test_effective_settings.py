from types import SimpleNamespace

import pytest

from fairtail.errors import BadInput
from fairtail.settings import TrainSettings
from fairtail_service.jobs.effective_settings import combine


def after(*requests, file=None, edited_to=None):
    """The settings of the last request, with each one before it trained and made live."""
    live = None
    for number, requested in enumerate(requests, 1):
        text = edited_to if edited_to is not None and number == len(requests) else file or {}
        effective = combine(TrainSettings(**text), live, requested)
        live = SimpleNamespace(**effective._asdict(), report=effective)
    return effective.settings.model_dump(mode="json", exclude_defaults=True)


def test_a_request_outranks_the_file_and_retrains_keep_it():
    asked = {"accuracy_budget": 0.1, "stale_after": "7d"}
    file = {"accuracy_budget": 0.05, "seed": 3}
    assert after(asked, {}, {}, file=file) == asked | {"seed": 3}


def test_an_edit_to_the_file_outranks_an_earlier_request():
    assert after({"seed": 1, "min_likes": 9}, {}, edited_to={"seed": 2}) == {
        "seed": 2,
        "min_likes": 9,
    }


def test_what_is_deleted_from_the_file_is_gone():
    assert after({}, {}, file={"seed": 3}, edited_to={}) == {}


def test_another_model_leaves_the_old_ones_own_settings_behind():
    own = {"model": "mf", "debias": "ipw", "dimensions": 8, "min_rating": 3.0}
    expected = {"model": "popular", "min_rating": 3.0}
    assert after(own, {"model": "popular"}) == expected
    assert after({"model": "popular"}, {}, file=own) == expected


def test_debias_is_checked_against_the_model_that_is_kept():
    assert after({"model": "mf"}, {"debias": "ipw"}) == {"model": "mf", "debias": "ipw"}
    with pytest.raises(BadInput, match="model=blend takes debias"):
        after({}, {"debias": "ipw"})


def test_orders_for_one_run_are_not_repeated():
    assert after({"retune": True, "gamma": "estimate", "device": "cuda"}, {}) == {}


def test_type_weights_merge_by_type():
    settings = after({"type_weights": {"view": 0.5}}, {"type_weights": {"cart": 5}}, {})
    assert settings == {"type_weights": {"view": 0.5, "cart": 5}}


def test_null_leaves_a_setting_to_the_trainer_again():
    assert after({"min_rating": 3}, {"min_rating": None}, {}) == {}
