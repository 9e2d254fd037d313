"""A run as an ONNX graph: the tuned one that ships, and the plain one that it is measured against."""

import json
import math
from dataclasses import asdict, dataclass
from importlib.metadata import version

import onnx
import torch
from torch import Tensor, nn

from lenet import card, shipped
from lenet_export import passes
from lenet_export.lowering import lower
from lenet_training.layers import Squash
from lenet_training.runs import Run

OUTPUTS = (card.PROBABILITIES, card.DISTANCES)
STAGES_KEY = "lenet.stages"
_VECTOR = 8  # the fewest floats in a vector register


@dataclass(frozen=True)
class Tap:
    """Where a stage's output is in the graph: the value of that name, times `gain`, laid out in `block`s."""

    stage: str
    gain: float
    block: passes.Pair


class _Convolution(nn.Module):
    def __init__(self, layer: passes.Convolution) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(layer.weight.float()), nn.Parameter(layer.bias.float())
        self.stride = layer.stride

    def forward(self, maps: Tensor) -> Tensor:
        sums = nn.functional.conv2d(maps, self.weight, self.bias, self.stride)
        if len(self.bias) < _VECTOR:
            # ONNX Runtime pads channels to a whole vector. Flattened, it takes no tanh of the padding.
            return torch.tanh(sums.flatten(1)).reshape(-1, *sums.shape[1:])
        return torch.tanh(sums)


class _Product(nn.Module):
    """A convolution whose output has one place only, for which a matrix product is quicker."""

    def __init__(self, layer: passes.Convolution) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(layer.weight.flatten(1).float()), nn.Parameter(layer.bias.float())

    def forward(self, maps: Tensor) -> Tensor:
        return torch.tanh(nn.functional.linear(maps.flatten(1) if maps.ndim > 2 else maps, self.weight, self.bias))


class _Tuned(nn.Sequential):
    def __init__(self, run: Run, layers: list[passes.Convolution]) -> None:
        super().__init__()
        places = {layer.name: math.prod(layer.shape[1:]) for layer in run.card.layers}
        for layer in layers:
            self.add_module(layer.stage, _Product(layer) if places[layer.stage] == 1 else _Convolution(layer))
        self.add_module("output", run.network.get_submodule("output"))
        self.temperature = run.card.calibration.temperature

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        *stages, output = self
        values = [image.float()]
        for stage in stages:
            values.append(stage(values[-1]))
        distances = output(Squash.AMPLITUDE * values[-1])
        return torch.softmax(distances * (-1 / self.temperature), dim=1), distances, *values[1:]


class _Plain(nn.Module):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self.network, self.temperature = run.network, run.card.calibration.temperature

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        distances = self.network(image.float())
        return torch.softmax(distances * (-1 / self.temperature), dim=1), distances


def tuned_graph(run: Run) -> onnx.ModelProto:
    layers = passes.compute_in_blocks(passes.fold_constants(passes.as_convolutions(run.network)))
    # Exporting each stage as an output is what gives its value the stage's name, for `lenet verify` to find.
    model = lower(_Tuned(run, layers), run.card.input_shape, [*OUTPUTS, *(layer.stage for layer in layers)])
    model.graph.value_info.extend(model.graph.output[len(OUTPUTS) :])
    del model.graph.output[len(OUTPUTS) :]
    taps = [asdict(Tap(layer.stage, Squash.AMPLITUDE, layer.block)) for layer in layers]
    return _described(model, run, {STAGES_KEY: json.dumps(taps)})


def plain_graph(run: Run) -> onnx.ModelProto:
    """What `torch.onnx.export` makes of the network as it is, given only the two custom ops' translations."""
    return _described(lower(_Plain(run), run.card.input_shape, OUTPUTS), run, {})


def graph_of(run: Run) -> onnx.ModelProto:
    """For the shipped run, the very file that ships; for any other, what `lenet export` would write."""
    graph = onnx.load(shipped.MODEL)
    is_shipped = any(entry.value == run.card.to_json() for entry in graph.metadata_props)
    return graph if is_shipped else tuned_graph(run)


def taps_of(model: onnx.ModelProto) -> list[Tap]:
    found = [json.loads(entry.value) for entry in model.metadata_props if entry.key == STAGES_KEY]
    return [Tap(tap["stage"], tap["gain"], tuple(tap["block"])) for taps in found for tap in taps]


def _described(model: onnx.ModelProto, run: Run, more: dict[str, str]) -> onnx.ModelProto:
    model.producer_name, model.producer_version = "lenet-triton", version("lenet-triton")
    model.graph.name = "LeNet-5"
    onnx.helper.set_model_props(model, {card.KEY: run.card.to_json(), **more})
    return model
