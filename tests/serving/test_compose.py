import json
import re
import shutil
import subprocess

from benchmarks.check_gpu import compose_variables
from lenet_serving.server import Ports
from tests.support import ROOT, required


def service(*files, variables=None):
    """The service as Compose's own parser sees it. That needs no Docker engine."""
    as_plugin = (
        shutil.which("docker") and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    program = ["docker", "compose"] if as_plugin else [required("docker-compose")]
    command = [*program, *(f"--file={file}" for file in files), "config", "--format=json"]
    return json.loads(subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, check=True).stdout)[
        "services"
    ]["triton"]


def test_the_default_takes_a_gpu_and_exposes_nothing():
    triton = service("docker-compose.yml")
    assert triton["build"]["args"] == {"TRITON_TAG": "26.07-py3", "ONNX_BACKEND": ""}
    assert (triton["environment"], triton["restart"]) == ({"LENET_DEVICE": "cuda"}, "on-failure:3")
    dockerfile = (ROOT / triton["build"]["dockerfile"]).read_text()
    assert "FROM nvcr.io/nvidia/tritonserver:${TRITON_TAG}" in dockerfile
    assert re.search(r"^USER [1-9]", dockerfile, re.MULTILINE)
    assert all((ROOT / source).is_dir() for source in re.findall(r"^COPY (\S+)", dockerfile, re.MULTILINE))
    assert triton["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert [(port["host_ip"], port["target"]) for port in triton["ports"]] == [
        ("127.0.0.1", 8000 + n) for n in range(3)
    ]
    (mount,) = triton["volumes"]
    assert (mount["source"], mount["read_only"]) == (str(ROOT / "serving" / "model_repository"), True)
    assert f"--model-repository={mount['target']}" in dockerfile
    assert triton["healthcheck"]["test"][-1].endswith("/v2/health/ready")


def test_the_cpu_override_drops_the_gpu_and_nothing_else():
    on_gpu = service("docker-compose.yml")
    del on_gpu["deploy"]
    on_gpu["environment"]["LENET_DEVICE"] = "cpu"
    assert service("docker-compose.yml", "docker-compose.cpu.yml") == on_gpu


def test_the_gpu_check_gets_ports_and_a_repository_of_its_own(tmp_path):
    triton = service("docker-compose.yml", variables=compose_variables(tmp_path, Ports(9100, 9101, 9102)))
    assert triton["volumes"][0]["source"] == str(tmp_path)
    assert [port["published"] for port in triton["ports"]] == ["9100", "9101", "9102"]
