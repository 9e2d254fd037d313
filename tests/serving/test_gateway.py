"""The documented nginx configuration, in a real nginx, before the real Triton."""

import logging
import os
import socket
import subprocess
import traceback

import numpy as np
import pytest
import trustme

from lenet import Client, InputError, RefusedError
from lenet_serving.server import Ports
from tests.support import ROOT, assert_one_line_error, lenet, required, wait_until

TOKEN = "s3cret-t0ken"
HEADERS = {"Authorization": f"Bearer {TOKEN}"}


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def gateway(server, tmp_path_factory):
    folder, port, authority = tmp_path_factory.mktemp("nginx"), Ports.any_free().http, trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "certificate.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    site = (ROOT / "serving" / "gateway.conf").read_text()
    for old, new in {
        ":8000;": f":{server.ports.http};",
        ":8001;": f":{server.ports.grpc};",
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
