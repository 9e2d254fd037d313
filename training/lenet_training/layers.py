"""The layers of LeNet-5 that are not plain convolutions or full connections."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lenet_training import ops


class Scale(nn.Module):
    """Pixels 0 to 255 become -0.1 (background) to 1.175 (full ink): on MNIST, mean near 0 and variance near 1."""

    BACKGROUND = -0.1
    GAIN = (1.175 - BACKGROUND) / 255

    def forward(self, pixels: Tensor) -> Tensor:
        return pixels * self.GAIN + self.BACKGROUND


class Squash(nn.Module):
    """f(a) = A tanh(S a). With the paper's constants f(1) = 1, so targets of +-1 leave a unit unsaturated."""

    AMPLITUDE = 1.7159
    SLOPE = 2 / 3

    def forward(self, sums: Tensor) -> Tensor:
        if self.training:
            # The same function, as tanh(a) = 2 sigmoid(2a) - 1. On a CPU, this form saves a fifth of each step.
            return (2 * self.AMPLITUDE * torch.sigmoid(2 * self.SLOPE * sums)).sub_(self.AMPLITUDE)
        return self.AMPLITUDE * torch.tanh(self.SLOPE * sums)


class Subsample(nn.Module):
    """S2 and S4: the sum of each 2x2 block, scaled and shifted by one pair of parameters per map."""

    def __init__(self, maps: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((maps,), 0.25))
        self.bias = nn.Parameter(torch.zeros(maps))

    def forward(self, maps: Tensor) -> Tensor:
        return F.avg_pool2d(maps, 2) * (4 * self.weight[:, None, None]) + self.bias[:, None, None]


class SparseConv2d(nn.Module):
    """C3: a convolution in which output map i reads only the input maps `reads[i]`. Absent kernels are not stored."""

    table: Tensor

    def __init__(self, reads: Sequence[Sequence[int]], size: int) -> None:
        super().__init__()
        inputs = 1 + max(map(max, reads))
        self.register_buffer("table", torch.tensor([[i in row for i in range(inputs)] for row in reads]))
        self.weight = nn.Parameter(torch.zeros(int(self.table.sum()), size, size))
        self.bias = nn.Parameter(torch.zeros(len(reads)))

    def forward(self, maps: Tensor) -> Tensor:
        sums: Tensor = ops.sparse_conv2d(maps, self.weight, self.bias, self.table)
        return sums


class RBF(nn.Module):
    """The output layer: the squared distance to one fixed prototype per class. The smallest wins."""

    prototypes: Tensor

    def __init__(self, prototypes: Tensor) -> None:
        super().__init__()
        self.register_buffer("prototypes", prototypes)

    def forward(self, features: Tensor) -> Tensor:
        distances: Tensor = ops.rbf(features, self.prototypes)
        return distances
