"""The parts of a dataset that are meant for training, validation and testing, and the choice among them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TypeVar

from lenet.datasets.base import Changed, Chunk, Dataset, words
from lenet.errors import DatasetError

ALL = "all"  # as a split: everything
TRAIN, TEST = "train", "test"
_FILLER = "set|data|dataset|images|imgs|split"
_SPLIT_WORD = re.compile(
    r"(?:(?P<train>train|training)|(?P<validation>val|valid|validation|dev)|(?P<test>test|testing|t10k|eval|holdout))"
    rf"(?:{_FILLER})?\d*"
)
Part = TypeVar("Part")


@lru_cache(maxsize=4096)
def split_of(name: str) -> str | None:
    """`test` for `Test`, `t10k`, `testSet` or `mnist_test`; nothing for `latest` or `train_and_test`."""
    found = {match.lastgroup for word in words(name) if (match := _SPLIT_WORD.fullmatch(word))}
    return found.pop() if len(found) == 1 else None


@lru_cache(maxsize=4096)
def plain_split(name: str) -> str | None:
    """Only for a name that says nothing else: a teacher's `Maths test` and `test 2` are not splits by themselves."""
    telling = [word for word in words(name) if not re.fullmatch(_FILLER, word)]
    return split_of(name) if len(telling) == 1 and not telling[0][-1].isdigit() else None


def folder_part(name: str) -> str:
    """The first of a file's folders that is named for a split, if any is. A plain name goes before one such as
    `test run`, which may hold them all.
    """
    folders = name.split("/")[:-1]
    return next(filter(plain_split, folders), None) or next(filter(split_of, folders), "")


@dataclass
class Choice:
    """What was asked for applies to the outermost parts that a source has, and is then used up."""

    source: Path
    asked: str | None
    usual: str | None
    for_training: bool

    def among(self, parts: Mapping[str, Part]) -> Part:
        if not parts:
            raise DatasetError(f"{self.source} holds no array of images")
        return parts[self._one(parts, can_join=False)]

    def kept(self, names: set[str], is_plain: Callable[[str], object] = plain_split) -> set[str]:
        """Which of the parts that files or rows belong to are to be read. The empty name stands for those in none.

        Unless there is a training split and another, only a name that `is_plain` counts as a split.
        """
        parts = names - {""}
        if self.asked == ALL or not parts:
            return names
        kinds, plain = set(map(split_of, parts)), set(filter(is_plain, parts))
        if self.asked is None and not (TRAIN in kinds and len(kinds) > 1) and plain != names:
            # A class or a batch of scans may happen to have such a name.
            return names - {name for name in plain if self.for_training and split_of(name) == TEST}
        return {self._one(parts, can_join=True)}

    def _one(self, names: Collection[str], *, can_join: bool) -> str:
        asked, self.asked = self.asked, None
        is_guarded = self.for_training and asked is None and not self._is(TEST)
        self.for_training &= asked is None
        if asked in (None, ALL) and len(names) == 1:
            (name,) = names
            if is_guarded and split_of(name) == TEST:
                raise DatasetError(f"{self.source} holds only a test split; to train on it, add --split {name}")
            return name
        wanted = asked or self.usual or ""
        found = [name for name in names if "".join(words(name)) == "".join(words(wanted)) and wanted]
        found = found or [name for name in names if split_of(name) and split_of(name) == split_of(wanted)]
        if len(found) != 1:
            listed, join = ", ".join(sorted(names)[:20]), f", or take them all with --split {ALL}" * can_join
            raise DatasetError(f"{self.source} holds the parts {listed}; choose one with --split{join}")
        return found[0]

    def _is(self, split: str | None) -> bool:
        """Whether the source's own name says so, as `test.zip` and `test-*.parquet` do."""
        return split is not None and split_of(self.source.name) == split

    def check_used(self) -> None:
        if self.asked not in (None, ALL) and not self._is(split_of(self.asked or "")):
            raise DatasetError(f"{self.source} has no parts to choose among; leave out --split")


def note_on(names: set[str], kept: set[str]) -> tuple[str, ...]:
    left = [name or "what is in no split" for name in sorted(names - kept)]
    return (f"left out, as another split: {', '.join(left[:20])}",) if left else ()


def chosen_rows(dataset: Dataset, choice: Choice, table: Dataset) -> Dataset:
    """Of `dataset`, the rows that the column of splits in `table` assigns to the chosen one."""
    counts = Counter(table.splits() or ())
    if (kept := choice.kept(set(counts))) == set(counts):
        return dataset

    def chosen(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        splits = table.splits() or iter(())
        for chunk in chunks:
            if any(mask := [split in kept for split in islice(splits, len(chunk))]):
                yield chunk.only(mask)

    result = Changed(dataset, chosen)
    result.count, result.part = sum(counts[name] for name in kept), f" {sorted(kept)}"
    result.notes += note_on(set(counts), kept)
    return result
