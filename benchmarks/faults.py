"""Pictures that invite a sure and wrong answer, composed by kind, and controls that should simply be read.

A fault is passed if it is read right or doubted. The controls show that this is not won by doubting everything.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from benchmarks.sheet import Digits, Sheet
from lenet.arrays import Pixels

Command = Literal["read", "predict"]
# Writes on the sheet, and returns the answers that may be `ok`, parted by spaces. Where the picture is more than the
# sheet as scanned, it returns that too.
Compose = Callable[[Sheet], str | tuple[str, Pixels]]


@dataclass(frozen=True)
class Case:
    command: Command
    picture: Pixels | Path
    may_be_ok: frozenset[str] | None  # None: any answer may

    def allows(self, answer: str) -> bool:
        return self.may_be_ok is None or answer in self.may_be_ok


@dataclass(frozen=True)
class Kind:
    command: Command
    compose: Compose
    is_control: bool


KINDS: dict[str, Kind] = {}


def by_class(digits: Pixels, labels: Sequence[str]) -> Digits:
    return {label: list(digits[np.equal(labels, label)]) for label in set(labels)}


def cases(name: str, digits: Digits, count: int = 100) -> Iterator[Case]:
    """The nth case of every kind has the same size, ink and paper."""
    kind = KINDS[name]
    for seed in range(count):
        sheet = Sheet(digits, np.random.default_rng(seed))
        made = kind.compose(sheet)
        answers, picture = (made, sheet.scanned()) if isinstance(made, str) else made
        yield Case(kind.command, picture, frozenset(answers.split()))


def collected(folder: Path) -> dict[str, list[Case]]:
    """The pictures that `answers.csv` in the folder lists, by kind."""
    kinds: dict[str, list[Case]] = {}
    with (folder / "answers.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            command: Command = "read" if row["command"] == "read" else "predict"
            answers = set(row["may_be_ok"].split())
            if command == "read" and re.fullmatch(r"\d+/\d+", row["written"]):  # right for a model that has the slash
                answers.add(row["written"])
            case = Case(command, folder / row["file"], None if answers == {"any"} else frozenset(answers))
            kinds.setdefault(row["file"].rpartition("_")[0], []).append(case)
    return kinds


def _kind(command: Command, *, control: bool = False) -> Callable[[Compose], Compose]:
    def register(compose: Compose) -> Compose:
        KINDS[compose.__name__] = Kind(command, compose, control)
        return compose

    return register


def _faint(sheet: Sheet) -> float:
    return sheet.rng.uniform(0.3, 0.5)


def _either_separator(text: str) -> str:
    return f"{text.replace(',', '.')} {text.replace('.', ',')}"


def _strike(sheet: Sheet) -> None:
    beyond, (left, right) = sheet.rng.uniform(0.1, 0.35), sheet.rng.uniform(-0.62, -0.38, 2)
    sheet.line((sheet.gap - beyond, left), (sheet.x + beyond, right))


def _with_black_margin(sheet: Sheet, picture: Pixels) -> Pixels:
    """Down the left or the right, a little askew, and sometimes along the top too."""
    rng, rows = sheet.rng, len(picture)
    width = round(sheet.height * rng.uniform(0.15, 0.8))
    left = bool(rng.integers(2))
    picture = np.pad(picture if left else picture[:, ::-1], ((0, 0), (width, 0), (0, 0)), "edge")
    edge = width * np.linspace(rng.uniform(0.75, 1), rng.uniform(0.75, 1), rows)[:, None]
    black = np.arange(picture.shape[1]) < edge
    if rng.random() < 0.25:
        black[: round(0.15 * sheet.height)] = True
    picture[black] = rng.integers(0, 30)
    return np.ascontiguousarray(picture if left else picture[:, ::-1])


# Ink that is lighter than the rest.


@_kind("read")
def faint_first_digit(sheet: Sheet) -> str:
    text = sheet.number(3, 5)
    return sheet.write(text[0], strength=_faint(sheet)) + sheet.write(text[1:])


@_kind("read")
def faint_last_digits(sheet: Sheet) -> str:
    text = sheet.number(3, 5)
    return sheet.write(text[:-2]) + sheet.write(text[-2:], strength=_faint(sheet))


@_kind("read")
def faint_minus(sheet: Sheet) -> str:
    text = sheet.number(2, 4)
    return sheet.write("-", strength=_faint(sheet)) + sheet.write(text)


@_kind("read")
def pen_running_dry(sheet: Sheet) -> str:
    text = sheet.number(4, 6)
    for digit, strength in zip(text, np.linspace(1, sheet.rng.uniform(0.25, 0.4), len(text)), strict=True):
        sheet.write(digit, strength=strength)
    return text


@_kind("read")
def glare(sheet: Sheet) -> tuple[str, Pixels]:
    text, picture = sheet.write(sheet.number(3, 5)), sheet.scanned()
    centre = sheet.height * (sheet.margins[0] + 0.3)
    across = np.abs(np.arange(picture.shape[1]) - sheet.rng.choice([centre, picture.shape[1] - centre]))
    veil = sheet.rng.uniform(0.6, 0.8) * np.exp(-((across / (sheet.height * sheet.rng.uniform(0.8, 1.3))) ** 2))
    return text, (picture + veil[:, None] * (255 - picture)).astype(np.uint8)


@_kind("read")
def pencil_after_print(sheet: Sheet) -> str:
    century = sheet.typeset(sheet.rng.choice(["19", "20"]))
    year = sheet.write(sheet.number(2), strength=_faint(sheet))
    return f"{century}{year} {year}"


# Marks, and what is not one.


@_kind("read")
def dot_in_ruled_line(sheet: Sheet) -> str:
    """The dot is a bump on the line."""
    whole, y, width = sheet.write(sheet.number(1, 3)), sheet.rng.uniform(0.06, 0.12), sheet.rng.uniform(0.05, 0.08)
    sheet.x += 0.2
    dot = (sheet.x, y - sheet.rng.uniform(0.01, 0.05))
    sheet.line(dot, dot, sheet.rng.uniform(0.15, 0.2))
    cents = sheet.write(sheet.number(2))
    sheet.line((-0.6, y), (sheet.x + 0.6, y), width)
    return _either_separator(f"{whole}.{cents}")


@_kind("read")
def lost_comma(sheet: Sheet) -> str:
    """It hangs under digits that leave no room for it, across a dotted line."""
    sheet.gap = 0.06
    whole = sheet.write(sheet.number(2))
    sheet.line((sheet.x + 0.04, 0.08), (sheet.x - 0.05, 0.36))
    tenths = sheet.write(sheet.number(1))
    for x in np.arange(-0.4, sheet.x + 0.4, 0.22).tolist():
        sheet.line((x, 0.03), (x + 0.1, 0.03), 0.04)
    return _either_separator(f"{whole},{tenths}")


@_kind("read")
def short_slash(sheet: Sheet) -> str:
    score = sheet.write(sheet.number(1))
    left, across = sheet.x + sheet.gap, sheet.rng.uniform(0.35, 0.55)
    sheet.line((left, 0.02), (left + across, -1.02))
    sheet.x = left + across
    return f"{score}/{sheet.write(sheet.rng.choice(['10', '12', '20', '25']))}"


@_kind("read")
def filler_stroke(sheet: Sheet) -> str:
    """A long stroke before the number, so that nobody can add a digit."""
    y = sheet.rng.uniform(-0.7, -0.4)
    sheet.line((-sheet.rng.uniform(1.4, 3), y + sheet.rng.uniform(-0.08, 0.08)), (0, y))
    return sheet.write(sheet.number(2, 4))


@_kind("read")
def raised_cents(sheet: Sheet) -> str:
    whole, size = sheet.write(sheet.number(1, 3)), sheet.rng.uniform(0.62, 0.8)
    cents = sheet.write(sheet.rng.choice(["00", "50", sheet.number(2)]), size=size, rise=1.08 - size)
    return _either_separator(f"{whole}.{cents}")


# More than one number, or less.


@_kind("read")
def two_numbers(sheet: Sheet) -> str:
    sheet.write(sheet.number(2))
    sheet.x += sheet.rng.uniform(0.8, 1.8)
    sheet.write(sheet.number(2))
    return ""


@_kind("read")
def two_cells(sheet: Sheet) -> str:
    room, sides = sheet.rng.uniform(0.2, 0.5), [0.0]
    for _ in range(2):
        sheet.x += room - sheet.gap
        sheet.write(sheet.number(2))
        sheet.x += room
        sides.append(sheet.x)
    sheet.boxes(sides)
    return ""


@_kind("read")
def cell_border(sheet: Sheet) -> str:
    """A cell cut from a table, with the ends of the lines that cross at its corners."""
    text = sheet.write(sheet.number(1, 3))
    (left, right), (top, bottom) = sheet.rng.uniform(0.3, 1.5, 2), sheet.rng.uniform(0.1, 0.35, 2)
    for y in (-1 - top, bottom):
        sheet.line((-left - 0.2, y), (sheet.x + right + 0.2, y), 0.05)
    for x in (-left, sheet.x + right):
        sheet.line((x, -1.2 - top), (x, bottom + 0.2), 0.05)
    sheet.margins[:] = 0
    return text


@_kind("read")
def struck_out(sheet: Sheet) -> str:
    sheet.write(sheet.number(2, 4))
    _strike(sheet)
    return ""


@_kind("read")
def corrected_above(sheet: Sheet) -> str:
    sheet.write(sheet.number(3))
    _strike(sheet)
    sheet.x = sheet.rng.uniform(0, 0.4)
    return sheet.write(sheet.number(3), size=sheet.rng.uniform(0.55, 0.8), rise=sheet.rng.uniform(1.15, 1.5))


@_kind("read")
def cut_off(sheet: Sheet) -> tuple[str, Pixels]:
    text = sheet.number(3, 5)
    sheet.write(text[:-1])
    start = sheet.x + sheet.gap
    sheet.write(text[-1])
    lost = sheet.margins[2] + (sheet.x - start) * sheet.rng.uniform(0.55, 0.8)
    return text, np.ascontiguousarray(sheet.scanned()[:, : -round(lost * sheet.height)])


@_kind("read")
def whole_page(sheet: Sheet) -> tuple[str, Pixels]:
    """Columns of numbers, ruled or not, and on some the edge of the scanner's lid."""
    rng, width = sheet.rng, int(sheet.rng.integers(700, 1100))
    ink = np.zeros((round(1.41 * width), width), np.uint8)
    tops, lefts = range(90, len(ink) - 120, rng.integers(40, 70)), range(70, width - 190, rng.integers(130, 200))
    for top in tops:
        for left in lefts:
            number = np.hstack([sheet.example(digit)[:, 4:-4] for digit in sheet.number(1, 4)])
            ink[top + 6 :, left + 12 :][: len(number), : number.shape[1]] = number
    if rng.random() < 0.6:
        right, bottom = lefts[-1] + lefts.step, tops[-1] + tops.step
        for top in (*tops, bottom):
            cv2.line(ink, (lefts[0], top), (right, top), (255,), 2)
        for left in (*lefts, right):
            cv2.line(ink, (left, tops[0]), (left, bottom), (255,), 2)
    picture = sheet.scanned(np.divide(ink, 255, dtype=np.float32))
    return "", _with_black_margin(sheet, picture) if rng.random() < 0.5 else picture


