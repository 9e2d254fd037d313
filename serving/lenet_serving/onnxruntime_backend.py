"""Triton's `onnxruntime` backend, in Python and for the CPU.

The Triton binary that pip can install comes without NVIDIA's C++ backend of that name. With this file in its place,
it serves the same repository unchanged. It runs inside Triton, in an environment of its own, and imports nothing of
this project. It refuses at load what the C++ backend would refuse, so that what works here works in the container.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
import triton_python_backend_utils as triton

_NEWEST_IR = 10  # of Triton 24.10's own ONNX Runtime
_IR_FIELD = 0x08  # an ONNX file starts with this byte, and then its IR version
_TYPES = {"tensor(uint8)": "TYPE_UINT8", "tensor(float)": "TYPE_FP32"}
_SLICE = 128 * 32  # columns of images at a time; more fall out of the CPU's cache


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


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        name = config.get("default_model_filename") or "model.onnx"
        graph = Path(arguments["model_repository"], arguments["model_version"], name).read_bytes()
        if len(graph) > 1 and graph[0] == _IR_FIELD and graph[1] > _NEWEST_IR:
            raise triton.TritonModelException(f"the model has IR version {graph[1]}, and the newest allowed is 10")
        options = ort.SessionOptions()
        # The layers are too small to share among threads, so each thread takes slices of its own.
        options.intra_op_num_threads = 1
        threads = config.get("parameters", {}).get("intra_op_thread_count", {}).get("string_value", 0)
        self._threads = ThreadPoolExecutor(int(threads) or len(os.sched_getaffinity(0)))
        self._session = ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        _check("input", config["input"], self._session.get_inputs())
        _check("output", config["output"], self._session.get_outputs())
        (self._input,) = (entry["name"] for entry in config["input"])
        self._outputs = [entry["name"] for entry in config["output"]]

    def execute(self, requests: list[Any]) -> list[Any]:
        """Triton has checked the types and shapes, and merged the requests that were waiting."""
        try:
            batches = [triton.get_input_tensor_by_name(request, self._input).as_numpy() for request in requests]
            merged = np.concatenate(batches)
            size = max(_SLICE // merged.shape[-1], 1)
            slices = [{self._input: merged[start : start + size]} for start in range(0, len(merged), size)]
            parts = list(
                (self._threads.map if len(slices) > 1 else map)(partial(self._session.run, self._outputs), slices)
            )
        except Exception as error:  # uncaught, it would send a traceback to every caller
            return [triton.InferenceResponse(error=triton.TritonError(str(error))) for _ in requests]
        ends = np.cumsum([len(batch) for batch in batches])[:-1]
        shares = [np.split(np.concatenate(output), ends) for output in zip(*parts, strict=True)]
        return [
            triton.InferenceResponse(
                [triton.Tensor(name, values) for name, values in zip(self._outputs, share, strict=True)]
            )
            for share in zip(*shares, strict=True)
        ]
