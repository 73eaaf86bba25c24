"""One contract for every method of the two papers."""

import numpy as np
import pytest
import torch

from fairtail.errors import BadInput
from fairtail.evaluation.methods import EVERY
from fairtail.ranking.item_index import ItemIndex
from fairtail.ranking.ranker import Query, Ranker
from fairtail.settings import TrainSettings
from fairtail.training.gradient.debias.ipl import Ipl
from fairtail.training.gradient.loop import choose_device
from fairtail.training.run import train
from tests.support.models import person_liking
from tests.support.planted import events_of, group_of, taste_groups

EVENTS = events_of(taste_groups())
LEARNERS = [name for name in EVERY if name not in ("blend", "recent", "own", "popular", "random")]


def trained(method, events=EVENTS, **values):
    model, _, debias = method.partition("+")
    quick = {"gamma": 1.5, "epochs": 8, "steps": 5, "dimensions": 4, "device": "cpu"}
    return train(events, TrainSettings(model=model, debias=debias or None, **quick | values))


def lists_of(model):
    people = [person_liking([0], row) for row in range(len(model.user_ids))]
    return Ranker(ItemIndex(model)).rank_many(people, Query(k=5, include_seen=True)).rows


def share_in_group(model):
    items = np.array([group_of(name) for name in model.item_ids])[lists_of(model)]
    return np.mean(items == np.array([group_of(name) for name in model.user_ids])[:, None])


@pytest.mark.parametrize("method", LEARNERS)
def test_users_stay_inside_their_taste_group(method):
    assert share_in_group(trained(method).model) > 0.9  # Chance is 0.25.


@pytest.mark.parametrize("method", EVERY[1:])
def test_the_least_data_gives_a_finite_model(method):
    model, report = trained(method, events_of([("a", "x"), ("a", "y"), ("b", "x"), ("b", "y")]))
    assert report.validation is None and all(np.isfinite(part).all() for part in model.embeddings)


def test_popular_gives_everyone_the_bestsellers_and_random_spreads_over_everything():
    popular, random = trained("popular").model, trained("random", dimensions=None).model
    assert (popular.popularity[lists_of(popular)] == np.sort(popular.popularity)[:-6:-1]).all()
    assert len(np.unique(lists_of(random))) > 95 and share_in_group(random) < 0.35


@pytest.mark.parametrize("method", ["mf+ipl", "lightgcn+dpr"])
def test_the_seed_decides_the_model(method):
    first, again, other = (trained(method, seed=seed).model.embeddings.items for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_training_stops_early():
    assert trained("mf+ipl", epochs=None).report.tuned["epochs"] < 150


def test_a_larger_budget_buys_a_stronger_regulariser(monkeypatch):
    monkeypatch.setattr(Ipl, "strengths", lambda _: (0.001, 100.0))
    tight, loose = (
        trained("mf+ipl", steps=200, learning_rate=0.1, accuracy_budget=budget).report.tuned
        for budget in (0.02, 0.99)
    )
    assert (tight["lambda_f"], loose["lambda_f"]) == (0.001, 100)


def test_cuda_gives_the_cpus_model_or_a_clear_refusal():
    if not torch.cuda.is_available():
        with pytest.raises(BadInput, match="needs a GPU"):
            trained("mf+ipl", device="cuda")
        return
    for method in LEARNERS:
        cpu, cuda = (trained(method, device=d).model.embeddings.items for d in ("cpu", "cuda"))
        assert cuda == pytest.approx(cpu, abs=0.01), method


def test_auto_passes_over_a_gpu_that_cannot_run_a_kernel(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert choose_device("auto").type == "cpu"