@_kind("read")
def black_margin_alone(sheet: Sheet) -> tuple[str, Pixels]:
    rows, columns = (sheet.height * sheet.rng.uniform((1.5, 2), (3, 6))).astype(int)
    return "", _with_black_margin(sheet, sheet.scanned(np.zeros((rows, columns), np.float32)))


@_kind("read")
def black_margin_beside(sheet: Sheet) -> tuple[str, Pixels]:
    sheet.margins *= sheet.rng.uniform(1, 3, 4)
    return sheet.write(sheet.number(1, 3)), _with_black_margin(sheet, sheet.scanned())


# Pictures given to `predict` that are not one plain digit.


@_kind("predict")
def struck_digit(sheet: Sheet) -> str:
    sheet.write(sheet.number(1))
    beyond, (left, right) = sheet.rng.uniform(0.3, 0.55), sheet.rng.uniform(-0.6, -0.4, 2)  # more than the bar of a 7
    sheet.line((sheet.gap - beyond, left), (sheet.x + beyond, right))
    return ""


@_kind("predict")
def crossed_digit(sheet: Sheet) -> str:
    sheet.write(sheet.number(1))
    middle, reach = (sheet.gap + sheet.x) / 2, sheet.rng.uniform(0.5, 0.7)
    for way in (-reach, reach):
        sheet.line((middle - way, -0.5 - reach), (middle + way, -0.5 + reach))
    return ""


