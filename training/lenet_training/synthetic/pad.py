"""Writing a line, character by character.

Lengths are in heights of a digit. The baseline is y = 0, and y grows downwards.
"""

import cmath
from dataclasses import dataclass, field, replace

import numpy as np

from lenet.arrays import Pixels
from lenet_training.synthetic import glyphs, marks
from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.hands import Hand, Style
from lenet_training.synthetic.inking import Piece, Writing, evenly, inked
from lenet_training.synthetic.specimens import Specimens, Strokes

_SHORT, _DESCENDING, _STEMMED = frozenset("acemnorsuvwxz"), frozenset("479gjpqy"), frozenset("1356")
_THIN = 0.25  # a narrower character cannot be read if it lies on its neighbour


@dataclass
class Pad:
    hand: Hand
    specimens: Specimens
    dice: Dice
    x: float = 0.0  # where the last character ended
    tone: float = 1.0  # of what is written next, as are the two below
    meant: bool = True
    closing: bool = False  # no more digits follow
    _pieces: list[Piece] = field(default_factory=list)
    _habits: dict[str, Strokes] = field(default_factory=dict)  # a writer mostly keeps to one form
    _last: str = ""
    _last_width: float = 1.0

    def write(
        self, character: str, *, size: float = 1, rise: float = 0, gap: float | None = None, middle: float | None = None
    ) -> tuple[float, float]:
        """Next, after a `gap` or the hand's own; or about a `middle`. Returns where it begins and ends."""
        hand, dice = self.hand, self.dice
        gap = hand.gap + dice.jitter(hand.spacing) if gap is None else gap
        if hand.style is Style.TYPE and character.isascii():
            picture, height, depth = glyphs.typeset(character, hand.font)
            width = height * picture.shape[1] / len(picture) * hand.breadth
            pieces = [Piece(np.array([1j * (depth - height), width + 1j * depth]), picture=picture)]
            gap += 0.1 * (character in "1.,:")
        elif character in marks.MARKS and not (hand.style is Style.PICTURES and character in self.specimens.pictures):
            by_hand = hand.style not in (Style.SEGMENTS, Style.STRAIGHT)
            strokes = marks.strokes_of(character, hand.pen, dice, closing=self.closing, by_hand=by_hand)
            pieces = [Piece(evenly(stroke)) for stroke in strokes]
            gap = max(gap, 0.04 + hand.pen) + dice.uniform(0, 0.1) - 0.12 * (character == "/")
        elif hand.style is Style.SEGMENTS and character.isdigit():
            strokes = glyphs.segments(character, dice.uniform(0.12, 0.2) * (hand.pen < 0.11), dice)
            pieces = [Piece(evenly(stroke.real * hand.breadth + 1j * stroke.imag)) for stroke in strokes]
            gap += hand.breadth * (character == "1")
        else:
            grown, sunk = self._proportions(character) if rise <= 0 else (1, 0)
            size, rise, pieces = size * grown, rise - sunk * size, self._handwritten(character)
        xs = np.concatenate([piece.points.real for piece in pieces])
        start, width = float(xs.min()), float(xs.max() - xs.min()) * size
        narrower = min(width, self._last_width)
        is_thin = narrower < _THIN or self._last == "-"
        gap = max(gap, 0.05 + hand.pen * hand.is_pen if is_thin else hand.pen * hand.is_pen - 0.25 * narrower)
        left = self.x + gap if middle is None else middle - width / 2
        for number, piece in enumerate(pieces):
            points = (piece.points - start) * size + complex(left, -rise)
            joined = self._joined(character, number, gap) if middle is None else 0
            self._pieces.append(Piece(points, self.tone, self.meant, piece.picture, piece.flows, joined))
        if pieces[-1].flows and character.isdigit() and dice.chance(hand.flourish):
            self._run_on(len(pieces))
        self.x, self._last, self._last_width = left + width, character, width
        return left, self.x

    def tuck(self, mark: str) -> None:
        """A point or a comma between two digits that leave no room for it, and so below them."""
        gap = max(min(self.hand.gap, 0.25), self.hand.pen)
        strokes = marks.strokes_of(mark, self.hand.pen, self.dice, closing=False, by_hand=True)
        top = min(float(stroke.imag.min()) for stroke in strokes)
        shift = complex(self.x + gap * self.dice.uniform(0, 0.8), self.dice.uniform(-0.04, 0.14) - top)
        for stroke in strokes:
            self.draw(*(stroke + shift), straight=True)

    def again(self) -> None:
        """Go over the last stroke once more, a little beside it."""
        last, beside = self._pieces[-1], complex(self.dice.jitter(0.05), self.dice.jitter(0.04))
        self._pieces.append(replace(last, points=last.points + beside, joined=0))

    def draw(self, *points: complex, straight: bool = False) -> None:
        """A stroke of the same pen, through the points."""
        stroke = np.array(points, complex) if straight else glyphs.curve(*points)
        self._pieces.append(Piece(evenly(stroke), self.tone, self.meant))

    def place(self, strokes: Strokes, gap: float) -> None:
        """Next, strokes that are no character."""
        left = self.x + gap
        for stroke in strokes:
            self.draw(*(stroke + left), straight=True)
        self.x, self._last = left + max(float(stroke.real.max()) for stroke in strokes), ""

    def inked(self, slope: float = 0.0) -> Writing:
        return inked(self._pieces, self.hand, slope)

    def _proportions(self, character: str) -> tuple[float, float]:
        """Its size, and how far it reaches below the baseline."""
        hand, dice = self.hand, self.dice
        size, depth = dice.factor(0.09 * hand.care), dice.jitter(0.05 * hand.care)
        if character == "0" and self._last and hand.zeros < 1:
            return size * hand.zeros, depth - dice.uniform(0, 0.45 * (1 - hand.zeros))
        if character in _SHORT:
            return size * dice.uniform(0.55, 0.9), depth
        if hand.is_pen and character in _STEMMED | _DESCENDING and dice.chance(0.25 * hand.care):
            longer = dice.uniform(0.1, 0.55)
            return size + longer, depth + longer * (0.8 * dice.random() if character in _STEMMED else dice.chance(0.7))
        return size, depth

    def _joined(self, character: str, stroke: int, gap: float) -> float:
        zeros = character == "0" and self._last in ("0", "5", "2")
        is_near = gap < 0.35 and self._last.isalnum() and bool(self._pieces) and self._pieces[-1].flows
        share = 0.45 if stroke else (2 if zeros or character.islower() else 0.28) * is_near
        return self.dice.uniform(0.35, 1) * self.dice.chance(share * self.hand.joining)

    def _run_on(self, strokes: int) -> None:
        """The pen starts the last character early or ends it late, as in a long foot of a 2 or a long bar of a 7."""
        dice, at_end = self.dice, self.dice.chance(0.65)
        piece = self._pieces[row := -1 if at_end else -strokes]
        points = piece.points if at_end else piece.points[::-1]
        if heading := points[-1] - points[-min(3, len(points))]:
            step = heading / abs(heading) * dice.uniform(0.03, 0.1 if abs(heading.real) > abs(heading.imag) else 0.06)
            bend = cmath.rect(1, dice.jitter(0.2))
            points = np.concatenate([points, points[-1] + np.cumsum(step * bend ** np.arange(4))])
            self._pieces[row] = replace(piece, points=points if at_end else points[::-1])

    def _handwritten(self, character: str) -> list[Piece]:
        hand, dice = self.hand, self.dice
        sets = self.specimens.pictures.get(character)
        if sets and hand.style is Style.PICTURES:
            picture = self._picture(sets)
            width = picture.shape[1] / len(picture) * hand.breadth
            return [Piece(np.array([-1j, width]) / max(width / 1.1, 1), picture=picture)]
        for _ in range(3 * bool(sets and hand.style is Style.SKELETONS and dice.chance(0.85))):
            if sets and (points := glyphs.skeleton(self._picture(sets))) is not None:
                return [Piece(self._varied([points], character)[0])]
        if character not in glyphs.forms():
            picture = glyphs.typeset(character, glyphs.any_font(dice))[0]
            return [Piece(np.array([-1j, min(picture.shape[1] / len(picture), 1.3)]), picture=picture)]
        if hand.style is Style.STRAIGHT:
            strokes = glyphs.straight_form(character, dice)
            return [Piece(stroke.real * hand.breadth + 1j * stroke.imag, flows=True) for stroke in strokes]
        if character not in self._habits or dice.chance(0.25):
            paths = self.specimens.paths.get(character) if not dice.chance(hand.forms) else None
            self._habits[character] = (
                glyphs.of_unit_height(dice.choice(paths)) if paths else glyphs.form(character, dice)
            )
        strokes = self._varied(self._habits[character], character)
        return [Piece(stroke if hand.is_pen else evenly(stroke), flows=hand.is_pen) for stroke in strokes]

    def _picture(self, sets: list[Pixels]) -> Pixels:
        is_first = self.dice.chance(self.hand.first_set)
        images = sets[0] if is_first else self.dice.choices(sets, [len(images) ** 0.7 for images in sets])[0]
        return glyphs.cropped(images[self.dice.randrange(len(images))])

    def _varied(self, strokes: Strokes, character: str) -> Strokes:
        """Bent and skewed a little, with the hand's breadth; and without much slant of its own."""
        dice, points = self.dice, np.concatenate(strokes)
        x, y = points.real - points.real.sum() / len(points), points.imag + 0.5
        if character.isdigit():
            x = x - y * (dice.uniform(0.2, 1) if character == "1" else 0.3) * float(x @ y / (y @ y + 1e-6))
            x -= y * dice.uniform(0.1, 0.4) * (character == "1" and dice.chance(0.15))  # as far as a short slash

        def wave(along: np.ndarray, height: float) -> np.ndarray:
            return np.asarray(dice.jitter(height) * np.sin(along * dice.uniform(2, 6) + 7 * dice.random()))

        breadth = min(self.hand.breadth * dice.factor(0.12), 1.45 / max(float(x.max() - x.min()), 0.01))
        across = breadth * x + y * dice.jitter(0.08) + wave(y, 0.04)
        down = y + x * dice.gauss(-0.04, 0.12) + wave(x, 0.03) + (y * y - 0.25) * dice.jitter(0.22)
        bent, ends = across + 1j * (down - 0.5), np.cumsum([len(stroke) for stroke in strokes]).tolist()
        return [bent[end - len(stroke) : end] for stroke, end in zip(strokes, ends, strict=True)]
