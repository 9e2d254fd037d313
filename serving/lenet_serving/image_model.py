"""The model `<name>_image`, which takes image files and gives what `Client.predict` or `read` would. It runs in Triton.

Every repository's `model.py` imports `TritonPythonModel` from here, so this module's name is part of that format.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenet import Client, InputError, Prediction
from lenet.files import pdf
from lenet.files.images import pixels_in
from lenet_serving.endpoint import SMALL_PIXELS, Endpoint, Picture, Read, texts


class TritonPythonModel(Endpoint[Prediction]):
    parameters, at_once = ("length", "pattern"), 32

    def are_quick(self, files: Sequence[bytes]) -> bool:
        """No PDF is: even its size cannot be read while another is being drawn."""
        return not any(file.startswith(pdf.START) for file in files) and sum(map(pixels_in, files)) <= SMALL_PIXELS

    def pictures(self, files: Sequence[bytes]) -> list[Picture]:
        return [Picture(place, file, None, pixels_in(file)) for place, file in enumerate(files)]

    def reading(self, client: Client, **parameters: Any) -> Read[Prediction]:
        if client.reads_fields:
            client = client.for_fields(**parameters)
        elif any(value is not None for value in parameters.values()):
            raise InputError(f"{self.folder.name} reads single characters; a length or a pattern is for whole numbers")

        def read(pictures: list[Picture]) -> list[Prediction]:
            answers = client.answer(client.reader.prepare([picture.content for picture in pictures]))
            return list(answers.predictions([""] * len(pictures)))

        return read

    def column(self, name: str, results: list[list[Prediction]]) -> NDArray[Any]:
        values = [getattr(prediction, name) for (prediction,) in results]
        if name == "confidence":
            return np.array(values, np.float32)[:, None]
        return texts([json.dumps(list(map(asdict, one))) for one in values] if name == "characters" else values)
