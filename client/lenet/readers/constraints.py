"""What a user may know of a field before it is read: its length, and a pattern."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np

from lenet.errors import InputError
from lenet.readers.alphabet import BLANK, without_layout

if TYPE_CHECKING:
    import regex

MOST_LENGTH = 64
MOST_PATTERN = 1000  # characters

_MOST_REPEATS = 100_000  # `regex` writes counted repeats out in memory when it compiles
_MOST_SECONDS = 1.0  # for one match, which ordinarily takes microseconds
_MOST_TRIES = 5000  # of texts, to see whether a pattern can be matched at all
_LONGEST_TEXT = 256  # more than the widest field holds


@dataclass(frozen=True)
class Length:
    """How many characters a field has, not counting marks such as a decimal point."""

    least: int
    most: int

    @classmethod
    def of(cls, given: "LengthLike") -> Self:
        """From 5, (4, 6), range(4, 7), "5" or "4-6"."""
        bounds: Sequence[object] = ()
        if isinstance(given, str):
            found = re.fullmatch(r"\s*(\d{1,9})\s*(?:(?:-|\u2013|\.\.|:)\s*(\d{1,9})\s*)?", given)
            bounds = (int(found[1]), int(found[2] or found[1])) if found else ()
        elif isinstance(given, range):
            bounds = (given.start, given.stop - 1) if given.step == 1 else ()
        else:
            bounds = given if isinstance(given, tuple | list) else (given, given)
        match bounds:
            case (int() | np.integer() as least, int() | np.integer() as most) if 1 <= least <= most <= MOST_LENGTH:
                return cls(int(least), int(most))
        raise InputError(f"a length is a number or a range such as 4-6, from 1 to {MOST_LENGTH}; not {given!r}")

    def __contains__(self, count: int) -> bool:
        return self.least <= count <= self.most

    def __str__(self) -> str:
        return f"{self.least}-{self.most}"


LengthLike = int | str | tuple[int, int] | range


@dataclass(frozen=True)
class Pattern:
    """A regular expression that the whole text of a field matches."""

    source: str

    def __post_init__(self) -> None:
        if not isinstance(self.source, str) or not 1 <= len(self.source) <= MOST_PATTERN:
            raise InputError(rf"a pattern is a regular expression such as \d{{1,3}}, of 1 to {MOST_PATTERN} characters")
        _compiled(self.source)

    def __str__(self) -> str:
        return self.source

    def fits(self, text: str, *, partial: bool = False) -> bool:
        """With `partial`, whether some text that begins so might fit.

        Layout need not be matched. Otherwise a pattern would count against, and so hide, a likely strike-through.
        """
        plain = without_layout(text)
        return self._matches(plain, partial) or (plain != text and self._matches(text, partial))

    def check(self, labels: Sequence[str]) -> None:
        """Raises `InputError` if a short search shows that no text of these labels fits."""
        if _is_impossible(self, tuple(labels)):
            alphabet = without_layout("".join(label for label in labels if label != BLANK))
            raise InputError(f"no reading can match the pattern {self}, since the model reads only {alphabet}")

    def _matches(self, text: str, partial: bool) -> bool:
        try:
            found = _compiled(self.source).fullmatch(text, partial=partial, concurrent=False, timeout=_MOST_SECONDS)
        except (TimeoutError, MemoryError):
            raise InputError(
                f"the pattern {self} takes too long to match; write it without repeats that can match the same text"
            ) from None
        return found is not None


@lru_cache(256)
def _compiled(source: str) -> "regex.Pattern[str]":
    import regex

    # At worst each repeated group lies within the next, and the innermost holds the largest count.
    groups = [int(count or 1) + 1 for count in re.findall(r"\)\s*(?:\+|\{(\d+))", source)]
    counts = [int(count) for count in re.findall(r"(?<!\))\{(\d+)", source)]
    if math.prod(groups) * max([1, *counts]) > _MOST_REPEATS:
        raise InputError(f"the pattern {source} has too many repeats; a field has at most {_LONGEST_TEXT} characters")
    try:
        return regex.compile(source)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise InputError(f"the pattern {source} is not a regular expression: {error}") from None


@lru_cache(256)
def _is_impossible(pattern: Pattern, labels: tuple[str, ...]) -> bool:
    """A breadth-first search through the texts that might still fit."""
    alphabet = [label for label in labels if label != BLANK]
    # One digit stands for all, unless the pattern can tell them apart: by a digit, a name or a reference.
    if not re.search(r"\d|\(\?[^:]|\\[gpPN]", re.sub(r"\{[\d,]+\}", "", pattern.source)):
        digits = [label for label in alphabet if label.isdigit()]
        alphabet = [label for label in alphabet if label not in digits[1:]]
    prefixes, tries = [""], 0
    for _ in range(_LONGEST_TEXT):
        if (tries := tries + len(prefixes) * len(alphabet)) > _MOST_TRIES + _LONGEST_TEXT * len(alphabet):
            return False
        prefixes = [text + label for text in prefixes for label in alphabet if pattern._matches(text + label, True)]
        if any(pattern._matches(text, False) for text in prefixes):
            return False
    return True
