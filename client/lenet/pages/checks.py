"""Sums. One that holds may settle a close call; one that fails sends its numbers to review, as they were read."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import combinations, product
from typing import NamedTuple, Self, TypeVar

from lenet.pages.amounts import amount_of
from lenet.pages.template import Limits
from lenet.results import Character, Reading, Reason

Key = TypeVar("Key", bound=Hashable)
Told = TypeVar("Told", bound=Reading)

# The chance that the paper's sum is wrong, and by just so much that a misreading puts it right.
_COINCIDENCE = 0.002
# With that, a reading that had less than one chance in ten is never taken, however well it would fit.
_SETTLED = 0.98
_MISREAD_ALIKE = 0.5  # two misreadings may well cancel: a writer's odd 8 is in both the entry and the total
_MOST_COMBINATIONS = 2000


class Option(NamedTuple):
    text: str
    probability: float
    characters: tuple[Character, ...] = ()


@dataclass(frozen=True)
class Entry:
    """What was read in a field or a cell."""

    reason: Reason
    best: Option
    others: tuple[Option, ...] = ()  # the likeliest first

    @classmethod
    def of(cls, reading: Reading) -> Self:
        return cls(reading.reason, Option(reading.guess, reading.confidence, reading.characters))

    @classmethod
    def settled_as(cls, option: Option) -> Self:
        return cls(Reason.NONE if option.text else Reason.EMPTY, option)

    def told(self, reading: Told) -> Told:
        """The reading, with this for its answer."""
        text, probability, characters = self.best
        return replace(
            reading,
            status=self.reason.status,
            label="" if self.reason else text,
            guess=text,
            confidence=round(min(probability, 1.0), 6) if text else 0.0,
            reason=self.reason,
            characters=characters,
        )

    def within(self, limits: Limits) -> Self:
        """For a line, which was decoded with its pattern."""
        broken = self.best.text and replace(limits, pattern=None).broken_by(self.best.text)
        return self.doubted(Reason.RANGE) if broken else self

    def doubted(self, reason: Reason) -> Self:
        """A doubt that says more than `unsure` stands."""
        return replace(self, reason=reason) if self.reason in (Reason.NONE, Reason.UNSURE, Reason.EMPTY) else self


def checked(
    entries: Mapping[Key, Entry], sums: Sequence[Sequence[Key]], decimal_mark: str, min_confidence: float | None
) -> dict[Key, Entry]:
    """In each of `sums`, the last is the total of the others. An empty entry counts as nothing."""
    entries, needed = dict(entries), max(_SETTLED, min_confidence or 0)
    is_settling = True
    while is_settling:  # what one sum settles may let the next be settled
        is_settling = False
        for keys in sums:
            if settled := _settled([entries[key] for key in keys], decimal_mark, needed):
                entries |= zip(keys, settled, strict=True)
                is_settling = True
    failed = [keys for keys in sums if _fails([entries[key] for key in keys], decimal_mark)]
    return entries | {key: entries[key].doubted(Reason.CHECK) for keys in failed for key in keys}


def _holds(entries: Sequence[Entry], options: Sequence[Option], mark: str) -> bool:
    amounts = [
        Decimal(0)
        if entry.reason is Reason.EMPTY or (option.probability and not option.text)
        else amount_of(option.text, mark)
        for entry, option in zip(entries, options, strict=True)
    ]
    known = [amount for amount in amounts if amount is not None]
    return len(known) == len(amounts) and sum(known[:-1]) == known[-1]


def _fails(entries: Sequence[Entry], mark: str) -> bool:
    has_number = any(entry.reason not in (Reason.EMPTY, Reason.NOT_A_DIGIT) for entry in entries)
    return has_number and not _holds(entries, [entry.best for entry in entries], mark)


def _settled(entries: Sequence[Entry], mark: str, needed: float) -> list[Entry] | None:
    """The entries with their close calls accepted, if just one way of reading those makes the sum hold."""
    unsure = [entry for entry in entries if entry.reason is Reason.UNSURE]
    if not unsure or any(entry.reason not in (Reason.NONE, Reason.EMPTY, Reason.UNSURE) for entry in entries):
        return None
    choices = [(entry.best, *entry.others) if entry.reason is Reason.UNSURE else (entry.best,) for entry in entries]
    if math.prod(map(len, choices)) > _MOST_COMBINATIONS:
        return None

    def probability(options: Sequence[Option]) -> float:
        pairs = zip(entries, options, strict=True)
        return math.prod(option.probability for entry, option in pairs if entry.reason is Reason.UNSURE)

    if not (holding := [options for options in product(*choices) if _holds(entries, options, mark)]):
        return None
    unlisted = [max(1 - sum(option.probability for option in (entry.best, *entry.others)), 0) for entry in unsure]
    cancelling = _MISREAD_ALIKE * sum(one * other for one, other in combinations(unlisted, 2))
    best = max(holding, key=probability)
    confidence = round(probability(best) / (sum(map(probability, holding)) + cancelling + _COINCIDENCE), 6)
    if confidence < needed:
        return None
    return [
        Entry.settled_as(option._replace(probability=confidence)) if entry.reason is Reason.UNSURE else entry
        for entry, option in zip(entries, best, strict=True)
    ]
