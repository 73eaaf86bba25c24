"""From the trained parameters to the vectors that score."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import block_array, csr_array
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from fairtail.arrays import Floats

_LAYERS = 3


class MatrixFactors(nn.Module):
    def __init__(self, users: Floats, items: Floats, likes: csr_array) -> None:
        super().__init__()
        self.users, self.items = (
            nn.Parameter(torch.tensor(users)),
            nn.Parameter(torch.tensor(items)),
        )

    def forward(self) -> tuple[Tensor, Tensor]:
        return self.users, self.items


class LightGcn(MatrixFactors):
    """He et al. 2020: the mean of the parameters and three rounds of smoothing over the likes."""

    starts: Tensor
    neighbours: Tensor
    weights: Tensor

    def __init__(self, users: Floats, items: Floats, likes: csr_array) -> None:
        super().__init__(users, items, likes)
        graph = block_array([[None, likes], [likes.T, None]], format="csr")
        scale = np.maximum(graph.sum(axis=1), 1e-12) ** -0.5
        weights = graph.data * np.repeat(scale, np.diff(graph.indptr)) * scale[graph.indices]
        self.register_buffer("starts", torch.from_numpy(graph.indptr[:-1]), persistent=False)
        self.register_buffer("neighbours", torch.from_numpy(graph.indices), persistent=False)
        self.register_buffer("weights", torch.from_numpy(weights).float(), persistent=False)

    def forward(self) -> tuple[Tensor, Tensor]:
        nodes = _Smoothing.apply(torch.cat([self.users, self.items]), self)
        users, items = nodes.split([len(self.users), len(self.items)])
        return users, items

    def smooth(self, nodes: Tensor) -> Tensor:
        layer = nodes = nodes.detach()
        for _ in range(_LAYERS):
            layer = embedding_bag(
                self.neighbours, layer, self.starts, mode="sum", per_sample_weights=self.weights
            ).add_(nodes)
        return layer.div_(_LAYERS + 1)


class _Smoothing(torch.autograd.Function):
    """Smoothing is linear and symmetric, so it is its own gradient, and no layer need be kept."""

    @staticmethod
    def forward(ctx: Any, nodes: Tensor, network: LightGcn) -> Tensor:
        ctx.network = network
        return network.smooth(nodes)

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        return ctx.network.smooth(slopes[0]), None
