"""LeNet-5, as LeCun, Bottou, Bengio and Haffner describe it in 1998."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from lenet_training.layers import RBF, Scale, SparseConv2d, Squash, Subsample
from lenet_training.prototypes import prototypes_for

# Table I of the paper: the S2 maps that each of the 16 C3 maps reads.
C3_TABLE = (
    (0, 1, 2), (1, 2, 3), (2, 3, 4), (3, 4, 5), (0, 4, 5), (0, 1, 5),
    (0, 1, 2, 3), (1, 2, 3, 4), (2, 3, 4, 5), (0, 3, 4, 5), (0, 1, 4, 5), (0, 1, 2, 5),
    (0, 1, 3, 4), (1, 2, 4, 5), (0, 2, 3, 5),
    (0, 1, 2, 3, 4, 5),
)  # fmt: skip


def squashed(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(**layers, squash=Squash()))


class LeNet5(nn.Sequential):
    """Pixels [N, 1, 32, 32], from 0 to 255 with ink bright, to distances [N, classes]. Each child is one stage."""

    def __init__(self, labels: Sequence[str]) -> None:
        stages = OrderedDict(
            input=Scale(),
            C1=squashed(sum=nn.Conv2d(1, 6, 5)),
            S2=squashed(sum=Subsample(6)),
            C3=squashed(sum=SparseConv2d(C3_TABLE, 5)),
            S4=squashed(sum=Subsample(16)),
            C5=squashed(sum=nn.Conv2d(16, 120, 5)),
            F6=squashed(flatten=nn.Flatten(), sum=nn.Linear(120, 84)),
            output=RBF(prototypes_for(labels)),
        )
        super().__init__(stages)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear | SparseConv2d):
                _initialise(layer.weight, fan_in(layer))

    def stages(self, pixels: Tensor) -> Iterator[tuple[str, Tensor]]:
        """The name and the output of each stage in turn."""
        values = pixels
        for name, stage in self.named_children():
            values = stage(values)
            yield name, values


def fan_in(layer: nn.Conv2d | nn.Linear | SparseConv2d) -> float:
    """How many inputs one unit of the layer reads; for C3, whose maps differ, the mean."""
    return layer.weight.numel() / len(layer.table if isinstance(layer, SparseConv2d) else layer.weight)


def _initialise(weight: Tensor, inputs: float) -> None:
    """Weights of variance 1 / fan-in keep every sum in the range where f is neither linear nor flat."""
    bound = (3 / inputs) ** 0.5
    with torch.no_grad():
        weight.uniform_(-bound, bound)
