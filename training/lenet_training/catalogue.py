"""The kinds of layer that a recipe may name.

A kind is one class here: its fields are its keys in the recipe, and `build` makes its module. Counting, training,
export and serving need nothing more, as long as `torch.onnx.export` can translate that module.
"""

import math
import operator
from collections import OrderedDict
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat
from torch import nn

from lenet.model.card import Layer
from lenet_training import layers, prototypes

Shape = tuple[int, ...]  # of one image's values: [maps, height, width], [units], or [time steps, units]
Side = Annotated[int, Field(ge=1, le=64)]
Window = Side | Annotated[list[Side], Field(min_length=2, max_length=2)]  # square, or [height, width]
Margin = Annotated[int, Field(ge=0, le=32)]
Count = Annotated[int, Field(ge=1, le=8192)] | Literal["classes"]
Activation = Literal["sigmoid", "scaled_tanh", "relu", "leaky_relu", "prelu", "softplus"]

# Table I of the paper: the S2 maps that each of the 16 C3 maps reads.
C3_TABLE = [
    [0, 1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 5], [0, 4, 5], [0, 1, 5],
    [0, 1, 2, 3], [1, 2, 3, 4], [2, 3, 4, 5], [0, 3, 4, 5], [0, 1, 4, 5], [0, 1, 2, 5],
    [0, 1, 3, 4], [1, 2, 4, 5], [0, 2, 3, 5],
    [0, 1, 2, 3, 4, 5],
]  # fmt: skip