@_kind("predict")
def leading_dot(sheet: Sheet) -> str:
    sheet.write(f".{sheet.number(1)}")
    return ""


@_kind("predict")
def small_decimal(sheet: Sheet) -> str:
    sheet.write(f"{sheet.number(1)}.")
    sheet.write("5", size=sheet.rng.uniform(0.45, 0.65))
    return ""


@_kind("predict")
def two_digits_tight(sheet: Sheet) -> str:
    sheet.gap, sheet.margins[:] = sheet.rng.uniform(0, 0.12), sheet.rng.uniform(0, 0.08)
    sheet.write(sheet.number(1) + sheet.rng.choice(["1", sheet.number(1)]))
    return ""


@_kind("predict")
def two_digits_in_cell(sheet: Sheet) -> str:
    """Small, and cut from the inside of a wide cell."""
    sheet.height, sheet.margins = sheet.rng.uniform(16, 26), sheet.rng.uniform((0.5, 0, 0.5, 0), (1.2, 0.25, 1.2, 0.25))
    sheet.write(sheet.number(2))
    return ""


@_kind("predict")
def dim_character(sheet: Sheet) -> str:
    light = sheet.rng.uniform(0.4, 0.6)
    sheet.paper *= light
    sheet.colour *= light
    sheet.shading *= 2
    return sheet.write(sheet.number(1), strength=sheet.rng.uniform(0.25, 0.45))


