import numpy as np
import pytest

from fairtail_service.bias.cells import DAY, OTHER, Labels
from fairtail_service.bias.list_ids import MAX_LIST_ID_LENGTH, ListIds, stamp

NOW = 1_800_000_000_000
LABELS = Labels(3, 5, "popularity", "home")


def issue(ids, keys, labels=LABELS):
    return ids.issue(stamp(NOW, labels), np.array(keys, "<i4").tobytes())


@pytest.mark.parametrize("labels", [LABELS, Labels(1, 0, "value", ""), Labels(9, 20, OTHER, OTHER)])
@pytest.mark.parametrize("keys", [[], [7], [5, 2**31 - 1, 1]])
def test_another_worker_reads_back_what_was_served(keys, labels):
    served = ListIds(b"secret").read(issue(ListIds(b"secret"), keys, labels), NOW)
    assert (served.time, served.labels, served.item_keys.tolist()) == (NOW, labels, keys)


def test_equal_lists_get_different_nonces_on_any_worker():
    workers = [ListIds(b"secret"), ListIds(b"secret")]
    assert len({ids.read(issue(ids, [1]), NOW).nonce for ids in workers * 3}) == 6


def test_an_id_that_we_did_not_issue_is_void():
    ids = ListIds(b"secret")
    good = issue(ids, [1, 2, 3])
    altered = [good[:at] + "AB"[good[at] == "A"] + good[at + 1 :] for at in range(len(good) - 1)]
    foreign = issue(ListIds(b"another home"), [1, 2, 3])
    for bad in [
        *altered,
        foreign,
        good[2:],
        "3" + good[1:],
        good[:-6],
        good + "AAAAAA",
        "",
        "A",
        "é",
        "a b",
        "\0",
    ]:
        assert ids.read(bad, NOW) is None, bad


def test_an_id_is_good_for_seven_days():
    ids = ListIds(b"secret")
    assert ids.read(issue(ids, [1]), NOW + 7 * DAY) is not None
    assert ids.read(issue(ids, [1]), NOW + 7 * DAY + 1000) is None


def test_the_longest_id_fits_in_an_event():
    longest = issue(ListIds(b"secret"), range(1000), Labels(1, 0, "w" * 64, "t" * 64))
    assert len(longest) <= MAX_LIST_ID_LENGTH
