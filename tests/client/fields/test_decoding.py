import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lenet import InputError
from lenet.readers import decoding
from lenet.readers.decoding import Length, without_marks

LABELS = ("1", "2", ".", "blank")


def decode(probabilities, labels, length=None):
    return decoding.decode([probabilities], labels, length)


def text_of(decoded):
    return "".join(LABELS[spike.number] for spike in decoded.spikes)


def places(*spelt, doubt=1e-6):
    """`_` is the blank."""
    rows = np.array([[place.count(label) for label in "12._"] for place in spelt]) + doubt
    return (rows / rows.sum(axis=1, keepdims=True)).astype(np.float32)


def all_texts(probabilities):
    texts = Counter()
    for path in itertools.product(range(4), repeat=len(probabilities)):
        text = "".join(LABELS[number] for number, _ in itertools.groupby(path) if number < 3)
        texts[text] += math.prod(probabilities[place, number] for place, number in enumerate(path))
    return texts


@given(st.integers(0, 10**6), st.integers(1, 5), st.sampled_from([None, Length(1, 1), Length(2, 3)]))
def test_the_search_finds_what_summing_over_all_paths_does(seed, count, length):
    probabilities = np.random.default_rng(seed).dirichlet([0.08] * 4, count) + 1e-9
    texts, found = all_texts(probabilities), decode(probabilities, LABELS, length)
    fitting = {text: share for text, share in texts.items() if not length or len(without_marks(text)) in length}
    if length is None:
        assert texts[text_of(found)] > 0.9 * max(texts.values())
        assert texts[text_of(found)] - 0.02 < found.probability < texts[text_of(found)] + 1e-6
    elif max(fitting.values(), default=0) > 0.01 and max(texts, key=texts.get):
        assert fitting[text_of(found)] > 0.9 * max(fitting.values())


def test_a_repeat_needs_a_blank_between_and_each_character_has_its_place():
    found = decode(places(*"_11_1_.22"), LABELS)
    assert text_of(found) == "11.2"
    assert [spike.place for spike in found.spikes] == pytest.approx([1.5, 4, 6, 7.5], abs=0.01)


def test_views_are_averaged_by_text_however_they_are_aligned():
    found = decoding.decode([places("1", "112", "_"), places(*"__1_2_"), places(*"1__")], LABELS)
    assert (text_of(found), found.probability) == ("1", pytest.approx((2 / 3 + 0 + 1) / 3, abs=1e-3))
    assert found.view == 2


def test_a_length_settles_a_close_call_but_cannot_overrule_a_clear_field():
    close = places("1", "_", "22___", "_", "1")
    assert text_of(decode(close, LABELS)) == "11"
    assert text_of(found := decode(close, LABELS, Length(3, 3))) == "121"
    assert found.probability > 0.95
    assert [round(spike.confidence, 2) for spike in found.spikes] == [1, 0.4, 1]
    for length in (Length(1, 1), Length(4, 9), Length(30, 30)):
        assert decode(places(*"1_2_1__", doubt=1e-4), LABELS, length).probability < 0.05


def test_a_length_does_not_count_marks_and_so_never_drops_one():
    assert text_of(decode(places(*"12.21"), LABELS, Length(4, 4))) == "12.21"


def test_a_long_and_doubtful_field_does_not_underflow():
    found = decode(places(*["1112_", "2221_"] * 700), LABELS)
    assert len(found.spikes) > 700
    assert 0 <= found.probability < 1e-20


@pytest.mark.parametrize("given", [(4, 6), [4, 6], range(4, 7), "4-6", " 4 \u2013 6", "4..6"], ids=repr)
def test_a_range_of_lengths_as_people_write_it(given):
    assert Length.of(given) == Length(4, 6)


@pytest.mark.parametrize("given", [0, -1, 65, "6-4", "five", "", 4.5, (1, 2, 3), range(2, 8, 2)], ids=repr)
def test_what_is_no_length_is_refused(given):
    with pytest.raises(InputError, match="from 1 to 64"):
        Length.of(given)
