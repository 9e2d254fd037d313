"""Prefix beam search for CTC.

A path gives each time step one class. It spells a text when repeats are merged and blanks are dropped, and a text's
probability is the sum over all paths that spell it. The blank is the last class.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from lenet.arrays import Floats
from lenet.readers.alphabet import is_mark

_BEAM = 6  # texts kept at each time step; under a constraint, so many of each length
# A class less likely than this starts no character, and a path so much less likely than the best text is dropped. What
# is dropped is missing from the probabilities, which therefore never err upwards.
_NEGLIGIBLE = 1e-4


class Prefix:
    """A text, as its last character and the text before it, so that growing it takes the same time at any length."""

    __slots__ = ("admitted", "before", "length", "number", "start", "strength")

    def __init__(self, before: "Prefix | None", number: int, label: str) -> None:
        self.before, self.number, self.admitted = before, number, True
        self.length: int = 0 if before is None else before.length + (not is_mark(label))
        self.start, self.strength = 0, 0.0  # the time step at which its last character most likely began

    def text(self, labels: Sequence[str]) -> str:
        characters, prefix = [], self
        while prefix.before is not None:
            characters.append(labels[prefix.number])
            prefix = prefix.before
        return "".join(reversed(characters))


# For each text, the probability of its paths that end in a blank, and of those that end in its last character.
_Beam = dict[Prefix, list[float]]


def search(
    probabilities: Floats, labels: Sequence[str], admits: Callable[[Prefix], bool] | None = None, *, force: bool = False
) -> dict[Prefix, float]:
    """The likeliest texts for [time steps, classes], with their probabilities. Only prefixes that `admits` are grown.

    With `force`, the best of each length are found however unlikely they are.
    """
    blanks, starters = probabilities[:, -1].tolist(), _starters(probabilities, labels, force)
    # The other time steps, which are most, are blank in every path. They change no ranking and are skipped.
    scale = math.prod([blank for step, blank in enumerate(blanks) if step not in starters])
    beam: _Beam = {Prefix(None, len(labels) - 1, ""): [1.0, 0.0]}
    known: dict[tuple[Prefix, int], Prefix] = {}
    previous, top = -1, 1.0
    for step, characters in starters.items():
        grown: _Beam = {}
        floor = 0.0 if force else top * _NEGLIGIBLE
        blank, skipped, previous = blanks[step] or 1e-30, step > previous + 1, step
        for prefix, shares in beam.items():
            total = shares[0] + shares[1]
            if skipped:
                shares[0], shares[1] = total, 0.0
            ended, going = total * blank, shares[1] * characters.get(prefix.number, 0.0)
            if ended + going >= floor:
                grown[prefix] = [ended, going]
        for prefix, (ended, going) in beam.items():
            for number, probability in characters.items():
                share = (ended if number == prefix.number else ended + going) * probability
                if share < floor:
                    continue
                if (longer := known.get((prefix, number))) is None:
                    longer = known[prefix, number] = Prefix(prefix, number, labels[number])
                    longer.admitted = admits is None or admits(longer)
                if not longer.admitted:
                    continue
                if share * scale >= longer.strength:
                    longer.start, longer.strength = step, share * scale
                if longer in grown:
                    grown[longer][1] += share
                else:
                    grown[longer] = [0.0, share]
        if not grown:
            return {}
        beam = _best(grown, by_length=admits is not None) if len(grown) > _BEAM else grown
        # Along a wide and doubtful field, the products would fall below the smallest float.
        if (top := max(map(sum, beam.values()))) < 1e-20:
            beam, scale, top = {prefix: [a / top, b / top] for prefix, (a, b) in beam.items()}, scale * top, 1.0
    return {prefix: (ended + going) * max(scale, 1e-280) for prefix, (ended, going) in beam.items()}


def _starters(probabilities: Floats, labels: Sequence[str], force: bool) -> dict[int, dict[int, float]]:
    """For each time step at which a character may start, in order, the probabilities of those classes."""
    characters = probabilities[:, :-1]
    likely = characters >= _NEGLIGIBLE
    if force:
        marks = [is_mark(label) for label in labels[:-1]]
        likely[np.arange(len(likely)), np.where(marks, -1, characters).argmax(axis=1)] = True
    starters: dict[int, dict[int, float]] = {}
    for index in likely.ravel().nonzero()[0].tolist():
        step, number = divmod(index, len(labels) - 1)
        starters.setdefault(step, {})[number] = characters.item(step, number)
    return starters


def _best(beam: _Beam, *, by_length: bool) -> _Beam:
    ranked = sorted(beam.items(), key=lambda item: -item[1][0] - item[1][1])
    if not by_length:
        return dict(ranked[:_BEAM])
    kept, seen = _Beam(), Counter[int]()
    for prefix, shares in ranked:
        if seen[prefix.length] < _BEAM:
            kept[prefix] = shares
            seen[prefix.length] += 1
    return kept
