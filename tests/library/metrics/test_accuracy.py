import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import ndcg_score, precision_score, recall_score

from fairtail.metrics.accuracy import Outcome

# Ann likes items 0 and 1; Bo likes 3; Cy likes 2, and gets an empty list.
TRUTH = csr_array(np.array([[1, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]))
SMALL = Outcome(np.array([[0, 2], [0, 3], [-1, -1]], np.int32), TRUTH, k=2)


def test_a_table_small_enough_to_check_by_eye():
    second = 1 / np.log2(3)
    assert SMALL.hits.tolist() == [1, 0, 0, 1] and SMALL.impressions.tolist() == [2, 0, 1, 1]
    assert SMALL.precision() == pytest.approx((1 / 2 + 1 / 2 + 0) / 3)
    assert SMALL.recall() == pytest.approx((1 / 2 + 1 + 0) / 3)
    assert SMALL.ndcg() == pytest.approx((1 / (1 + second) + second + 0) / 3)


def test_recall_for_a_group_of_items():
    head = np.array([True, False, False, False])
    assert (SMALL.recall_of(head), SMALL.recall_of(~head)) == (1, 1 / 3)
    assert SMALL.recall_of(head & False) is None


def test_snips_makes_a_missed_rare_item_count_for_more():
    popularity = np.array([9, 0, 5, 2])  # At gamma 1 the weights are 1/9, 1, 1/5 and 1/2.
    assert SMALL.snips_recall(popularity, 1) == pytest.approx((0.1 + 1 + 0) / 3)


def test_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.random((200, 40)) < rng.random((200, 1)) / 2
    truth[np.arange(200), rng.integers(40, size=200)] = True
    scores = rng.random(truth.shape) + 0.3 * truth
    outcome = Outcome(np.argsort(-scores)[:, :7].astype(np.int32), csr_array(truth), k=7)
    listed = scores >= np.sort(scores)[:, [-7]]
    assert outcome.precision() == pytest.approx(precision_score(truth, listed, average="samples"))
    assert outcome.recall() == pytest.approx(recall_score(truth, listed, average="samples"))
    assert outcome.ndcg() == pytest.approx(ndcg_score(truth, scores, k=7))
    head = np.arange(40) < 8
    pooled = recall_score(truth[:, head], listed[:, head], average="micro")
    assert outcome.recall_of(head) == pytest.approx(pooled)
