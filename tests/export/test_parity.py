import copy
from functools import partial

import numpy as np
import onnx
import pytest
import torch

from lenet import Client
from lenet.model import shipped
from lenet_export import parity, runners
from lenet_export.branches import variants
from lenet_export.checks import checked_graph
from lenet_export.inputs import batches_from
from lenet_serving.server import Ports, serve
from lenet_training.runs import Run
from tests import reference
from tests.support import framed, lenet, read_idx


def edited(name, change):
    """The shipped graph, with one of its tensors changed in place."""
    graph = onnx.load(shipped.MODEL)
    (tensor,) = (tensor for tensor in graph.graph.initializer if tensor.name == name)
    values = onnx.numpy_helper.to_array(tensor).copy()
    values.flat[values.size // 2 + 8] += change
    tensor.CopyFrom(onnx.numpy_helper.from_array(values, name))
    return graph


def fault_of(run, graph, layout=0):
    backend = {"edited": partial(runners.onnx_runtime, variants(graph)[layout], "cpu")}
    return parity.compare(run, backend, batches_from(None, run.card))[0].fault


def rows(done):
    return {line.split("  ")[0]: line for line in done.stdout.splitlines()}


def test_verify_passes_on_what_ships_and_says_what_it_could_not_run(server):
    done = lenet("verify", "--model", server.url("grpc"), "--model", server.url("http"), "--model", shipped.MODEL)
    assert done.returncode == 0, done.stdout + done.stderr
    table = rows(done)
    ran = ["PyTorch", "ONNX reference evaluator", "ONNX Runtime", server.url("grpc"), server.url("http")]
    assert all(table[name].endswith(" ok") for name in [*ran, str(shipped.MODEL)])
    if not torch.cuda.is_available():
        assert "not run" in table["PyTorch, CUDA"]
        assert "not run" in table["ONNX Runtime, CUDA"]


@pytest.mark.parametrize("stage", ["C1", "S2", "C3", "S4", "C5", "F6"])
def test_one_changed_weight_fails_at_its_stage(run, stage):
    assert fault_of(run, edited(f"{stage}.weight", 0.01)).endswith(f"first diverges at {stage}")


def test_one_changed_weight_of_the_wide_layout_fails_at_its_stage(run):
    assert fault_of(run, edited("_wide.C3.weight", 0.01), 1).endswith("first diverges at C3")


def test_one_changed_prototype_fails_at_the_output(run):
    assert fault_of(run, edited("output.prototypes", 0.01)).endswith("first diverges at output")


def test_nan_fails(run):
    assert fault_of(run, edited("C5.bias", np.nan)) == "NaN or infinity; first diverges at C5"


def test_one_wrong_c3_connection_fails_at_c3(run, tmp_path):
    network = copy.deepcopy(run.network)
    network.C3.sum.table[0, 2:4] = torch.tensor([False, True])  # map 0 reads S2's map 3 in place of 2
    (tmp_path / "miswired.onnx").write_bytes(checked_graph(Run(network, run.card, run.record)))
    done = lenet("verify", "--model", tmp_path / "miswired.onnx")
    assert done.returncode == 1
    assert rows(done)[str(tmp_path / "miswired.onnx")].endswith("first diverges at C3")
    assert rows(done)["ONNX Runtime"].endswith(" ok")


def test_a_server_with_another_model_fails_and_so_does_a_dead_one(run, other_run, other_repository, dead_port):
    with serve(other_repository, Ports.any_free()) as other:
        *_, wrong, dead = parity.verify(
            run, onnx.load(shipped.MODEL), [other.url("grpc"), f"grpc://127.0.0.1:{dead_port}"]
        )
    assert wrong.class_changes > 0
    assert wrong.fault == f"differs by over 0.001; it is model {other_run.card.fingerprint}"
    assert "cannot reach" in dead.fault


def test_pytorch_and_the_onnx_evaluator_match_the_numpy_reference(run, batch, expected):
    for runner in (runners.pytorch(run, "cpu"), runners.onnx_reference(onnx.load(shipped.MODEL))):
        np.testing.assert_allclose(runner.run(batch[:16])["distances"], expected[:16], atol=1e-3, rtol=0)


@pytest.mark.cuda
def test_pytorch_on_cuda_matches_the_numpy_reference(run, batch, expected):
    np.testing.assert_allclose(runners.pytorch(run, "cuda").run(batch)["distances"], expected, atol=1e-3, rtol=0)


def test_all_of_mnists_test_set_matches_the_numpy_reference(shared, run, weights, client, server):
    images = framed(read_idx(shared / "mnist" / "t10k-images-idx3-ubyte.gz")[0])
    exact = np.concatenate([reference.distances(weights, part) for part in np.split(images, 100)])
    clear = np.diff(np.sort(exact)[:, :2])[:, 0] > 2e-3
    with Client(server.url("grpc")) as grpc, Client(server.url("http")) as http:
        for infer in (runners.pytorch(run, "cpu").run, client.infer, grpc.infer, http.infer):
            distances = infer(images)["distances"]
            np.testing.assert_allclose(distances, exact, atol=1e-3, rtol=0)
            assert np.array_equal(distances.argmin(axis=1)[clear], exact.argmin(axis=1)[clear])
