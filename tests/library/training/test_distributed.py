"""Two gloo ranks against one process. Run by torchrun, this file is one of the ranks."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from fairtail.settings import TrainSettings
from fairtail.training import distributed
from fairtail.training.run import train
from tests.support.planted import events_of, taste_groups
from tests.support.servers import spare_port

METHODS = [("blend", "ipl"), ("lightgcn", "ipl"), ("mf", "po"), ("mf", "macr"), ("mf", "dpr")]


def results():
    quick = {"gamma": 1.5, "epochs": 3, "steps": 5, "dimensions": 4, "lambda_f": 0.3}
    events, found = events_of(taste_groups()), {}
    for model, debias in METHODS:
        fitted = train(events, TrainSettings(model=model, debias=debias, **quick)).model
        found[model, debias] = fitted.embeddings.items, fitted.neighbours.weight
    return found, distributed.in_shared_blocks(
        lambda start, stop: (start, stop, distributed.rank()), 7, 3
    )


def test_two_ranks_train_the_models_of_one(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    address = ["--master-addr", "127.0.0.1", "--master-port", str(spare_port())]
    variables = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([*torchrun, *address, "-m", __name__, tmp_path], env=variables, check=True)

    alone, _ = results()
    for rank in "01":
        shared, blocks = pickle.loads((tmp_path / rank).read_bytes())
        assert blocks == [(0, 3, 0), (3, 6, 1), (6, 7, 0)]
        for method in METHODS:
            for found, expected in zip(shared[method], alone[method], strict=True):
                assert found == pytest.approx(expected, abs=1e-3), method


if __name__ == "__main__":
    with distributed.joined():
        Path(sys.argv[1], str(distributed.rank())).write_bytes(pickle.dumps(results()))
