"""A comb: a row of boxes with a digit in each, of which the leading ones may be crossed out or empty."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from lenet.arrays import Pixels
from lenet.pages.checks import Entry, Option
from lenet.pages.fillers import is_filler
from lenet.pages.template import Field
from lenet.readers.decoding import ODDS_OF_BREAKING
from lenet.results import Character, Reason
from lenet.vision.box import Box

# A box is cut out with each of these margins, in lengths of its shorter side, and the readings are pooled: a rule
# inside the cut may pass for a 1, and a digit may cross its rule.
MARGINS = (-0.05, 0.0, 0.07)

_UNUSED = "_"
_INSIDE = 0.14  # of a box's width and height, on each side: what is clear of its rules
_FAINT, _PLAIN = 0.3, 0.6  # the darkness there, against that of the page's digits: below is paper, above is writing
_BELIEVED = 0.75  # the darkness, where the finder says otherwise; the other reading keeps the rest
_SHAPE_ODDS = 200  # how much more often a filler has its shape than a digit does
_MISSHAPEN = 0.8  # the chance that what is like no digit, in a filler's place, is a badly drawn filler
_BEAM, _LEAST_OPTION = 24, 0.005
_UNDOUBTED = (Reason.NONE, Reason.UNSURE, Reason.NOT_A_DIGIT, Reason.EMPTY)


class View(NamedTuple):
    """What the model of characters made of one cut of a box."""

    reason: Reason
    probabilities: dict[str, float]  # for each class; they lack the chance that it is none of them
    seen: Pixels | None  # the network's input
    error: str


class Mark(NamedTuple):
    """What is in one box."""

    views: Sequence[View]
    box: Box
    darkness: float | None  # against that of the page's digits, if it has any

    @property
    def reason(self) -> Reason:
        """That of most views; else only `unsure`."""
        ((reason, count),) = Counter(view.reason for view in self.views).most_common(1)
        return reason if 2 * count > len(self.views) else Reason.UNSURE


def darkness_of(box: Pixels) -> float:
    """Of the darkest stroke that is clear of the box's rules, from 0 to 1."""
    height, width = box.shape
    down, across = int(_INSIDE * height), int(_INSIDE * width)
    inside = np.ascontiguousarray(box[down : height - down, across : width - across])
    paper = cv2.morphologyEx(inside, cv2.MORPH_CLOSE, np.ones((min(inside.shape) // 3 | 1,) * 2, np.uint8))
    return float(np.percentile(cv2.subtract(paper, inside) / np.maximum(paper, 1), 99.5))


def _chances(mark: Mark, filler: str | None, *, is_leading: bool) -> dict[str, float]:
    """For each digit, and that the box is unused. What they lack is the chance that it holds something else."""
    pooled = dict.fromkeys([_UNUSED, *(label for view in mark.views for label in view.probabilities)], 0.0)
    for view in mark.views:
        digit = min(sum(view.probabilities.values()), 0.999)
        if view.reason is Reason.EMPTY:
            unused = 1 - _BELIEVED if (mark.darkness or 0) > _PLAIN else 1.0
            kept = 0.0
        elif mark.darkness is not None and mark.darkness < _FAINT:  # a rule or a watermark, or else a very faint digit
            unused, kept = 1 - (1 - _BELIEVED) * digit, 1 - _BELIEVED
        elif view.seen is not None and is_filler(view.seen, filler):
            kept = 1 / (digit + _SHAPE_ODDS * (1 - digit))
            unused = 1 - kept * digit
        else:
            unused, kept = _MISSHAPEN * (1 - digit) * bool(filler and is_leading), 1.0
        pooled[_UNUSED] += unused / len(mark.views)
        for label, share in view.probabilities.items():
            pooled[label] += kept * share / len(mark.views)
    return pooled


def read_comb(field: Field, marks: Sequence[Mark], threshold: float) -> Entry:
    if any(view.reason is Reason.UNREADABLE for mark in marks for view in mark.views):
        return Entry(Reason.UNREADABLE, Option("", 0.0))
    options, written = [Option("", 1.0)], list[Mark]()
    for mark in marks:
        chances = _chances(mark, field.filler, is_leading=not written)
        written += [mark] * (chances[_UNUSED] < 0.5)
        longer = [
            Option(text + label, before * share, (*characters, Character(label, round(share, 6), mark.box)))
            for text, before, characters in options
            for label, share in chances.items()
        ]
        options = sorted(longer, key=lambda option: -option.probability)[:_BEAM]

    def broken_by(option: Option) -> Reason:
        if not (digits := option.text.lstrip(_UNUSED)):
            return Reason.NONE
        return (
            Reason.LENGTH
            if _UNUSED in (option.text if field.filler is None else digits)
            else field.limits.broken_by(digits)
        )

    if len(written) == len(marks) and all(mark.reason is Reason.NOT_A_DIGIT for mark in marks):
        return Entry(Reason.NOT_A_DIGIT, _digits_of(options[0]))
    if doubt := next((mark.reason for mark in written if mark.reason not in _UNDOUBTED), None):
        return Entry(doubt, _digits_of(options[0]))
    fitting = [option for option in options if not broken_by(option)]
    inside = sum(option.probability for option in fitting)
    outside = sum(option.probability for option in options) - inside
    if not fitting or inside < ODDS_OF_BREAKING * outside:
        return Entry(broken_by(options[0]), _digits_of(options[0]))
    whole = max(1 - (1 - ODDS_OF_BREAKING) * outside, inside, 1e-9)
    best, *others = (_digits_of(option)._replace(probability=option.probability / whole) for option in fitting)
    # However low the threshold, what is like no digit is not taken for one, nor for a filler without its shape.
    is_plain = all(mark.reason is not Reason.NOT_A_DIGIT or _is_unused(mark, field.filler) for mark in marks)
    if best.probability >= threshold and is_plain:
        return Entry.settled_as(best)
    return Entry(Reason.UNSURE, best, tuple(option for option in others if option.probability >= _LEAST_OPTION))


def _is_unused(mark: Mark, filler: str | None) -> bool:
    return _chances(mark, filler, is_leading=False)[_UNUSED] > 0.3  # as in one view of three


def _digits_of(option: Option) -> Option:
    characters = tuple(one for one in option.characters if one.text != _UNUSED)
    return Option(option.text.replace(_UNUSED, ""), option.probability, characters)
