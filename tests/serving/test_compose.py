import json
import os
import shutil
import subprocess

import pytest

from tests.support import ROOT


def service(*files):
    """The service as Compose's own parser sees it. That needs no Docker engine."""
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not os.environ.get("LENET_REQUIRE_COMPOSE") and (
        not shutil.which(program[0]) or subprocess.run([*program, "version"], capture_output=True).returncode
    ):
        pytest.skip("needs Docker Compose")
    command = [*program, *(f"--file={file}" for file in files), "config", "--format=json"]
    return json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)["services"]["triton"]


def test_the_default_takes_a_gpu_and_exposes_nothing():
    triton = service("docker-compose.yml")
    assert triton["image"] == "nvcr.io/nvidia/tritonserver:26.07-py3"
    assert triton["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert [(port["host_ip"], port["target"]) for port in triton["ports"]] == [
        ("127.0.0.1", 8000 + n) for n in range(3)
    ]
    (mount,) = triton["volumes"]
    assert (mount["source"], mount["read_only"]) == (str(ROOT / "serving" / "model_repository"), True)
    assert f"--model-repository={mount['target']}" in triton["command"]
    assert triton["healthcheck"]["test"][-1].endswith("/v2/health/ready")


def test_the_cpu_override_drops_the_gpu_and_nothing_else():
    on_gpu = service("docker-compose.yml")
    del on_gpu["deploy"]
    assert service("docker-compose.yml", "docker-compose.cpu.yml") == on_gpu
