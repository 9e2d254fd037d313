"""The peer for single characters: open with Pillow, centre, and run the ONNX Model Zoo's `mnist-8`, file by file."""

from pathlib import Path

import numpy as np
from PIL import Image

from lenet.arrays import Floats
from lenet.runtime.embedded import open_session

_PLACES = np.indices((28, 28))


def centred(file: Path) -> Floats:
    """Cropped, fitted to 20x20, and centred by mass. [28, 28] from 0 to 1."""
    with Image.open(file) as picture:
        grey = np.asarray(picture.convert("L"), np.float32)
    ink = np.abs(grey - np.median(grey))
    ys, xs = np.nonzero(ink >= 0.3 * ink.max())
    crop = Image.fromarray(ink[ys.min() : ys.max() + 1, xs.min() : xs.max() + 1])
    width, height = (max(1, round(side * 20 / max(crop.size))) for side in crop.size)
    image = np.zeros((28, 28), np.float32)
    image[4 : 4 + height, 4 : 4 + width] = np.asarray(crop.resize((width, height), Image.Resampling.BILINEAR))
    image /= image.max()
    return np.roll(image, [round(14 - float((image * axis).sum() / image.sum())) for axis in _PLACES], (0, 1))


class UsualLoop:
    def __init__(self, data: Path) -> None:
        model = data / "peer" / "mnist-8.onnx"
        self._session = open_session(model.read_bytes(), "cpu", model, threads=1)
        self._input = self._session.get_inputs()[0].name

    def classify(self, image: Floats) -> int:
        return int(self._session.run(None, {self._input: image[None, None]})[0].argmax())

    def read(self, file: Path) -> int:
        return self.classify(centred(file))
