"""What a caller sees when the real Triton misbehaves."""

import itertools
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import tritonclient.grpc
from tritonclient.utils import InferenceServerException

from lenet import Client, DeadlineError, LenetError, ModelError, ServerError, UnavailableError
from lenet.model import shipped
from lenet_export.repository import export_repository
from lenet_serving.server import Ports, serve
from lenet_serving.switch import switch
from lenet_training.runs import Run, card_for, load_run
from tests.support import FORMATS, assert_one_line_error, edit_weights, lenet, png, posted, wait_until

SCHEMES = ["grpc", "http"]


@contextmanager
def frozen(server):
    os.kill(server.process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(server.process.pid, signal.SIGCONT)


@pytest.mark.parametrize("scheme", SCHEMES)
class TestOneFault:
    def test_a_wrong_address_is_not_retried(self, scheme, dead_port):
        with pytest.raises(UnavailableError, match=r"^cannot reach .* `lenet serve`"):
            Client(f"{scheme}://127.0.0.1:{dead_port}", timeout=3600)

    def test_the_other_protocols_port(self, scheme, server):
        with pytest.raises(ServerError, match="check the port"):
            Client(f"{scheme}://127.0.0.1:{server.ports.http if scheme == 'grpc' else server.ports.grpc}")

    def test_tls_is_never_dropped_for_a_plain_server(self, scheme, server):
        with pytest.raises(ServerError):
            Client(server.url(scheme).replace("://", "s://"), timeout=1)

    @pytest.mark.parametrize("path", ["/nothing", "/lenet5/7"])
    def test_an_unknown_model_or_version(self, scheme, server, path):
        with pytest.raises(ModelError, match="is not served"):
            Client(server.url(scheme) + path)

    def test_a_frozen_server_gives_one_error_at_the_deadline(self, scheme, server, batch):
        with Client(server.url(scheme), timeout=1) as client:
            with frozen(server), pytest.raises(DeadlineError, match=r"gave up after 1 s: .* did not answer"):
                client.infer(np.tile(batch, (20, 1, 1, 1)))
            assert len(client.infer(batch)["distances"]) == len(batch)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_program_ends_though_large_requests_are_stuck_in_a_frozen_server(server, scheme):
    program = f"""
import os, signal, numpy, lenet
with lenet.Client("{server.url(scheme)}", timeout=1) as client:
    images = numpy.zeros((30_000, 1, 32, 32), "u1")
    client.infer(images)  # widens the connection's window beyond what the socket holds
    os.kill({server.process.pid}, signal.SIGSTOP)
    client.infer(images)
"""
    try:
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=40, check=False)
    finally:
        os.kill(server.process.pid, signal.SIGCONT)
    assert "DeadlineError: gave up after 1 s" in done.stderr.splitlines()[-1]


