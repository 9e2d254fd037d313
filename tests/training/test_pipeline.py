"""From `train` to `verify` in Python, for each kind of network."""

import numpy as np
import pytest
import safetensors.torch
import torch

from lenet import Client
from lenet_export import export, verify
from lenet_training import load_run, train
from lenet_training.recipes import load_recipe
from lenet_training.runs import CHECKPOINT, WEIGHTS
from tests.support import Stopped, png, stop_after, write_files, write_idx

TINY = "[synthetic]\nper_real = 0.4\npool = 64\n[schedule]\npasses = 2\nbatch = 8\n"


def test_train_export_and_verify_take_strings(sample, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = enumerate(zip(sample[0][:150], sample[1][:150], strict=True))
    write_files(tmp_path / "my-images", {f"{label}/{n}.png": png(~image) for n, (image, label) in rows})
    run = train("fine-tune", data="my-images", out="runs/mine", passes=1)
    export(run, "mine.onnx")
    assert verify(run, models=["mine.onnx"], data="my-images").passed
    assert not verify(run, models=["mine.onnx", server.url("grpc")], data="my-images").passed  # it has the shipped one
    assert Client("mine.onnx").card == load_run("runs/mine").card == run.card


def test_a_loaded_network_trains_further_and_is_then_another_model(batch, sample, tmp_path):
    run, pixels = load_run("digits"), torch.tensor(batch[:64]).float()
    classes = torch.tensor(sample[1][:64].astype(np.int64))[:, None]
    optimiser, losses = torch.optim.Adam(run.network.train().parameters(), 1e-4), []
    for _ in range(5):
        optimiser.zero_grad()
        (loss := run.network(pixels).gather(1, classes).mean()).backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0]
    with Client(export(run, tmp_path / "further.onnx")) as client:
        assert client.card.fingerprint != load_run("digits").card.fingerprint
        np.testing.assert_allclose(client.infer(batch[:64])["distances"], run.network(pixels).detach(), atol=1e-3)


@pytest.mark.parametrize("name", ["field", "field-1998", "line-finder", "character-finder"])
def test_a_tiny_run_goes_on_to_the_same_weights_and_exports(name, sample, tmp_path, caplog):
    data, recipe = write_idx(tmp_path, sample[0][:100], sample[1][:100], "train"), tmp_path / "r.toml"
    recipe.write_text(f'base = "{name}"\n[data]\nvalidation = 0.2\n{TINY}')
    whole = train(recipe, data, out=tmp_path / "whole", device="cpu")
    with pytest.raises(Stopped):
        train(recipe, data, out=tmp_path / "run", device="cpu", progress=stop_after(0.5))
    halfway = safetensors.torch.load((tmp_path / "run" / CHECKPOINT).read_bytes())
    with caplog.at_level("INFO"):
        run = train(recipe, data, out=tmp_path / "run", device="cpu")
    assert "going on after epoch 1" in caplog.text
    assert (tmp_path / "run" / WEIGHTS).read_bytes() == (tmp_path / "whole" / WEIGHTS).read_bytes()
    assert (run.card, run.card.preprocessing) == (whole.card, load_recipe(name).preprocessing)
    first, weights = next(run.network.named_parameters())
    assert not torch.equal(weights, halfway[first])
    few = write_idx(tmp_path / "few", sample[0][:4])
    result = verify(run, export(run, tmp_path / "model.onnx"), data=few)
    assert (result.passed, result.comparisons[-1].images > 0) == (True, True)
