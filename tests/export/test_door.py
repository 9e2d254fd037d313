"""`export` and `verify` as the docs show them."""

import copy
import re
import shutil
import stat
from dataclasses import replace

import pytest
import torch

from lenet import Client, InputError
from lenet.model import shipped
from lenet_export import export, verify
from lenet_training.runs import SHIPPED
from tests.support import ROOT, assert_one_line_error, lenet, write_idx

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "export.md").read_text(encoding="utf-8"), re.DOTALL)


def test_the_docs_example_of_export_and_verify_runs(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SHIPPED["digits"], "runs/mine")
    exec(EXAMPLES[0], {})
    for model in ("mine.onnx", "models/lenet5/1/model.onnx"):
        with Client(model) as client:
            assert client.card == run.card


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")  # within PyTorch's exporter
def test_the_docs_example_of_the_custom_ops_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    exec(EXAMPLES[1], names := {})
    assert names["model"].kernels.grad.any()
    assert {node.domain for node in names["program"].model_proto.graph.node} == {""}


def test_a_file_is_replaced_only_when_asked_and_keeps_its_mode_and_link(run, tmp_path):
    mine, link = tmp_path / "mine.onnx", tmp_path / "current.onnx"
    mine.write_text("fine-tuned")
    mine.chmod(0o600)
    link.symlink_to(mine)
    assert_one_line_error(lenet("export", "--out", mine), "already exists", "--overwrite")
    with pytest.raises(InputError, match="overwrite=True"):
        export(run, link)
    assert mine.read_text() == "fine-tuned"
    assert lenet("export", "--out", link, "--overwrite").stdout == f"{link}\n"
    assert (link.is_symlink(), stat.S_IMODE(mine.stat().st_mode), Client(mine).card) == (True, 0o600, run.card)


def test_a_run_and_a_repositorys_version_are_never_replaced(tmp_path):
    folder = shutil.copytree(SHIPPED["digits"], tmp_path / "mine")
    (tmp_path / "link.onnx").symlink_to(folder / "weights.safetensors")
    with pytest.raises(InputError, match="part of a trained run"):
        export(folder, tmp_path / "link.onnx", overwrite=True)
    model = shutil.copytree(shipped.REPOSITORY / "lenet5", tmp_path / "lenet5")
    with pytest.raises(InputError, match="--repository"):
        export(folder, model / "1" / "model.onnx", overwrite=True)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"out": "a.onnx", "repository": "models"},
        {"out": "a.pt"},
        {"out": "a.onnx", "name": "mine"},
        {"out": "a.onnx", "switch": False},
    ],
)
def test_arguments_that_do_not_fit_are_refused(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError):
        export("digits", **arguments)
    assert not list(tmp_path.iterdir())


def test_a_run_that_was_trained_further_is_another_model_and_is_left_as_it_is(run, tmp_path):
    further = replace(run, network=copy.deepcopy(run.network).train().requires_grad_())
    with torch.no_grad():
        next(further.network.parameters()).add_(0.01)
    (private := tmp_path / "private").mkdir(0o700)
    (tmp_path / "lenet5").symlink_to(private)
    assert export(further, repository=tmp_path) == tmp_path / "lenet5" / "1"
    assert Client(private / "1" / "model.onnx").card.fingerprint != run.card.fingerprint
    assert stat.S_IMODE(private.stat().st_mode) == 0o700
    assert further.network.training


def test_verify_takes_one_model_and_strings_and_fails_for_another_model(run, sample, tmp_path):
    write_idx(tmp_path, sample[0][:2])
    write_idx(tmp_path, sample[0][:3], split="train")
    data = str(tmp_path)
    same = verify(run, str(shipped.MODEL), data=data, split="train")
    assert (same.passed, same.fingerprint, same.comparisons[-1].images) == (True, run.card.fingerprint, 3)
    other = verify("digits", [shipped.FIELD_MODEL], data=data)
    assert (other.passed, bool(other)) == (False, False)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_model_that_could_not_run_has_not_passed(run, sample, tmp_path):
    result = verify(run, [shipped.MODEL], data=write_idx(tmp_path, sample[0][:1]), device="cuda")
    assert not result.passed
    assert "CUDA" in result.comparisons[-1].fault
