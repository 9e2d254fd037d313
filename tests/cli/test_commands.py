import csv
import json
import os
import re

import numpy as np
import pytest
import torch
from PIL import Image

from lenet import Client
from lenet.model import shipped
from lenet_training.recipes import built_in
from lenet_training.runs import SHIPPED
from tests.support import assert_one_line_error, lenet, write_idx

FIELDS = ["id", "status", "label", "guess", "confidence", "error", "reason"]


@pytest.fixture
def picture(sample, tmp_path):
    Image.fromarray(255 - sample[0][0]).resize((140, 140), Image.Resampling.BICUBIC).save(tmp_path / "seven.png")
    assert sample[1][0] == 7
    return tmp_path / "seven.png"


def test_predict_prints_results_alone_on_standard_output(picture):
    done = lenet("predict", picture, "--json")
    row = json.loads(done.stdout)
    assert (done.returncode, list(row)) == (0, FIELDS)
    assert (row["id"], row["status"], row["label"]) == (str(picture), "ok", "7")


def test_predict_goes_on_past_an_unreadable_file_and_exits_3(picture):
    done = lenet("predict", "no\x1b[2J\nsuch.png", picture)
    assert done.returncode == 3
    bad, good = done.stdout.splitlines()
    assert bad.startswith(r"no\x1b[2J\nsuch.png: error")
    assert good.startswith(f"{picture}: 7 (ok")


def test_debug_saves_the_very_input_and_replaces_nothing(picture, client, tmp_path):
    done = lenet("predict", picture, picture, "--debug", tmp_path / "seen", "--json")
    assert sorted(path.name for path in (tmp_path / "seen").iterdir()) == ["seven.2.seen.png", "seven.seen.png"]
    with Image.open(tmp_path / "seen" / "seven.seen.png") as seen:
        assert seen.size == (32, 32)
        best = client.infer(np.asarray(seen)[None, None])["probabilities"].max()
    assert json.loads(done.stdout.splitlines()[0])["confidence"] == pytest.approx(best, abs=0.01)


def test_score_through_triton_gives_the_rows_of_the_client(server, client, sample, tmp_path):
    out, summary = tmp_path / "out.csv", tmp_path / "summary.json"
    environment = os.environ | {"LENET_MODEL": server.url("grpc")}
    done = lenet("score", shipped.MNIST_SAMPLE, "--out", out, "--summary", summary, env=environment)
    assert done.returncode == 0, done.stderr
    rows = list(csv.DictReader(out.read_text(encoding="utf-8").splitlines()))
    assert list(rows[0]) == [*FIELDS, "truth"]
    wanted = [(p.id, p.guess, str(truth)) for p, truth in zip(client.predict_many(sample[0]), sample[1], strict=True)]
    assert [(row["id"], row["guess"], row["truth"]) for row in rows] == wanted
    figures, accepted = json.loads(summary.read_text()), [row for row in rows if row["status"] == "ok"]
    assert (figures["count"], figures["model"], figures["device"]) == (500, client.card.fingerprint, "cpu")
    assert figures["accuracy"] == sum(row["guess"] == row["truth"] for row in rows) / 500 >= 0.99
    assert figures["coverage"] == len(accepted) / 500
    assert figures["accepted_error"] == sum(row["label"] != row["truth"] for row in accepted) / len(accepted)


def test_mnists_test_error_through_triton(shared, server, tmp_path):
    source = shared / "mnist" / "t10k-images-idx3-ubyte.gz"
    lenet("score", source, "--model", server.url("grpc"), "--out", tmp_path / "o.csv", "--summary", tmp_path / "s.json")
    figures = json.loads((tmp_path / "s.json").read_text())
    assert figures["count"] == 10_000
    assert figures["accuracy"] >= 0.9945


def test_info_is_the_same_for_the_run_the_file_and_the_server(server, run):
    tables = [
        lenet("info", *arguments).stdout for arguments in ([SHIPPED["digits"]], [], ["--model", server.url("http")])
    ]
    assert all(table.startswith(tables[0]) for table in tables)
    assert all(fact in tables[0] for fact in ("60,000", "340,908", "16x10x10", run.card.fingerprint))


def test_export_writes_a_file_that_the_client_opens(run, tmp_path):
    done = lenet("export", SHIPPED["digits"], "--out", tmp_path / "new" / "model.onnx")
    assert (done.returncode, done.stderr) == (0, "")
    assert Client(tmp_path / "new" / "model.onnx").card == run.card


def test_train_turns_transposed_images_upright(sample, tmp_path):
    source = write_idx(tmp_path / "in", sample[0][:150].transpose(0, 2, 1), sample[1][:150], split="train")
    options = ["--data", source, "--transposed", "--passes", 1, "--out", tmp_path / "run"]
    done = lenet("train", "--recipe", "fine-tune", *options)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "run" / "run.json").read_text())["before"]["real"]["accuracy"] > 0.9


def test_errors_are_one_line_that_names_the_cause(picture, dead_port, tmp_path):
    assert_one_line_error(lenet("predict", picture, "--model", picture), "not a usable ONNX model")
    assert_one_line_error(lenet("info", "--model", f"grpc://127.0.0.1:{dead_port}"), "cannot reach", "lenet serve")
    assert_one_line_error(lenet("score", tmp_path / "none", "--out", tmp_path / "o.csv"), "none")
    assert_one_line_error(lenet("score", shipped.MNIST_SAMPLE, "--out", picture / "o.csv"), "seven.png")
    assert_one_line_error(lenet("info", tmp_path), "not a run folder")
    if not torch.cuda.is_available():
        assert_one_line_error(lenet("predict", picture, "--device", "cuda"), "CUDA cannot be used")


@pytest.mark.parametrize(
    "arguments",
    [
        ["predict"],
        ["export"],
        ["export", "--out", "a.onnx", "--name", "mine"],
        ["export", "--repository", "models", "--no-switch", "--wait", "grpc://127.0.0.1"],
        ["predict", "x", "--min-confidence", "95"],
        ["nothing"],
        [],
        ["score", "x", "--out", "o.csv", "--length", "5"],
    ],
)
def test_wrong_usage_exits_2(arguments):
    assert lenet(*arguments).returncode == 2


def test_help_lists_every_command_and_every_recipe():
    listed = lenet("--help").stdout
    assert all(f"    {name} " in listed for name in ("predict", "read", "score", "train", "export", "verify", "serve"))
    assert set(built_in()) <= set(re.split(r"[\s,]+", lenet("train", "--help", env={"COLUMNS": "300"}).stdout))


def test_options_may_stand_anywhere_and_a_name_may_start_with_a_dash(picture):
    assert len(lenet("predict", picture, "--json", picture).stdout.splitlines()) == 2
    picture.rename(picture.with_name("-7.png"))
    assert lenet("predict", "--", "-7.png", cwd=picture.parent).stdout.startswith("-7.png: 7 (ok")


def test_predict_imports_nothing_that_it_can_do_without(picture):
    done = lenet("predict", picture, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"torch", "pyarrow", "grpc", "rich", "pydantic", "asyncio", "importlib.metadata"}
