"""Floors for each kind of picture that invites a sure and wrong answer, and the reason that each doubt is given."""

import re

import cv2
import numpy as np
import pytest

from benchmarks import faults
from benchmarks.fields import outcomes

COUNT = 12


def listed(answers):
    return ", ".join(f"{answer.guess!r} {answer.reason}" for answer in answers)


@pytest.fixture(scope="module")
def answered(client, digits):
    known = {}

    def answered(name, command=None):
        if (key := (name, command or faults.KINDS[name].command)) not in known:
            cases = list(faults.cases(name, digits, 4 if name == "whole_page" else COUNT))
            known[key] = cases, list(getattr(client, f"{key[1]}_many")(case.picture for case in cases))
        return known[key]

    return answered


@pytest.mark.parametrize("name", faults.KINDS)
def test_a_fault_is_read_right_or_doubted_and_a_control_is_read(answered, name):
    cases, answers = answered(name)
    right, _, blank, wrong = outcomes(cases, answers)
    assert [answer.error for answer in answers if answer.error] == []
    assert wrong <= 1, " ".join(answer.label for answer in answers)
    assert blank == 0 or name == "black_margin_alone"
    assert right >= 8 * faults.KINDS[name].is_control, listed(answers)


@pytest.mark.parametrize(
    ("name", "command", "reason", "spelling"),
    [
        ("struck_out", "read", "struck_out", r"[\d?.,-]*"),
        ("struck_digit", "predict", "struck_out", r"\d"),
        ("two_numbers", "read", "several_numbers", r"\d\d \d\d"),
        ("two_cells", "read", "several_numbers", r"\d\d \d\d"),
        ("raised_cents", "read", "raised_digits", r"\d{1,3}\.\d\d"),
        ("two_digits_in_cell", "predict", "several_characters", r"\d"),
        ("leading_dot", "predict", "several_characters", r"\d"),
        ("cut_off", "read", "cut_off", r"\d{2,4}[\d?]?"),
        ("whole_page", "read", "page", ""),
        ("whole_page", "predict", "page", r"\d?"),
    ],
)
def test_most_of_a_kind_get_its_reason_and_a_plain_guess(answered, name, command, reason, spelling):
    _, answers = answered(name, command)
    told = [answer for answer in answers if answer.reason == reason and re.fullmatch(spelling, answer.guess)]
    assert len(told) >= len(answers) / 2, listed(answers)
    assert {(answer.status, answer.label) for answer in told} == {("review", "")}
    for answer in answers if command == "read" else ():
        assert not set(answer.guess) & set("|^~")
        assert "".join(character.text for character in answer.characters) == answer.guess


def test_of_two_lines_the_guess_is_one(client, numbers):
    pairs = [(n, n + 20) for n in range(COUNT)]
    rows = [np.pad(row, ((6, 6), (10, 170 - row.shape[1]))) for row in numbers[0][:40]]
    readings = list(client.read_many(~np.vstack([rows[upper], rows[lower]]) for upper, lower in pairs))
    assert {reading.reason for reading in readings} == {"several_lines"}, listed(readings)
    assert (
        sum(r.guess in map(numbers[1].__getitem__, pair) for r, pair in zip(readings, pairs, strict=True)) >= COUNT / 2
    )


@pytest.mark.parametrize("count", [2, 8, 12, 16, 20, 30])
def test_a_page_with_a_few_numbers_is_neither_blank_nor_one_of_them(client, numbers, count):
    rng, pages = np.random.default_rng(count), np.zeros((4, 2339, 1654), np.uint8)
    for page in pages:
        for number in (cv2.resize(number, None, fx=2, fy=2) for number in numbers[0][:count]):  # 5 mm high
            page[rng.integers(50, 2200) :, rng.integers(50, 1200) :][: len(number), : number.shape[1]] = number
    readings = list(client.read_many(~page for page in pages))
    assert {reading.status for reading in readings} <= {"review", "rejected"}, listed(readings)
