import json
import shutil
import subprocess
import tomllib

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

from lenet import DatasetError, DeviceError, ModelError
from lenet.errors import TrainingError
from lenet.files.writing import locked
from lenet_training import train
from lenet_training.defaults import built_in, merged
from lenet_training.recipes import load_recipe
from lenet_training.runs import CHECKPOINT, CURVES, RECORD, SHIPPED, WEIGHTS, load_run
from tests.support import LENET, Stopped, lenet, stop_after, wait_until, write_idx

QUICK = "[data]\nvalidation = 0.2\n[synthetic]\nper_real = 0.5\npool = 600\n[schedule]\npasses = 12\nbatch = 32\n"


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
    train(recipe, data, out=out, device="cpu")
    return out


def test_a_short_run_learns_and_records_how(finished, recipe):
    record = load_run(finished).record
    assert record["validation"]["real"]["accuracy"] > 0.85
    assert record["recipe"] == recipe.model_dump()
    assert (record["data"]["training"], record["data"]["validation"]) == (400, 100)
    assert len(record["history"]) == 12
    assert not (finished / CHECKPOINT).exists()
    with Image.open(finished / CURVES) as curves:
        assert len(curves.convert("RGB").getcolors(1 << 20)) > 10


def test_a_killed_run_goes_on_to_the_very_same_weights(finished, data, tmp_path):
    arguments = ["train", "--recipe", data / "quick.toml", "--data", data, "--out", tmp_path, "--device", "cpu"]
    with subprocess.Popen([*LENET, *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        wait_until((tmp_path / CHECKPOINT).exists)
        process.kill()
    with pytest.raises(ModelError, match="unfinished"):
        load_run(tmp_path)
    done = lenet(*arguments)
    assert done.returncode == 0, done.stderr
    assert "going on after epoch" in done.stderr
    assert (tmp_path / WEIGHTS).read_bytes() == (finished / WEIGHTS).read_bytes()
    assert load_run(tmp_path).card == load_run(finished).card


def test_an_unfinished_run_refuses_another_recipe_or_other_data(recipe, data, sample, tmp_path):
    with pytest.raises(Stopped):
        train(recipe, data, out=tmp_path / "run", device="cpu", progress=stop_after(1 / 12))
    with pytest.raises(TrainingError, match="other recipe"):
        train(recipe.model_copy(update={"seed": 1}), data, out=tmp_path / "run")
    write_idx(tmp_path, sample[0][::-1], sample[1][::-1], split="train")
    with pytest.raises(TrainingError, match="other data"):
        train(recipe, tmp_path, out=tmp_path / "run")


def test_a_finished_run_is_never_overwritten(finished, recipe, data):
    with pytest.raises(TrainingError, match="finished run"):
        train(recipe, data, out=finished)


def test_a_users_picture_of_curves_is_not_replaced(recipe, data, tmp_path):
    (tmp_path / CURVES).write_text("mine")
    with pytest.raises(TrainingError, match=r"already holds curves\.png"):
        train(recipe, data, out=tmp_path)
    assert (tmp_path / CURVES).read_text() == "mine"


def test_two_processes_cannot_share_a_run(recipe, data, tmp_path):
    with locked(tmp_path / ".lock"), pytest.raises(TrainingError, match="another process"):
        train(recipe, data, out=tmp_path)


def test_a_diverging_run_keeps_its_last_good_checkpoint_and_goes_on_at_a_lower_rate(recipe, data, tmp_path):
    def with_rate(rate):
        # Decay at this rate multiplies the weights a thousandfold in each step, so they overflow after a while.
        changes = {"rate": rate, "weight_decay": 1.0, "passes": 60, "batch": 600}
        return recipe.model_copy(update={"schedule": recipe.schedule.model_copy(update=changes)})

    with pytest.raises(TrainingError, match=r"NaN in epoch \d+; lower schedule\.rate .* checkpoint after epoch"):
        train(with_rate(1000.0), data, out=tmp_path)
    assert all(tensor.isfinite().all() for tensor in safetensors.torch.load_file(tmp_path / CHECKPOINT).values())
    with pytest.raises(TrainingError, match="other recipe"):
        train(with_rate(2000.0), data, out=tmp_path)

    def stop(task, done, total):
        if task == "training":
            raise Stopped(done)

    with pytest.raises(Stopped) as stopped:
        train(with_rate(0.001), data, out=tmp_path, progress=stop)
    assert stopped.value.args[0] > 600


@pytest.mark.parametrize(("labels", "cause"), [(None, "needs labels"), (np.arange(500) % 12, "'11'")])
def test_unusable_labels_are_named(recipe, sample, tmp_path, labels, cause):
    with pytest.raises(DatasetError, match=cause):
        train(recipe, write_idx(tmp_path, sample[0], labels), out=tmp_path / "run")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_an_error(recipe, data, tmp_path):
    with pytest.raises(DeviceError, match="CUDA cannot be used"):
        train(recipe, data, out=tmp_path, device="cuda")


@pytest.mark.cuda
def test_trains_on_cuda(recipe, data, tmp_path):
    record = train(recipe, data, out=tmp_path, device="cuda").record
    assert record["environment"]["device"] == "cuda"
    assert record["validation"]["real"]["accuracy"] > 0.85


@pytest.mark.parametrize("name", SHIPPED)
def test_the_shipped_runs_were_made_by_the_built_in_recipes(name):
    made, stages = load_run(name).recipe, load_recipe(name).model_dump()
    if name in ("character-finder", "line-finder"):
        polish = tomllib.loads(built_in()["polish"])
        stages = merged(stages, {key: polish[key] for key in polish if key != "base"} | {"start": f"runs/{name}"})
        stages["seed"] = made.seed  # each round of polish has its own
    assert made.model_dump() == stages
    assert (SHIPPED[name] / CURVES).is_file()


def test_a_damaged_or_newer_run_is_refused(tmp_path):
    shutil.copytree(SHIPPED["digits"], tmp_path, dirs_exist_ok=True)
    (tmp_path / WEIGHTS).write_bytes((SHIPPED["digits"] / WEIGHTS).read_bytes()[:-1] + b"\x55")
    with pytest.raises(ModelError, match="not the file"):
        load_run(tmp_path)
    (tmp_path / RECORD).write_text(json.dumps({"format": 99}))
    with pytest.raises(ModelError, match="upgrade"):
        load_run(tmp_path)
    (tmp_path / RECORD).write_text("{")
    with pytest.raises(ModelError, match="damaged"):
        load_run(tmp_path)
