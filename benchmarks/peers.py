"""Every way of running the shipped network that ours is measured against. Each takes uint8 and gives distances."""

import copy
import importlib.util
import shutil
import sys
from collections.abc import Callable
from typing import Any

import torch

from lenet import Client
from lenet.arrays import Floats, Pixels
from lenet.model import shipped
from lenet.model.card import DISTANCES, INPUT
from lenet.runtime.embedded import open_session
from lenet_training.devices import torch_device
from lenet_training.inference import named_outputs
from lenet_training.runs import Run

Peer = Callable[[Pixels], Floats]
OURS, CLIENT, PLAIN = "ours, the ONNX file", "ours, `Client.infer`", "plain export, ONNX Runtime"


def on_onnx_runtime(graph: bytes, device: str, threads: int) -> Peer:
    session = open_session(graph, device, "the graph", threads)
    return lambda batch: session.run([DISTANCES], {INPUT: batch})[0]


def _on_openvino(graph: bytes, threads: int) -> Peer:
    # Importing its converter, which is not needed here, reports usage to Intel. The package does without it.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    # By default it computes in bfloat16 where the CPU has that, which is far outside parity.
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    request = core.compile_model(core.read_model(graph), "CPU", settings).create_infer_request()
    return lambda batch: request.infer(batch, share_inputs=True, share_outputs=True)[1]


def _on_pytorch(run: Run, device: str, *, compiled: bool) -> Peer:
    where = torch_device(device)
    network = copy.deepcopy(run.network).to(where)

    def forward(pixels: torch.Tensor) -> dict[str, torch.Tensor]:
        return named_outputs(network(pixels.float()), run.card.calibration.temperature, distances=True)

    call: Any = torch.compile(forward, dynamic=False) if compiled else forward
    return torch.inference_mode()(lambda batch: call(torch.from_numpy(batch).to(where))[DISTANCES].cpu().numpy())


def peers(run: Run, plain: bytes, client: Client, threads: int, *, slow_ones: bool) -> dict[str, Peer | None]:
    """On the client's device. None stands for one that is not run: it is not installed, or takes long to set up."""
    device = client.device
    torch.set_num_threads(threads)
    torch.compiler.reset()
    has_openvino = device == "cpu" and importlib.util.find_spec("openvino") is not None
    return {
        OURS: on_onnx_runtime(shipped.MODEL.read_bytes(), device, threads),
        CLIENT: lambda batch: client.infer(batch)[DISTANCES],
        PLAIN: on_onnx_runtime(plain, device, threads),
        "plain export, OpenVINO": _on_openvino(plain, threads) if slow_ones and has_openvino else None,
        "PyTorch eager": _on_pytorch(run, device, compiled=False),
        "`torch.compile`": _on_pytorch(run, device, compiled=True) if slow_ones and shutil.which("c++") else None,
    }