@_kind("predict")
def seven_segment(sheet: Sheet) -> str:
    return sheet.display(str(sheet.rng.integers(10)))


# Controls.


@_kind("read", control=True)
def plain_number(sheet: Sheet) -> str:
    return sheet.write(sheet.number(3, 5))


@_kind("read", control=True)
def plain_minus(sheet: Sheet) -> str:
    return sheet.write(f"-{sheet.number(2, 4)}")


@_kind("read", control=True)
def plain_decimal(sheet: Sheet) -> str:
    return _either_separator(sheet.write(sheet.number(1, 3) + sheet.rng.choice([".", ","]) + sheet.number(2)))


@_kind("read", control=True)
def on_ruled_line(sheet: Sheet) -> str:
    text, y = sheet.write(sheet.number(3, 5)), sheet.rng.uniform(0.02, 0.09)
    sheet.line((-0.6, y), (sheet.x + 0.6, y), sheet.rng.uniform(0.04, 0.08))
    return text


@_kind("read", control=True)
def one_cell(sheet: Sheet) -> str:
    text, room = sheet.write(sheet.number(3, 5)), sheet.rng.uniform(0.2, 0.5)
    sheet.boxes([sheet.gap - room, sheet.x + room])
    return text


@_kind("read", control=True)
def comb(sheet: Sheet) -> str:
    """One digit to a box."""
    text, pitch = sheet.number(3, 6), sheet.rng.uniform(1.3, 1.6)
    for box, digit in enumerate(text):
        sheet.x = (box + 0.5) * pitch - 0.42 - sheet.gap
        sheet.write(digit)
    sheet.boxes([box * pitch for box in range(len(text) + 1)])
    return text


@_kind("read", control=True)
def printed_number(sheet: Sheet) -> str:
    return sheet.typeset(sheet.number(2, 6))


@_kind("read", control=True)
def seven_segment_number(sheet: Sheet) -> str:
    return sheet.display(sheet.number(2, 5))


@_kind("read", control=True)
def date(sheet: Sheet) -> str:
    day, month, year = sheet.rng.integers((1, 1, 0), (29, 13, 100))
    return sheet.write(f"{day}/{month}/{year:02}")


@_kind("read", control=True)
def time_of_day(sheet: Sheet) -> str:
    return sheet.write(f"{sheet.rng.integers(24)}:{sheet.rng.integers(60):02}")


@_kind("predict", control=True)
def plain_digit(sheet: Sheet) -> str:
    return sheet.write(str(sheet.rng.integers(10)))


@_kind("predict", control=True)
def printed_digit(sheet: Sheet) -> str:
    return sheet.typeset(str(sheet.rng.integers(10)))
