"""A user's labelled data: where it is, and which labels it has."""

import logging
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lenet.datasets import Dataset, open_dataset
from lenet.datasets.base import as_class
from lenet.errors import DatasetError
from lenet_training.mnist import fetch_mnist

log = logging.getLogger(__name__)

LEAST_OF_A_CLASS = 5
_STRAY = 0.02  # a smaller share of whole numbers among single characters is taken for slips in typing


def _is_whole_number(label: str, count: int) -> bool:
    """Such as 21, 10.4 or -7. With letters, as in `A12`, it is a class's name if it has enough images to be one."""
    if any(map(str.isalpha, label)):
        return sum(map(str.isdigit, label)) > 1 and count < LEAST_OF_A_CLASS
    return len(label) > 1 and any(map(str.isdigit, label))


@dataclass(frozen=True)
class Source:
    """What `lenet.datasets.open_dataset` takes. With no path, MNIST."""

    path: str | Path | None = None
    labels: str | Path | None = None
    split: str | None = None
    label_column: str | None = None
    transposed: bool | None = None
    hard_cases: "Source | None" = None  # to hold out in place of a share of these; they are not typical of the data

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
