"""The one training loop, for every network and objective, on one rank or several."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from fairtail.compute import cpu_count
from fairtail.errors import BadInput, Diverged
from fairtail.model import Embeddings
from fairtail.training import distributed
from fairtail.training.gradient.networks import MatrixFactors
from fairtail.training.gradient.objective import Batch, Bpr, total
from fairtail.training.gradient.pairs import Pairs, draw_negatives, sum_by
from fairtail.training.gradient.scores import triple_scores


def choose_device(name: str) -> torch.device:
    on_gpu = name != "cpu" and _gpu_works()
    if name == "cuda" and not on_gpu:
        raise BadInput(
            "device=cuda needs a GPU and a CUDA build of torch that supports it. "
            "Use device=auto or cpu."
        )
    return torch.device("cuda" if on_gpu else "cpu")


def _gpu_works() -> bool:
    """torch also calls a GPU available if it is too old or too new for this build's kernels."""
    try:
        return torch.cuda.is_available() and bool(torch.ones(1, device="cuda").add_(1).item())
    except RuntimeError, AssertionError:
        return False


def popularity_of(likes: csr_array, device: torch.device) -> Tensor:
    counts = np.bincount(likes.indices, minlength=likes.shape[1])
    return torch.tensor(counts, dtype=torch.float32, device=device)


def decaying(rate: float, steps: int) -> list[float]:
    """A short ramp, since Adam's first steps are its largest, then half a cosine down to 0."""
    ramp = math.ceil(steps / 20)
    return [
        rate * min(1, (step + 1) / ramp) * (1 + math.cos(math.pi * step / steps)) / 2
        for step in range(steps)
    ]


class Trainer(nn.Module):
    """Adam on an objective, plus `l2 / 2` times the squared parameters of each weighted triple."""

    def __init__(
        self, likes: csr_array, network: MatrixFactors, objective: Bpr, l2: float, seed: int
    ) -> None:
        super().__init__()
        torch.set_num_threads(min(torch.get_num_threads(), cpu_count()))
        self.likes, self.seed, self.device = likes, seed, objective.popularity.device
        self.network, self.objective = network.to(self.device), objective.to(self.device)
        self.pairs = pairs = objective.reweigh(Pairs.of(likes, self.device))
        users, items = likes.shape
        # Each parameter's expected share of the triples: exact, and cheaper than autograd.
        self.user_decay = l2 * sum_by(pairs.user, pairs.weight, users)[:, None]
        self.item_decay = l2 * (sum_by(pairs.item, pairs.weight, items)[:, None] + 1 / items)

    def run(self, rates: Iterable[float], batches: int = 1, strength: float = 0) -> Iterator[int]:
        """One pass over the likes for each learning rate. Yields the number of passes done.

        A pass is a fixed number of batches, however many likes there are: each step touches every
        parameter, so batches of a fixed size would make a pass quadratic in the data.
        """
        rng = np.random.default_rng([self.seed, batches])
        # Gradients shrink with the number of users, and the usual 1e-8 would drown them.
        optimiser = torch.optim.Adam(self.parameters(), betas=(0.9, 0.99), eps=1e-12, fused=True)
        stride = batches * distributed.count()
        firsts = range(distributed.rank() * batches, (distributed.rank() + 1) * batches)
        scaled = self.pairs._replace(weight=self.pairs.weight * batches)
        parts = {first: scaled.every(stride, first) for first in firsts}
        for done, rate in enumerate(rates, 1):
            optimiser.param_groups[0]["lr"] = rate
            drawn = draw_negatives(self.likes.indptr, self.likes.indices, self.likes.shape[1], rng)
            negatives = torch.from_numpy(drawn).to(self.device)
            for first, pairs in parts.items():
                self._find_gradients(self.score(pairs, negatives[first::stride]), strength)
                optimiser.step()
                optimiser.zero_grad()
            yield done

    def score(self, pairs: Pairs, negative: Tensor) -> Batch:
        users, items = self.network()
        triples = torch.stack([pairs.user, pairs.item, negative])
        liked_scores, negative_scores = triple_scores(users, items, triples)
        return Batch(pairs, negative, liked_scores, negative_scores, users, items)

    @torch.no_grad()
    def export(self, strength: float = 0) -> Embeddings:
        embeddings = self.objective.export(*self.network(), strength=strength)  # type: ignore[misc]
        if not all(np.isfinite(part).all() for part in embeddings):
            raise Diverged("Training diverged: the vectors are not finite. Lower learning_rate.")
        return embeddings

    def _find_gradients(self, batch: Batch, strength: float) -> None:
        loss = self.objective.loss(batch)
        if strength and self.objective.fine_tunes:
            loss = loss + strength * self.objective.penalty(batch)
        loss.backward()  # type: ignore[no-untyped-call]
        for parameter in self.parameters():
            if parameter.grad is not None:
                parameter.grad = total(parameter.grad)
        network = self.network
        for vectors, decay in (network.users, self.user_decay), (network.items, self.item_decay):
            assert vectors.grad is not None
            vectors.grad.addcmul_(vectors.detach(), decay)
