import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lenet import DatasetError
from lenet_training.mnist import TRAINING_FILES, fetch_mnist

CONTENT = bytes(range(256)) * 100
CHECKSUMS = {"train-images-idx3-ubyte": hashlib.sha256(CONTENT).hexdigest()}


class Mirrors(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        kind, zipped = self.path.split("/")[1], gzip.compress(CONTENT)
        if kind == "gone":
            self.send_error(404)
            return
        body = {"good": zipped, "cut": zipped[:99], "wrong": gzip.compress(b"other"), "portal": b"<html>"}[kind]
        self.send_response(200)
        self.send_header("Content-Length", str(len(zipped if kind == "cut" else body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setenv("LENET_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirrors) as server:
        server.requests = []
        server.mirrors = lambda *kinds: [f"http://127.0.0.1:{server.server_port}/{kind}" for kind in kinds]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_falls_back_past_bad_mirrors_and_downloads_only_once(host):
    mirrors = host.mirrors("gone", "cut", "wrong", "portal", "good")
    folder = fetch_mnist(mirrors, CHECKSUMS)
    assert (folder / "train-images-idx3-ubyte").read_bytes() == CONTENT
    assert fetch_mnist(mirrors, CHECKSUMS) == folder
    assert len(host.requests) == 5


def test_failure_names_each_mirror_and_leaves_no_file(host, tmp_path):
    with pytest.raises(DatasetError, match=r"cut: .*wrong: wrong checksum.*--data"):
        fetch_mnist(host.mirrors("cut", "wrong"), CHECKSUMS)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_damaged_cache_is_fetched_again(host):
    path = fetch_mnist(host.mirrors("good"), CHECKSUMS) / "train-images-idx3-ubyte"
    path.write_bytes(CONTENT[:10])
    fetch_mnist(host.mirrors("good"), CHECKSUMS)
    assert path.read_bytes() == CONTENT


def test_checksums_are_those_of_mnist(shared):
    for name, checksum in TRAINING_FILES.items():
        assert hashlib.sha256(gzip.decompress((shared / "mnist" / f"{name}.gz").read_bytes())).hexdigest() == checksum
