"""What users get back."""

from dataclasses import dataclass
from enum import StrEnum

from lenet.vision.box import Box


class Status(StrEnum):
    OK = "ok"
    REVIEW = "review"  # too close to call, or in doubt for what else the picture holds
    REJECTED = "rejected"  # like no class
    BLANK = "blank"
    ERROR = "error"  # unreadable


class Reason(StrEnum):
    """Why an answer is not `ok`."""

    NONE = ""
    UNSURE = "unsure"
    NOT_A_DIGIT = "not_a_digit"
    EMPTY = "empty"
    UNREADABLE = "unreadable"
    SEVERAL_CHARACTERS = "several_characters"
    SEVERAL_LINES = "several_lines"
    SEVERAL_NUMBERS = "several_numbers"
    UNKNOWN_CHARACTER = "unknown_character"
    STRUCK_OUT = "struck_out"
    CUT_OFF = "cut_off"
    RAISED_DIGITS = "raised_digits"
    PAGE = "page"
    LENGTH = "length"
    PATTERN = "pattern"
    GRID = "grid"
    RANGE = "range"
    CHECK = "check"
    NO_FIT = "no_fit"
    NO_TABLE = "no_table"
    ILLEGIBLE = "illegible"  # to a person who reviewed it

    @property
    def status(self) -> Status:
        return _STATUSES.get(self, Status.REVIEW)


_STATUSES = {
    Reason.NONE: Status.OK,
    Reason.NOT_A_DIGIT: Status.REJECTED,
    Reason.ILLEGIBLE: Status.REJECTED,
    Reason.EMPTY: Status.BLANK,
    Reason.UNREADABLE: Status.ERROR,
}


@dataclass(frozen=True, slots=True)
class Prediction:
    id: str
    status: Status
    label: str = ""  # the answer; empty unless the status is `ok`, so that nobody takes a doubt for an answer
    guess: str = ""  # the best class whatever the status; empty for `blank` and `error`
    confidence: float = 0.0  # the calibrated probability that `guess` is right
    error: str = ""
    reason: Reason = Reason.NONE


@dataclass(frozen=True, slots=True)
class Character:
    text: str
    confidence: float
    box: Box  # left, top, right and bottom, in the pixels of the original image when upright


@dataclass(frozen=True, slots=True)
class Reading(Prediction):
    """`label` and `guess` are the whole text, and `confidence` is the probability that all of it is right."""

    characters: tuple[Character, ...] = ()  # those of `guess`
