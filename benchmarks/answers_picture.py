"""Draws docs/pictures/answers.png: the bundled MNIST digits on simulated paper, with the shipped models' answers."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from benchmarks.faults import by_class
from benchmarks.fields import digits_of
from benchmarks.sheet import Sheet
from lenet import Client, Prediction, Reading, Status
from lenet.arrays import Pixels
from lenet.model import shipped

PICTURE = Path(__file__).parents[1] / "docs" / "pictures" / "answers.png"
_COLOURS = {Status.OK: "#1a7f37", Status.REVIEW: "#b26a00"}


def _show(axes: Axes, picture: Pixels, answer: Prediction) -> None:
    axes.imshow(picture)
    axes.set(xticks=[], yticks=[])
    remark = answer.reason or f"{answer.confidence:.2f}"
    words = f"{answer.status}: {answer.guess}  ({remark})" if answer.status in _COLOURS else answer.status
    axes.set_xlabel(words, color=_COLOURS.get(answer.status, "#555"))
    for character in answer.characters if isinstance(answer, Reading) else ():
        box = character.box
        axes.add_patch(Rectangle((box.left, box.top), box.width, box.height, fill=False, color="#2f74d0", lw=0.6))


def _singles(sheets: Iterator[Sheet]) -> Iterator[Pixels]:
    """Four digits, one that is struck out, a letter, and bare paper."""
    for number, (text, sheet) in enumerate(zip("72053K ", sheets, strict=False)):
        sheet.margins[:] = 0.4
        if text.isdigit():
            sheet.write(text)
        elif text.isalpha():
            sheet.typeset(text)
        if number == 4:
            sheet.line((-0.3, -0.4), (sheet.x + 0.4, -0.6))
        yield sheet.scanned(np.zeros((60, 60), np.float32) if text.isspace() else None)


def _fields(sheets: Iterator[Sheet]) -> Iterator[Pixels]:
    """Each in a box. The last is two numbers."""
    for text, sheet in zip(("04510", "128.50", "-3796", "63 24"), sheets, strict=False):
        for number, part in enumerate(text.split()):
            sheet.x += 1.5 * number
            sheet.write(part)
        sheet.boxes([-0.3, sheet.x + 0.4])
        yield sheet.scanned()


def main() -> None:
    digits, rng = by_class(*digits_of(shipped.MNIST_SAMPLE)), np.random.default_rng(6)
    sheets = (Sheet(digits, rng) for _ in count())
    singles, fields = list(_singles(sheets)), list(_fields(sheets))
    figure = Figure(figsize=(10, 3.1), layout="constrained")
    rows = figure.add_gridspec(2, 1, height_ratios=(1.25, 1))
    upper, lower = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    with Client() as client:
        for axes, picture in zip(upper.subplots(1, len(singles)), singles, strict=True):
            _show(axes, picture, client.predict(picture))
        for axes, picture in zip(lower.subplots(1, len(fields)), fields, strict=True):
            _show(axes, picture, client.read(picture))
    upper.supylabel("predict", family="monospace", fontsize=10)
    lower.supylabel("read", family="monospace", fontsize=10)
    figure.savefig(PICTURE, dpi=90, metadata={"Software": None})


if __name__ == "__main__":
    main()
