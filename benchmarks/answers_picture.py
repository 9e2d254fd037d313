"""Draws docs/pictures/answers.png: the bundled MNIST digits on simulated paper, with the shipped models' answers."""

from pathlib import Path

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from benchmarks.fields import in_a_row
from lenet import Client, Prediction, Reading, Status
from lenet.arrays import Pixels
from lenet.datasets import open_dataset
from lenet.model import shipped
from lenet.vision.handwriting import Box
from lenet_training.synthetic import pens, scenes, stationery

PICTURE = Path(__file__).parents[1] / "docs" / "pictures" / "answers.png"
_COLOURS = {Status.OK: "#1a7f37", Status.REVIEW: "#b26a00"}


def _show(axes: Axes, picture: Pixels, answer: Prediction) -> None:
    axes.imshow(picture, cmap="gray", vmin=0, vmax=255)
    axes.set(xticks=[], yticks=[])
    words = (
        f"{answer.status}: {answer.guess}  ({answer.confidence:.2f})" if answer.status in _COLOURS else answer.status
    )
    axes.set_xlabel(words, color=_COLOURS.get(answer.status, "#555"))
    for character in answer.characters if isinstance(answer, Reading) else ():
        box = character.box
        axes.add_patch(Rectangle((box.left, box.top), box.width, box.height, fill=False, color="#2f74d0", lw=0.6))


def main() -> None:
    chunk, rng = next(open_dataset(shipped.MNIST_SAMPLE).chunks()), np.random.default_rng(6)
    digits, labels = np.asarray(chunk.images), np.array(chunk.truths)

    def large(ink: Pixels) -> Pixels:
        return np.asarray(cv2.resize(ink, None, fx=2.4, fy=2.4, interpolation=cv2.INTER_CUBIC), np.uint8)

    def written(text: str, gaps: tuple[int, int] = (1, 5)) -> Pixels:
        return large(in_a_row([rng.choice(digits[labels == digit]) for digit in text], gaps, rng))

    def on_form(*parts: Pixels) -> Pixels:
        page = np.pad(np.hstack(parts), ((8, 8), (24, 24)))
        return scenes.on_paper(page, 0.9, rng, stationery.printing(page.shape, Box.around(page), [], rng))

    gap = np.zeros((len(written("0")), 22), np.uint8)
    dot, minus = cv2.circle(gap.copy(), (11, 55), 3, (255,), -1), cv2.line(gap.copy(), (0, 34), (16, 33), (255,), 4)
    letter = np.asarray(cv2.resize(np.pad(pens.drawn("K", rng), 9), (50, len(gap))), np.uint8)
    figure = Figure(figsize=(10, 3.1), layout="constrained")
    rows = figure.add_gridspec(2, 1, height_ratios=(1.25, 1))
    upper, lower = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    with Client() as client:
        photos = (scenes.photographed(pens.cropped(large(digit)), rng)[0] for digit in digits)
        singles = [scenes.photographed(pens.cropped(written(digit)), rng)[0] for digit in "7205"]
        singles.append(next(photo for photo in photos if client.predict(photo).status is Status.REVIEW))
        singles += [scenes.photographed(letter, rng)[0], scenes.on_paper(np.zeros((60, 60), np.uint8), 1, rng)]
        for axes, picture in zip(upper.subplots(1, len(singles)), singles, strict=True):
            _show(axes, picture, client.predict(picture))
        fields = [
            on_form(written("04510", (-2, 2))),
            on_form(written("128"), np.asarray(dot, np.uint8), written("50")),
            on_form(np.asarray(minus, np.uint8), written("3796")),
            on_form(written("63"), letter, written("24")),
        ]
        for axes, picture in zip(lower.subplots(1, len(fields)), fields, strict=True):
            _show(axes, picture, client.read(picture))
    upper.supylabel("predict", family="monospace", fontsize=10)
    lower.supylabel("read", family="monospace", fontsize=10)
    figure.savefig(PICTURE, dpi=90, metadata={"Software": None})


if __name__ == "__main__":
    main()
