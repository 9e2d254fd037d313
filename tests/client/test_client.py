import itertools
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import lenet
from lenet import Client, DeviceError, InputError, LenetError, ModelError, Status
from lenet.model import shipped
from lenet_training.runs import SHIPPED, save_run


@pytest.fixture(scope="module", params=["in process", "grpc", "http"])
def any_client(request):
    with Client(
        None if request.param == "in process" else request.getfixturevalue("server").url(request.param)
    ) as opened:
        yield opened


@pytest.mark.parametrize("count", [0, 1, 2, 129, 4096, 9000])
def test_any_batch_matches_the_numpy_reference(any_client, batch, expected, count):
    rows = np.arange(count) % len(batch)
    outputs = any_client.infer(batch[rows])
    assert list(outputs) == ["probabilities", "distances"]
    assert all(values.dtype == np.float32 and values.shape == (count, 10) for values in outputs.values())
    np.testing.assert_allclose(outputs["distances"], expected[rows], atol=1e-3, rtol=0)
    odds = np.exp(-expected[rows] / any_client.card.calibration.temperature)
    np.testing.assert_allclose(outputs["probabilities"], odds / odds.sum(axis=1, keepdims=True), atol=1e-4)


def test_a_strided_batch_is_read_as_it_looks(any_client, batch, expected):
    np.testing.assert_allclose(any_client.infer(batch[::-7])["distances"], expected[::-7], atol=1e-3, rtol=0)


def test_callers_merged_into_one_batch_each_get_their_own_rows(any_client, batch, expected):
    parts = [slice(start, start + 1 + start % 9) for start in range(0, 480, 4)]
    with ThreadPoolExecutor(8) as pool:
        for part, outputs in zip(parts, pool.map(lambda part: any_client.infer(batch[part]), parts), strict=True):
            np.testing.assert_allclose(outputs["distances"], expected[part], atol=1e-3, rtol=0)


def test_the_url_alone_gives_labels_thresholds_and_device(any_client, run, sample):
    assert any_client.card == run.card
    assert any_client.device == "cpu" or torch.cuda.is_available()
    assert any_client.predict(sample[0][0]).label == str(sample[1][0])


@pytest.mark.parametrize(
    "bad", [np.zeros((2, 1, 28, 28), "u1"), np.zeros((2, 1, 32, 32)), np.zeros((32, 32), "u1"), []]
)
def test_a_wrong_batch_says_what_is_wanted(client, bad):
    with pytest.raises(InputError, match=r"uint8 \[N, 1, 32, 32\]"):
        client.infer(bad)


