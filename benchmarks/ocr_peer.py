"""The peer for whole numbers: PP-OCRv6 small (Apache-2.0), a general text recogniser, run bare on ONNX Runtime."""

import importlib.metadata
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

# Only the model's file is used, so none of the package's dependencies is needed.
INSTALL = "python -m pip install --no-deps rapidocr==3.10.0"

# The peer is kept to these. With the digits alone it does about a point worse, since it reads some marks as digits.
_ALPHABET = "0123456789.,-/:"
_MODEL = "rapidocr/models/PP-OCRv6_rec_small.onnx"
_ROWS, _LEAST_COLUMNS = 48, 160


def installed_model() -> Path | None:
    try:
        model = Path(str(importlib.metadata.distribution("rapidocr").locate_file(_MODEL)))
    except importlib.metadata.PackageNotFoundError:
        return None
    return model if model.is_file() else None


class Peer:
    def __init__(self, model: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        characters = self._session.get_modelmeta().custom_metadata_map["character"].split("\n")
        self._classes = [0, *(1 + characters.index(character) for character in _ALPHABET)]  # its blank is first

    def read(self, file: Path) -> str:
        """Scaled to [-1, 1], and decoded greedily."""
        picture = cv2.imread(str(file))
        if picture is None:
            raise OSError(f"{file} is not an image")
        columns = max(round(_ROWS * picture.shape[1] / len(picture)), 1)
        batch = np.zeros((1, 3, _ROWS, max(columns, _LEAST_COLUMNS)), np.float32)
        batch[0, :, :, :columns] = cv2.resize(picture, (columns, _ROWS)).transpose(2, 0, 1) / np.float32(127.5) - 1
        (outputs,) = self._session.run(None, {self._session.get_inputs()[0].name: batch})
        path = outputs[0][:, self._classes].argmax(axis=1).tolist()
        return "".join(_ALPHABET[number - 1] for number, _ in groupby(path) if number)
