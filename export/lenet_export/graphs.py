"""A run as an ONNX graph: the tuned one that ships, and the plain one that it is measured against."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib.metadata import version

import onnx
from torch import Tensor, nn

from lenet.model import card, seal, shipped
from lenet_export import passes
from lenet_export.batch_norm import fold_batch_norm
from lenet_export.chain import Chain
from lenet_export.lowering import lower
from lenet_training.inference import named_outputs
from lenet_training.layers import Jitter
from lenet_training.network import Network
from lenet_training.runs import Run

STAGES_KEY = "lenet.stages"


@dataclass(frozen=True)
class Tap:
    """Where a stage's output is in the graph: the value of that name, times `gain`, laid out in `block`s."""

    stage: str
    value: str
    gain: float = 1.0
    block: passes.Pair = (1, 1)


class _Graph(nn.Module):
    """Takes uint8, and gives the model's outputs and then those of the stages in `taps`."""

    def __init__(self, network: Network | Chain, run: Run, taps: list[Tap]) -> None:
        super().__init__()
        for name, stage in network.named_children():  # so that the graph's tensors have the layers' names
            self.add_module(name, stage)
        self._tapped, self._temperature = [tap.stage for tap in taps], run.card.calibration.temperature
        self._distances = run.network.gives_distances

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        values, stages = image.float(), {}
        for name, stage in self.named_children():
            values = stages[name] = stage(values)
        outputs = named_outputs(values, self._temperature, distances=self._distances)
        return *outputs.values(), *(stages[name] for name in self._tapped)


def tuned_graph(run: Run, vector_bits: int = passes.VECTOR_BITS[0]) -> onnx.ModelProto:
    if (layers := passes.as_convolutions(run.network)) is None:
        folded, changed = fold_batch_norm(run.network)
        return _lowered(folded, run, [Tap(name, f"{name}.out") for name in _computing(folded) if name not in changed])
    layers = passes.fuse_subsampling(passes.fold_constants(layers))
    layers = passes.compute_in_blocks(layers, passes.blocks_for(layers, vector_bits))
    taps = [Tap(layer.stage, f"{layer.stage}.out", passes.gain_of(layer), layer.block) for layer in layers]
    return _lowered(Chain(run.network, layers, vector_bits), run, taps)


def plain_graph(run: Run) -> onnx.ModelProto:
    """What `torch.onnx.export` makes of the network as it is, given only the two custom ops' translations."""
    return _lowered(run.network, run, [])


def _computing(network: Network) -> Iterator[str]:
    """The stages before the last that do anything at inference."""
    *stages, _ = network.named_children()
    return (name for name, stage in stages if not isinstance(stage, nn.Dropout | Jitter))


def _lowered(network: Network | Chain, run: Run, taps: list[Tap]) -> onnx.ModelProto:
    # Exporting a stage as an output is what gives its value a name, for `lenet verify` to find.
    outputs = run.card.outputs
    model = lower(_Graph(network, run, taps), run.card.input_shape, [*outputs, *(tap.value for tap in taps)])
    model.graph.value_info.extend(model.graph.output[len(outputs) :])
    del model.graph.output[len(outputs) :]
    model.producer_name, model.producer_version = seal.PRODUCER, version("lenet-triton")
    model.graph.name = "LeNet-5"
    stages = {STAGES_KEY: json.dumps(list(map(asdict, taps)))} if taps else {}
    onnx.helper.set_model_props(model, {card.KEY: run.card.to_json(), **stages, seal.KEY: seal.UNSEALED})
    return onnx.load_from_string(seal.sealed(model.SerializeToString()))


def graph_of(run: Run) -> onnx.ModelProto:
    """For a shipped run, the very file that ships; for any other, what `lenet export` would write."""
    for graph in map(onnx.load, (shipped.MODEL, shipped.FIELD_MODEL, shipped.CHARACTER_FINDER, shipped.LINE_FINDER)):
        if any(entry.value == run.card.to_json() for entry in graph.metadata_props):
            return graph
    return tuned_graph(run)


def taps_of(model: onnx.ModelProto) -> list[Tap]:
    """Without a `value`, that has the stage's own name."""
    found = [tap for entry in model.metadata_props if entry.key == STAGES_KEY for tap in json.loads(entry.value)]
    return [Tap(tap["stage"], tap.get("value", tap["stage"]), tap["gain"], tuple(tap["block"])) for tap in found]
