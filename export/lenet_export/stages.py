"""Finding the first stage at which a graph parts from its run."""

import copy

import numpy as np
import onnx
import torch

from lenet.arrays import Pixels
from lenet.model.card import INPUT
from lenet.runtime.embedded import open_session
from lenet_export.branches import variants
from lenet_export.graphs import taps_of
from lenet_export.passes import to_blocks
from lenet_training.runs import Run

# A stage has diverged when it is this many times further from the reference than PyTorch's own float32 is.
_BEYOND_ROUNDING = 10
_LEAST = 1e-5


def first_divergence(graph: onnx.ModelProto, run: Run, images: Pixels) -> str | None:
    """The stage's name, in any of the graph's layouts; or nothing if the graph does not say where its stages are."""
    found = {_first_divergence(variant, run, images) for variant in variants(graph)}
    return next((layer.name for layer in run.card.layers if layer.name in found), None)


@torch.no_grad()
def _first_divergence(opened: onnx.ModelProto, run: Run, images: Pixels) -> str | None:
    names = {name for node in opened.graph.node for name in node.output}
    taps, stages = [tap for tap in taps_of(opened) if tap.value in names], {tap.stage for tap in taps_of(opened)}
    if not taps or stages != {tap.stage for tap in taps if hasattr(run.network, tap.stage)}:
        return None
    opened.graph.output.extend(onnx.helper.make_empty_tensor_value_info(tap.value) for tap in taps)
    session = open_session(opened.SerializeToString(), "cpu", "the graph")
    values = session.run([tap.value for tap in taps], {INPUT: images})

    pixels = torch.tensor(images)
    exact = dict(copy.deepcopy(run.network).double().stages(pixels.double()))
    rounded = dict(run.network.stages(pixels.float()))
    for tap, value in zip(taps, values, strict=True):
        expected = exact[tap.stage] if tap.block == (1, 1) else to_blocks(exact[tap.stage], tap.block)
        if value.ndim == 4 and expected.ndim == 3:  # the graph keeps a line's time steps last until the output
            expected = expected.transpose(1, 2)
        allowed = max(_LEAST, _BEYOND_ROUNDING * float((exact[tap.stage] - rounded[tap.stage]).abs().max()))
        if (
            value.size != expected.numel()
            or not np.abs(tap.gain * value.ravel() - expected.numpy().ravel()).max() <= allowed
        ):
            return tap.stage
    return run.card.layers[-1].name
