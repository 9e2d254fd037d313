"""Triton's `onnxruntime` backend, in Python.

It serves the same repository as NVIDIA's C++ backend of that name, unchanged. The Triton binary that pip can install
comes without that one, and the image's has a runtime that is slow on a GPU whenever the input's shape changes.

It refuses at load what the C++ backend would refuse, so that what works in one works in the other.
"""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
import triton_python_backend_utils as triton

from lenet.model.repository import MOST_PIXELS
from lenet.model.vectors import for_this_processor
from lenet.workers import cores

_NEWEST_IR = 10  # of Triton 24.10's own ONNX Runtime
_IR_FIELD = 0x08  # an ONNX file starts with this byte, and then its IR version
_TYPES = {"tensor(uint8)": "TYPE_UINT8", "tensor(float)": "TYPE_FP32", "tensor(int64)": "TYPE_INT64"}
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_SEARCHES = ("EXHAUSTIVE", "HEURISTIC", "DEFAULT")  # as the parameter `cudnn_conv_algo_search` numbers them
# Pixels at a time. More fall out of a CPU's cache, and on a GPU they take up to 100 bytes each.
_SLICES = {_CPU: 128 * 32 * 32, _CUDA: 4096 * 32 * 32}
_WORTH_A_THREAD = 16 * 32 * 32  # pixels


def _check(kind: str, declared: list[dict[str, Any]], actual: list[Any]) -> None:
    tensors = {tensor.name: tensor for tensor in actual}
    for entry in declared:
        if (tensor := tensors.get(entry["name"])) is None:
            raise triton.TritonModelException(f"the config's {kind} '{entry['name']}' is not in the model")
        has = _TYPES.get(tensor.type, tensor.type), [side if isinstance(side, int) else -1 for side in tensor.shape]
        wanted = entry["data_type"], [-1, *map(int, entry["dims"])]
        if has != wanted:
            raise triton.TritonModelException(
                f"{kind} '{tensor.name}' is {has} in the model but {wanted} in the config"
            )


def _number(config: dict[str, Any], parameter: str) -> int:
    return int(config.get("parameters", {}).get(parameter, {}).get("string_value", 0))


def _cuda_options(config: dict[str, Any], device: str) -> dict[str, str]:
    """From where the C++ backend reads them."""
    options: dict[str, str] = {}
    accelerators = config.get("optimization", {}).get("execution_accelerators", {})
    for accelerator in accelerators.get("gpu_execution_accelerator", ()):
        if accelerator["name"] != "cuda":
            raise triton.TritonModelException(f"for {accelerator['name']}, build the image with ONNX_BACKEND=nvidia")
        options |= accelerator["parameters"]
    if limit := _number(config, "gpu_mem_limit"):
        options["gpu_mem_limit"] = str(limit)
    return options | {
        "device_id": device,
        "cudnn_conv_algo_search": _SEARCHES[_number(config, "cudnn_conv_algo_search")],
    }


def _failures(requests: list[Any], message: str, code: Any) -> list[Any]:
    return [triton.InferenceResponse(error=triton.TritonError(message, code)) for _ in requests]


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        name = config.get("default_model_filename") or "model.onnx"
        graph = Path(arguments["model_repository"], arguments["model_version"], name).read_bytes()
        if len(graph) > 1 and graph[0] == _IR_FIELD and graph[1] > _NEWEST_IR:
            raise triton.TritonModelException(f"the model has IR version {graph[1]}, and the newest allowed is 10")
        options = ort.SessionOptions()
        # The layers are too small to share among threads, so on a CPU each thread takes slices of its own.
        options.intra_op_num_threads = 1
        providers: list[Any]
        if arguments["model_instance_kind"] == "GPU":
            provider, threads = _CUDA, 1
            providers = [(_CUDA, _cuda_options(config, arguments["model_instance_device_id"])), _CPU]
        else:
            provider, threads = _CPU, _number(config, "intra_op_thread_count") or cores()
            providers, graph = [_CPU], for_this_processor(graph)
        self._session = ort.InferenceSession(graph, options, providers=providers, enable_fallback=False)
        if provider not in self._session.get_providers():  # without its libraries it is dropped with no error
            raise triton.TritonModelException("ONNX Runtime cannot use CUDA; build the image with ONNX_BACKEND=nvidia")
        _check("input", config["input"], self._session.get_inputs())
        _check("output", config["output"], self._session.get_outputs())
        self._threads, self._thread_count, self._slice = ThreadPoolExecutor(threads), threads, _SLICES[provider]
        (self._input,) = (entry["name"] for entry in config["input"])
        self._outputs = [entry["name"] for entry in config["output"]]

    def execute(self, requests: list[Any]) -> list[Any]:
        """Triton has checked the types and shapes, and merged those waiting requests whose images are of one size."""
        try:
            batches = [triton.get_input_tensor_by_name(request, self._input).as_numpy() for request in requests]
            # One image cannot be sliced, and a graph of format 1 has no limit of its own.
            if (pixels := math.prod(batches[0].shape[1:])) > MOST_PIXELS:
                return _failures(
                    requests, f"an image has at most {MOST_PIXELS:,} pixels", triton.TritonError.INVALID_ARG
                )
            outputs = self._run(batches[0] if len(batches) == 1 else np.concatenate(batches), pixels)
        except Exception as error:  # uncaught, it would send a traceback to every caller
            return _failures(requests, str(error), triton.TritonError.INTERNAL)
        replies, start = [], 0
        for batch in batches:
            share = (values[start : start + len(batch)] for values in outputs)
            replies.append(triton.InferenceResponse(list(map(triton.Tensor, self._outputs, share))))
            start += len(batch)
        return replies

    def _run(self, batch: Any, pixels: int) -> list[Any]:
        share = max(math.ceil(len(batch) / self._thread_count), _WORTH_A_THREAD // pixels)
        run, size = partial(self._session.run, self._outputs), max(min(share, self._slice // pixels), 1)
        if len(batch) <= size:
            return list(run({self._input: batch}))
        slices = [{self._input: batch[start : start + size]} for start in range(0, len(batch), size)]
        return list(map(np.concatenate, zip(*self._threads.map(run, slices), strict=True)))