def test_100_000_images_through_every_fault_each_get_one_right_answer(
    second_version, sample, batch, tmp_path, caplog, monkeypatch
):
    monkeypatch.setattr("lenet_serving.server._STOP_SECONDS", 10)
    caplog.set_level("DEBUG", "lenet")
    repository, ports = shutil.copytree(second_version, tmp_path / "repository"), Ports.any_free()
    config = repository / "lenet5" / "config.pbtxt"
    config.write_text(
        config.read_text().replace("batching { }", "batching { default_queue_policy { max_queue_size: 1 } }")
    )
    right = [list(Client(repository / "lenet5" / n / "model.onnx").predict_many(sample[0])) for n in "12"]
    share, each = 25_000, 500
    allowed = threading.Semaphore(0)
    rows = [[] for _ in range(4)]

    def caller(client, answers):
        def images():
            for _ in range(share // each):
                allowed.acquire()
                yield from sample[0]

        answers.extend(client.predict_many(images()))

    def send(lots):
        """Let that many times 500 images go, and return a test of whether they have mostly been answered."""
        goal = sum(map(len, rows)) + lots * each // 2
        allowed.release(lots)
        return lambda: sum(map(len, rows)) >= goal or any(job.done() and job.result() for job in jobs)

    with ThreadPoolExecutor(12) as pool:
        try:
            with serve(repository, ports) as server:
                clients = [Client(server.url(scheme)) for scheme in SCHEMES]
                jobs = [pool.submit(caller, clients[n % 2], rows[n]) for n in range(4)]
                wait_until(send(20))
                answered = send(30)
                server.process.kill()
            with serve(repository, ports) as server:
                wait_until(answered)
                with frozen(server):
                    answered = send(20)
                    time.sleep(2)
                wait_until(answered)

                answered = send(20)
                crowd = [pool.submit(clients[n % 2].infer, np.tile(batch, (18, 1, 1, 1))) for n in range(8)]
                assert all(len(job.result()["distances"]) == 9000 for job in crowd)
                assert "has a full queue" in caplog.text
                wait_until(answered)

                for version in (2, 1):
                    fingerprint = switch(repository, "lenet5", version)
                    send(15)
                    for client in clients:
                        wait_until(lambda c=client, f=fingerprint: c.infer(batch[:1]) and c.card.fingerprint == f)
                    wait_until(send(20))
                send(10)
            monkeypatch.undo()
            with serve(repository, ports):  # the last stop was an orderly one
                allowed.release(200)
                for job in jobs:
                    job.result(120)
        finally:
            for client in clients:
                client.close()
            allowed.release(200)

    by_version = [0, 0]
    for answers in rows:
        assert [row.id for row in answers] == list(map(str, range(share)))
        for row, *options in zip(answers, *map(itertools.cycle, right)):  # noqa: B905
            fits = [
                (row.status, row.guess) == (o.status, o.guess) and abs(row.confidence - o.confidence) < 1e-4
                for o in options
            ]
            assert any(fits), (row, options)
            by_version[fits.index(True)] += 1
    assert min(by_version) > 2000


def test_a_switch_fails_no_plain_request_and_a_pinned_client_keeps_its_model(run, other_run, batch, expected, tmp_path):
    repository, stop = shutil.copytree(shipped.REPOSITORY, tmp_path / "repository"), threading.Event()

    def without_retries(port):
        tensor = tritonclient.grpc.InferInput("image", [4, 1, 32, 32], "UINT8")
        tensor.set_data_from_numpy(batch[:4])
        with tritonclient.grpc.InferenceServerClient(f"127.0.0.1:{port}") as plain:
            requests = itertools.takewhile(lambda _: not stop.wait(0.002), range(100_000))
            versions = (plain.infer("lenet5", [tensor]).get_response().model_version for _ in requests)
            return [version for version, _ in itertools.groupby(versions)]

    def zeros_column(client):
        distances = client.infer(np.tile(batch, (9, 1, 1, 1)))["distances"]
        (column,) = (n for n in (0, 1) if np.allclose(distances[:, n], np.tile(expected[:, 0], 9), atol=1e-3))
        return column

    with (
        serve(repository, Ports.any_free()) as server,
        Client(server.url("grpc")) as client,
        ThreadPoolExecutor() as pool,
    ):
        plain, first = pool.submit(without_retries, server.ports.grpc), client.pinned()
        try:
            export_repository(other_run, repository)
            wait_until(lambda: zeros_column(client) == 1)
            second = client.pinned()
            assert (client.card, first.card, zeros_column(first)) == (other_run.card, run.card, 0)
            assert lenet("switch", 1, "--repository", repository).returncode == 0
            wait_until(lambda: zeros_column(client) == 0)
            with pytest.raises(ModelError, match="is not served"):
                second.infer(batch)
        finally:
            stop.set()
        assert plain.result() == ["1", "2", "1"]
        assert "failed" not in server.log.read_text().partition("Started HTTPService")[2].replace(
            "failed to allocate pinned", ""
        )


def test_a_server_restarted_on_another_model_never_mixes_their_cards(other_repository, other_run, sample):
    ports = Ports.any_free()
    with serve(ports=ports) as first:
        client = Client(first.url("grpc"))
        pinned = client.pinned()
    with serve(other_repository, ports), client:
        list(client.predict_many(sample[0]))
        assert client.card == other_run.card
        with pytest.raises(ModelError, match="is now model"):
            pinned.predict(sample[0][0])


def calls_for(client, batch, monkeypatch):
    """What goes over the wire for three requests."""
    transport, calls = client._session._backend._transport, []
    for name in ("infer", "config", "versions"):
        call = getattr(transport, name)
        monkeypatch.setattr(transport, name, lambda *given, name=name, call=call: calls.append(name) or call(*given))
    for _ in range(3):
        client.infer(batch[:1])
    return calls


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_request_is_one_round_trip(server, scheme, batch, monkeypatch):
    with Client(server.url(scheme)) as client:
        assert calls_for(client, batch, monkeypatch) == ["infer"] * 3


def test_a_stored_repository_whose_replies_name_no_card_keeps_the_guarantee_and_the_limit(batch, monkeypatch):
    ports = Ports.any_free()
    with serve(FORMATS / "2" / "repository", ports) as stored, Client(stored.url("grpc")) as client:
        assert calls_for(client, batch, monkeypatch) == ["infer", "config"] * 3
        tensor = tritonclient.grpc.InferInput("image", [1, 1, 32, 4624], "UINT8")
        tensor.set_data_from_numpy(np.zeros(tensor.shape(), "u1"))
        with (
            tritonclient.grpc.InferenceServerClient(f"127.0.0.1:{ports.grpc}") as plain,
            pytest.raises(InferenceServerException, match=r"INVALID_ARGUMENT.*147,456 pixels"),
        ):
            plain.infer("lenet5_field", [tensor])


def test_another_models_graph_under_a_card_gives_no_answer(other_repository, sample, tmp_path):
    repository = shutil.copytree(other_repository, tmp_path / "repository")
    shutil.copy(shipped.MODEL, repository / "lenet5" / "1" / "model.onnx")
    with serve(repository, Ports.any_free()) as server:
        with pytest.raises(ModelError, match="another model than its config"):
            Client(server.url("grpc"))
        status, error = posted(server, "lenet5_image", [png(sample[0][0])])
        assert status == 503
        assert "another model than its config" in error


def test_a_pinned_client_keeps_its_model_of_fields_too(numbers, tmp_path):
    repository, run = shutil.copytree(shipped.REPOSITORY, tmp_path / "repository"), load_run("field")
    second = Run(run.network, card_for(run.network, replace(run.card.calibration, min_confidence=0.5)), run.record)
    with serve(repository, Ports.any_free()) as server, Client(server.url("grpc")) as client:
        before_opening = client.pinned()
        before_opening.read(numbers[0][0])
        pinned = [before_opening, client.pinned(), client.for_fields().pinned(), client.pinned().for_fields(5).pinned()]
        pinned.append(pickle.loads(pickle.dumps(client.pinned())))
        export_repository(second, repository)
        wait_until(lambda: client.read(numbers[0][0]) and client.for_fields().card == second.card)
        for one in pinned:
            one.read(numbers[0][0])
            assert (one.for_fields().card, one.pinned().for_fields().model.version) == (run.card, "1")
            one.close()


def test_a_graph_changed_in_its_repository_is_another_model(run, server, tmp_path):
    repository = shutil.copytree(shipped.REPOSITORY, tmp_path / "repository")
    edit_weights(repository / "lenet5" / "1" / "model.onnx", 1.01)
    with serve(repository, Ports.any_free()) as changed:
        for scheme in SCHEMES:
            with Client(server.url(scheme)) as original, Client(changed.url(scheme)) as client:
                assert original.card.fingerprint == run.card.fingerprint != client.card.fingerprint
                assert client.for_fields().card == original.for_fields().card


def test_closing_ends_a_call_that_is_retrying(batch):
    with serve(ports=Ports.any_free()) as server:
        client = Client(server.url("http"), timeout=3600)
        server.process.kill()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(client.infer, batch)
        time.sleep(0.3)
        assert not call.done()
        client.close()
        with pytest.raises(LenetError, match="closed"):
            call.result(60)


def test_switch_refuses_a_missing_or_damaged_version(second_version, tmp_path):
    repository = shutil.copytree(second_version, tmp_path / "repository")
    (repository / "lenet5" / "2" / "model.onnx").write_bytes(b"junk")
    assert_one_line_error(lenet("switch", 2, "--repository", repository), "not a usable ONNX model")
    assert_one_line_error(lenet("switch", 3, "--repository", repository), "no version 3, only 1, 2")
    assert (repository / "lenet5" / "config.pbtxt").read_text() == (
        second_version / "lenet5" / "config.pbtxt"
    ).read_text()
