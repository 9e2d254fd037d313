"""What the labels of a model of fields mean, and which texts say the same number."""

import re

BLANK = "blank"  # the last class: between characters, and where there is none
UNKNOWN = "?"  # a letter or sign for which the model has no class

# These describe how a field is laid out, not what it says. Each puts the field in doubt.
GAP = " "  # between two numbers
BORDER = "|"  # of a cell, between two numbers
RAISED = "^"  # raised digits follow, as cents do on a cheque
STRUCK = "~"  # struck out
LAYOUT = GAP + BORDER + RAISED + STRUCK

_NO_LAYOUT = str.maketrans("", "", LAYOUT)
_OTHER_SEPARATOR = str.maketrans(".,", ",.")
_CLOSING = re.compile(r"(?<=\d)[.,]-?\Z")
# Before exactly three digits, a separator may be one of thousands.
_DECIMAL_COMMA = re.compile(r"[^.,]*,(?!\d{3}(?!\d))[^.,]*")


def is_mark(character: str) -> bool:
    """Punctuation, layout and the unknown character, none of which counts towards a length."""
    return not character.isalnum()


def without_marks(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def without_layout(text: str) -> str:
    return text.translate(_NO_LAYOUT)


def canonical(text: str) -> str:
    """The same for texts that say the same number: `12,5` and `12.5`, or `12`, `12.` and `12,-`."""
    if text.isdigit():
        return text
    text = _CLOSING.sub("", text)
    return text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text


def spellings(text: str) -> list[str]:
    """The text with and without its closing mark, each also with points and commas exchanged; the one to give first.

    Those with the same `canonical` say the same number.
    """
    bare = _CLOSING.sub("", text)
    forms = (text, bare) if text.endswith("-") else (bare, text)
    return list(dict.fromkeys([*forms, *(form.translate(_OTHER_SEPARATOR) for form in forms)]))
