"""Pictures of a field: a number as people write it, with all that can go wrong, on a form."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from lenet.readers.alphabet import BORDER, GAP, RAISED, STRUCK, UNKNOWN
from lenet.vision.finder import Verdict
from lenet_training.synthetic import glyphs, marks, texts
from lenet_training.synthetic.hands import Hand, Style
from lenet_training.synthetic.pad import Pad
from lenet_training.synthetic.scenes import BARE_STROKES, Composer, Laid, Margins, Scene
from lenet_training.synthetic.sheet import Rule

_OWN = frozenset("0123456789.,-/:" + UNKNOWN + GAP + BORDER + RAISED + STRUCK)


@dataclass
class Draft:
    """A line that is written, and not yet on its sheet. Places along it are in heights of a digit."""

    pad: Pad
    margins: Margins
    text: str = ""
    spans: list[tuple[float, float]] = field(default_factory=list)  # of its characters
    verdicts: set[Verdict] = field(default_factory=set)
    dividers: list[float] = field(default_factory=list)
    in_table: bool = False  # the picture shows parts of the cells around it
    baseline: float | None = None  # where a line is printed for it
    boxed: bool = False  # the dividers are the sides of boxes, not lines down the whole sheet


class Lines(Composer):
    @cached_property
    def _unknown(self) -> list[str]:
        return [name for name in glyphs.unknown_to(self.labels) if name not in "-="]

    @cached_property
    def _letters(self) -> list[str]:
        """Classes that a user's data brought."""
        return [label for label in self.labels if label not in _OWN and glyphs.can_write(label)]

    def scene(self) -> Scene:
        dice = self.dice
        if self.roomy and dice.chance(BARE_STROKES):
            return self.bare_strokes()
        kinds: dict[Callable[[Draft], None], float] = {
            self._plain: 82,
            self._comb: 4,
            self._amid_cells: 5 + 3 * self.roomy,
            self._filled: 4.5,
        }
        kinds |= {self._after_print: 1.2, self._underlined: 4, self._on_its_line: 3.5}
        if self.is_rubbish():
            if self.roomy and dice.chance(0.42):
                return self.page() if dice.chance(0.15) else self.empty()
            if dice.chance(0.06):
                return self.empty()
            kinds = {self._with_letter: 14, self._no_number: 16, self._word: 7, self._fraction: 6, self._struck: 13}
            kinds |= {self._two_numbers: 11, self._two_cells: 7, self._raised: 10, self._cut_off: 16 + 12 * self.roomy}
        draft = Draft(self.pad(), self.margins())
        dice.weighted(kinds)(draft)
        is_level = (
            draft.dividers or draft.baseline or draft.pad.hand.style in (Style.TYPE, Style.SEGMENTS, Style.STRAIGHT)
        )
        writing = draft.pad.inked(0 if is_level else dice.gauss(-0.01, 0.05 if dice.chance(0.9) else 0.13))
        crowded = dice.chance(0.6 if draft.in_table else 0.17 if self.roomy else 0.08)
        rows = self._other_lines(draft) if crowded and draft.text and Verdict.CUT_OFF not in draft.verdicts else []
        laid = self.lay(writing, draft.margins)
        for shift, size in rows:
            self._other_line(draft, laid, shift, size)
        self._divide(draft, laid)
        if draft.baseline:
            unit, y = laid.sheet.unit, laid.origin.imag + draft.baseline * laid.sheet.unit
            look = Rule(unit * dice.uniform(0.04, 0.09), dice.uniform(0.6, 1.1))
            laid.sheet.rule(complex(laid.area.left - unit, y), complex(laid.area.right + unit, y), look)
        text = "".join(character if character in self.labels else UNKNOWN for character in draft.text)
        return self.finished(laid, text, draft.verdicts, bordered=not draft.dividers or dice.chance(0.15))

    def _write(self, draft: Draft, text: str, gap: float | None = None, size: float = 1, rise: float = 0) -> None:
        """In the draft's hand. Now and then a part is paler, and the characters shrink as they go."""
        dice, pad, tone = self.dice, draft.pad, draft.pad.tone
        pale, faint = range(0), dice.uniform(0.24, 0.65)
        if len(text) > 1 and dice.chance(0.1):
            count = dice.randint(1, (len(text) + 1) // 2)
            pale = dice.choice((range(count), range(len(text) - count, len(text))))
        shrinking = dice.uniform(0, 0.3) / max(len(text), 4) * dice.chance(0.35 * pad.hand.care)
        for number, character in enumerate(text):
            if character == " ":
                gap = max(pad.hand.gap, 0) + dice.uniform(0.1, 0.35)
                continue
            pad.tone = tone * (faint if number in pale else 1)
            pad.closing = number > 0 and not any(map(str.isalnum, text[number:]))
            is_inner = 0 < number < len(text) - 1 and text[number + 1].isdigit() and pad.hand.care
            if is_inner and dice.chance({",": 0.2, ".": 0.04}.get(character, 0)):
                pad.tuck(character)
                draft.text += character * pad.meant
                continue
            span = pad.write(character, gap=gap, size=size * (1 - shrinking * number), rise=rise)
            if character.isdigit() and pad.hand.style is Style.PATHS and dice.chance(0.008):  # gone over again
                pad.again()
            if pad.meant:
                draft.spans.append(span)
                draft.text += character * (character != marks.FLOURISH)
            gap = pad.hand.gap + dice.uniform(0.1, 0.55) if character in ".," and dice.chance(0.3) else None
        pad.tone = tone

    def _number(self) -> str:
        text = texts.number(self.dice)
        if self._letters and self.dice.chance(0.4):
            at = self.dice.randint(0, len(text))
            return text[:at] + self.dice.choice(self._letters) + text[at:]
        return text

    def _digits(self, least: int, most: int) -> str:
        return texts.some_digits(self.dice.randint(least, most), self.dice)

    def _plain(self, draft: Draft) -> None:
        self._write(draft, text := self._number())
        if text.endswith(marks.FLOURISH) and self.dice.chance(0.3):  # the picture ends within it
            start, end = draft.spans[-1]
            draft.margins.right = (start - end) * self.dice.uniform(0.1, 0.7)

    def _underlined(self, draft: Draft) -> None:
        dice, pad = self.dice, draft.pad
        self._write(draft, self._digits(1, 4) + "." * dice.chance(0.3))
        pad.meant, y = False, dice.uniform(0.15, 0.75)
        for _ in range(1 + dice.chance(0.15)):
            left, right = draft.spans[0][0] - dice.uniform(-0.2, 0.5), pad.x + dice.uniform(0, 0.7)
            pad.draw(*(complex(x, y + dice.jitter(0.05)) for x in (left, (left + right) / 2, right)))
            y += 0.2
        draft.margins.bottom += y

    def _on_its_line(self, draft: Draft) -> None:
        """A decimal or a whole number, where the point is no more than a bump on a dark line."""
        dice, pad, y = self.dice, draft.pad, self.dice.uniform(0, 0.14)
        pad.hand = replace(pad.hand, care=pad.hand.care / 2)
        self._write(draft, self._digits(1, 3))
        gap = max(pad.hand.gap, 0.05) + dice.uniform(0.05, 0.3)
        if dice.chance(0.7):
            middle = complex(pad.x + gap * dice.uniform(0.4, 0.9), y - dice.uniform(0, 0.07))
            radius = max(dice.uniform(0.07, 0.105) - pad.hand.pen / 2, 0.02)
            pad.draw(*(middle + radius * 1j**turn * (1 - turn / 14) for turn in range(12)))
            draft.text, gap = draft.text + ".", gap + dice.uniform(0.05, 0.25)
        self._write(draft, self._digits(1, 3), gap=gap)
        draft.baseline = y
        draft.margins.bottom = max(draft.margins.bottom, 0) + 0.2

    def _filled(self, draft: Draft) -> None:
        """A long stroke before or after, so that nothing can be added. It is no minus sign."""
        dice, pad = self.dice, draft.pad
        closing = dice.choice(("", "", "."))
        self._write(draft, texts.number(dice).strip("-=.,") + closing)
        pad.meant = False
        for side in dice.choice(((-1,), (1,), (1,), (-1, 1))):
            near = (draft.spans[0][0] if side < 0 else pad.x) + side * dice.uniform(-0.03, 0.4)
            length, y = dice.uniform(1.15, 4), dice.gauss(-0.5, 0.13)
            for shift in (0, 0.25)[: 1 + dice.chance(0.15)]:
                pad.draw(*(complex(near + side * length * t, y + shift + dice.jitter(0.04)) for t in (0, 0.5, 1)))
            shown = abs(near - (draft.spans[0][0] if side < 0 else pad.x)) + dice.uniform(1, length + 0.4)
            draft.margins = replace(draft.margins, **{"left" if side < 0 else "right": shown})

    def _after_print(self, draft: Draft) -> None:
        """Such as a year, whose century is on the form."""
        pad, hand = draft.pad, replace(draft.pad.hand, slant=0)
        pad.hand = Hand.any(Style.TYPE, self.dice)
        self._write(draft, self._digits(1, 3))
        pad.hand, pad.tone = hand, self.dice.uniform(0.25, 1)
        self._write(draft, self._digits(1, 3), gap=self.dice.uniform(0.1, 0.55))

    def _comb(self, draft: Draft) -> None:
        """A box for each digit, some of them empty, or all."""
        dice, pad, pitch = self.dice, draft.pad, self.dice.uniform(0.95, 1.7)
        pad.hand = replace(pad.hand, slant=pad.hand.slant / 2.5, breadth=min(pad.hand.breadth, pitch - 0.1))
        count = dice.randint(2, 8)
        if dice.chance(0.22 if self.roomy else 0.03):
            draft.margins.right += (count - 1) * pitch
        else:
            draft.text = self._digits(count, count)
        for number, digit in enumerate(draft.text):
            pad.write(digit, middle=(number + 0.5) * pitch + dice.jitter(0.07 * pitch))
        before, after = (dice.choice((0, 0, 0, 1, 2)) for _ in range(2))
        draft.dividers = [pitch * number for number in range(-before, count + after + 1)]
        draft.boxed = dice.chance(0.8)
        draft.margins.left += before * pitch + 0.3
        draft.margins.right += after * pitch + 0.3

    def _amid_cells(self, draft: Draft) -> None:
        """Between two rules, beyond which the picture's edge cuts the neighbours off."""
        dice, pad = self.dice, draft.pad
        rooms = [dice.uniform(0.15, 0.9) + abs(pad.hand.slant) / 3 for _ in range(4)]
        pad.meant = False
        self._write(draft, self._digits(3, 3))
        start, pad.meant = pad.x, True
        self._write(draft, texts.number(dice)[:5].strip("-=/: "), gap=rooms[0] + rooms[1])
        end, pad.meant = pad.x, False
        self._write(draft, self._digits(3, 3), gap=rooms[2] + rooms[3])
        draft.dividers, draft.in_table = [start + rooms[0], end + rooms[2]], True
        draft.margins.left = rooms[1] + dice.uniform(0, rooms[0] + 1.2)
        draft.margins.right = rooms[2] + dice.uniform(0, rooms[3] + 1.2)

    def _two_cells(self, draft: Draft) -> None:
        dice, pad = self.dice, draft.pad
        rooms = [dice.uniform(0.17, 0.9) + abs(pad.hand.slant) / 3 for _ in range(4)]
        first = self._digits(1, 3)
        self._write(draft, first)
        middle, draft.text = pad.x + rooms[1], draft.text + BORDER
        self._write(draft, self._digits(1 + (len(first) == 1), 3), gap=rooms[1] + rooms[2])
        draft.dividers, draft.boxed = [draft.spans[0][0] - rooms[0], middle, pad.x + rooms[3]], dice.chance(0.6)
        draft.margins.left += rooms[0] * dice.chance(0.7)
        draft.margins.right += rooms[3] * dice.chance(0.7)

    def _two_numbers(self, draft: Draft) -> None:
        dice, pad = self.dice, draft.pad
        pad.hand = replace(pad.hand, gap=min(pad.hand.gap, dice.uniform(0.1, 0.4)))
        first = self._digits(1, 4)
        self._write(draft, first)
        least = max(pad.hand.gap + 0.5, 0.72)
        second = self._digits(1, 4)
        least += 0.6 * (len(first + second) == 2)
        draft.text += GAP
        self._write(draft, second, gap=least + 3 * dice.random() ** 3)

    def _raised(self, draft: Draft) -> None:
        dice, pad = self.dice, draft.pad
        pad.hand = replace(pad.hand, zeros=1, care=pad.hand.care / 2)
        self._write(draft, self._digits(1, 4))
        size, start = dice.uniform(0.45, 0.82), pad.x
        rise, draft.text = max(1 - size + dice.uniform(-0.08, 0.25), dice.uniform(0.24, 0.34)), draft.text + RAISED
        self._write(draft, dice.choice((self._digits(2, 2), self._digits(2, 2), "00", "50")), size=size, rise=rise)
        if dice.chance(0.25):
            pad.draw(complex(start + 0.15, 0.15 - rise), complex(pad.x + 0.1, 0.12 - rise))

    def _struck(self, draft: Draft) -> None:
        dice, pad = self.dice, draft.pad
        self._write(draft, self._digits(1, 5) if dice.chance(0.7) else self._number())
        if not draft.spans:
            return
        left, right = draft.spans[0][0], pad.x
        if dice.chance(0.78):
            self.strike(pad, left, right)
            draft.text = STRUCK + draft.text
        else:
            self.scribble_out(pad, left, right)
            draft.text = STRUCK
        if dice.chance(0.2):  # and written again
            self._write(draft, self._digits(1, 3), gap=dice.uniform(0.6, 1))

    def _cut_off(self, draft: Draft) -> None:
        dice, pad = self.dice, draft.pad
        pad.hand = replace(pad.hand, slant=pad.hand.slant / 2, gap=min(pad.hand.gap, 0.45))
        text, side = list(self._digits(1, 5)), dice.weighted({"left": 3, "right": 5, "top": 1, "bottom": 1})
        end = 0 if side == "left" else -1
        text[end] = dice.choice("023456789")
        self._write(draft, "".join(text))
        draft.verdicts.add(Verdict.CUT_OFF)
        if side in ("left", "right"):
            lost = (draft.spans[end][1] - draft.spans[end][0]) * (0.84 - 0.44 * dice.random() ** 1.3)
            text[end] = UNKNOWN
        else:
            lost, text = dice.uniform(0.38, 0.6), [UNKNOWN] * len(text)
        draft.text, draft.margins = "".join(text), replace(draft.margins, **{side: -lost})

    def _with_letter(self, draft: Draft) -> None:
        dice, text = self.dice, texts.number(self.dice)[:7].strip()
        at = dice.choice((0, 0, len(text), len(text), dice.randint(0, len(text))))
        self._write(draft, text[:at] + "".join(dice.choices(self._unknown, k=dice.choice((1, 1, 2)))) + text[at:])

    def _no_number(self, draft: Draft) -> None:
        """A tick, a cross, a grade, a dash or a scribble."""
        dice, pad = self.dice, draft.pad
        match dice.weighted({"sign": 4, "letter": 4, "scribble": 1.5, "dash": 1}):
            case "sign" if (sign := dice.choice("✓✓✓???□□Xx")) not in self.labels or sign == UNKNOWN:
                pad.hand = replace(pad.hand, style=Style.PATHS, haste=dice.uniform(0.01, 0.04))
                pad.write(sign)
                draft.text = UNKNOWN
            case "letter":
                self._write(draft, dice.choice(self._unknown) + dice.choice(("", "", "", "", "+", "-")))
            case "dash":
                self._write(draft, "-")
                draft.margins = Margins(*(dice.uniform(0.4, 1.2) for _ in range(4)))
            case _:
                for _ in range(dice.randint(1, 2)):
                    pad.place(glyphs.scribble(dice), 0.1)
                draft.text = UNKNOWN

    def _word(self, draft: Draft) -> None:
        """Among other letters, an l, an o or an S is a letter too."""
        if draft.pad.hand.style in (Style.PICTURES, Style.SEGMENTS):
            draft.pad.hand = Hand.any(self.dice.choice((Style.PATHS, Style.TYPE)), self.dice)
        word = texts.word(self.dice)
        if draft.pad.hand.is_pen:
            word = word.translate(str.maketrans("oOlIsSzZgqb", "00115522996"))
            word = "".join(letter for letter in word if letter in glyphs.forms()) + self.dice.choice("aenrmt") * 2
        for letter in word:
            draft.pad.write(letter, size=0.65 if letter in "052" else 1)
        draft.text = UNKNOWN * len(word)

    def _fraction(self, draft: Draft) -> None:
        draft.pad.hand = Hand.any(Style.PATHS, self.dice)
        self._write(draft, self._digits(1, 2)[: self.dice.choice((0, 1, 1, 2))])
        self.fraction(draft.pad)
        draft.text += UNKNOWN

    def _other_lines(self, draft: Draft) -> list[tuple[float, float]]:
        """Makes room for lines above or below, and gives each one's shift and size. One that shows whole is a rival."""
        dice, rows = self.dice, []
        whole = dice.chance(0.6 if self.roomy else 0.25)
        for side in dice.choice(((-1,), (1,)) if whole else ((-1,), (1,), (-1, 1))):
            size = min(dice.uniform(0.55, 1.3), 1) if whole else dice.uniform(0.85, 1.1)
            gap = dice.uniform(-0.1, 0.7) + 2.5 * dice.random() ** 2 * (whole and self.roomy)
            shown = size * (1 + dice.uniform(0, 0.5) if whole else dice.uniform(0.1, 0.5))
            draft.margins = replace(draft.margins, **{"top" if side < 0 else "bottom": gap + shown})
            if whole and dice.chance(0.55):  # the line that is meant lies nearer to the middle
                other = "bottom" if side < 0 else "top"
                draft.margins = replace(
                    draft.margins, **{other: max(getattr(draft.margins, other), dice.uniform(0.4, 1.1) * (gap + shown))}
                )
            rows.append((side * gap, size) if gap > 0 else (side * 1e-6, size))
        draft.verdicts |= {Verdict.SEVERAL} if whole else set()
        return rows

    def _other_line(self, draft: Draft, laid: Laid, gap: float, size: float) -> None:
        dice, sheet, area = self.dice, laid.sheet, laid.area
        other = Draft(Pad(draft.pad.hand, self.specimens, dice), draft.margins)
        left, right = (-sheet.unit, sheet.width) if draft.in_table and dice.chance(0.5) else (area.left, area.right)
        count = min(max(round((right - left) / sheet.unit * dice.uniform(0.6, 1.7)), 1), 10)
        self._write(other, self._digits(count, count))
        overlap = dice.uniform(0, 0.2) * (abs(gap) < 0.01)
        y = area.top + (gap + overlap) * sheet.unit if gap < 0 else area.bottom + (gap + size - overlap) * sheet.unit
        sheet.write(other.pad.inked(), complex(left + sheet.unit * dice.jitter(0.3), y), size=size)
        if abs(gap) > 0.15 and dice.chance(0.5):
            y = (area.top if gap < 0 else area.bottom) + gap * sheet.unit * dice.random()
            sheet.rule(complex(0, y), complex(sheet.width, y), Rule.any(sheet.unit, dice))

    def _divide(self, draft: Draft, laid: Laid) -> None:
        if not draft.dividers:
            return
        dice, sheet, unit = self.dice, laid.sheet, laid.sheet.unit
        look = replace(Rule.any(unit, dice), dashes=0, tone=dice.uniform(0.45, 1.4))
        xs = [laid.origin.real + unit * (x + draft.pad.hand.slant / 2) for x in draft.dividers]
        top, bottom = laid.area.top - unit * dice.uniform(0.08, 0.5), laid.area.bottom + unit * dice.uniform(0.05, 0.5)
        kind = dice.weighted({"joined": 5, "apart": 3, "ticks": 2 * (len(xs) > 3)}) if draft.boxed else "table"
        if kind == "apart":
            inset = unit * dice.uniform(0.04, 0.1)
            for left, right in pairwise(xs):
                sheet.box(complex(left + inset, top), complex(right - inset, bottom), look)
            return
        top = {"table": -2, "ticks": bottom - unit * dice.uniform(0.25, 0.6)}.get(kind, top)
        for x in xs:
            sheet.rule(complex(x, top), complex(x, sheet.height + 2 if kind == "table" else bottom), look)
        for y in {"table": (), "ticks": (bottom,), "joined": (top, bottom)}[kind]:
            sheet.rule(complex(xs[0], y), complex(xs[-1], y), look)
