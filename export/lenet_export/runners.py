"""Every way of running a model, behind one contract, so that they can be compared."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator

from lenet import Client, ModelCard
from lenet.arrays import Outputs, Pixels
from lenet.model.card import INPUT
from lenet.runtime.address import is_url
from lenet.runtime.embedded import open_session
from lenet_training.devices import torch_device
from lenet_training.inference import outputs_of
from lenet_training.runs import Run


@dataclass(frozen=True)
class Runner:
    run: Callable[[Pixels], Outputs]
    device: str
    graph: onnx.ModelProto | None = None  # where its stages can be looked into
    card: ModelCard | None = None  # where it brings its own
    most_images: int | None = None  # where it is too slow for all


def pytorch(run: Run, device: str, dtype: torch.dtype = torch.float32) -> Runner:
    network = copy.deepcopy(run.network).to(torch_device(device), dtype)
    return Runner(lambda batch: outputs_of(network, batch, run.card.calibration.temperature), device)


def _named(session: Any, graph: onnx.ModelProto, batch: Pixels) -> Outputs:
    return dict(zip((output.name for output in graph.graph.output), session.run(None, {INPUT: batch}), strict=True))


def onnx_reference(graph: onnx.ModelProto) -> Runner:
    """ONNX's own evaluator, in NumPy: what the standard says that the graph means."""
    evaluator: Any = ReferenceEvaluator(graph)
    # Its sigmoid works out both branches, and the one that it does not take may overflow.
    run = np.errstate(over="ignore", invalid="ignore")(partial(_named, evaluator, graph))
    return Runner(run, "cpu", graph, most_images=64)


def onnx_runtime(graph: onnx.ModelProto, device: str) -> Runner:
    session = open_session(graph.SerializeToString(), device, "the exported graph")
    return Runner(partial(_named, session, graph), device, graph)


def through_client(client: Client, target: str) -> Runner:
    return Runner(client.pinned().infer, client.device, None if is_url(target) else onnx.load(target), client.card)
