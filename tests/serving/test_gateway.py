"""The documented nginx configuration, in a real nginx, before the real Triton."""

import logging
import os
import signal
import socket
import ssl
import subprocess
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import trustme
import urllib3

from benchmarks.load import body_of
from lenet import Client, InputError, RefusedError
from lenet_serving.server import Ports, serve
from tests.support import ROOT, assert_one_line_error, inferences, lenet, png, required, wait_until

TOKEN = "s3cret-t0ken"
HEADERS = {"Authorization": f"Bearer {TOKEN}"}


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx_before(servers, folder):
    port, authority = Ports.any_free().http, trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "certificate.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    site = (ROOT / "serving" / "gateway.conf").read_text()
    for old, new in {
        "server 127.0.0.1:8000;": "".join(f"server 127.0.0.1:{server.ports.http};" for server in servers),
        "server 127.0.0.1:8001;": "".join(f"server 127.0.0.1:{server.ports.grpc};" for server in servers),
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/lenet": str(folder),
        "REPLACE-ME": TOKEN,
        "return 401": 'return 401 "not $http_authorization"',  # as a careless gateway would
    }.items():
        assert old in site
        site = site.replace(old, new)
    temporary = "".join(
        f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    user = "user root root;" * (os.geteuid() == 0)  # or it looks for a group named nobody
    (folder / "nginx.conf").write_text(
        f"{user} daemon off; master_process off; pid {folder}/pid; events {{}}\n"
        f"http {{ access_log off; {temporary}\n{site} }}"
    )
    with subprocess.Popen([required("nginx"), "-e", folder / "log", "-c", folder / "nginx.conf"]) as nginx:
        try:
            wait_until(lambda: listens(port), 20)
            yield f"127.0.0.1:{port}", folder / "ca.pem"
        finally:
            nginx.kill()


@pytest.fixture(scope="module")
def gateway(server, tmp_path_factory):
    with nginx_before([server], tmp_path_factory.mktemp("nginx")) as started:
        yield started


@pytest.mark.parametrize("scheme", ["grpcs", "https"])
class TestThroughTheGateway:
    def test_with_the_authority_and_the_token(self, gateway, scheme, batch, expected, caplog):
        caplog.set_level(logging.DEBUG)
        with Client(f"{scheme}://{gateway[0]}", ca_file=gateway[1], headers=HEADERS) as client:
            distances = client.infer(np.tile(batch, (5, 1, 1, 1)))["distances"]
            assert TOKEN not in repr(vars(client)) + caplog.text
        np.testing.assert_allclose(distances[-500:], expected, atol=1e-3)

    def test_an_unknown_authority_is_refused(self, gateway, scheme):
        with pytest.raises(RefusedError, match="not trusted"):
            Client(f"{scheme}://{gateway[0]}", headers=HEADERS)

    def test_a_wrong_token_is_refused_and_not_repeated(self, gateway, scheme):
        headers = {"Authorization": f"Bearer {TOKEN[:-1]}"}
        with pytest.raises(RefusedError, match="check the token") as refusal:
            Client(f"{scheme}://{gateway[0]}", ca_file=gateway[1], headers=headers)
        assert TOKEN[:-1] not in "".join(traceback.format_exception(refusal.value))


def test_the_command_takes_the_token_from_the_environment(gateway, run):
    arguments = ("info", "--model", f"grpcs://{gateway[0]}", "--ca-file", gateway[1])
    done = lenet(*arguments, env=os.environ | {"LENET_HEADERS": f"Authorization: Bearer {TOKEN}"})
    assert run.card.fingerprint in done.stdout
    assert_one_line_error(lenet(*arguments), "check the token")


def test_a_malformed_header_or_ca_file_is_refused_before_any_request(dead_port, tmp_path):
    with pytest.raises(InputError) as refusal:
        Client(f"https://127.0.0.1:{dead_port}", headers={"Authorization": f"{TOKEN}\r\nHost: other"})
    assert TOKEN not in str(refusal.value)
    with pytest.raises(InputError, match="CA file"):
        Client(f"grpcs://127.0.0.1:{dead_port}", ca_file=tmp_path / "none.pem")


def status_and_labels(gateway, body):
    with urllib3.connection_from_url(f"https://{gateway[0]}", ca_certs=gateway[1], timeout=60) as pool:
        reply = pool.urlopen("POST", "/v2/models/lenet5_image/infer", body, HEADERS, retries=False)
    outputs = reply.json()["outputs"] if reply.status == 200 else []
    return reply.status, [label for output in outputs if output["name"] == "label" for label in output["data"]]


def test_large_uploads_are_refused_unread_once_there_are_many_and_small_ones_pass(gateway, sample):
    small, large = body_of([png(sample[0][0])]), body_of([png(sample[0][0])]).ljust(1 << 20)
    head = f"POST /v2/models/lenet5_image/infer HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\n"
    tls, (host, port) = ssl.create_default_context(cafile=gateway[1]), gateway[0].split(":")
    with ExitStack() as uploads:
        for number in range(33):
            upload = uploads.enter_context(
                tls.wrap_socket(socket.create_connection((host, port), 60), server_hostname=host)
            )
            upload.sendall(f"{head}Content-Length: {len(large)}\r\nExpect: 100-continue\r\n\r\n".encode())
            assert upload.recv(12) == (b"HTTP/1.1 100" if number < 32 else b"HTTP/1.1 503")
        assert status_and_labels(gateway, small) == (200, ["7"])
    wait_until(lambda: status_and_labels(gateway, large) == (200, ["7"]), 20)


def test_one_of_two_replicas_is_killed_under_load_and_no_call_fails(server, batch, expected, sample, tmp_path):
    stop, body = threading.Event(), body_of([png(sample[0][0])])

    def with_the_client(scheme, size):
        with Client(f"{scheme}://{gateway[0]}", ca_file=gateway[1], headers=HEADERS) as client:
            while not stop.is_set():
                np.testing.assert_allclose(client.infer(batch[:size])["distances"], expected[:size], atol=1e-3)
                done[scheme, size] += 1

    def without_retries():
        while not stop.is_set():
            assert status_and_labels(gateway, body) == (200, ["7"])
            done["file"] += 1

    def let_each_call(times):
        goals = {caller: count + times for caller, count in done.items()}
        wait_until(lambda: any(job.done() for job in jobs) or all(done[one] >= goal for one, goal in goals.items()))

    callers = [(scheme, size) for scheme in ("grpcs", "https") for size in (1, 500)]
    done = dict.fromkeys([*callers, "file"], 0)
    with (
        serve(ports=Ports.any_free()) as doomed,
        nginx_before([server, doomed], tmp_path) as gateway,
        ThreadPoolExecutor(5) as pool,
    ):
        warm_up = inferences(doomed)
        jobs = [*(pool.submit(with_the_client, *caller) for caller in callers), pool.submit(without_retries)]
        try:
            let_each_call(10)
            assert {"lenet5", "lenet5_image"} <= set(inferences(doomed) - warm_up)
            os.killpg(doomed.process.pid, signal.SIGKILL)
            let_each_call(20)
        finally:
            stop.set()
    assert [job.exception() for job in jobs] == [None] * 5


@pytest.fixture(scope="module")
def at_odds(server, other_repository, tmp_path_factory):
    """Two replicas with different models as version 1, which the gateway asks in turn."""
    with (
        serve(other_repository, Ports.any_free()) as other,
        nginx_before([server, other], tmp_path_factory.mktemp("nginx")) as started,
    ):
        yield started


@pytest.mark.parametrize("scheme", ["grpcs", "https"])
def test_each_reply_gets_the_card_of_the_replica_that_gave_it(at_odds, scheme, run, other_run, batch, sample):
    zero, seen = batch[sample[1] == 0][:1], set()
    with Client(f"{scheme}://{at_odds[0]}", ca_file=at_odds[1], headers=HEADERS) as client:
        for _ in range(6):
            seen.add((int(client.infer(zero)["distances"].argmin()), client.card.fingerprint))
    assert seen == {(0, run.card.fingerprint), (1, other_run.card.fingerprint)}
