"""RecTools' SASRec, which prints its test NDCG@10 after each epoch, until the given time is up.

RecTools needs an older NumPy than we do, so this runs under another Python, and shares only files.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from pytorch_lightning import Callback, Trainer
from rectools.dataset import Dataset
from rectools.models import SASRecModel


class Judge(Callback):
    """The time that judging takes is left out."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self.known, self.test = (pd.read_csv(folder / f"{part}.csv") for part in ("known", "test"))
        self.seconds, self.spent, self.started = seconds, 0.0, 0.0

    def on_train_epoch_start(self, *_: object) -> None:
        self.started = time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, _: object) -> None:
        self.spent += time.perf_counter() - self.started
        model.is_fitted, users = True, self.test["user_id"]
        lists = model.recommend(
            users, Dataset.construct(self.known), 10, True, on_unsupported_targets="ignore"
        )
        ranks = lists.merge(self.test, on=["user_id", "item_id"])["rank"]
        ndcg = (1 / np.log2(ranks + 1)).sum() / len(users)
        print(
            f"| SASRec, epoch {trainer.current_epoch + 1} | {self.spent:.0f} | {100 * ndcg:.1f} |"
        )
        trainer.model.train()
        trainer.should_stop = self.spent > self.seconds


def _trainer(**_: object) -> Trainer:
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    judge = Judge(Path(sys.argv[1]), float(sys.argv[2]))
    return Trainer(accelerator="cpu", max_epochs=1000, callbacks=judge, **quiet)


if __name__ == "__main__":
    model = SASRecModel(
        n_factors=64,
        n_blocks=1,
        n_heads=1,
        session_max_len=20,
        loss="sampled_softmax",
        n_negatives=64,
        lr=0.003,
        get_trainer_func=_trainer,
    )
    model.fit(Dataset.construct(pd.read_csv(Path(sys.argv[1], "train.csv"))))