class Section(BaseModel):
    """A table of a recipe."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class MisfitError(Exception):
    """A layer cannot take what the one before it gives."""


class Part(Section):
    kind: str
    name: Annotated[str, Field(pattern=r"^[A-Za-z]\w{0,31}$")] | None = None  # by default its kind and number
    then: Activation | None = None  # an activation that counts as a part of this layer

    takes_maps: ClassVar[bool] = True  # as opposed to any shape
    takes_pixels: ClassVar[bool] = False  # from 0 to 255, so that it must come before all that changes them
    takes_any_width: ClassVar[bool] = True

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        raise NotImplementedError

    def connections(self, module: nn.Module, output: Shape) -> int:
        """Every parameter is used once at every position. As in the paper, a bias counts as a connection."""
        positions = math.prod(output[1:] if len(output) == 3 else output[:-1])
        return positions * sum(parameter.numel() for parameter in module.parameters())

    def stage(self, name: str, shape: Shape, labels: Sequence[str]) -> tuple[nn.Module, Layer]:
        """Its module, or with an activation the pair `sum` and `squash`; and its row in the card."""
        core = stage = self.build(shape, labels)
        with torch.no_grad():
            shape = tuple(core.eval()(torch.zeros(1, *shape)).shape[1:])
        if self.then:
            stage = nn.Sequential(OrderedDict(sum=core, squash=activation(self.then, shape)))
        parameters = sum(parameter.numel() for parameter in stage.parameters())
        return stage, Layer(name, type(core).__name__, shape, parameters, self.connections(core, shape))


def _pair(window: Window) -> tuple[int, int]:
    return (window, window) if isinstance(window, int) else (window[0], window[1])


def _fitting(window: Window, shape: Shape, padding: Window = 0, dilation: Window = 1) -> tuple[int, int]:
    height, width = size = _pair(window)
    sides = zip(size, shape[1:], _pair(padding), _pair(dilation), strict=True)
    if any(step * (length - 1) >= room + 2 * added for length, room, added, step in sides):
        raise MisfitError(f"its window of {height}x{width} is larger than that")
    return height, width


def written(shape: Shape) -> str:
    return "x".join(map(str, shape))


def _counted(count: Count, labels: Sequence[str]) -> int:
    return len(labels) if count == "classes" else count


class Crop(Part):
    kind: Literal["crop"]
    size: Side
    takes_pixels, takes_any_width = True, False

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        return layers.Crop(_fitting(self.size, shape)[0])


class ColourJitter(Part):
    kind: Literal["colour_jitter"]
    amount: PositiveFloat = 20
    takes_pixels = True

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        if shape[0] != 3:
            raise MisfitError('it needs three channels, from preprocessing = "colour"')
        return layers.Jitter(self.amount)


class Scaling(Part):
    kind: Literal["scaling"]
    rule: Literal["mean", "paper"] = "mean"
    takes_pixels = True

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        return layers.Scale() if self.rule == "paper" else layers.Centre(shape[0])


class Convolution(Part):
    kind: Literal["convolution"]
    maps: Count
    size: Window
    stride: Window = 1
    padding: Margin | Annotated[list[Margin], Field(min_length=2, max_length=2)] = 0
    dilation: Window = 1

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        size, maps = _fitting(self.size, shape, self.padding, self.dilation), _counted(self.maps, labels)
        return nn.Conv2d(shape[0], maps, size, _pair(self.stride), _pair(self.padding), _pair(self.dilation))


class SparseConvolution(Part):
    kind: Literal["sparse_convolution"]
    size: Side
    reads: Annotated[list[Annotated[list[int], Field(min_length=1)]], Field(min_length=1)] = C3_TABLE

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        if (read := {number for row in self.reads for number in row}) != set(range(shape[0])):
            raise MisfitError(f"`reads` must name each of those maps from 0 on, and it names {sorted(read)}")
        return layers.SparseConv2d(shape[0], self.reads, _fitting(self.size, shape)[0])


class Cccp(Part):
    """Cascaded cross-channel parametric pooling (Lin, Chen and Yan, 2013), which is a 1x1 convolution."""

    kind: Literal["cccp"]
    maps: Count

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        return nn.Conv2d(shape[0], _counted(self.maps, labels), 1)


class Subsampling(Part):
    kind: Literal["subsampling"]

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        _fitting(2, shape)
        return layers.Subsample(shape[0])

    def connections(self, module: nn.Module, output: Shape) -> int:
        return (4 + 1) * math.prod(output)


class Pooling(Part):
    kind: Literal["max_pooling", "mean_pooling"]
    size: Window
    stride: Window | None = None  # by default the size

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        pool = nn.MaxPool2d if self.kind == "max_pooling" else nn.AvgPool2d
        return pool(_fitting(self.size, shape), _pair(self.stride or self.size))


class GlobalPooling(Part):
    kind: Literal["global_pooling"]
    takes_any_width = False

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        return layers.GlobalMeanPool()


class GlobalMaxPooling(Part):
    kind: Literal["global_max_pooling"]

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        return layers.GlobalMaxPool()


class Upsampling(Part):
    kind: Literal["upsampling"]

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        return nn.Upsample(scale_factor=2)


class Residual(Part):
    kind: Literal["residual"]
    layers: Annotated[list["AnyPart"], Field(min_length=1, max_length=50)]

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        branch, within = nn.Sequential(), shape
        for number, part in enumerate(self.layers, 1):
            try:
                if len(within) != 3 or part.takes_pixels or not part.takes_any_width:
                    raise MisfitError("it must take and give maps of any size")
                stage, row = part.stage("", within, labels)
            except MisfitError as error:
                raise MisfitError(f"its layer {number} ({part.kind}) gets {written(within)}, and {error}") from None
            branch.append(stage)
            within = row.shape
        if within not in (shape, (shape[0], 1, 1)):
            raise MisfitError(f"its layers give {written(within)}, which cannot be added to that")
        return layers.Residual(branch)

    def connections(self, module: nn.Module, output: Shape) -> int:
        """Counted on the way through, since the layers within work on maps of other sizes."""
        counts = []

        def count(layer: nn.Module, _: object, maps: torch.Tensor) -> None:
            counts.append(maps[0, 0].numel() * sum(own.numel() for own in layer.parameters(recurse=False)))

        hooks = [layer.register_forward_hook(count) for layer in module.modules()]
        with torch.no_grad():
            module(torch.zeros(1, *output))
        for hook in hooks:
            hook.remove()
        return sum(counts)


class LocalResponseNormalisation(Part):
    """x / (k + alpha * the sum of squares over n neighbouring channels) ^ beta"""

    kind: Literal["local_response_normalisation"]
    k: PositiveFloat = 2
    n: Side = 5
    alpha: NonNegativeFloat = 1e-4
    beta: NonNegativeFloat = 0.75

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        return nn.LocalResponseNorm(self.n, self.n * self.alpha, self.beta, self.k)  # PyTorch divides alpha by n


class BatchNormalisation(Part):
    kind: Literal["batch_normalisation"]
    takes_maps = False

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        if len(shape) == 2:
            raise MisfitError("it must come before `columns`")
        return (nn.BatchNorm2d if len(shape) == 3 else nn.BatchNorm1d)(shape[0])


def activation(kind: Activation, shape: Shape) -> nn.Module:
    if kind == "prelu":
        return nn.PReLU(1 if len(shape) == 2 else shape[0])
    fixed = {
        "sigmoid": nn.Sigmoid,
        "scaled_tanh": layers.Squash,
        "relu": nn.ReLU,
        "leaky_relu": nn.LeakyReLU,  # of slope 0.01
        "softplus": nn.Softplus,
    }
    module: nn.Module = fixed[kind]()
    return module


class LoneActivation(Part):
    kind: Activation
    takes_maps = False

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        return activation(self.kind, shape)


class Dropout(Part):
    kind: Literal["dropout"]
    p: Annotated[float, Field(ge=0, lt=1)] = 0.5
    takes_maps = False

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        return nn.Dropout(self.p)


class FullyConnected(Part):
    kind: Literal["fully_connected"]
    units: Count
    takes_maps, takes_any_width = False, False

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        return layers.Linear(math.prod(shape) if len(shape) == 3 else shape[-1], _counted(self.units, labels))


class Columns(Part):
    kind: Literal["columns"]

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        return layers.Columns()


class Rbf(Part):
    kind: Literal["rbf"]
    takes_maps = False

    def build(self, shape: Shape, labels: Sequence[str]) -> nn.Module:
        if len(shape) == 3 or shape[-1] != prototypes.WIDTH * prototypes.HEIGHT:
            raise MisfitError("it needs 84 units, one for each pixel of a prototype")
        return layers.RBF(prototypes.prototypes_for(labels))

    def connections(self, module: nn.Module, output: Shape) -> int:
        return math.prod(output) * prototypes.WIDTH * prototypes.HEIGHT


if TYPE_CHECKING:
    AnyPart = Part
else:
    AnyPart = Annotated[reduce(operator.or_, Part.__subclasses__()), Field(discriminator="kind")]
    Residual.model_rebuild()
