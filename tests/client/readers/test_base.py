"""What holds for every reader."""

import pickle
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np
import pytest

from lenet import ModelError, Reason
from lenet.model.preprocessing import PREPROCESSINGS
from lenet.readers import READERS, Prepared, Rules, line
from lenet.readers.answers import REASONS
from lenet.vision.found import Doubt
from lenet_training.inference import outputs_of
from lenet_training.runs import load_run
from tests.support import ROOT

CURSED = (41, 43)


def failing(normaliser, error, pictures):
    if any(picture.shape[:2] == CURSED for picture in pictures):
        raise error
    return normaliser(pictures)


@pytest.fixture
def pictures(sample):
    return [np.kron(~digit, np.ones((2, 2), np.uint8)) for digit in sample[0][:4]]


@pytest.mark.parametrize("name", READERS)
class TestPreparing:
    @pytest.mark.parametrize("error", [IndexError("a bug"), MemoryError()])
    def test_whatever_goes_wrong_with_one_image_costs_only_its_row(self, name, pictures, error):
        reader = replace(READERS[name], normaliser=partial(failing, READERS[name].normaliser, error))
        prepared = reader.prepare([pictures[0], np.zeros(CURSED, np.uint8), b"junk", *pictures[1:]])
        assert (prepared.rows.tolist(), list(prepared.errors)) == ([0, 3, 4, 5], [1, 2])
        assert ("memory" if isinstance(error, MemoryError) else "IndexError: a bug") in prepared.errors[1]
        assert all(map(np.array_equal, prepared.inputs, reader.prepare(pictures).inputs))

    def test_a_fault_that_is_no_images_ends_the_call(self, name):
        reader = replace(READERS[name], normaliser=partial(failing, None, ModelError("a missing file")))
        with pytest.raises(ModelError):
            reader.prepare([np.zeros(CURSED, np.uint8)])

    def test_an_array_may_be_reused_for_the_next_image(self, name, pictures):
        def reusing(array):
            for picture in pictures:
                array[:] = picture
                yield array

        reader = pickle.loads(pickle.dumps(READERS[name]))
        found, wanted = reader.prepare(reusing(pictures[0].copy())), reader.prepare(pictures)
        assert len(found.inputs) == 4
        assert all(map(np.array_equal, found.inputs, wanted.inputs))

    def test_no_images_give_no_batch(self, name):
        assert READERS[name].batch(READERS[name].prepare([])) == []

    def test_an_input_is_mapped_back_to_where_its_ink_was(self, name, pictures):
        picture = np.pad(pictures[0], ((30, 10), (70, 20)), constant_values=255)
        prepared = READERS[name].prepare([picture])
        seen = prepared.seen()[0].astype(float).reshape(32, -1, PREPROCESSINGS[name].input_shape[0]).mean(axis=2)
        middle = np.argwhere(np.abs(seen - np.median(seen)) > 100).mean(axis=0)
        x, y, w = prepared.placements[0].to_original @ (*middle[::-1], 1)
        np.testing.assert_allclose((y / w, x / w), np.argwhere(picture < 155).mean(axis=0), atol=4)


@pytest.mark.parametrize("name", ["digits", "field"])
def test_a_network_in_pytorch_is_judged_as_its_export_is(client, numbers, sample, name):
    run, images = load_run(name), numbers[0][:20] if name == "field" else sample[0]
    reader = READERS[run.card.preprocessing]
    inputs = reader.prepare(images).inputs
    network = partial(outputs_of, run.network, temperature=run.card.calibration.temperature)
    answers = reader.answer(Prepared.of(reader.preprocessing, inputs), network, run.card)
    rows = list(client.read_many(images) if name == "field" else client.predict_many(images))
    assert answers.guesses.tolist() == [row.guess for row in rows]
    np.testing.assert_allclose(answers.confidences, [row.confidence for row in rows], atol=1e-3)

    doubted = Prepared.of(reader.preprocessing, inputs[:2], ["struck_out", ""])
    first, second = reader.answer(doubted, network, run.card, Rules(min_confidence=0)).predictions("ab")
    assert (first.status, first.reason, first.label, first.guess) == ("review", "struck_out", "", rows[0].guess)
    assert (second.status, second.reason, second.label) == ("ok", "", rows[1].guess)


def test_a_fault_after_the_network_costs_only_its_row(client, clear_numbers, monkeypatch):
    boxes_of = line.boxes_of
    monkeypatch.setattr(
        line, "boxes_of", lambda text, *more: [][0] if text == clear_numbers[1][1] else boxes_of(text, *more)
    )
    rows = list(client.read_many(clear_numbers[0][:3]))
    assert [(row.guess, row.status == "error") for row in rows] == [
        (clear_numbers[1][0], False),
        ("", True),
        (clear_numbers[1][2], False),
    ]


def test_each_doubt_is_a_reason_for_review_and_the_docs_list_every_reason():
    assert {Reason(doubt).status for doubt in get_args(Doubt) if doubt} == {"review"}
    page = (ROOT / "docs" / "client.md").read_text(encoding="utf-8")
    assert [reason for reason in REASONS if reason and f"| `{reason}` | `{reason.status}` |" not in page] == []
