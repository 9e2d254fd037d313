import csv
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks import faults, fields, ocr_peer
from lenet import Prediction, Status


def write_set(folder, cases, *, mislabelled=0):
    (folder / "images").mkdir(parents=True)
    with (folder / "labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file", "label"])
        for number, case in enumerate(cases):
            Image.fromarray(case.picture).save(folder / "images" / f"{number}.png")
            table.writerow([f"images/{number}.png", "0" if number < mislabelled else min(case.may_be_ok)])


@pytest.mark.parametrize("name", faults.KINDS)
def test_every_kind_is_seeded_and_varied(name, digits):
    (first, second), (again,) = faults.cases(name, digits, 2), faults.cases(name, digits, 1)
    assert np.array_equal(first.picture, again.picture)
    assert first.picture.shape != second.picture.shape
    for case in (first, second):
        assert (case.picture.dtype, case.picture.shape[2]) == (np.uint8, 3)
        assert np.ptp(case.picture.mean(axis=2)) > 20
        assert all(re.fullmatch(r"[\d.,/:-]+", answer) for answer in case.may_be_ok)
        assert case.may_be_ok or not faults.KINDS[name].is_control


def test_a_fault_and_its_control_hold_the_same_numbers(digits):
    faint, plain = ([c.may_be_ok for c in faults.cases(name, digits, 5)] for name in ("glare", "plain_number"))
    assert faint == plain


def test_only_an_accepted_answer_can_be_wrong():
    cases = [faults.Case("read", Path(), frozenset(answers)) for answers in (["12"], ["12"], [], [], ["12"])]
    answers = [Prediction("", Status.OK, text, text) for text in ("12", "2", "12")]
    answers += [Prediction("", Status.REVIEW, "", "7"), Prediction("", Status.BLANK)]
    assert fields.outcomes(cases, answers) == [1, 1, 1, 2]
    assert fields.verdicts(answers, [True, False, False, True, False]) == ["40.0%", "60.0%", "66.7% (2)"]


@pytest.mark.parametrize(
    ("guess", "label", "verdicts"),
    [
        ("12,5", "12.5", (True, True, True)),
        ("125", "12.5", (True, False, False)),
        ("26,0", "26", (False, False, True)),
        ("-26", "26", (True, False, False)),
        ("2.6.", "2.6", (True, False, False)),
        ("", "0", (False, False, False)),
    ],
)
def test_a_guess_is_judged_by_its_digits_its_text_or_its_value(guess, label, verdicts):
    assert tuple(same(guess, label) for same in (fields.same_digits, fields.same_text, fields.same_value)) == verdicts


def test_the_table_counts_a_label_that_differs_as_wrong(digits, tmp_path, capsys):
    cases = list(faults.cases("printed_number", digits, 4)) * 3
    for name in (*fields.POOLED, "register_numbers"):
        write_set(tmp_path / "fields" / name, cases, mislabelled=6 * (name == "mark_cells"))
    fields.main([str(tmp_path), "--only", "sets", "--no-peer"])
    table = capsys.readouterr().out
    assert "| `orand_car_a` | 12 | 100.0% |  |" in table
    assert "| `mark_cells` | 12 | 50.0% |  |" in table
    assert "pooled `ok` | 48 | 87.5% |  |" in table


def test_a_missing_peer_is_told_with_the_way_to_get_it(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(ocr_peer, "_MODEL", "rapidocr/models/absent.onnx")
    with pytest.raises(SystemExit):
        fields.main([str(tmp_path)])
    assert "pip install --no-deps rapidocr" in capsys.readouterr().err


@pytest.mark.skipif(not ocr_peer.installed_model(), reason="needs rapidocr")
def test_the_peer_reads_print(digits, tmp_path):
    write_set(tmp_path, faults.cases("printed_number", digits, 4))
    labels = fields.labels_of(tmp_path)
    assert list(map(ocr_peer.Peer(ocr_peer.installed_model()).read, labels)) == list(labels.values())
