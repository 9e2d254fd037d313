import itertools
import math
import pickle
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lenet import InputError
from lenet.readers import constraints, decoding
from lenet.readers.alphabet import BLANK, LAYOUT, canonical, spellings, without_marks
from lenet.readers.constraints import Length, Pattern

LABELS = (*"0123456789.,-/:?", *LAYOUT, BLANK)
FEW = ("1", "2", ".", ",", BLANK)


def decode(probabilities, length=None, pattern=None, labels=LABELS):
    decoded = decoding.decode([probabilities], labels, length, pattern=pattern and Pattern(pattern))
    assert decoded.text == "".join(labels[spike.number] for spike in decoded.spikes)
    return decoded


def time_steps(*spelt, doubt=1e-7):
    """Each class is as likely as it is frequent in that time step's string. `_` is the blank."""
    rows = np.array([[step.count(label) for label in (*LABELS[:-1], "_")] for step in spelt]) + doubt
    return (rows / rows.sum(axis=1, keepdims=True)).astype(np.float32)


def written(*characters):
    return time_steps(*(step for character in characters for step in (character, "_")))


def all_numbers(probabilities):
    """The probability of each, over all paths and all spellings."""
    texts, rows = Counter(), probabilities.tolist()
    for path in itertools.product(range(len(FEW)), repeat=len(rows)):
        text = "".join(FEW[number] for number, _ in itertools.groupby(path) if FEW[number] != BLANK)
        texts[canonical(text)] += math.prod(row[number] for row, number in zip(rows, path, strict=True))
    return texts


def can_be_spelt(number, pattern):
    return any(re.fullmatch(pattern, form) for form in spellings(number) if canonical(form) == number)


def peaky(seed, count):
    """Some time steps are so surely blank that the search skips them."""
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet([0.08] * len(FEW), count) + 1e-9
    probabilities[rng.random(count) < 0.25] = (*[2e-5] * 4, 1 - 8e-5)
    return probabilities


seeded = settings(derandomize=True, deadline=None, max_examples=150)
fields = st.builds(peaky, st.integers(0, 10**6), st.integers(1, 5))


@seeded
@given(fields)
def test_the_search_finds_what_summing_over_all_paths_does(probabilities):
    pools, found = all_numbers(probabilities), decode(probabilities, labels=FEW)
    assert pools[canonical(found.text)] > 0.9 * max(pools.values())
    assert pools[canonical(found.text)] - 0.05 < found.probability < pools[canonical(found.text)] + 1e-6
    assert found.broken is None


@seeded
@given(fields, st.sampled_from([None, Length(1, 1), Length(2, 3)]), st.sampled_from([None, r"\d+", r"1[.,]\d|2+"]))
def test_a_constrained_search_finds_what_summing_over_all_paths_does(probabilities, length, pattern):
    texts, free = all_numbers(probabilities), decode(probabilities, labels=FEW)
    found = decode(probabilities, length, pattern, FEW)
    fitting = {
        text: share
        for text, share in texts.items()
        if (not length or len(without_marks(text)) in length) and (not pattern or can_be_spelt(text, pattern))
    }
    inside = sum(fitting.values())
    if not free.text:
        assert found == free
    elif inside > 0.025:
        assert found.broken is None
        assert not pattern or re.fullmatch(pattern, found.text)
        assert fitting[canonical(found.text)] > 0.9 * max(fitting.values())
        assert 0 < found.probability < fitting[canonical(found.text)] / (inside + 0.02 * (1 - inside)) + 1e-6
    elif inside < 0.015:
        assert found.broken
        assert found.text == free.text if pattern else found.probability < 0.5


def test_a_repeat_needs_a_blank_between_and_each_character_has_its_time_step():
    found = decode(time_steps(*"_11_1_.22"))
    assert found.text == "11.2"
    assert [spike.time_step for spike in found.spikes] == pytest.approx([1.5, 4, 6, 7.5], abs=0.01)


def test_views_are_averaged_by_text_however_they_are_aligned():
    found = decoding.decode([time_steps("1", "112", "_"), time_steps(*"__1_2_"), time_steps(*"1__")], LABELS)
    assert (found.text, found.probability) == ("1", pytest.approx((2 / 3 + 0 + 1) / 3, abs=1e-3))
    assert found.view == 2


def test_a_long_and_doubtful_field_does_not_underflow():
    found = decode(time_steps(*["1112_", "2221_"] * 700))
    assert len(found.spikes) > 700
    assert 0 <= found.probability < 1e-20


def test_a_length_settles_a_close_call_but_cannot_overrule_a_clear_field():
    close = written("1", "22___", "1")
    assert decode(close).text == "11"
    found = decode(close, Length(3, 3))
    assert (found.text, found.broken) == ("121", None)
    assert found.probability > 0.95
    assert [round(spike.confidence, 2) for spike in found.spikes] == [1, 0.4, 1]
    for length, count in ((Length(1, 1), 1), (Length(4, 9), 4), (Length(30, 30), 3)):
        found = decode(time_steps(*"1_2_1__", doubt=1e-4), length)
        assert (len(without_marks(found.text)), found.broken) == (count, "length")
        assert found.probability < 0.05


@pytest.mark.parametrize("mark", [*".,-/:?", *LAYOUT])
def test_a_length_does_not_count_marks_or_layout_and_so_never_drops_one(mark):
    found = decode(written(*f"12{mark}21"), Length(4, 4))
    assert (found.text, found.broken) == (f"12{mark}21", None)


def test_a_pattern_settles_a_close_call():
    close = written("8", "111//", "1", "0")
    assert decode(close).text == "8110"
    found = decode(close, pattern=r"\d/10")
    assert (found.text, found.broken) == ("8/10", None)
    assert found.probability == pytest.approx(0.4 / (0.4 + 0.02 * 0.6), abs=1e-3)


