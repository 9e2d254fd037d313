"""What the passes leave, as a module for the exporter."""

import torch
from torch import Tensor, nn

from lenet.model.preprocessing import ANY
from lenet_export import passes
from lenet_training.layers import RBF, Columns
from lenet_training.network import Network

_IDLE_LANES = 2  # so few cost less than to avoid them


class _Convolution(nn.Module):
    def __init__(self, layer: passes.Convolution, lanes: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(layer.weight.float()), nn.Parameter(layer.bias.float())
        self.stride, self.squashed, self.lanes = layer.stride, layer.squashed, lanes

    def forward(self, maps: Tensor) -> Tensor:
        sums = nn.functional.conv2d(maps, self.weight, self.bias, self.stride)
        if self.squashed and len(self.bias) < self.lanes - _IDLE_LANES:
            # ONNX Runtime pads channels to a whole vector. Flattened, it takes no tanh of the padding.
            return torch.tanh(sums.flatten(1)).reshape(-1, *sums.shape[1:])
        return torch.tanh(sums) if self.squashed else sums


class _Product(nn.Module):
    """A convolution whose output has one place only, for which a matrix product is quicker."""

    def __init__(self, layer: passes.Convolution) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(layer.weight.flatten(1).float()), nn.Parameter(layer.bias.float())
        self.squashed = layer.squashed

    def forward(self, maps: Tensor) -> Tensor:
        sums = nn.functional.linear(maps.flatten(1) if maps.ndim > 2 else maps, self.weight, self.bias)
        return torch.tanh(sums) if self.squashed else sums


class _Output(RBF):
    """|g x - w|^2 = g^2 |x - w / g|^2: the last layer's gain is applied to a few distances, and not to 84 units."""

    def __init__(self, prototypes: Tensor, gain: float) -> None:
        super().__init__(prototypes / gain)
        self.gain, self.columns = gain, Columns()

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(self.columns(features) if features.ndim == 4 else features) * self.gain**2


class Chain(nn.Sequential):
    def __init__(self, network: Network, layers: list[passes.Convolution], vector_bits: int) -> None:
        super().__init__()
        shapes = {row.name: row.shape for row in network.table}
        size = network.table[0].shape[1:]  # of the maps that the next layer reads
        for layer in layers:
            # Along a line, every layer has many time steps.
            is_product = network.input_shape[2] != ANY and (not size or layer.weight.shape[2:] == size)
            self.add_module(layer.stage, _Product(layer) if is_product else _Convolution(layer, vector_bits // 32))
            size = tuple(side // count for side, count in zip(shapes[layer.stage][1:], layer.block, strict=False))
        output = _Output(network[-1].get_buffer("prototypes"), passes.gain_of(layers[-1]))
        self.add_module(network.table[-1].name, output)
