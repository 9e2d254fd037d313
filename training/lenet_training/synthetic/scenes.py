"""What scenes of a line and of a character have in common: a writer, a sheet, and the truth about the picture."""

import logging
import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, field, replace
from typing import TypeVar

import numpy as np

from lenet.arrays import Pixels
from lenet.vision.box import Box
from lenet.vision.finder import Verdict
from lenet_training.recipe import Synthetic
from lenet_training.synthetic import camera, glyphs, stationery, texts
from lenet_training.synthetic.dice import Dice
from lenet_training.synthetic.hands import Hand, Style
from lenet_training.synthetic.inking import UNIT, Writing
from lenet_training.synthetic.pad import Pad
from lenet_training.synthetic.sheet import Rule, Sheet
from lenet_training.synthetic.specimens import Specimens
from lenet_training.synthetic.stationery import Area

log = logging.getLogger(__name__)

Made = TypeVar("Made")

_MOST_FAILURES = 20  # in a row; so many are no accident
_LARGEST = 190  # pixels: the side of a square as large as a sheet may be. A roomier one gets smaller writing.
BARE_STROKES = 0.07  # the share of a finder's scenes that are `Composer.bare_strokes`
_LIGHT = 0.1  # the share of pictures whose ink is lighter than its ground


def made(make: Callable[[], Made], count: int) -> Iterator[Made]:
    """So many of what `make` gives. One that goes wrong, on an odd specimen say, is skipped."""
    for _ in range(count):
        for attempts_left in reversed(range(_MOST_FAILURES)):
            try:
                one = make()
                break
            except Exception:
                if not attempts_left:
                    raise
                log.debug("a synthetic example was skipped", exc_info=True)
        yield one


@dataclass(frozen=True)
class Scene:
    picture: Pixels
    shape: Pixels  # the ink of the writing that is meant
    text: str
    verdicts: frozenset[Verdict]  # those that hold
    area: Area
    unit: float  # the height of a digit, in pixels
    ink: Pixels  # all that is written