def test_a_pattern_finds_a_text_that_the_free_search_loses():
    found = decode(written(*["11177"] * 4), pattern="7+")
    assert (found.text, found.broken) == ("7777", None)


@pytest.mark.parametrize("pattern", [r"\d{2}", r"\d{4}", r"[5-9]\d\d", r"\d\.\d\d", "2"])
def test_a_field_that_clearly_breaks_its_pattern_is_read_as_it_stands(pattern):
    found = decode(time_steps(*"1_2_3___", doubt=1e-3), pattern=pattern)
    assert (found.text, found.broken) == ("123", "pattern")


def test_a_pattern_and_a_length_hold_together():
    field = written("1117", "2", "33___")
    assert decode(field, Length(3, 3), r"7\d*").text == "723"
    found = decode(field, Length(5, 5), r"\d+")
    assert (found.text, found.broken) == ("12", "length")


def test_an_empty_field_breaks_nothing():
    found = decode(time_steps(*"____"), Length(2, 2), r"\d\d")
    assert (found.text, found.broken, round(found.probability, 3)) == ("", None, 1)


@pytest.mark.parametrize("layout", LAYOUT)
def test_a_pattern_does_not_argue_layout_away(layout):
    found = decode(written("1", layout * 2 + "___", "2"), pattern=r"\d\d")
    assert (found.text, found.probability) == ("12", pytest.approx(0.6, abs=1e-3))
    assert decode(written("1", layout, "2"), pattern=r"\d\d").text == f"1{layout}2"


def test_a_pattern_may_ask_for_a_gap():
    assert decode(written("1", "  ___", "2"), pattern=r"\d \d").text == "1 2"


@pytest.mark.parametrize("source", ["", "(", r"\d{3,1}", "[9-0]", r"\p{No such}", "(" * 900, "1" * 1001, 5, b"1"])
def test_what_is_no_pattern_is_refused(source):
    with pytest.raises(InputError, match="regular expression"):
        Pattern(source)


@pytest.mark.parametrize("source", [r"\d{999999}", r"((\d{100}){100}){100}", "(" * 18 + "1" + ")+" * 18])
def test_a_pattern_that_would_fill_the_memory_is_refused(source):
    with pytest.raises(InputError, match="too many repeats"):
        Pattern(source)


def test_a_pattern_that_backtracks_without_end_is_stopped(monkeypatch):
    monkeypatch.setattr(constraints, "_MOST_SECONDS", 0.02)
    with pytest.raises(InputError, match="takes too long"):
        decode(written(*"1" * 70, "/"), pattern=r"(\d|\d\d|1)+:?")


@pytest.mark.parametrize("source", [r"[A-Z]{2}\d+", r"\d{6}[A-Z]", r"\d+%", r"\$\d+\.\d\d", r"[1-5]x", "d{3}"])
def test_a_pattern_that_the_model_cannot_write_is_told(source):
    with pytest.raises(InputError, match=r"reads only 0123456789\.,-/:\?$"):
        decode(written("1"), pattern=source)


@pytest.mark.parametrize(
    "source",
    [
        r"\d{64}",
        r"[A-Z]?\d",
        r"[5-9]{12}",
        r"(\d)(?!\1)\d",
        r"\d\d/\d\d/20\d\d",
        r".{9}",
        r"[^/-8]\.",
        r"\N{DIGIT NINE}",
    ],
)
def test_a_pattern_that_the_model_can_write_passes_and_can_go_to_a_worker(source):
    Pattern(source).check(LABELS)
    assert pickle.loads(pickle.dumps(Pattern(source))) == Pattern(source)


@pytest.mark.parametrize(
    ("characters", "text", "probability"),
    [
        (["1", "..,,,", "5"], "1,5", 1),
        (["1", "...,,", *"2500"], "1.2500", 1),
        (["1", "...,,", *"250"], "1.250", 0.6),
        (["1", "...,,", *"25.50"], "1.25.50", 0.6),
        (["1", "...__", "5"], "1.5", 0.6),
        (["7", "..,,_"], "7", 1),
        (["7", ",,,..", "---__"], "7,-", 1),
        (["7", "---__"], "7-", 0.6),
        (["...__"], ".", 0.6),
        (["1", "111..,,", "5"], "1.5", 4 / 7),
    ],
)
def test_texts_that_say_the_same_number_are_pooled(characters, text, probability):
    found = decode(written(*characters))
    assert (found.text, found.probability) == (text, pytest.approx(probability, abs=1e-3))


@pytest.mark.parametrize(
    ("text", "pattern", "given", "broken"),
    [
        ("12,50", r"\d+\.\d\d", "12.50", None),
        ("12,-", r"\d+", "12", None),
        ("12.", r"\d+\.", "12.", None),
        ("1,250", r"\d\.\d+", "1,250", "pattern"),
        ("12,5", r"\d+", "12,5", "pattern"),
    ],
)
def test_a_pool_is_spelt_as_its_pattern_asks_if_the_number_stays_the_same(text, pattern, given, broken):
    found = decode(written(*text), pattern=pattern)
    assert (found.text, found.broken, round(found.probability, 3)) == (given, broken, 1)


@pytest.mark.parametrize("given", [(4, 6), [4, 6], range(4, 7), "4-6", " 4 \u2013 6", "4..6"], ids=repr)
def test_a_range_of_lengths_as_people_write_it(given):
    assert Length.of(given) == Length(4, 6)


@pytest.mark.parametrize("given", [0, -1, 65, "6-4", "five", "", 4.5, (1, 2, 3), range(2, 8, 2)], ids=repr)
def test_what_is_no_length_is_refused(given):
    with pytest.raises(InputError, match="from 1 to 64"):
        Length.of(given)
