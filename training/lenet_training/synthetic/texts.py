"""What people write in a field."""

import re
from string import ascii_lowercase, digits

from lenet_training.synthetic.dice import Dice

# Written in a row, 3 1/2 is 31/2, so these are never taught as plain text.
_FRACTIONS = (("1", "2"),) * 3 + (("1", "4"), ("3", "4"), ("1", "3"))
_LIKE_A_FRACTION = re.compile(r"\d*(1/2|1/4|3/4)")
_LENGTHS = {1: 10, 2: 24, 3: 20, 4: 15, 5: 15, 6: 9, 7: 3, 8: 1.5, 10: 1.5, 13: 0.7}
_CLOSINGS = {"": 68, ".": 8, ".-": 7, "-": 4, "=": 6, ".=": 3, ",-": 2, ",": 1, ",=": 0.5}


def some_digits(count: int, dice: Dice) -> str:
    return "".join(dice.choices(digits, k=count))


def _whole(count: int, dice: Dice) -> str:
    """Amounts often begin with a 1 and end in zeros. Doubled digits are taught more often than chance gives them."""
    text = some_digits(count, dice)
    if dice.chance(0.15):
        text = "1" + text[1:]
    if count > 1 and dice.chance(0.07):
        at = dice.randrange(count - 1)
        text = text[: at + 1] + text[at] + text[at + 2 :]
    if count > 2 and dice.chance(0.25):
        zeros = dice.randint(1, min(count - 1, 5))
        text = text[:-zeros] + "0" * zeros
    return text


def number(dice: Dice) -> str:
    """A space parts thousands, and is narrower than the gap between two numbers."""
    kind = dice.weighted(
        {"whole": 51, "thousands": 17, "decimal": 22, "date": 3.5, "time": 2.5, "ratio": 2.5, "code": 1.5}
    )
    if kind in ("date", "time", "ratio", "code"):
        lengths, signs = {
            "date": ((dice.randint(1, 2), dice.randint(1, 2), dice.choice((2, 4))), "///.-"),
            "time": ((dice.randint(1, 2), 2, 2)[: dice.choice((2, 2, 2, 3))], ":"),
            "ratio": ((dice.randint(1, 2), dice.randint(1, 3)), "/"),
            "code": ((dice.randint(1, 4), dice.randint(1, 4)), "-"),
        }[kind]
        text = dice.choice(signs).join(_whole(length, dice) for length in lengths)
        return number(dice) if _LIKE_A_FRACTION.fullmatch(text) else text
    if kind == "decimal":
        before = dice.weighted({0: 1, 1: 9, 2: 12, 3: 5, 4: 1.5})
        text = _whole(before, dice)[:before] + dice.choice("..,") + _whole(dice.weighted({1: 5, 2: 5, 3: 1}), dice)
    elif kind == "thousands":
        sign, whole = dice.weighted({".": 6.5, ",": 2.5, " ": 1}), _whole(dice.weighted({4: 3, 5: 4, 6: 3, 7: 1}), dice)
        text = re.sub(r"(?<=\d)(?=(\d{3})+$)", sign, whole)
        text += ("." if sign == "," else ",") + some_digits(2, dice) if dice.chance(0.08) else ""
    else:
        text = _whole(dice.weighted(_LENGTHS), dice)
    closing = dice.weighted(_CLOSINGS) if kind != "decimal" or dice.chance(0.2) else ""
    return "-" * dice.chance(0.06) + text + closing


def fraction(dice: Dice) -> tuple[str, str]:
    """Its numerator and denominator."""
    return dice.choice(_FRACTIONS)


def word(dice: Dice) -> str:
    text = "".join(dice.choices(ascii_lowercase + "aeeinnrtu", k=dice.randint(3, 7)))
    return dice.weighted({text: 3, text.capitalize(): 4, text.upper(): 2})
