"""Pages whose every cell is known, written with the bundled MNIST sample.

`python -m benchmarks.synthetic_page FILE` saves the demo's.
"""

import math
import sys
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from lenet.arrays import Pixels
from lenet.datasets import open_dataset
from lenet.model import shipped

_TREES = ["Alder", "Beech", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Maple", "Oak", "Pine", "Rowan", "Willow", "Yew"]
_HEADINGS = ["North", "East", "South", "West", "Hill", "Vale", "Marsh", "Heath"]
_MARGIN = 90


@dataclass(frozen=True)
class Form:
    rows: int = 8
    widths: tuple[int, ...] = (190, 130, 130, 130, 130)
    height: int = 56  # of a row
    words: bool = True  # in the first row and the first column
    border: bool = True
    thickness: int = 2
    darkness: float = 0.8  # of the rules
    worn: float = 0.0  # the share of the rules that is lost, in gaps
    dotted: bool = False
    without: tuple[int, ...] = ()  # the level rules that are not drawn at all, from 0
    empty: float = 0.1  # the share of cells
    writing: float = 0.55  # its height, as a share of a row's
    stray: float = 0.08  # how far up or down it may be, likewise


@dataclass(frozen=True)
class Sheet:
    picture: Pixels
    texts: list[list[str]]
    corners: NDArray[np.float64]  # [rows + 1, columns + 1, 2]

    @property
    def middles(self) -> NDArray[np.float64]:
        return (self.corners[:-1, :-1] + self.corners[1:, 1:]) / 2


@cache
def _digits() -> list[tuple[str, Pixels]]:
    chunks = open_dataset(shipped.MNIST_SAMPLE).chunks()
    found = []
    for chunk in chunks:
        for label, image in zip(chunk.truths or [], np.asarray(chunk.images), strict=True):
            x, y, width, height = cv2.boundingRect(image)
            found.append((label, image[y : y + height, x : x + width]))
    return found


def _number(random: np.random.Generator, height: int, room: int) -> tuple[str, Pixels]:
    """Bright on black, of one to three digits."""
    text, parts = "", list[Pixels]()
    for _ in range(random.choice([1, 2, 2, 3, 3])):
        label, image = _digits()[random.integers(len(_digits()))]
        size = max(round(image.shape[1] * height / 22), 2), height
        image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_CUBIC), np.uint8)
        if parts and sum(part.shape[1] for part in parts) + image.shape[1] > room:
            break
        text += label
        parts.append(np.pad(image, ((0, 0), (1, height // 10))))
    return text, np.hstack(parts)


def drawn(form: Form, seed: int = 0) -> Sheet:
    """As a good scanner would give it."""
    random = np.random.default_rng(seed)
    xs, ys = _MARGIN + np.cumsum([0, *form.widths]), _MARGIN + form.height * np.arange(form.rows + 1)
    shape = ys[-1] + _MARGIN, xs[-1] + _MARGIN
    words = Image.new("L", shape[::-1])
    pen, font = ImageDraw.Draw(words), ImageFont.load_default(0.4 * form.height)
    ink, texts = np.zeros(shape, np.uint8), [[""] * len(form.widths) for _ in range(form.rows)]
    for row, top in enumerate(ys[:-1]):
        for column, (left, right) in enumerate(pairwise(xs)):
            if form.words and not (row and column):
                text = _TREES[(row - 1) % len(_TREES)] if row else _HEADINGS[(column - 1) % len(_HEADINGS)]
                texts[row][column] = text if row or column else "Trees"
                pen.text((left + form.height // 5, top + form.height / 2), texts[row][column], 255, font, "lm")
            elif random.random() >= form.empty:
                texts[row][column], image = _number(random, round(form.writing * form.height), 0.7 * (right - left))
                x = round(left + (right - left - image.shape[1]) * random.uniform(0.3, 0.7))
                y = round(top + (form.height - len(image)) / 2 + form.height * form.stray * random.uniform(-1, 1))
                spot = ink[y : y + len(image), x : x + image.shape[1]]
                np.maximum(spot, image, out=spot)
    shade = np.maximum(np.maximum(ink, np.asarray(words)) * 0.8 / 255, _rules(form, xs, ys, random) * form.darkness)
    return Sheet((245 * (1 - shade)).astype(np.uint8), texts, np.stack(np.meshgrid(xs, ys), axis=-1).astype(float))


def _rules(form: Form, xs: NDArray[np.int64], ys: NDArray[np.int64], random: np.random.Generator) -> NDArray[np.bool_]:
    rules = np.zeros((ys[-1] + _MARGIN, xs[-1] + _MARGIN), bool)
    for view, places, (start, *_, stop) in ((rules, np.delete(ys, list(form.without)), xs), (rules.T, xs, ys)):
        along = np.arange(start, stop + 1)
        for place in places if form.border else places[1:-1]:
            is_kept = (random.random(len(along)) >= form.worn)[(along - start) // 12]
            first = place - form.thickness // 2
            view[first : first + form.thickness, along] |= is_kept & ((along % 6 < 3) | (not form.dotted))
    return rules


def photographed(
    sheet: Sheet, seed: int = 0, *, degrees: float = 0, perspective: float = 0, curve: float = 0, shade: float = 0
) -> Sheet:
    """On a desk, turned clockwise. `perspective` is how far a corner may move, and `curve` how far the middle bows,
    each as a share of the shorter side.
    """
    random = np.random.default_rng(seed)
    size = np.array(sheet.picture.shape[::-1])
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    laid = (square + perspective * size.min() * random.uniform(-1, 1, (4, 2))) @ [[cosine, sine], [-sine, cosine]]
    laid += _MARGIN / 2 - laid.min(axis=0)
    width, height = (laid.max(axis=0) + _MARGIN / 2).astype(int)
    matrix = cv2.getPerspectiveTransform(square.astype(np.float32), laid.astype(np.float32))
    phase = random.uniform(0, math.tau)

    def bow(points: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(curve * size.min() * np.sin(4 * points[..., :1] / size[0] + phase) * [0, 1])

    pixels = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1).astype(float)
    sources = np.asarray(cv2.perspectiveTransform(pixels, np.linalg.inv(matrix)), float)
    x, y = np.moveaxis(sources - bow(sources), -1, 0).astype(np.float32)
    picture = cv2.GaussianBlur(cv2.remap(sheet.picture, x, y, cv2.INTER_LINEAR, borderValue=(90,)), (0, 0), 0.6)
    shadow = np.tanh(8 * ((pixels / (width, height) - 0.5) @ [math.cos(phase), math.sin(phase)]))
    lit = picture * (1 - shade * (1 + shadow) / 2) + random.normal(0, 2.5, picture.shape)
    corners = np.asarray(cv2.perspectiveTransform(sheet.corners + bow(sheet.corners), matrix), float)
    return replace(sheet, picture=lit.clip(0, 255).astype(np.uint8), corners=corners)


def demo() -> Sheet:
    return photographed(drawn(Form(), 4), 4, degrees=-5, perspective=0.06, curve=0.015, shade=0.3)


if __name__ == "__main__":
    Path(sys.argv[1]).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(demo().picture).save(sys.argv[1])
