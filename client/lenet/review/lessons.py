"""What a model can learn from a review: a person's answers, and the surest of its own."""

import hashlib
from collections.abc import Collection, Iterator
from itertools import groupby, islice, pairwise

import cv2
import numpy as np

from lenet.datasets.base import FILE_ROWS, Chunk, Dataset
from lenet.errors import DatasetError
from lenet.files.images import ImageLike, decode_with_zoom
from lenet.pages import crops, forms
from lenet.pages.outlines import Outline, cut_out, to_page
from lenet.pages.rows import Row
from lenet.review.log import Kind
from lenet.review.review import Review
from lenet.vision.thumbnails import to_grey

LEAST = 40  # answers; with fewer, those held out could not show whether the model has gained
_HELD_OUT = 5  # one in so many
_WEIGHT = 480  # a few answers are repeated up to so many examples
_OWN = 480  # of the model's answers. They keep the easy cases in view, and show it more of these hands and this paper.
# Only from this share of the accepted, the surest. Most errors are in the rest, on which the new model's opinion
# is then still its own.
_SUREST = 2 / 3


class Lessons(Dataset):
    """The pictures of some rows, with their texts as labels."""

    labels_from, holds_files = "the review", True

    def __init__(self, review: Review, texts: list[tuple[int, str]]) -> None:
        self.source, self._results, self._texts = review.results.path, review.results, sorted(texts)
        self._examples = list(self._cut())
        self.count = len(self._examples)

    def chunks(self) -> Iterator[Chunk]:
        for start in range(0, len(self._examples), FILE_ROWS):
            ids, images, truths = zip(*self._examples[start : start + FILE_ROWS], strict=True)
            yield Chunk(list(ids), list(images), list(truths))

    def _cut(self) -> Iterator[tuple[str, ImageLike, str]]:
        results = self._results
        for image, texts in groupby(self._texts, lambda one: results.image_of(one[0])):
            name = results.images[image]
            if not results.is_of_pages:
                yield from ((name, results.source[name], text) for _, text in texts)
                continue
            picture, zoom = decode_with_zoom(results.source[name])
            grey = to_grey(picture)
            for number, text in texts:
                row = results.row(number)
                for outline, margin, label in _parts(row, text, getattr(results.comb_of(row), "boxes", 0)):
                    yield row["id"], cut_out(grey, outline, zoom, margin), label


def _parts(row: Row, text: str, boxes: int) -> Iterator[tuple[Outline, float, str]]:
    """Each as `extract` cuts it out. A comb's unused boxes are the leading ones."""
    if not boxes:
        yield row["outline"], crops.MARGIN if row["table"] else forms.LINE_MARGIN, text
    elif len(text) == boxes or (len(text) < boxes and len(text) == len(row["guess"])):  # else a 0 may not be typed
        matrix, (width, height) = to_page(row["outline"])
        edges = list(pairwise(np.linspace(0, width, boxes + 1)))[boxes - len(text) :]
        for (left, right), digit in zip(edges, text, strict=True):
            corners = np.array([[(left, 0), (right, 0), (right, height), (left, height)]], float)
            yield tuple(map(tuple, cv2.perspectiveTransform(corners, matrix)[0].tolist())), 0.0, digit


def is_mostly_lines(review: Review) -> bool:
    """Whether more of the answers are for a model of fields than for one of characters."""
    numbers = list(review.answers) or [0]
    return 2 * sum(review.results.is_line(review.results.row(number)) for number in numbers) > len(numbers)


def lessons_of(review: Review, labels: Collection[str], *, lines: bool) -> tuple[Lessons, Lessons]:
    """Those to train on, and those to hold out, for a model with these labels. Only a person's answers are held out,
    and always the same ones, so that a model which learned earlier has never seen them either.
    """
    results = review.results

    def is_usable(number: int, text: str) -> bool:
        row = results.row(number)
        is_known = set(text if "characters" in row else [text]) <= set(labels)
        return is_known and results.is_line(row) == lines and bool(results.answerable[number])

    theirs = [(n, one.text) for n, one in review.answers.items() if one.kind is Kind.TEXT and is_usable(n, one.text)]
    held_out = [
        one for one in theirs if hashlib.sha256(results.row(one[0])["id"].encode()).digest()[0] % _HELD_OUT == 0
    ]
    if len(theirs) < LEAST or not held_out:
        raise DatasetError(
            f"{len(theirs)} answers of {results.path.name} can be learned from, and it takes "
            f"{max(LEAST, len(theirs) + 1)}; review some more"
        )
    taught = list(set(theirs) - set(held_out))
    accepted, confidences = results.accepted(), results.table["confidence"].to_numpy()
    accepted[[*review.answers, *review.against_sums]] = False
    surest = np.flatnonzero(accepted)[np.argsort(-confidences[accepted], kind="stable")][
        : int(_SUREST * accepted.sum())
    ]
    own = ((n, results.table["label"][n].as_py()) for n in np.random.default_rng(0).permutation(surest).tolist())
    texts = taught * min(max(_WEIGHT // len(taught), 1), 3) + list(
        islice((one for one in own if is_usable(*one)), _OWN)
    )
    return Lessons(review, texts), Lessons(review, held_out)
