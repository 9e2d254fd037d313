"""What the passes leave, as a module for the exporter."""

import torch
from torch import Tensor, nn

from lenet.preprocessing import FIELD
from lenet_export import passes
from lenet_training.layers import RBF
from lenet_training.network import Network


class _Convolution(nn.Module):
    def __init__(self, layer: passes.Convolution, lanes: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(layer.weight.float()), nn.Parameter(layer.bias.float())
        self.stride, self.squashed, self.lanes = layer.stride, layer.squashed, lanes

    def forward(self, maps: Tensor) -> Tensor:
        sums = nn.functional.conv2d(maps, self.weight, self.bias, self.stride)
        if self.squashed and len(self.bias) < self.lanes:
            # ONNX Runtime pads channels to a whole vector. Flattened, it takes no tanh of the padding.
            return torch.tanh(sums.flatten(1)).reshape(-1, *sums.shape[1:])
        return torch.tanh(sums) if self.squashed else sums


class _Product(nn.Module):
    """A convolution whose output has one place only, or that works on each place alone: a matrix product is quicker."""

    def __init__(self, layer: passes.Convolution, *, per_place: bool) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(layer.weight.flatten(1).float()), nn.Parameter(layer.bias.float())
        self.squashed, self.per_place = layer.squashed, per_place

    def forward(self, values: Tensor) -> Tensor:
        sums = nn.functional.linear(_features(values, self.per_place), self.weight, self.bias)
        return torch.tanh(sums) if self.squashed else sums


def _features(values: Tensor, per_place: bool) -> Tensor:
    if values.ndim < 4:
        return values
    return values.flatten(1, 2).transpose(1, 2) if per_place else values.flatten(1)


class _Output(RBF):
    def __init__(self, prototypes: Tensor, gain: float, *, per_place: bool) -> None:
        super().__init__(prototypes)
        self.gain, self.per_place = gain, per_place

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(self.gain * _features(features, self.per_place))


class Chain(nn.Sequential):
    def __init__(self, network: Network, layers: list[passes.Convolution], vector_bits: int) -> None:
        super().__init__()
        slides, shapes = network.preprocessing == FIELD, {row.name: row.shape for row in network.table}
        size = network.table[0].shape[1:]  # of the maps that the next layer reads
        for layer in layers:
            is_product = len(shapes[layer.stage]) < 3 or (not slides and layer.weight.shape[2:] == size)
            module = _Product(layer, per_place=slides) if is_product else _Convolution(layer, vector_bits // 32)
            self.add_module(layer.stage, module)
            size = tuple(side // count for side, count in zip(shapes[layer.stage][1:], layer.block, strict=False))
        output = _Output(network[-1].get_buffer("prototypes"), passes.gain_of(layers[-1]), per_place=slides)
        self.add_module(network.table[-1].name, output)
