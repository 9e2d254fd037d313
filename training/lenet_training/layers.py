"""The layers that PyTorch lacks. Those of LeNet-5 come first."""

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

    def __init__(self, inputs: int, reads: Sequence[Sequence[int]], size: int) -> None:
        super().__init__()
        self.register_buffer("table", torch.tensor([[i in row for i in range(inputs)] for row in reads]))
        self.weight = nn.Parameter(torch.zeros(sum(len(set(row)) for row in reads), size, size))
        self.bias = nn.Parameter(torch.zeros(len(reads)))

    def forward(self, maps: Tensor) -> Tensor:
        sums: Tensor = ops.sparse_conv2d(maps, self.weight, self.bias, self.table)
        return sums


class Linear(nn.Linear):
    """F6: y = Wx + b, where x is all of the maps [N, C, H, W], or else the last axis."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(1) if input.ndim == 4 else input)


class RBF(nn.Module):
    """The output layer: the squared distance to one fixed prototype per class. The smallest wins."""

    prototypes: Tensor

    def __init__(self, prototypes: Tensor) -> None:
        super().__init__()
        self.register_buffer("prototypes", prototypes)

    def forward(self, features: Tensor) -> Tensor:
        distances: Tensor = ops.rbf(features.flatten(0, -2), self.prototypes)
        return distances if features.ndim == 2 else distances.view(*features.shape[:-1], len(self.prototypes))


class Columns(nn.Module):
    """Maps [N, C, H, W] as W time steps [N, W, C * H]. The layers after it work on each step alone, and so the whole
    network takes an input of any width: the paper's space displacement network.
    """

    def forward(self, maps: Tensor) -> Tensor:
        return maps.flatten(1, 2).transpose(1, 2)


class Crop(nn.Module):
    """In training a random window of each image, wholly inside it; else the central one."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, maps: Tensor) -> Tensor:
        down, across = (side - self.size for side in maps.shape[2:])
        if not self.training:
            return maps[:, :, down // 2 : down // 2 + self.size, across // 2 : across // 2 + self.size]
        tops, lefts = (torch.randint(room + 1, (len(maps),), device=maps.device) for room in (down, across))
        rows = torch.arange(len(maps), device=maps.device)
        return maps.unfold(2, self.size, 1).unfold(3, self.size, 1)[rows, :, tops, lefts]


class Jitter(nn.Module):
    """In training, each pixel has a random value of up to `amount` either way added to one of its channels."""

    def __init__(self, amount: float) -> None:
        super().__init__()
        self.amount = amount

    def forward(self, pixels: Tensor) -> Tensor:
        if not self.training:
            return pixels
        change = torch.empty_like(pixels[:, :1]).uniform_(-self.amount, self.amount)
        return pixels.scatter_add(1, torch.randint_like(change, pixels.shape[1], dtype=torch.int64), change)


class Centre(nn.Module):
    """Pixels less each channel's mean over the training images, scaled to about [-1, 1]."""

    mean: Tensor
    GAIN = 1 / 128

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.full((channels,), 128.0))

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean[:, None, None]) * self.GAIN


class GlobalMeanPool(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean(dim=(2, 3))


class GlobalMaxPool(nn.Module):
    """Each map's highest value, as a map of 1x1."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.amax(dim=(2, 3), keepdim=True)


class Residual(nn.Module):
    """x + f(x) (He et al., 2016). Nested around halving and doubling, these are the skip connections of a U-Net."""

    def __init__(self, branch: nn.Module) -> None:
        super().__init__()
        self.branch = branch

    def forward(self, maps: Tensor) -> Tensor:
        added: Tensor = maps + self.branch(maps)
        return added
