import os
import re
import shutil
import signal
import socket
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
import tritonclient.grpc

from benchmarks.load import photo_of
from lenet import Client, ModelError, ServerError
from lenet.model import shipped
from lenet_serving.server import Ports, serve
from tests.support import LENET, assert_one_line_error, descendants, inferences, is_running, lenet, posted, wait_until


def port_options(ports):
    return [f"--http-port={ports.http}", f"--grpc-port={ports.grpc}", f"--metrics-port={ports.metrics}"]


def test_all_three_ports_are_on_loopback_only(server):
    sockets = [
        line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()[1:]
    ]
    listening = [fields[1].split(":") for fields in sockets if fields[3] == "0A"]
    for port in (server.ports.http, server.ports.grpc, server.ports.metrics):
        addresses = [address for address, number in listening if int(number, 16) == port]
        assert addresses
        assert all(address.endswith("0100007F") for address in addresses)


def test_plain_tritonclient_gets_labels_and_is_counted(server, batch, sample):
    tensor = tritonclient.grpc.InferInput("image", [1, 1, 32, 32], "UINT8")
    tensor.set_data_from_numpy(batch[:1])
    wanted = [tritonclient.grpc.InferRequestedOutput("probabilities", class_count=1)]
    with tritonclient.grpc.InferenceServerClient(f"127.0.0.1:{server.ports.grpc}") as plain:
        (best,) = plain.infer("lenet5", [tensor], outputs=wanted).as_numpy("probabilities").ravel()
    assert best.decode().split(":")[2] == str(sample[1][0])
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{server.ports.metrics}/metrics") as reply:
        assert re.search(r'nv_inference_count\{model="lenet5",version="1"\} [1-9]', reply.read().decode())


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGKILL", "Triton is killed"])
def test_says_when_it_is_ready_and_leaves_nothing_behind(server, batch, how):
    ports = Ports.any_free()
    with subprocess.Popen([*LENET, "serve", *port_options(ports)], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "ready" in process.stderr.readline()
            with Client(f"grpc://127.0.0.1:{ports.grpc}") as client:
                assert len(client.infer(batch[:2])["distances"]) == 2
            triton, *stubs = descendants(process.pid)
            region = re.search(r"prefix-name=(\w+)", Path(f"/proc/{triton}/cmdline").read_text())[1]
            assert stubs
            assert list(Path("/dev/shm").glob(f"{region}*"))
            if how.startswith("SIG"):
                process.send_signal(signal.Signals[how])
            else:
                os.kill(triton, signal.SIGKILL)
            assert process.wait(60) == {"SIGKILL": -9, "Triton is killed": 1}.get(how, 0)
        finally:
            process.kill()
    wait_until(lambda: not any(map(is_running, [triton, *stubs])), 30)
    assert not list(Path("/dev/shm").glob(f"{region}*"))


def test_a_stop_finishes_an_http_request_for_files_and_ends_in_order(sample, monkeypatch):
    monkeypatch.setattr("lenet_serving.server._STOP_SECONDS", 120)
    with serve(ports=Ports.any_free()) as server, ThreadPoolExecutor(1) as pool:
        warm_up = inferences(server)
        under_way = pool.submit(posted, server, "lenet5_image", [photo_of(sample[0][0], (1600, 1200))] * 32)
        wait_until(lambda: inferences(server)["lenet5"] > warm_up["lenet5"])
        server.process.terminate()
        assert under_way.result()[1]["label"] == ["7"] * 32
        assert server.process.wait(60) == 0


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        ports = replace(Ports.any_free(), grpc=busy.getsockname()[1])
        assert_one_line_error(lenet("serve", *port_options(ports)), str(ports.grpc), "in use", "--grpc-port")


def test_a_folder_without_models_is_refused(tmp_path):
    with pytest.raises(ModelError, match="lenet export"), serve(tmp_path, Ports.any_free()):
        pass


def test_an_endpoint_of_a_newer_format_is_refused(tmp_path):
    endpoint = shutil.copytree(shipped.REPOSITORY / "lenet5_image", tmp_path / "lenet5_image")
    with_config('string_value: "2"', 'string_value: "3"')(endpoint)
    with pytest.raises(ServerError, match="upgrade lenet-triton"), serve(tmp_path, Ports.any_free()):
        pass


def with_newer_ir(model):
    graph = onnx.load(model / "1" / "model.onnx")
    graph.ir_version = 11
    onnx.save(graph, model / "1" / "model.onnx")


def with_config(old, new):
    return lambda model: (model / "config.pbtxt").write_text((model / "config.pbtxt").read_text().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (with_newer_ir, "IR version 11"),
        (with_config("dims: [10] }", "dims: [11] }"), "'distances' is .* in the config"),
        (with_config("TYPE_FP32", "TYPE_FP16"), "TYPE_FP16"),
        (lambda model: (model / "1" / "model.onnx").write_bytes(b"junk"), "(?i)protobuf"),
    ],
    ids=["ir", "dims", "type", "corrupt"],
)
def test_refuses_at_load_what_nvidias_backend_would(tmp_path, damage, cause):
    damage(shutil.copytree(shipped.REPOSITORY / "lenet5", tmp_path / "lenet5"))
    with pytest.raises(ServerError, match=cause), serve(tmp_path, Ports.any_free()):
        pass
