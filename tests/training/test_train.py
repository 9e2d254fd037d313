import json
import shutil
import subprocess

import numpy as np
import pytest
import torch

from lenet import DatasetError, DeviceError, ModelError
from lenet.errors import TrainingError
from lenet.files import locked
from lenet_training.recipe import load_recipe
from lenet_training.runs import CHECKPOINT, RECORD, SHIPPED, WEIGHTS, load_run
from lenet_training.train import train
from tests.support import LENET, lenet, wait_until, write_idx

QUICK = "[data]\nvalidation = 0.2\n[synthetic]\nper_real = 0.5\npool = 600\n[schedule]\npasses = 12\nbatch = 32\n"


class Stopped(Exception):
    pass


def stop_in_second_pass(task, done, total):
    if task == "training" and done > total / 12:
        raise Stopped


@pytest.fixture(scope="module")
def data(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_idx(folder, *sample, split="train")
    # Training must not so much as open the test set.
    (folder / "t10k-images-idx3-ubyte").write_bytes(b"not for training")
    (folder / "quick.toml").write_text(QUICK)
    return folder


@pytest.fixture(scope="module")
def recipe(data):
    return load_recipe(str(data / "quick.toml"))


@pytest.fixture(scope="module")
def finished(recipe, data, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    train(recipe, out, data, device="cpu")
    return out


def test_a_short_run_learns_and_records_how(finished, recipe):
    record = load_run(finished).record
    assert record["validation"]["real"]["accuracy"] > 0.85
    assert record["recipe"] == recipe.model_dump()
    assert (record["data"]["training"], record["data"]["validation"]) == (400, 100)
    assert len(record["history"]) == 12
    assert not (finished / CHECKPOINT).exists()


def test_a_killed_run_goes_on_to_the_very_same_weights(finished, data, tmp_path):
    arguments = ["train", "--recipe", data / "quick.toml", "--data", data, "--out", tmp_path, "--device", "cpu"]
    with subprocess.Popen([*LENET, *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        wait_until((tmp_path / CHECKPOINT).exists)
        process.kill()
    with pytest.raises(ModelError, match="unfinished"):
        load_run(tmp_path)
    done = lenet(*arguments)
    assert done.returncode == 0, done.stderr
    assert "going on after pass" in done.stderr
    assert (tmp_path / WEIGHTS).read_bytes() == (finished / WEIGHTS).read_bytes()
    assert load_run(tmp_path).card == load_run(finished).card


def test_an_unfinished_run_refuses_another_recipe_or_other_data(recipe, data, sample, tmp_path):
    with pytest.raises(Stopped):
        train(recipe, tmp_path / "run", data, device="cpu", progress=stop_in_second_pass)
    with pytest.raises(TrainingError, match="other recipe"):
        train(recipe.model_copy(update={"seed": 1}), tmp_path / "run", data)
    write_idx(tmp_path, sample[0][::-1], sample[1][::-1], split="train")
    with pytest.raises(TrainingError, match="other data"):
        train(recipe, tmp_path / "run", tmp_path)


def test_a_finished_run_is_never_overwritten(finished, recipe, data):
    with pytest.raises(TrainingError, match="finished run"):
        train(recipe, finished, data)


def test_two_processes_cannot_share_a_run(recipe, data, tmp_path):
    with locked(tmp_path / ".lock"), pytest.raises(TrainingError, match="another process"):
        train(recipe, tmp_path, data)


def test_a_diverging_run_stops_and_names_the_rate(recipe, data, tmp_path):
    wild = recipe.model_copy(update={"schedule": recipe.schedule.model_copy(update={"rate": 1e30})})
    with pytest.raises(TrainingError, match=r"schedule\.rate"):
        train(wild, tmp_path, data)


@pytest.mark.parametrize(("labels", "cause"), [(None, "needs labels"), (np.full(500, 11), "'11'")])
def test_unusable_labels_are_named(recipe, sample, tmp_path, labels, cause):
    with pytest.raises(DatasetError, match=cause):
        train(recipe, tmp_path / "run", write_idx(tmp_path, sample[0], labels))


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_an_error(recipe, data, tmp_path):
    with pytest.raises(DeviceError, match="CUDA cannot be used"):
        train(recipe, tmp_path, data, device="cuda")


@pytest.mark.cuda
def test_trains_on_cuda(recipe, data, tmp_path):
    record = train(recipe, tmp_path, data, device="cuda").record
    assert record["environment"]["device"] == "cuda"
    assert record["validation"]["real"]["accuracy"] > 0.85


def test_the_shipped_run_was_made_by_the_built_in_recipe(run):
    assert run.record["recipe"] == load_recipe("digits").model_dump()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[schedule]\npases = 3", "schedule.pases"),
        ("[schedule]\nrate = -1", "schedule.rate"),
        ("[schedule]\nrate = nan", "schedule.rate"),
        ('[data]\nlabels = ["1", "1"]', "stands twice"),
        ("schedule = 3", "schedule"),
        ("passes: 3", "not TOML"),
    ],
)
def test_a_recipes_mistake_is_named_by_key(tmp_path, text, cause):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(TrainingError, match=cause):
        load_recipe(str(tmp_path / "r.toml"))


def test_a_recipe_saved_by_notepad_loads(tmp_path):
    (tmp_path / "r.toml").write_bytes(b"\xef\xbb\xbf[schedule]\r\nrate = 1\r\n")
    assert load_recipe(str(tmp_path / "r.toml")).schedule.rate == 1


def test_a_damaged_or_newer_run_is_refused(tmp_path):
    shutil.copytree(SHIPPED, tmp_path, dirs_exist_ok=True)
    (tmp_path / WEIGHTS).write_bytes((SHIPPED / WEIGHTS).read_bytes()[:-1] + b"\x55")
    with pytest.raises(ModelError, match="not the file"):
        load_run(tmp_path)
    (tmp_path / RECORD).write_text(json.dumps({"format": 99}))
    with pytest.raises(ModelError, match="upgrade"):
        load_run(tmp_path)
    (tmp_path / RECORD).write_text("{")
    with pytest.raises(ModelError, match="damaged"):
        load_run(tmp_path)
