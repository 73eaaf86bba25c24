import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from scipy.special import expit
from scipy.stats import pearsonr

from fairtail.training.gradient.debias import OBJECTIVES
from fairtail.training.gradient.loop import Trainer, popularity_of
from fairtail.training.gradient.networks import MatrixFactors

RNG = np.random.default_rng(0)
LIKED = RNG.random((60, 12)) < np.linspace(0.9, 0, 12)
USERS, ITEMS = (RNG.standard_normal((rows, 4), np.float32) for rows in LIKED.shape)
SCORES, POPULARITY = USERS @ ITEMS.T, LIKED.sum(axis=0)


def trainer_for(debias):
    likes = csr_array(LIKED.astype(np.float32))
    objective = OBJECTIVES[debias](popularity_of(likes, torch.device("cpu")), 1.7, 4)
    return Trainer(likes, MatrixFactors(USERS, ITEMS, likes), objective, l2=0, seed=0)


def penalty(trainer):
    return trainer.objective.penalty(trainer.score(trainer.pairs, trainer.pairs.item)).item()


def test_ipl_is_the_relative_spread_of_the_rates_of_items_with_likes():
    liked, users_mean = POPULARITY > 0, SCORES.mean(axis=1, where=LIKED, keepdims=True)
    expected = (expit(SCORES - users_mean - 3) * LIKED).sum(axis=0)
    rates = expected[liked] / POPULARITY[liked] ** (2 - 1.7)
    assert penalty(trainer_for("ipl")) == pytest.approx(rates.std() / rates.mean(), rel=1e-5)


def test_ipl_ignores_the_level_of_each_users_scores_as_bpr_does():
    trainer = trainer_for("ipl")
    batch = trainer.score(trainer.pairs, trainer.pairs.item)
    raised = batch._replace(liked_scores=batch.liked_scores + trainer.pairs.user)
    assert trainer.objective.penalty(raised).item() == pytest.approx(penalty(trainer), rel=1e-4)


def test_po_is_the_squared_correlation_on_liked_pairs():
    correlation = pearsonr(SCORES[LIKED], POPULARITY[LIKED.nonzero()[1]]).statistic
    assert penalty(trainer_for("po")) == pytest.approx(correlation**2, rel=1e-4)


def test_ipw_weighs_by_inverse_popularity_up_to_the_median():
    plain, weighed = trainer_for("none").pairs, trainer_for("ipw").pairs
    inverse = 1 / POPULARITY[plain.item]
    expected = plain.weight.numpy() * np.minimum(inverse, np.median(inverse))
    assert weighed.weight.numpy() == pytest.approx(expected / expected.sum(), rel=1e-5)


def test_macr_exports_the_counterfactual_score():
    trainer = trainer_for("macr")
    list(trainer.run([0.1]))
    users, items = (part.detach().numpy() for part in trainer.network())
    pull = expit(items @ trainer.objective.item_branch.detach().numpy())
    exported = trainer.export(strength=2)
    found = exported.users @ exported.items.T + exported.bias
    assert np.ptp(pull) > 0.1 and found == pytest.approx((users @ items.T - 2) * pull, abs=1e-5)


def test_macr_learns_a_pull_that_follows_popularity():
    trainer = trainer_for("macr")
    list(trainer.run([0.05] * 200))
    pull = -trainer.export(strength=1).bias
    assert np.ptp(pull) > 0.3 and pearsonr(pull, POPULARITY).statistic > 0.5


@pytest.mark.parametrize("debias", ["ipl", "po", "dpr"])
def test_a_penalty_takes_away_the_popular_items_lead_in_score(debias):
    def lead(strength):
        trainer = trainer_for(debias)
        list(trainer.run([0.05] * 100, strength=strength))
        users, items, _ = trainer.export()
        scores = users @ items.T
        return scores[:, :3][LIKED[:, :3]].mean() - scores[:, 3:][LIKED[:, 3:]].mean()

    assert lead(3) < lead(0) - 0.3
