"""ONNX Runtime in this process."""

import contextlib
import ctypes
import hashlib
import io
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenet.arrays import Outputs, Pixels
from lenet.errors import DeviceError, ModelError, one_line
from lenet.model import card, seal
from lenet.model.preprocessing import SIDE
from lenet.model.vectors import for_this_processor
from lenet.runtime.base import Deadline, Model, Settings
from lenet.workers import cores

# Official builds of ONNX Runtime report usage to Microsoft unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime as ort

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# TF32 keeps 10 bits of each factor, which breaks parity. The exhaustive search stalls on each new batch size.
_CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
# On a CPU a larger batch falls out of the cache; a GPU wants all it can get.
_BATCH_SIZES = {"cpu": 128, "cuda": 4096}
_ONLY_FATAL = 4


def open_session(
    model: bytes, device: str, origin: object, threads: int = 0, *, profile: Path | None = None
) -> ort.InferenceSession:
    """A session on `device`; for `auto`, on CUDA if that works and else on the CPU. 0 threads is one for each core.

    With `profile`, the runtime records every node in a file whose name starts so.
    """
    options = ort.SessionOptions()
    options.log_severity_level = _ONLY_FATAL  # failures are raised, and need not be printed as well
    options.intra_op_num_threads = threads
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, str(profile)
    if device != "cpu":
        try:
            return _open_on_cuda(model, options)
        except DeviceError:
            if device == "cuda":
                raise
    try:
        return ort.InferenceSession(for_this_processor(model), options, providers=[_CPU], enable_fallback=False)
    except Exception as error:  # the runtime's errors have no common base
        raise ModelError(f"{origin} is not a usable ONNX model ({one_line(error)}); export it again") from error


def _open_on_cuda(model: bytes, options: ort.SessionOptions) -> ort.InferenceSession:
    def unavailable(cause: str) -> DeviceError:
        return DeviceError(f"CUDA cannot be used: {cause}, or choose the device `cpu`")

    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise unavailable("no NVIDIA driver was found; install one") from None
    if _CUDA not in ort.get_available_providers():
        raise unavailable("this is the CPU build of ONNX Runtime; replace it with onnxruntime-gpu")
    try:
        # The runtime prints its complaints to standard output, where results go.
        with contextlib.redirect_stdout(io.StringIO()):
            ort.preload_dlls()
            providers = [(_CUDA, _CUDA_OPTIONS), _CPU]
            session = ort.InferenceSession(model, options, providers=providers, enable_fallback=False)
            # cuDNN is loaded only by the first convolution, so only a run shows that it is there.
            session.run(None, {one.name: _zeros(one) for one in session.get_inputs()})
    except Exception as error:
        raise unavailable(f"{one_line(error)}; check the driver with nvidia-smi, install the `gpu` extra") from error
    # Without its libraries the provider is dropped with no error.
    if _CUDA not in session.get_providers():
        raise unavailable("its libraries did not load; install this package's `gpu` extra")
    return session


def _zeros(like: ort.NodeArg) -> NDArray[Any]:
    shape = [side if isinstance(side, int) else SIDE for side in like.shape]
    return np.zeros(shape, np.uint8 if like.type == "tensor(uint8)" else np.float32)


def read_model(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(
            f"cannot read the model {path}: {error.strerror}; give an .onnx file made by `lenet export`, "
            "a run folder, or a URL such as grpc://localhost:8001"
        ) from error


class EmbeddedBackend:
    def __init__(self, path: Path, settings: Settings) -> None:
        graph = read_model(path)
        self._session = open_session(graph, settings.device, path, threads=1)
        self._outputs = [output.name for output in self._session.get_outputs()]
        about = self._session.get_modelmeta()
        its_card = seal.card_of(graph, about.custom_metadata_map, about.producer_name, path)
        digest = None if seal.KEY in about.custom_metadata_map else hashlib.sha256(graph).hexdigest()
        device = "cuda" if _CUDA in self._session.get_providers() else "cpu"
        size = _BATCH_SIZES[device]
        self.model = Model(its_card, device, str(path.absolute()), "", size, size * SIDE, digest)
        # The layers are too small to share among threads, so each core takes batches of its own.
        self.in_flight = settings.threads or (cores() if device == "cpu" else 2)

    def run(self, batch: Pixels, deadline: Deadline, only: Model | None) -> tuple[Outputs, Model]:
        try:
            outputs = self._session.run(None, {card.INPUT: batch})
        except Exception as error:
            raise ModelError(f"{self.model.target} failed on {self.model.device}: {one_line(error)}") from error
        return dict(zip(self._outputs, outputs, strict=True)), self.model

    def close(self) -> None:
        """The session's memory goes with this object."""
