import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from fairtail.training.gradient import scores
from fairtail.training.gradient.networks import LightGcn
from fairtail.training.gradient.pairs import Pairs, draw_negatives


@given(st.integers(1, 70), st.integers(0, 60), st.integers(1, 7))
def test_both_kinds_of_scores_and_gradients_equal_plain_autograd(width, length, cpus):
    torch.manual_seed(length)
    users, items = (torch.randn(rows, width, requires_grad=True) for rows in (5, 9))
    triples = torch.randint(9, (3, length), dtype=torch.int32)
    triples[0] = (triples[0] % 5).sort().values
    slopes = torch.randn(2, length)
    plain = (users[triples[0]] * items[triples[1:]]).sum(-1)
    expected = plain, *torch.autograd.grad(plain, (users, items), slopes)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scores, "cpu_count", lambda: cpus)
        patch.setattr(scores, "_WORK_FOR_A_THREAD", width)
        patch.setattr(scores, "_GPU_CHUNK", 7 * width)
        compiled = scores.triple_scores(users, items, triples)
        found = compiled, *torch.autograd.grad(compiled, (users, items), slopes)
        chunked = scores.chunked_gradients(slopes, users, items, triples)
        chunked = scores.chunked_scores(users, items, triples), *chunked
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(chunked, expected)


def test_negatives_are_uniform_over_what_the_user_does_not_like():
    likes = csr_array(np.array([[1, 1, 0, 0, 0]] * 3000 + [[1] * 5]))
    drawn = draw_negatives(likes.indptr, likes.indices, 5, np.random.default_rng(0))
    assert np.bincount(drawn[:-5]) / 6000 == pytest.approx([0, 0, 1 / 3, 1 / 3, 1 / 3], abs=0.02)


def test_users_count_equally_and_their_likes_by_strength():
    pairs = Pairs.of(csr_array(np.array([[3.0, 1], [0, 0], [0, 5]])), torch.device("cpu"))
    assert pairs.weight.tolist() == [3 / 8, 1 / 8, 1 / 2]


def test_lightgcn_and_its_gradient_equal_dense_powers_of_the_graph():
    rng = np.random.default_rng(0)
    likes = (rng.random((6, 8)) < 0.3).astype(np.float32)
    likes[2] = 0
    users, items = (rng.standard_normal((rows, 3), np.float32) for rows in likes.shape)
    graph = np.block([[np.zeros((6, 6)), likes], [likes.T, np.zeros((8, 8))]])
    graph /= np.sqrt(np.outer(graph.sum(1), graph.sum(1)).clip(1))
    smoothing = sum(np.linalg.matrix_power(graph, power) for power in range(4)) / 4
    expected = smoothing @ np.vstack([users, items])

    network = LightGcn(users, items, csr_array(likes))
    nodes = torch.cat(network())
    nodes.square().sum().backward()
    assert nodes.detach().numpy() == pytest.approx(expected, abs=1e-5)
    assert network.items.grad.numpy() == pytest.approx((2 * smoothing.T @ expected)[6:], abs=1e-5)