def test_predict_raises_where_predict_many_goes_on(client, sample, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        client.predict(tmp_path / "missing.png")
    rows = list(client.predict_many([sample[0][0], tmp_path / "missing.png", np.zeros((9, 9)), 7, sample[0][1]]))
    assert [row.status for row in rows] == ["ok", "error", "blank", "error", "ok"]
    assert [row.reason for row in rows] == ["", "unreadable", "empty", "unreadable", ""]
    assert [row.id for row in rows] == ["0", str(tmp_path / "missing.png"), "2", "3", "4"]
    assert [row.guess for row in rows] == [str(sample[1][0]), "", "", "", str(sample[1][1])]


def test_predict_many_streams_an_endless_input(client, sample):
    first = list(itertools.islice(client.predict_many(itertools.cycle(sample[0])), 600))
    assert [row.guess for row in first[500:]] == [row.guess for row in first[:100]]


def test_predict_many_does_not_spell_out_a_path(client):
    with pytest.raises(InputError, match="call predict"):
        client.predict_many("seven.png")


def test_min_confidence_trades_coverage_and_a_doubt_has_no_label(sample):
    coverage = []
    for least in (0.0, 0.9, 1.0):
        rows = list(Client(min_confidence=least).predict_many(sample[0]))
        assert all(row.label == (row.guess if row.status is Status.OK else "") for row in rows)
        assert all(row.confidence >= least for row in rows if row.status is Status.OK)
        assert {row.reason for row in rows if row.status is Status.REVIEW} <= {"unsure"}
        coverage.append(sum(row.status is Status.OK for row in rows))
    assert coverage[0] > coverage[1] > coverage[2]
    with pytest.raises(InputError):
        Client(min_confidence=95)


def test_a_closed_client_says_so(batch):
    with Client() as client:
        pass
    with pytest.raises(LenetError, match="closed"):
        client.infer(batch)


BORROWERS = [
    Client.pinned,
    Client.for_fields,
    lambda client: client.pinned().for_fields(),
    lambda client: client.for_fields(5).pinned(),
]


@pytest.mark.parametrize("borrow", BORROWERS)
def test_a_borrowed_client_closes_with_its_lender_and_not_the_reverse(borrow, sample, clear_numbers):
    with Client() as client:
        with borrow(client) as closed:
            pass
        with pytest.raises(LenetError, match="closed"):
            closed.read(clear_numbers[0][0])
        assert [row.guess for row in client.predict_many(sample[0][:2])] == ["7", "9"]
        borrowed = borrow(client)
        assert borrowed.read(clear_numbers[0][0]).guess == clear_numbers[1][0]
        unread = borrowed.read_many(clear_numbers[0])
    for call in (lambda: borrowed.read(clear_numbers[0][0]), lambda: next(unread)):
        with pytest.raises(LenetError, match="closed"):
            call()


def test_a_length_stays_with_the_client_that_was_given_it(client, clear_numbers):
    assert client.for_fields(4).pinned().for_fields().read(clear_numbers[0][0]).reason == "length"
    assert (
        client.read(clear_numbers[0][0]).label
        == client.for_fields(4).read(clear_numbers[0][0], length=5).label
        == clear_numbers[1][0]
    )


def test_tensors_serve_as_arrays_do(client, sample, batch, expected):
    assert [row.guess for row in client.predict_many(torch.tensor(batch[:2]) / 255)] == ["7", "9"]
    np.testing.assert_allclose(client.infer(torch.tensor(batch))["distances"], expected, atol=1e-3, rtol=0)


def test_a_pickle_keeps_the_options_and_opens_sessions_of_its_own(clear_numbers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(shipped.FIELD_MODEL, "mine.onnx")
    with Client("mine.onnx", min_confidence=0.25) as client:
        stored = pickle.dumps(client.for_fields(4))
    monkeypatch.chdir("/")
    with pickle.loads(stored) as copy:
        assert (copy.min_confidence, copy.read(clear_numbers[0][0]).reason) == (0.25, "length")


def test_a_pickle_of_a_pinned_client_refuses_a_replaced_file(other_repository, batch, tmp_path):
    path = shutil.copy(shipped.MODEL, tmp_path)
    stored = pickle.dumps(Client(path).pinned())
    shutil.copy(other_repository / "lenet5" / "1" / "model.onnx", path)
    with pytest.raises(ModelError, match="is now model"):
        pickle.loads(stored).infer(batch)


def test_works_in_a_process_pool(any_client, sample):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert [row.label for row in pool.map(any_client.predict, sample[0][:3])] == ["7", "9", "1"]


def test_a_run_folder_is_a_model_and_is_exported_once(other_run, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("LENET_CACHE", str(tmp_path / "cache"))
    save_run(other_run, tmp_path / "run")
    with Client(tmp_path / "run") as client:
        assert (client.card, client.predict(sample[0][2]).guess) == (other_run.card, "0")
    written = Path(client.model.target).stat().st_mtime_ns
    assert Path(Client(str(tmp_path / "run")).model.target).stat().st_mtime_ns == written
    with pytest.raises(ModelError, match="not a run folder"):
        Client(tmp_path)


def test_without_torch_a_run_folder_names_the_extra():
    code = f"import sys, lenet; sys.modules['torch'] = None; lenet.Client({str(SHIPPED['digits'])!r})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "ModelError" in (last := done.stderr.splitlines()[-1])
    assert "`train` extra" in last


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_that_cannot_be_had_is_never_a_silent_cpu_run(server):
    for model in (None, server.url("grpc"), server.url("http")):
        with pytest.raises(DeviceError):
            Client(model, device="cuda")


def test_a_missing_corrupt_foreign_or_newer_model_is_named(tmp_path):
    path = tmp_path / "model.onnx"
    with pytest.raises(ModelError, match="No such file"):
        Client(path)
    path.write_bytes(shipped.MODEL.read_bytes()[:9999])
    with pytest.raises(ModelError, match="not a usable ONNX model"):
        Client(path)
    for metadata, cause in [
        ({}, "no model card"),
        ({"lenet.card": "{}"}, "damaged"),
        ({"lenet.card": '{"format": 9}'}, "upgrade"),
    ]:
        model = onnx.load(shipped.MODEL)
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, path)
        with pytest.raises(ModelError, match=cause):
            Client(path)


def test_the_public_names():
    assert all(hasattr(lenet, name) for name in lenet.__all__)
    assert {"Client", "Prediction", "Status", "LenetError"} <= set(lenet.__all__)


def test_the_client_imports_no_torch_and_leaves_no_telemetry(tmp_path):
    code = "import sys, lenet, lenet_cli.main; lenet.Client(); assert not {'torch', 'onnx', 'grpc'} & set(sys.modules)"
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment)
    assert not list(tmp_path.rglob("Microsoft"))
