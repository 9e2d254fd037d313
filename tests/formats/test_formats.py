"""What the first release stored, in the folder `1`, opens whole. The shipped run `digits` is such a run folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from lenet import Client
from lenet.datasets import open_dataset
from lenet.model import shipped
from lenet.scoring import score
from lenet_export import parity
from lenet_export.repository import export_repository
from lenet_export.stages import first_divergence
from lenet_serving.server import Ports, serve
from lenet_training.recipes import load_recipe
from lenet_training.runs import RECORD, SHIPPED
from lenet_training.train import train
from tests.support import assert_same_rows


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "1", tmp_path / "1")


def test_a_run_folder(run):
    record = json.loads((SHIPPED["digits"] / RECORD).read_text())
    assert (record["format"], record["recipe"]["network"]) == (1, "lenet5")
    assert run.network.table == run.card.layers
    assert json.loads(run.card.to_json()) == record["card"]


def test_an_unfinished_run_and_its_recipe_file(stored, caplog):
    with caplog.at_level("INFO"):
        run = train(load_recipe(str(stored / "recipe.toml")), stored / "unfinished_run", shipped.MNIST_SAMPLE)
    assert "going on after pass 6" in caplog.text
    assert len(run.record["history"]) == 8
    assert run.record["validation"]["real"]["accuracy"] > 0.85


def test_an_onnx_file(stored, run, other_run, batch):
    graph = onnx.load(stored / "repository/lenet5/1/model.onnx")
    assert not any(
        result.fault for result in parity.verify(run, graph, [str(stored / "repository/lenet5/1/model.onnx")])
    )
    assert first_divergence(graph, other_run, batch[:4]) == "output"


def test_a_repository_is_served_and_takes_a_new_version(stored, run, other_run, batch, expected):
    assert export_repository(other_run, stored / "repository").name == "2"
    with serve(stored / "repository", Ports.any_free()) as server, Client(f"{server.url('grpc')}/lenet5/1") as client:
        assert client.card == run.card
        np.testing.assert_allclose(client.infer(batch)["distances"], expected, atol=1e-3, rtol=0)


def test_an_unfinished_scoring_job(stored, client, caplog):
    with caplog.at_level("INFO"):
        for name in ("scores.csv", "fresh.csv"):
            score(client, open_dataset(shipped.MNIST_SAMPLE), stored / name)
    assert "going on after 120 rows" in caplog.text
    assert_same_rows(stored / "scores.csv", stored / "fresh.csv")
