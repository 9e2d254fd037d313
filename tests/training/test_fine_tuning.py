"""The guards around a run that starts from a trained model, and data as users have them."""

import numpy as np
import pytest
import torch

from benchmarks import faults
from benchmarks.fields import dark_on_light
from lenet import DatasetError
from lenet_cli.train import train as train_command
from lenet_training import load_run, train
from lenet_training.loop import Trainer
from lenet_training.runs import RECORD
from tests.support import Stopped, assert_one_line_error, lenet, png, stop_after, write_files, write_idx

NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def labelled(folder, pictures, labels):
    files = {f"{n}.png": png(picture) for n, picture in enumerate(pictures)}
    table = "file,label\n" + "".join(f"{name},{label}\n" for name, label in zip(files, labels, strict=True))
    return write_files(folder / "data", files | {"labels.csv": table.encode()})


def in_folders(folder, sample, name_of):
    rows = enumerate(zip(sample[0][:200], sample[1][:200].tolist(), strict=True))
    return write_files(folder / "data", {f"{name_of(label)}/{n}.png": png(~image) for n, (image, label) in rows})


def recipe(folder, text):
    (folder / "r.toml").write_text(f'base = "fine-tune"\n{text}')
    return folder / "r.toml"


@pytest.mark.parametrize("form", ["folders", "array"])
@pytest.mark.parametrize(
    ("name_of", "told"),
    [(lambda digit: digit + 1, "'2' as '1'"), (lambda digit: digit or 10, "reads '10' as '0';")],
    ids=["one based", "ten for zero"],
)
def test_labels_from_1_to_10_stop_it(sample, tmp_path, form, name_of, told):
    if form == "folders":
        data = in_folders(tmp_path, sample, name_of)
    else:
        data = write_idx(tmp_path, sample[0], np.array(list(map(name_of, sample[1]))), "train")
    with pytest.raises(DatasetError, match=f"contradict the model .*{told}.* count from 1"):
        train("fine-tune", data, out=tmp_path / "run", passes=1)


def test_labels_of_other_rows_stop_it(numbers, tmp_path):
    data = labelled(tmp_path, [dark_on_light(row, 2) for row in numbers[0][:30]], numbers[1][1:31])
    with pytest.raises(DatasetError, match=r"contradict the model .* other rows"):
        train("fine-tune", data, out=tmp_path / "run", passes=1)


@pytest.mark.parametrize("name_of", [str, NAMES.__getitem__, lambda digit: "seven" if digit == 7 else digit])
def test_right_labels_and_a_users_own_names_do_not(sample, tmp_path, name_of):
    with pytest.raises(Stopped):
        train(
            "fine-tune", in_folders(tmp_path, sample, name_of), out=tmp_path / "run", passes=1, progress=stop_after(0)
        )


def test_a_few_wrong_labels_do_not(sample, tmp_path):
    labels = np.where(np.arange(200) % 10, sample[1][:200], (sample[1][:200] + 1) % 10)
    data = write_idx(tmp_path, sample[0][:200], labels, "train")
    with pytest.raises(Stopped):
        train("fine-tune", data, out=tmp_path / "run", passes=1, progress=stop_after(0))


def test_a_clearly_worse_result_is_an_error_and_a_lower_rate_then_works(sample, tmp_path):
    data, out = write_idx(tmp_path, sample[0][:200], sample[1][:200], "train"), tmp_path / "run"
    done = lenet(
        "train", "--recipe", recipe(tmp_path, "schedule.rate = 5.0"), "--data", data, "--out", out, "--passes", 1
    )
    assert_one_line_error(done, "made the model worse", "lower schedule.rate")
    assert not (out / RECORD).exists()
    run = train(recipe(tmp_path, "schedule.rate = 0.0001"), data, out=out, passes=1)
    assert run.record["validation"]["real"]["accuracy"] > 0.9


def test_after_a_slightly_worse_result_the_starting_weights_are_kept(run, sample, tmp_path, monkeypatch, capsys):
    """Training is made to lose the zeros, of which there are only five."""
    finish = Trainer.finish

    def finish_badly(trainer, *arguments):
        finish(trainer, *arguments)
        trainer.network.output.prototypes[0] *= -1

    monkeypatch.setattr(Trainer, "finish", finish_badly)
    rows = np.concatenate([np.flatnonzero(sample[1] == 0)[:5], np.flatnonzero(sample[1])[:245]])
    data = write_idx(tmp_path, sample[0][rows], sample[1][rows], "train")
    gentle = recipe(tmp_path, "data.validation = 0.6\nschedule.rate = 1e-6")
    arguments = ["--recipe", gentle, "--data", data, "--out", tmp_path / "run", "--passes", 1]
    assert train_command(list(map(str, arguments))) == 0
    assert "did not improve on the starting model" in capsys.readouterr().err
    kept = load_run(tmp_path / "run")
    assert kept.record["kept_start"] is True
    torch.testing.assert_close(kept.network.state_dict(), run.network.state_dict(), rtol=0, atol=0)


def test_labels_of_several_digits_are_trained_on_as_fields(digits, tmp_path):
    texts = ["21", "37", "10.4"] * 8
    sheets = [faults.Sheet(digits, np.random.default_rng(seed)) for seed in range(len(texts))]
    for sheet, text in zip(sheets, texts, strict=True):
        sheet.write(text)
    data = labelled(tmp_path, [sheet.scanned() for sheet in sheets], texts)
    run, start = train("fine-tune", data, out=tmp_path / "run", passes=1), load_run("field")
    assert (run.record["start"], run.card.labels) == (start.card.fingerprint, start.card.labels)
    assert run.record["data"]["training"] + run.record["data"]["validation"] == 24
    assert run.record["validation"]["real"]["accuracy"] >= 0.75


@pytest.mark.parametrize("split", [None, "train"])
def test_of_the_folders_train_and_test_only_the_first_is_used(sample, tmp_path, split):
    rows = enumerate(zip(sample[0][:150], sample[1][:150], strict=True))
    files = {f"train/{label}/{n}.png": png(~image) for n, (image, label) in rows}
    files |= {f"test/{label}/{n}.png": png(~sample[0][n]) for label in ("7", "only here") for n in range(20)}
    run = train("fine-tune", write_files(tmp_path / "data", files), out=tmp_path / "run", split=split, passes=1)
    assert run.card.labels == tuple("0123456789")
    assert run.record["data"]["training"] + run.record["data"]["validation"] == 150


def test_dim_characters_are_trained_on(sample, digits, tmp_path):
    dim = list(faults.cases("dim_character", digits, 20))
    pictures, labels = [case.picture for case in dim], [min(case.may_be_ok) for case in dim]
    data = labelled(tmp_path, [*pictures, *~sample[0][:150]], [*labels, *sample[1][:150]])
    left_out = train("fine-tune", data, out=tmp_path / "run", passes=1).record["left_out"]
    assert (left_out["unreadable"], left_out["blank"]) == (0, 0)
