import json
import os
from collections import Counter

import cv2
import numpy as np
import pytest

from benchmarks.browser import chromium, reviewed
from lenet import Client
from lenet.datasets import open_dataset
from lenet.errors import TrainingError
from lenet.review.lessons import lessons_of
from lenet.review.log import LOG, Kind
from lenet.review.rereading import is_a_loss
from lenet.review.results import Results
from lenet.review.review import Review
from lenet.scoring import extract, score
from lenet_training import load_run, train
from lenet_training.tasks import task_of
from tests import forms
from tests.support import lenet, required

QUICK = """
base = "fine-tune"
[synthetic]
per_real = 0.5
pool = 300
[schedule]
passes = {passes}
rate = {rate}
"""
DIGITS = tuple("0123456789")


def recipe(folder, passes=12, rate=0.002):
    (path := folder / "quick.toml").write_text(QUICK.format(passes=passes, rate=rate))
    return path


@pytest.fixture
def slanted(client, sample, tmp_path):
    """Half of the digits lean so far that the model doubts them. The first 100 of the doubtful ones are answered."""
    turn = cv2.getRotationMatrix2D((14, 14), 45, 1)
    images = np.array([cv2.warpAffine(one, turn, (28, 28)) if n % 5 < 3 else one for n, one in enumerate(sample[0])])
    np.save(tmp_path / "digits.npy", images)
    score(client, open_dataset(tmp_path / "digits.npy"), results := tmp_path / "results.csv")
    review = Review(Results(results))
    for number in review.open_after(-1, 100):
        review.answer(number, Kind.TEXT, str(sample[1][number]), 0)
    return review


def wrong_among_accepted(review, labels):
    rows = [row for row in review.corrected().to_pylist() if row["status"] == "ok"]
    return sum(row["label"] != str(labels[int(row["id"])]) for row in rows)


def test_learning_settles_open_items_and_touches_no_answer_of_a_person(slanted, sample, tmp_path):
    path, folder, left = slanted.results.path, slanted.results.folder, slanted.left
    kept = path.read_bytes(), (folder / LOG).read_bytes(), slanted.corrected().take(list(slanted.answers))
    wrong = wrong_among_accepted(slanted, sample[1])
    done = lenet("train", "--recipe", recipe(tmp_path), "--data", path, "--json")
    assert done.returncode == 0, done.stderr
    *progress, figures = map(json.loads, done.stdout.splitlines())
    assert {"training", "reading again"} <= {line["progress"]["task"] for line in progress}
    outcome = figures["review"]
    assert outcome["after"]["accuracy"] > outcome["before"]["accuracy"]
    assert outcome["before"]["count"] < 40

    slanted.refresh()  # as a page that is open does
    assert slanted.left == left - outcome["accepted"] + outcome["reopened"] < left
    assert outcome["accepted"] > left / 4
    assert wrong_among_accepted(slanted, sample[1]) <= wrong
    assert (path.read_bytes(), (folder / LOG).read_bytes(), slanted.corrected().take(list(slanted.answers))) == kept
    assert load_run(folder / "run-1").card.calibration == load_run().card.calibration

    required(os.environ.get("CHROMIUM", "chromium"))
    with reviewed(path) as served, chromium() as browser:
        (page := browser.new_page()).goto(f"{served.address}#learn")
        shown = page.wait_for_selector("#outcome").inner_text()
    assert f"It accepted {outcome['accepted']} of the {left} open items" in shown
    right = [round(outcome[when]["accuracy"] * outcome[when]["count"]) for when in ("before", "after")]
    assert "read right\t{}\t{}".format(*right) in shown

    # The next round starts from that model. One that learns nothing is not kept, and changes nothing.
    table = slanted.results.table
    run = train(recipe(tmp_path, passes=1, rate=1e-12), path)
    assert run.record["start"] == load_run(folder / "run-1").card.fingerprint
    assert not run.record["review"]["is_better"]
    assert Results(path).table.equals(table)
    assert not (folder / "run-2").exists()


