"""From the class probabilities at each place along a field to its text: prefix beam search for CTC.

A path gives each place one class. It spells a text when repeats are merged and blanks are dropped, and a text's
probability is the sum over all paths that spell it.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lenet.arrays import Floats
from lenet.errors import InputError

BLANK = "blank"  # the last class: between characters, and where there is none
OTHER = "?"  # a letter or sign for which the model has no class
MOST_LENGTH = 64

_BEAM = 6  # texts kept at each place; with a limit on the length, so many for each length
_FAINT = 1e-4  # a class less likely than this starts no character, unless a length forces one
# The odds, before looking, that a field has another length than was asked for. Without them, a clear field of the
# wrong length would give a sure answer of the right one.
_ODDS_OF_OTHER_LENGTH = 0.02


def is_mark(character: str) -> bool:
    return not character.isalnum()


def without_marks(text: str) -> str:
    return "".join(character for character in text if not is_mark(character))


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


class Spike(NamedTuple):
    number: int  # of the class
    place: float  # its centre, in places
    confidence: float


class Decoded(NamedTuple):
    spikes: list[Spike]
    probability: float
    view: int  # that in which the spikes lie


_Text = tuple[int, ...]  # the numbers of its classes


class _Prefix:
    """A text, as its last character and the text before it, so that growing it takes the same time at any length."""

    __slots__ = ("before", "count", "longer", "number", "place", "strength")

    def __init__(self, before: "_Prefix | None", number: int, count: int) -> None:
        self.before, self.number, self.count = before, number, count
        self.place, self.strength = 0, 0.0  # where its last character most likely began
        self.longer: dict[int, _Prefix] = {}

    def text(self) -> _Text:
        numbers, prefix = [], self
        while prefix.before is not None:
            numbers.append(prefix.number)
            prefix = prefix.before
        return tuple(numbers[::-1])


def decode(views: Sequence[Floats], labels: Sequence[str], length: Length | None = None) -> Decoded:
    """The likeliest text of the `length`. Each view is probabilities [places, classes] for the same field, and a
    text's probability is its mean over them.
    """
    counted = [not is_mark(label) for label in labels]

    def fits(text: _Text) -> bool:
        return length is None or sum(counted[number] for number in text) in length

    texts, surest = _pooled(views, counted, None)
    best = max(texts, key=texts.__getitem__)
    sure = texts[best]
    if length is not None and best:  # an empty field stays empty
        outside = sum(share for text, share in texts.items() if not fits(text))
        if not fits(best):
            texts, more = _pooled(views, counted, length.most)
            surest |= more
        if fitting := {text: share for text, share in texts.items() if fits(text)}:
            best = max(fitting, key=fitting.__getitem__)
            # What the search did not follow is taken to have the right length, and so counts against the answer.
            sure = fitting[best] / max(1 - (1 - _ODDS_OF_OTHER_LENGTH) * outside, sum(fitting.values()))
        else:  # the field is too narrow for so many
            sure = 0.0
    _, view, prefix = surest[best]
    return Decoded(_spikes(prefix, views[view]), min(sure, 1.0), view)


def _pooled(
    views: Sequence[Floats], counted: list[bool], most: int | None
) -> tuple[dict[_Text, float], dict[_Text, tuple[float, int, _Prefix]]]:
    """Each text's mean probability; and its highest, with the view and the prefix that have that."""
    texts, surest = defaultdict[_Text, float](float), dict[_Text, tuple[float, int, _Prefix]]()
    for view, probabilities in enumerate(views):
        for prefix, share in _search(probabilities, counted, most).items():
            texts[text := prefix.text()] += share / len(views)
            if text not in surest or share > surest[text][0]:
                surest[text] = share, view, prefix
    return texts, surest


def _search(probabilities: Floats, counted: list[bool], most: int | None) -> dict[_Prefix, float]:
    """Texts with their probabilities. With `most`, the best of each length up to that, however unlikely."""
    characters = probabilities[:, :-1]
    likely = characters >= _FAINT
    if most is not None:
        likely[np.arange(len(likely)), np.where(counted[:-1], characters, -1).argmax(axis=1)] = True
    starters: dict[int, list[int]] = defaultdict(list)
    for place, number in np.argwhere(likely).tolist():
        starters[place].append(number)

    # For each text, the probability of its paths that end in a blank, and of those that end in its last character.
    beam, scale = {_Prefix(None, len(counted) - 1, 0): [1.0, 0.0]}, 1.0
    for place, row in enumerate(probabilities.tolist()):
        blank = max(row[-1], 1e-30)
        grown = {
            prefix: [(ended + going) * blank, going * row[prefix.number]] for prefix, (ended, going) in beam.items()
        }
        for number in starters.get(place, ()):
            for prefix, (ended, going) in beam.items():
                if most is not None and prefix.count + counted[number] > most:
                    continue
                share = (ended if number == prefix.number else ended + going) * row[number]
                if (longer := prefix.longer.get(number)) is None:
                    longer = prefix.longer[number] = _Prefix(prefix, number, prefix.count + counted[number])
                if share * scale >= longer.strength:
                    longer.place, longer.strength = place, share * scale
                grown.setdefault(longer, [0.0, 0.0])[1] += share
        beam = _best(grown, by_length=most is not None) if len(grown) > _BEAM else grown
        # Along a wide and doubtful field, the products would fall below the smallest float.
        if (top := max(map(sum, beam.values()))) < 1e-20:
            beam, scale = {prefix: [a / top, b / top] for prefix, (a, b) in beam.items()}, scale * top
    return {prefix: max(sum(shares) * scale, sum(shares) * 1e-280) for prefix, shares in beam.items()}


def _best(texts: dict[_Prefix, list[float]], *, by_length: bool) -> dict[_Prefix, list[float]]:
    kept, seen = {}, defaultdict[int, int](int)
    for prefix, shares in sorted(texts.items(), key=lambda item: -item[1][0] - item[1][1]):
        group = prefix.count if by_length else 0
        if seen[group] < _BEAM:
            kept[prefix], seen[group] = shares, seen[group] + 1
    return kept


def _spikes(text: _Prefix, probabilities: Floats) -> list[Spike]:
    """A character's confidence is its class's share of all characters' at its places, times the chance that there is
    a character at all.
    """
    spikes, end = [], len(probabilities)
    while text.before is not None:
        start = max(min(text.place, end - 1), 0)
        stop = start + 1
        while stop < end and probabilities[stop, text.number] > 0.3:
            stop += 1
        rows = probabilities[start:stop].tolist()
        own, any_character = [row[text.number] for row in rows], [max(sum(row[:-1]), 1e-30) for row in rows]
        centre = start + sum(n * share for n, share in enumerate(own)) / max(sum(own), 1e-30)
        spikes.append(Spike(text.number, centre, min(sum(own) / sum(any_character) * max(any_character), 1.0)))
        text, end = text.before, start
    return spikes[::-1]
