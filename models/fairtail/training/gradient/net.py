"""The second stage: a small net that corrects the linear score of each request's top items."""

import numpy as np
import torch
from torch import Tensor, nn

from fairtail.model import Scorer
from fairtail.ranking.retrieval import SHORTLIST
from fairtail.training.solvers.gains import Examples

_UNITS = 32
_BATCH = 64
_EPOCHS = 12
_MOST_STEPS = 1500
_LEAST_REQUESTS = 500
_FOLDS = 5


def fit_net(examples: Examples, scorer: Scorer, seed: int) -> Scorer:
    """The scorer with a net, if that predicts better for a fifth of the users, held out of it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # The steps are so small that threads would only wait for each other.
    try:
        return _fit_net(examples, scorer, seed)
    finally:
        torch.set_num_threads(threads)


def _fit_net(examples: Examples, scorer: Scorer, seed: int) -> Scorer:
    top = examples.top(SHORTLIST)
    if len(top.hits) < _LEAST_REQUESTS:
        return scorer
    # The ranker works out only the terms that have a gain.
    terms = top.terms * scorer.gains.any(axis=0)
    context = np.broadcast_to(top.context[:, None], (*terms.shape[:2], len(scorer.gains)))
    inputs = torch.from_numpy(np.concatenate([terms, context], axis=2))
    base = torch.from_numpy(top.scores(scorer.gains))
    truth = torch.from_numpy(top.hits / top.hits.sum(axis=1).mean())
    mean, spread = inputs.mean((0, 1)), inputs.std((0, 1))
    scale = torch.where(spread > 1e-4, 1 / (spread + 0.1), 0)
    inputs = inputs.sub_(mean).mul_(scale)

    def loss(scores: Tensor, some: Tensor) -> Tensor:
        return -(torch.log_softmax(base[some] + scores, 1) * truth[some]).sum(1).mean()

    generator = torch.Generator().manual_seed(seed)
    hidden = nn.Parameter(torch.randn(inputs.shape[2], _UNITS, generator=generator) * 0.15)
    bias, output = nn.Parameter(torch.zeros(_UNITS)), nn.Parameter(torch.zeros(_UNITS))

    def forward(some: Tensor) -> Tensor:
        return torch.relu(inputs[some] @ hidden + bias) @ output

    checked = torch.from_numpy(top.users % _FOLDS == 0)
    (trained,), (checked,) = torch.where(~checked), torch.where(checked)
    steps = min(_EPOCHS * len(trained) // _BATCH, _MOST_STEPS)
    optimiser = torch.optim.AdamW([hidden, bias, output], 0.01, weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
    for batch in trained[torch.randint(len(trained), (steps, _BATCH), generator=generator)]:
        optimiser.zero_grad()
        loss(forward(batch), batch).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()

    with torch.no_grad():
        if not loss(forward(checked), checked) < loss(torch.zeros(1), checked):
            return scorer
        folded = hidden * scale[:, None]
        folded[len(mean) - len(scorer.gains)] += bias - mean @ folded  # That context is always 1.
        return Scorer(scorer.gains, folded.numpy(), output.detach().numpy())
