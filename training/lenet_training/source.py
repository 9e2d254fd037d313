"""A user's labelled data: which labels it has, and its images as examples."""

import logging
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from lenet.datasets import Dataset, open_dataset
from lenet.datasets.base import as_class
from lenet.datasets.prepared import prepared_chunks
from lenet.errors import DatasetError
from lenet.preparing import Found
from lenet.preprocessing import FIELD
from lenet.progress import Progress
from lenet.readers.decoding import OTHER, without_marks
from lenet_training.examples import Examples, Text
from lenet_training.mnist import fetch_mnist

log = logging.getLogger(__name__)

LEAST_OF_A_CLASS = 5
_STRAY = 0.02  # a smaller share of whole numbers among single characters is taken for slips in typing
_MOST_NAMED = 10  # of the images that were left out


def _is_whole_number(label: str, count: int) -> bool:
    """Such as 21, 10.4 or -7. With letters, as in `A12`, it is a class's name if it has enough images to be one."""
    if any(map(str.isalpha, label)):
        return sum(map(str.isdigit, label)) > 1 and count < LEAST_OF_A_CLASS
    return len(label) > 1 and any(map(str.isdigit, label))


@dataclass(frozen=True)
class Loaded:
    examples: Examples
    unreadable: list[str]  # the cause for each
    blank: int


@dataclass(frozen=True)
class Source:
    """What `lenet.datasets.open_dataset` takes. With no path, MNIST."""

    path: str | Path | None = None
    labels: str | Path | None = None
    split: str | None = None
    label_column: str | None = None
    transposed: bool | None = None

    @cached_property
    def dataset(self) -> Dataset:
        """With its labels as written."""
        dataset = open_dataset(
            fetch_mnist() if self.path is None else self.path,
            self.labels,
            split=self.split,
            label_column=self.label_column,
            transposed=self.transposed,
            fields=True,
            for_training=True,
        )
        for note in dataset.notes:
            log.warning("note: %s", note)
        return dataset

    @cached_property
    def texts(self) -> Counter[str]:
        """How many images have each label, as written."""
        chunks = self.dataset.chunks() if self.dataset.labels_from else ()
        if not (found := Counter(truth for chunk in chunks for truth in chunk.truths or () if truth)):
            raise DatasetError(
                f"training needs labels, and none were found for {self.dataset.source}; "
                "put each class in a folder of its name, or give --labels"
            )
        return found

    @property
    def classes(self) -> Counter[str]:
        found = Counter[str]()
        for text, count in self.texts.items():
            found[as_class(text)] += count
        return found

    def shipped_start(self) -> str:
        """The shipped run to fine-tune: `field` if there are labels of several digits, unless they number classes."""
        counts = self.classes if self.path is not None else Counter[str]()
        numbers = [text for text in counts if _is_whole_number(text, counts[text])]
        is_some = len(numbers) > 2 or sum(counts[text] for text in numbers) > _STRAY * counts.total()
        return "field" if is_some and not self._are_class_numbers(counts) else "digits"

    def _are_class_numbers(self, counts: Counter[str]) -> bool:
        """Counted off without a gap: in an array or table of square images, or as ten equal classes from 1 to 10."""
        first = 0 if "0" in counts else 1
        if set(counts) != {str(first + n) for n in range(len(counts))}:
            return False
        is_digits_from_one = (first, len(counts)) == (1, 10) and max(counts.values()) <= 3 * min(counts.values())
        return is_digits_from_one or not self.dataset.holds_files

    def load(self, labels: list[str], preprocessing: str, progress: Progress) -> Loaded:
        """All of it, through the same preprocessing as at inference. What is unlabelled, blank or unreadable is left
        out, and counted.
        """
        numbers = {label: number for number, label in enumerate(labels)}
        has_all_marks = any(without_marks(text) != "".join(text.split()) for text in self.texts)
        parts, unreadable, blank, done = [], [], 0, 0
        with closing(prepared_chunks(self.dataset, preprocessing)) as chunks:
            for chunk, prepared in chunks:
                truths = chunk.truths or []
                labelled = np.array(list(map(bool, truths)))
                rows = np.flatnonzero(labelled & prepared.has_character).tolist()
                if preprocessing == FIELD:
                    spelt = ("".join(c if c in numbers else OTHER for c in "".join(truths[n].split())) for n in rows)
                    images = (prepared.strips[row].pixels for row in rows)
                    part = Examples.of_fields(images, (Text(text, has_all_marks) for text in spelt))
                else:
                    classes = np.array([numbers[as_class(truths[row])] for row in rows], np.int64)
                    part = Examples.of(prepared.pixels[rows], classes)
                parts.append(replace(part, alone=prepared.found[rows] != Found.SEVERAL))
                unreadable += [
                    cause if chunk.ids[row] in cause else f"{chunk.ids[row]}: {cause}"
                    for row, cause in prepared.errors.items()
                ]
                blank += int((labelled & (prepared.found == Found.NOTHING)).sum())
                done += len(chunk)
                progress("reading", done, self.dataset.count)
        for cause in unreadable[:_MOST_NAMED]:
            log.warning("left out: %s", cause)
        examples = Examples.joined(parts)
        if len(unreadable) + blank > len(examples):
            raise DatasetError(
                f"of the {done:,} images of {self.dataset.source}, {len(unreadable):,} are unreadable and {blank:,} "
                f"blank" + (f"; for example, {unreadable[0]}" if unreadable else "; is the preprocessing right?")
            )
        if unreadable or blank:
            log.warning("left out in all: %d unreadable and %d blank of %d images", len(unreadable), blank, done)
        return Loaded(examples, unreadable, blank)
