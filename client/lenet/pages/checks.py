"""Sums. One that holds may settle a close call; one that fails sends its numbers to review, as they were read."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import product
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from lenet.pages.amounts import amount_of
from lenet.pages.template import Limits
from lenet.results import Character, Reading, Reason

Key = TypeVar("Key", bound=Hashable)
Told = TypeVar("Told", bound=Reading)
Chances = NDArray[np.float64]

# The chance that the paper's sum is wrong, and by just so much that a misreading puts it right.
_COINCIDENCE = 0.002
_ANY_ONE = 0.05  # the chance that a number which is none of its likely readings is the very one that a sum needs
_SETTLED = 0.98
_CLOSE = 0.1  # a runner-up that was less likely is never taken, however well it would fit
_CLEAR = 0.9  # the confidence of a character that is not what makes its number unsure
_ROUNDS, _MOST_COMBINATIONS = 3, 2000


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
    while settled := _settled(entries, sums, decimal_mark, needed):  # which may let further sums be used
        entries |= settled
    failed = [keys for keys in sums if _fails([entries[key] for key in keys], decimal_mark)]
    return entries | {key: entries[key].doubted(Reason.CHECK) for keys in failed for key in keys}


def _amounts(entry: Entry, mark: str) -> list[Decimal | None]:
    """Of each of its options."""
    if entry.reason is Reason.EMPTY:
        return [Decimal(0)]
    options = (entry.best, *entry.others) if entry.reason is Reason.UNSURE else (entry.best,)
    return [Decimal(0) if one.probability and not one.text else amount_of(one.text, mark) for one in options]


def _fails(entries: Sequence[Entry], mark: str) -> bool:
    if all(entry.reason in (Reason.EMPTY, Reason.NOT_A_DIGIT) for entry in entries):
        return False
    amounts = [amount for entry in entries if (amount := _amounts(entry, mark)[0]) is not None]
    return len(amounts) < len(entries) or sum(amounts[:-1]) != amounts[-1]


def _settled(entries: Mapping[Key, Entry], sums: Sequence[Sequence[Key]], mark: str, needed: float) -> dict[Key, Entry]:
    """The close calls that the sums decide, by belief propagation. Each unsure entry is one of its options, or else
    something that was not read at all.
    """
    priors = {key: _prior(entry) for key, entry in entries.items() if entry.reason is Reason.UNSURE}
    factors = [
        ([key for key in keys if key in priors], factor)
        for keys in sums
        if (factor := _factor([entries[key] for key in keys], mark)) is not None
    ]
    messages: dict[Key, dict[int, Chances]] = {key: {} for keys, _ in factors for key in keys}

    def belief(key: Key, without: int | None = None) -> Chances:
        weights = np.prod([priors[key], *(one for number, one in messages[key].items() if number != without)], axis=0)
        return np.asarray(weights / weights.sum())

    for _, (number, (keys, factor)) in product(range(_ROUNDS), enumerate(factors)):
        for axis, key in enumerate(keys):
            message = np.moveaxis(factor, axis, 0)
            for other in reversed(keys[:axis] + keys[axis + 1 :]):
                message = message @ belief(other, number)
            messages[key][number] = message

    settled = {}
    for key in messages:
        chances, options = belief(key), (entries[key].best, *entries[key].others)
        best = int(chances[:-1].argmax())
        if chances[best] >= needed and (best == 0 or options[best].probability >= _CLOSE):
            settled[key] = Entry.settled_as(options[best]._replace(probability=float(chances[best])))
    return settled


def _prior(entry: Entry) -> Chances:
    listed = [option.probability for option in (entry.best, *entry.others)]
    return np.array([*listed, max(1 - sum(listed), 1e-6)])


def _factor(entries: Sequence[Entry], mark: str) -> Chances | None:
    """With an axis for each unsure entry, how likely the paper is to show each combination. Nothing, if this sum can
    settle nothing.
    """
    unsure = [number for number, entry in enumerate(entries) if entry.reason is Reason.UNSURE]
    if not unsure or any(entry.reason not in (Reason.NONE, Reason.EMPTY, Reason.UNSURE) for entry in entries):
        return None
    if len(entries) - 1 in unsure and any(_are_alike(entries[number], entries[-1]) for number in unsure[:-1]):
        return None
    signed = [
        [amount and (-amount if number == len(entries) - 1 else amount) for amount in _amounts(entry, mark)]
        for number, entry in enumerate(entries)
    ]
    known = [amounts[0] for number, amounts in enumerate(signed) if number not in unsure]
    choices = [[*signed[number], None] for number in unsure]
    if None in known or math.prod(map(len, choices)) > _MOST_COMBINATIONS:
        return None
    rest = sum(filter(None, known))

    def likelihood(amounts: Sequence[Decimal | None]) -> float:
        lacking = -rest - sum(filter(None, amounts))
        if None not in amounts:
            return _COINCIDENCE if lacking else 1.0
        is_listed = amounts.count(None) == 1 and lacking in choices[amounts.index(None)]
        return _COINCIDENCE if is_listed else _ANY_ONE

    return np.reshape([likelihood(amounts) for amounts in product(*choices)], [len(one) for one in choices])


def _are_alike(one: Entry, other: Entry) -> bool:
    """Whether two misreadings may cancel: a writer's odd 8, read as a 2, is in both an entry and its total."""

    def doubtful(option: Option) -> set[tuple[int, str]]:
        digits = list(enumerate(reversed(option.text)))
        unclear = {
            digit for digit, one in zip(digits, reversed(option.characters), strict=False) if one.confidence < _CLEAR
        }
        return unclear if option.characters else set(digits)

    return one.best.text == other.best.text or bool(doubtful(one.best) & doubtful(other.best))