@dataclass
class Margins:
    """Around the writing, in heights of a digit. A negative one cuts into it."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Laid:
    """A sheet with the writing on it."""

    sheet: Sheet
    area: Area
    origin: complex


@dataclass
class Composer:
    specimens: Specimens
    labels: tuple[str, ...]
    settings: Synthetic
    dice: Dice
    roomy: bool = False  # whether the writing may be lost on a large sheet, as only the finder need see it
    _recent: deque[Writing] = field(default_factory=lambda: deque(maxlen=40))  # to fill pages with

    def style(self) -> Style:
        mix, has_pictures = self.settings.mix, bool(self.specimens.pictures)
        real = mix.real * has_pictures
        drawn, straight = mix.drawn + mix.real - real, 0.22 if self.roomy else 0.08
        weights = {Style.PICTURES: 0.55 * real, Style.SKELETONS: 0.45 * real}
        weights |= {Style.PATHS: (1 - straight) * drawn, Style.STRAIGHT: straight * drawn}
        weights |= {Style.TYPE: 0.75 * mix.printed, Style.SEGMENTS: 0.25 * mix.printed}
        return self.dice.weighted(weights) if any(weights.values()) else Style.PATHS

    def pad(self, style: Style | None = None) -> Pad:
        return Pad(Hand.any(style or self.style(), self.dice), self.specimens, self.dice)

    def is_rubbish(self) -> bool:
        mix = self.settings.mix
        return self.dice.chance(mix.rubbish / (mix.real + mix.drawn + mix.printed + mix.rubbish))

    def margins(self) -> Margins:
        dice = self.dice
        room = dice.weighted({0.3: 32, 0.8: 36, 1.5: 18} | ({4: 16, 12: 9} if self.roomy else {}))
        if room == 0.3 and dice.chance(0.25):
            sideways = dice.choice((0, 0, dice.uniform(0.1, 0.6)))
            return Margins(sideways, 0, sideways, 0)
        sides = [room * dice.random() ** 1.2 - 0.07 * (room < 1) for _ in range(4)]
        return Margins(sides[0] * dice.choice((1, 1.6)), sides[1], sides[2] * dice.choice((1, 1.6)), sides[3])

    def lay(self, writing: Writing, margins: Margins, *, whole: bool = False, zoom: float = 1) -> Laid:
        """The margins are around what is meant, or around the `whole` writing. `zoom` makes the sheet finer."""
        box = Box.around(((writing.ink if whole else writing.shape) > 50).view(np.uint8))
        if not box.width:
            x, y = round(writing.origin.real), round(writing.origin.imag)
            box = Box(x, y - UNIT, x + round(UNIT * self.dice.uniform(0.5, 4)), y)
        width, height = (
            box.width / UNIT + margins.left + margins.right,
            box.height / UNIT + margins.top + margins.bottom,
        )
        unit = (
            self.dice.scale(min(9 + 30 * writing.crowding, 16), 20)
            if self.dice.chance(0.3)
            else self.dice.uniform(20, 42)
        )
        unit = min(zoom * unit, max(_LARGEST / max(width * height, 1) ** 0.5, 7))
        sheet, scale = Sheet(width * unit, height * unit, unit), unit / UNIT
        left, top = margins.left * unit, margins.top * unit
        origin = complex(left, top) + scale * (writing.origin - complex(box.left, box.top))
        sheet.write(writing, origin, meant=True)
        bottom = top + scale * box.height
        area = Area(left, top, left + scale * box.width, bottom, min(max(origin.imag, bottom - 0.4 * unit), bottom))
        if UNIT * 0.8 < box.height < UNIT * 1.25 and writing.shape is writing.ink:
            self._recent.append(writing)
        return Laid(sheet, area, origin)

    def finished(
        self, laid: Laid, text: str, verdicts: set[Verdict], *, bordered: bool = True, clean: bool = False
    ) -> Scene:
        dice, sheet = self.dice, laid.sheet
        clean = not dice.chance(self.settings.photographed) or clean
        if dice.chance(self.settings.cluttered):
            stationery.furnish(sheet, laid.area, dice, 0.5 if clean else 1, bordered=bordered)
            if self.roomy and dice.chance(0.15):
                self._caption(laid)
        if min(laid.area.left, laid.area.top) > 0.3 * sheet.unit and dice.chance(0.2):
            sheet.turn(dice.jitter(2.5))
        picture = camera.photograph(sheet, dice, clean=clean)
        verdicts = verdicts | ({Verdict.WRITING} if text else set())
        if dice.chance(_LIGHT * (1 + clean)):
            picture, verdicts = ~picture, verdicts | ({Verdict.LIGHT} if text else set())
        return Scene(picture, sheet.shape, text, frozenset(verdicts), laid.area, sheet.unit, sheet.ink)

    def as_it_is(self, shape: Pixels, text: str, area: Area, unit: float, *, light: bool) -> Scene:
        """With no form and no camera."""
        verdicts = frozenset({Verdict.WRITING, Verdict.LIGHT} if light else {Verdict.WRITING})
        return Scene(shape if light else ~shape, shape, text, verdicts, area, unit, shape)

    def _caption(self, laid: Laid) -> None:
        """Small print along the top or the bottom, which is a part of the form."""
        sheet, size, dice = laid.sheet, self.dice.uniform(0.2, 0.4), self.dice
        above, below = laid.area.top / sheet.unit, (sheet.height - laid.area.bottom) / sheet.unit
        if max(above, below) > size + 0.35 and sheet.shape.any():
            pad = self.pad(Style.TYPE)
            for letter in texts.word(dice) + texts.word(dice).lower():
                pad.write(letter)
            y = sheet.unit * (size + 0.1) if above > below else sheet.height - 0.15 * sheet.unit
            sheet.write(pad.inked(), complex(sheet.width * dice.uniform(0, 0.6), y), size=size)

    def strike(self, pad: Pad, left: float, right: float) -> None:
        """A line or two through the writing, or a cross."""
        dice = self.dice
        kind = dice.weighted({"line": 6, "lines": 1.5, "cross": 2, "slope": 1})
        if right - left < 1.1:  # or it would be the bar of a 7
            spare = (max(dice.uniform(1.2, 1.8) - (right - left), 0.6) if kind.startswith("line") else 0.25) / 2
            left, right = left - spare, right + spare
        else:
            left, right = left - dice.uniform(-0.05, 0.55), right + dice.uniform(-0.05, 0.55)
        low, high = dice.uniform(-0.15, 0.15), dice.uniform(-1.15, -0.85)
        middle, tilt = dice.gauss(-0.5, 0.07), dice.jitter(0.08)
        heights = {
            "line": [(middle + tilt, middle - tilt)],
            "lines": [(middle + shift + tilt, middle + shift - tilt) for shift in (-0.14, 0.14)],
            "cross": [(low, high), (high, low)],
            "slope": [dice.choice(((low, high), (high, low)))]
            + [(high, low)] * (right - left < 1.5)
            + [(low, high)] * (right - left < 1.5),
        }[kind]
        for start, end in heights:
            bow = dice.jitter(0.03)
            pad.draw(complex(left, start), complex((left + right) / 2, (start + end) / 2 + bow), complex(right, end))

    def scribble_out(self, pad: Pad, left: float, right: float) -> None:
        dice, turns = self.dice, max(round((right - left) * self.dice.uniform(5, 9)), 6)
        if dice.chance(0.5):
            points = [complex(left + (right - left) * n / turns, -(n % 2)) for n in range(turns + 1)]
        else:
            points = [complex((left, right)[n % 2], -0.9 + 0.8 * n / 7) for n in range(8)]
        pad.draw(
            *(point + complex(dice.jitter(0.09), dice.jitter(0.09)) for point in points), straight=dice.chance(0.5)
        )

    def fraction(self, pad: Pad) -> None:
        """Stacked, on a slant or in a row; in haste, in one stroke."""
        dice, (above, below) = self.dice, texts.fraction(self.dice)
        size, start = dice.uniform(0.45, 0.7), pad.x + dice.uniform(0.05, 0.3)
        match dice.weighted({"slant": 5, "hasty": 3, "stacked": 1.5, "row": 1}):
            case "stacked":
                pad.write(above, size=size, rise=0.62, middle=start + 0.35)
                pad.write(below, size=size, rise=0.38 - size, middle=start + 0.35)
                pad.draw(complex(start, -0.5), complex(start + 0.7, -0.52))
            case "row":
                for character in f"{above}/{below}":
                    pad.write(character)
            case "slant":
                _, end = pad.write(above, size=size, rise=dice.uniform(0.4, 0.7), gap=start - pad.x)
                lean = dice.uniform(0.25, 0.7)
                pad.draw(
                    complex(end + 0.1 + lean / 2, dice.gauss(-1.1, 0.1)),
                    complex(end + 0.05 - lean / 2, dice.gauss(0.1, 0.1)),
                )
                pad.write(
                    below, size=size * dice.uniform(0.8, 1.2), rise=dice.uniform(-0.3, 0.05), gap=dice.uniform(0, 0.25)
                )
            case _:
                one = (0.05 - 1.05j, 0.08 - 0.7j, 0.2 - 0.55j)
                slash = (0.5 - 1.1j, 0.3 - 0.5j, 0.1 + 0.05j)
                two = (
                    0.2 - 0.25j,
                    0.45 - 0.35j,
                    0.45 - 0.05j,
                    0.38 + 0.1j,
                    dice.uniform(0.7, 1.3) + dice.jitter(0.1) * 1j,
                )
                wide = dice.uniform(0.8, 1.5)
                strokes = [
                    [complex(z.real * wide + dice.jitter(0.04), z.imag + dice.jitter(0.05)) for z in part]
                    for part in (one, slash, two)
                ]
                strokes[0] += strokes[1][:1] * dice.chance(0.5)
                strokes[2][:0] = strokes[1][-1:] * dice.chance(0.7)
                pad.place([glyphs.curve(*stroke) for stroke in strokes], start - pad.x)

    def bare_strokes(self) -> Scene:
        """A 1 or a sign of ruler-straight strokes, with nothing else to show that it is writing."""
        dice, pad, margins = self.dice, self.pad(Style.STRAIGHT), self.margins()
        pad.hand = replace(pad.hand, slant=0, pen=(pen := dice.scale(0.008, 0.2)), heavy=pen)
        sign = dice.weighted({"1": 7, "=": 2, "+": 0.4, "7": 0.4, "4": 0.3})
        if sign == "1":
            pad.draw(-1j, 0, straight=True)
            margins = self._around_a_1(pen)
        elif sign == "=":
            length = dice.uniform(0.7, 1.4)
            apart = length * dice.uniform(0.22, 0.55)
            pad.place([np.array([0, length]) - 1j * y for y in (0.3, 0.3 + apart)], 0)
            margins = Margins(*(length * dice.uniform(0.2, most) for most in (1, 1.4, 1, 1.4)))
        else:
            pad.write(sign)
        laid = self.lay(pad.inked(), margins, zoom=dice.choice((1, dice.uniform(2, 5))))
        if dice.chance(0.5):  # from a drawing program, and so as sharp as a printed rule
            shape = np.asarray(255 * (laid.sheet.shape > laid.sheet.shape.max() // 2), np.uint8)
            if sign == "1" and dice.chance(0.6):  # with square ends
                shape[Box.around(shape).slices] = 255
            return self.as_it_is(shape, sign, laid.area, laid.sheet.unit, light=dice.chance(0.25))
        return self.finished(laid, sign, set(), clean=dice.chance(0.4), bordered=min(astuple(margins)) > 0.3)

    def _around_a_1(self, pen: float) -> Margins:
        dice = self.dice
        match dice.weighted({"tight": 4, "loose": 4, "full height": 1.5}):
            case "tight":  # in only a few proportions, since a batch holds thumbnails of one shape
                above = dice.choice((0, dice.uniform(0, 0.12)))
                side = max((1 + pen + 2 * above) / dice.choice((2.5, 3.5, 5, 7, 10)) - pen, 0.04) / 2
                return Margins(side, above, side, above)
            case "loose":
                side, above = dice.scale(0.3, 3), dice.uniform(0.1, 0.9)
                return Margins(side * dice.factor(0.4), above, side * dice.factor(0.4), above * dice.factor(0.4))
        # From edge to edge it is a 1 only in the middle; beside an edge it is a cell's border.
        side, (above, below) = dice.uniform(0.2, 1), (dice.choice((0, dice.uniform(0, 0.5))) for _ in range(2))
        return Margins(side, above, side * dice.factor(0.15), below)

    def empty(self) -> Scene:
        """Now and then with the feet or the heads of the lines above and below."""
        if self.roomy and self.dice.chance(0.2):
            return self._speck() if self.dice.chance(0.6) else self._box_edge()
        dice, laid = self.dice, self.lay(self.pad().inked(), self.margins())
        sheet = laid.sheet
        if self.roomy and dice.chance(0.45):
            laid = self._bare_form()
            return self.finished(laid, "", set(), clean=dice.chance(0.4), bordered=False)
        if self._recent and sheet.height > 1.3 * sheet.unit and dice.chance(0.12):
            shown = sheet.unit * dice.uniform(0.05, 0.3)
            y = dice.choice((shown, sheet.height + sheet.unit - shown))
            sheet.write(dice.choice(self._recent), complex(sheet.width * dice.uniform(0, 0.5), y))
        return self.finished(laid, "", set())

    def _bare_form(self) -> Laid:
        """One thing that is no writing, large and in the middle, where a character would be."""
        dice, unit = self.dice, self.dice.uniform(14, 36)
        width, (left, top, right, bottom) = (
            dice.scale(0.5, 3.5),
            dice.uniform(0.2, 1.3) * dice.arrays.uniform(0.7, 1.3, 4),
        )
        sheet = Sheet(unit * (left + width + right), unit * (top + 1 + bottom), unit)
        area = Area(unit * left, unit * top, unit * (left + width), unit * (top + 1), unit * (top + 1))
        stationery.stand_in(sheet, area, dice)
        return Laid(sheet, area, 0)

    def _box_edge(self) -> Scene:
        """As sharp and as bare as a drawn 1, but from top to bottom and at the picture's side."""
        dice, height = self.dice, round(self.dice.scale(24, 260))
        width, thickness = round(height * dice.scale(0.6, 2.2)), math.ceil(height * dice.scale(0.004, 0.05))
        picture, nothing = np.full((height, width), 255, np.uint8), np.zeros((height, width), np.uint8)
        for side in dice.choice(((picture,), (picture[:, ::-1],), (picture, picture[:, ::-1]))):
            side[:, round(width * dice.uniform(0, 0.14)) :][:, :thickness] = 0
        area = Area(0, 0, width, height, height)
        return Scene(~picture if dice.chance(0.2) else picture, nothing, "", frozenset(), area, height, nothing)

    def _speck(self) -> Scene:
        """What a closer look at dirt shows."""
        dice, side = self.dice, self.dice.scale(8, 50)
        sheet = Sheet(side * dice.factor(0.3), side * dice.factor(0.3), 30)
        for spread in (0.08, 0.3, 0.3)[: dice.randint(1, 3)]:
            spot = complex(sheet.width * dice.gauss(0.5, spread), sheet.height * dice.gauss(0.5, spread))
            step = complex(dice.jitter(0.4), dice.jitter(0.4))
            sheet.curves(np.array([[spot, spot + step]]), Rule(dice.uniform(1, 4), dice.uniform(0.5, 1.2)))
        picture = camera.photograph(sheet, dice, clean=dice.chance(0.5))
        return Scene(picture, sheet.shape, "", frozenset(), Area(0, 0, side, side, side), side / 2, sheet.ink)

    def page(self) -> Scene:
        """Many lines or cells, of which none is the one that is meant."""
        dice, unit = self.dice, self.dice.uniform(4, 12)
        if len(self._recent) < 10:
            return self.empty()
        rows, columns = dice.randint(5, 16), dice.randint(1, 7)
        pitch, breadth = unit * dice.uniform(1.4, 2.8), unit * dice.uniform(3.5, 7)
        left, top, right, bottom = (unit * dice.uniform(0, 6) for _ in range(4))
        sheet = Sheet(left + columns * breadth + right, top + rows * pitch + bottom, unit)
        filled, look = dice.uniform(0.7, 1), Rule.any(unit, dice) if dice.chance(0.6) else None
        for row, column in np.ndindex(rows, columns):
            corner = complex(left + column * breadth, top + row * pitch)
            if dice.chance(filled):
                sheet.write(
                    dice.choice(self._recent), corner + complex(unit * dice.uniform(0.2, 1), (pitch + unit) / 2)
                )
        if look:
            xs, ys = left + breadth * np.arange(columns + 1), top + pitch * np.arange(rows + 1)
            sheet.curves(xs[:, None] + 1j * ys[[0, -1]], look)
            sheet.curves(xs[[0, -1]] + 1j * ys[:, None], look)
        area = Area(left, top, sheet.width - right, sheet.height - bottom, sheet.height - bottom)
        return self.finished(Laid(sheet, area, 0), "?", {Verdict.PAGE})