def has_the_shipped_weights(run):
    weights = (one.network.state_dict().values() for one in (run, load_run()))
    return all(map(np.array_equal, *weights))


def test_a_model_that_got_worse_leaves_the_old_one(slanted, tmp_path):
    run = train(recipe(tmp_path, passes=2, rate=20.0), slanted.results.path, out=tmp_path / "run")
    assert run.record["review"]["after"]["accuracy"] < run.record["review"]["before"]["accuracy"]
    assert has_the_shipped_weights(run)
    assert Results(slanted.results.path).table.equals(slanted.results.table)


def test_a_model_that_loses_accepted_answers_leaves_the_old_one_in_its_folder(slanted, tmp_path, monkeypatch):
    monkeypatch.setattr("lenet.review.rereading._MOST_LOST", -1)
    run = train(recipe(tmp_path, passes=6), slanted.results.path, out=tmp_path / "run")
    assert run.record["review"]["after"]["accuracy"] > run.record["review"]["before"]["accuracy"]
    assert not run.record["review"]["is_better"]
    assert has_the_shipped_weights(run)
    assert has_the_shipped_weights(load_run(tmp_path / "run"))


def test_no_answer_that_is_held_out_is_trained_on_in_any_round(slanted, sample):
    def ids(lessons):
        return {name for chunk in lessons.chunks() for name in chunk.ids}

    taught, held_out = map(ids, lessons_of(slanted, DIGITS, lines=False))
    assert held_out < set(map(str, slanted.answers))
    assert not taught & set(map(str, slanted.open_after(-1, 500)))
    for number in slanted.open_after(-1, 30):
        slanted.answer(number, Kind.TEXT, str(sample[1][number]), 0)
    later, later_held_out = map(ids, lessons_of(slanted, DIGITS, lines=False))
    assert not (taught | later) & (held_out | later_held_out)


def test_results_of_another_model_need_its_run(other_repository, slanted, tmp_path):
    with Client(other_repository / "lenet5/1/model.onnx") as client:
        score(client, open_dataset(tmp_path / "digits.npy"), slanted.results.path, overwrite=True)
    with pytest.raises(TrainingError, match="--from RUN"):
        train("fine-tune", slanted.results.path)


def test_a_combs_answer_teaches_each_of_its_boxes(client, sample, tmp_path, monkeypatch):
    monkeypatch.setattr("lenet.review.lessons.LEAST", 1)
    clear = forms.clear_digits(client, sample)
    for number in range(4):
        cv2.imwrite(str(tmp_path / f"page{number}.png"), forms.filled(clear, "X42", "  7", "305"))
    extract(client, tmp_path / "page*.png", tmp_path / "forms.csv", template=forms.template_in(tmp_path))
    review = Review(Results(tmp_path / "forms.csv"))
    for number in range(12):
        review.answer(number, Kind.TEXT, ("42", "7", "305")[number % 3], 0)
    (chunk,) = lessons_of(review, DIGITS, lines=False)[0].chunks()
    assert set(chunk.truths) == set("427305")
    assert [answer.guess for answer in client.predict_many(chunk.images)] == chunk.truths


def test_results_with_other_classes_do_not_teach_the_model_of_digits(slanted):
    path = slanted.results.path
    path.write_text(path.read_text().replace(",ok,7,7,", ",ok,A,A,"))
    with pytest.raises(TrainingError, match="the class 'A'"):
        train("fine-tune", path)


def test_a_model_that_doubts_far_more_than_it_settles_is_a_loss(slanted):
    doubted = {number: {"reason": "unsure"} for number in slanted.to_spot_check(30)}
    settled = {number: {"reason": ""} for number in slanted.open_after(-1, 28)}
    assert is_a_loss(slanted, doubted)
    assert not is_a_loss(slanted, doubted | settled)


def test_only_the_labels_that_lack_marks_may_omit_them():
    task, lines = task_of(load_run("field").recipe), [np.zeros((32, 64), np.uint8)] * 2
    texts = task.examples(lines, ["1250", "12.50"], Counter(["1250"])).targets
    assert [text.has_all_marks for text in texts] == [False, True]
