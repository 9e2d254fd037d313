"""A run as an ONNX graph: the tuned one that ships, and the plain one that it is measured against."""

import json
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib.metadata import version
from itertools import islice

import onnx
from torch import Tensor, nn

from lenet.model import card, seal, shipped
from lenet.model.vectors import NARROW, WIDE
from lenet_export import branches, passes
from lenet_export.batch_norm import fold_batch_norm
from lenet_export.chain import Chain
from lenet_export.lowering import lower
from lenet_training.inference import named_outputs
from lenet_training.layers import Jitter
from lenet_training.network import Network
from lenet_training.runs import Run

STAGES_KEY = "lenet.stages"
_WIDE = "_wide"  # which no layer can be called


@dataclass(frozen=True)
class Tap:
    """Where a stage's output is in the graph: the value of that name, times `gain`, laid out in `block`s."""

    stage: str
    value: str
    gain: float = 1.0
    block: passes.Pair = (1, 1)


class _Graph(nn.Module):
    """Takes uint8, and gives the model's outputs and then those of the stages in `taps`. `wide` is the network's first
    stages in their other layout.
    """

    def __init__(self, network: Network | Chain, run: Run, taps: list[Tap], wide: nn.Sequential) -> None:
        super().__init__()
        for name, stage in network.named_children():  # so that the graph's tensors have the layers' names
            self.add_module(name, stage)
        self.add_module(_WIDE, wide)
        self._chains = {"": list(network.named_children()), f"{_WIDE}.": list(wide.named_children())}
        self._tapped, self._temperature = [tap.value for tap in taps], run.card.calibration.temperature
        self._last, self._distances = run.card.layers[-1].name, run.network.gives_distances

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        pixels, found = image.float(), {}
        for prefix, stages in self._chains.items():
            values = pixels
            for name, stage in stages:
                values = found[f"{prefix}{name}.out"] = stage(values)
        outputs = named_outputs(found[f"{self._last}.out"], self._temperature, distances=self._distances)
        return *outputs.values(), *(found[value] for value in self._tapped)


def tuned_graph(run: Run) -> onnx.ModelProto:
    if (layers := passes.as_convolutions(run.network)) is None:
        folded, changed = fold_batch_norm(run.network)
        return _lowered(folded, run, [Tap(name, f"{name}.out") for name in _computing(folded) if name not in changed])
    layers = passes.fuse_subsampling(passes.fold_constants(layers))
    narrow, wide = (passes.compute_in_blocks(layers, passes.blocks_for(layers, bits)) for bits in (NARROW, WIDE))
    # The two differ as far as the last layer that reads blocks.
    differ = [
        number + 2 for number, pair in enumerate(zip(narrow, wide, strict=True)) if pair[0].block != pair[1].block
    ]
    if not differ:
        return _lowered(Chain(run.network, wide, WIDE), run, _taps(wide))
    front = OrderedDict(islice(Chain(run.network, wide, WIDE).named_children(), differ[-1]))
    return _lowered(
        Chain(run.network, narrow, NARROW), run, _taps(wide[: len(front)], f"{_WIDE}.") + _taps(narrow), front
    )


def _taps(layers: list[passes.Convolution], prefix: str = "") -> list[Tap]:
    return [Tap(layer.stage, f"{prefix}{layer.stage}.out", passes.gain_of(layer), layer.block) for layer in layers]


def plain_graph(run: Run) -> onnx.ModelProto:
    """What `torch.onnx.export` makes of the network as it is, given only the two custom ops' translations."""
    return _lowered(run.network, run, [])


def _computing(network: Network) -> Iterator[str]:
    """The stages before the last that do anything at inference."""
    *stages, _ = network.named_children()
    return (name for name, stage in stages if not isinstance(stage, nn.Dropout | Jitter))


def _lowered(
    network: Network | Chain, run: Run, taps: list[Tap], wide: OrderedDict[str, nn.Module] | None = None
) -> onnx.ModelProto:
    # Exporting a stage as an output is what gives its value a name, for `lenet verify` to find.
    outputs = run.card.outputs
    module = _Graph(network, run, taps, nn.Sequential(wide or OrderedDict()))
    model = lower(module, run.card.input_shape, [*outputs, *(tap.value for tap in taps)])
    model.graph.value_info.extend(model.graph.output[len(outputs) :])
    del model.graph.output[len(outputs) :]
    if wide:
        last = next(reversed(wide))
        branches.join(model.graph, f"{last}.out", f"{_WIDE}.{last}.out")
    model.producer_name, model.producer_version = seal.PRODUCER, version("lenet-triton")
    model.graph.name = "LeNet-5"
    stages = {STAGES_KEY: json.dumps(list(map(asdict, taps)))} if taps else {}
    onnx.helper.set_model_props(model, {card.KEY: run.card.to_json(), **stages, seal.KEY: seal.UNSEALED})
    return onnx.load_from_string(seal.sealed(model.SerializeToString()))


def graph_of(run: Run) -> onnx.ModelProto:
    """For a shipped run, the very file that ships; for any other, what `lenet export` would write."""
    for graph in map(onnx.load, (shipped.MODEL, shipped.FIELD_MODEL, *shipped.FINDERS)):
        if any(entry.value == run.card.to_json() for entry in graph.metadata_props):
            return graph
    return tuned_graph(run)


def taps_of(model: onnx.ModelProto) -> list[Tap]:
    """Without a `value`, that has the stage's own name."""
    found = [tap for entry in model.metadata_props if entry.key == STAGES_KEY for tap in json.loads(entry.value)]
    return [Tap(tap["stage"], tap.get("value", tap["stage"]), tap["gain"], tuple(tap["block"])) for tap in found]
