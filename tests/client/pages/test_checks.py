from decimal import Decimal

import pytest

from lenet import Reason
from lenet.pages.amounts import amount_of
from lenet.pages.checks import Entry, Option, checked

EMPTY, WORDS = Entry(Reason.EMPTY, Option("", 0)), Entry(Reason.NOT_A_DIGIT, Option("?", 0.9))


def sure(text):
    return Entry(Reason.NONE, Option(text, 0.999))


def unsure(*options):
    best, *others = (Option(*option) for option in options)
    return Entry(Reason.UNSURE, best, tuple(others))


def outcome(*entries, sums=None, least=None):
    found = checked(dict(enumerate(entries)), sums or [range(len(entries))], "", least)
    return [f"{entry.best.text} {entry.reason}".strip() for entry in found.values()]


def test_a_sum_that_holds_settles_a_close_call():
    assert outcome(sure("12"), unsure(("7", 0.6)), sure("19")) == ["12", "7", "19"]
    assert outcome(sure("12"), unsure(("1", 0.6), ("7", 0.39)), sure("19")) == ["12", "7", "19"]
    assert outcome(sure("0.1"), sure("0,2"), EMPTY, unsure(("0.30", 0.5))) == ["0.1", "0,2", "empty", "0.30"]


def test_but_not_past_the_confidence_that_was_asked_for():
    assert outcome(sure("7"), unsure(("7", 0.6)), least=0.9999) == ["7", "7 unsure"]


def test_a_number_is_never_changed_to_make_a_sum_hold():
    assert outcome(sure("12"), unsure(("1", 0.85), ("7", 0.05)), sure("19")) == ["12 check", "1 check", "19 check"]
    clear = Entry(Reason.NONE, Option("1", 0.9), (Option("7", 0.1),))
    assert outcome(sure("12"), clear, sure("19")) == ["12 check", "1 check", "19 check"]


def test_two_doubts_that_could_cancel_are_not_settled():
    either = unsure(("132", 0.7), ("138", 0.3))
    assert outcome(either, EMPTY, either) == ["132 unsure", "empty", "132 unsure"]
    assert outcome(unsure(("132", 0.7)), unsure(("132", 0.7))) == ["132 unsure"] * 2


def test_what_one_sum_settles_helps_the_next_and_a_failure_outweighs_both():
    entries, sums = [unsure(("5", 0.6)), unsure(("5", 0.6)), sure("5")], [(0, 1), (1, 2)]
    assert outcome(*entries, sums=sums) == ["5"] * 3
    assert outcome(*entries, sure("6"), sums=[*sums, (2, 3)]) == ["5", "5", "5 check", "6 check"]


def test_two_sums_together_settle_what_neither_does_alone():
    entries = [sure("132"), unsure(("40", 0.7)), unsure(("172", 0.2)), unsure(("9", 0.7)), sure("181")]
    assert outcome(*entries[:3]) == ["132", "40 unsure", "172 unsure"]
    assert outcome(*entries, sums=[(0, 1, 2), (2, 3, 4)]) == ["132", "40", "172", "9", "181"]
    entries[2] = unsure(("112", 0.9), ("172", 0.09))
    assert outcome(*entries, sums=[(0, 1, 2), (2, 3, 4)])[2] == "112 check"


def test_a_sum_settles_no_other_doubt():
    assert outcome(sure("7"), Entry(Reason.STRUCK_OUT, Option("7", 0.99))) == ["7", "7 struck_out"]


def test_a_number_that_went_missing_fails_its_sum():
    assert outcome(sure("105"), EMPTY, sure("150")) == ["105 check", "check", "150 check"]
    assert outcome(sure("105"), WORDS, sure("105")) == ["105 check", "? not_a_digit", "105 check"]
    assert outcome(WORDS, EMPTY, WORDS) == ["? not_a_digit", "empty", "? not_a_digit"]


@pytest.mark.parametrize(
    ("text", "mark", "amount"),
    [
        *[("007", "", "7"), ("-12,5", "", "-12.5"), ("12,-", "", "12"), (".5", "", "0.5"), ("0,125", "", "0.125")],
        *[("1.234", "", None), ("1,234", "", None), ("1,234", ",", "1.234"), ("1,234", ".", "1234")],
        *[("1,234,567", "", "1234567"), ("1.234,50", "", "1234.5"), ("1234.567", "", "1234.567")],
        *[("1.2.3", "", None), ("12-3", "", None), ("1/2", "", None), ("", "", None), ("1 2", "", None)],
    ],
)
def test_a_text_has_an_amount_only_where_that_is_plain(text, mark, amount):
    assert amount_of(text, mark) == (amount and Decimal(amount))
