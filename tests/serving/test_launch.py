"""The container's command. A few lines of C stand in for NVIDIA's driver, and `echo` for Triton."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from lenet import DeviceError
from lenet.model import shipped
from lenet_serving import install
from lenet_serving.environment import ensure_environment
from lenet_serving.server import Ports, serve
from tests.support import assert_one_line_error, required

DRIVER = """
#include <stdlib.h>
static int set(int *answer, const char *variable) { *answer = atoi(getenv(variable)); return 0; }
int cuInit(unsigned flags) { return atoi(getenv("STATUS")); }
int cuDriverGetVersion(int *version) { return set(version, "VERSION"); }
int cuDeviceGetCount(int *count) { return set(count, "COUNT"); }
int cuDeviceGet(int *device, int number) { *device = number; return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { return set(value, which == 75 ? "MAJOR" : "MINOR"); }
"""
USABLE = {"CUDA_VERSION": "13.3.0", "VERSION": "13000", "STATUS": "0", "COUNT": "1", "MAJOR": "7", "MINOR": "5"}


@pytest.fixture(scope="module")
def with_driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    command = [required("cc"), "-shared", "-fPIC", "-xc", "-", "-o", folder / "libcuda.so.1"]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    return USABLE | {"LD_LIBRARY_PATH": str(folder), "LENET_DEVICE": "cuda", "TMPDIR": str(folder)}


def launched(variables, *arguments, first=""):
    program = f"import os, sys; from lenet_serving import launch; {first}\nlaunch.main(*sys.argv[1:])"
    command = [sys.executable, "-c", program, *(arguments or ["echo"])]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"VERSION": "12080"}, "driver is for CUDA 12.8 and this image needs 13"),
        ({"STATUS": "100"}, "driver offers no GPU"),
        ({"MINOR": "0"}, "compute capability 7.0 and Triton needs 7.5"),
        pytest.param(
            {"LD_LIBRARY_PATH": ""},
            "no NVIDIA driver",
            marks=pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="there is a driver"),
        ),
    ],
)
def test_without_a_usable_gpu_one_line_says_why(with_driver, fault, cause):
    done = launched(with_driver | fault)
    assert_one_line_error(done, cause, "docker-compose.cpu.yml")
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)


def test_where_the_driver_will_do_the_real_triton_still_refuses_to_fall_back_on_the_cpu(with_driver, tmp_path):
    started = launched(with_driver)
    assert started.returncode == 0
    triton = ensure_environment()
    (finders,) = (option for option in started.stdout.split() if option.startswith("--model-repository"))
    closed = [f"--allow-{port}=false" for port in ("grpc", "metrics")]
    options = [
        f"--backend-directory={triton.backends}",
        "--http-address=127.0.0.1",
        f"--http-port={Ports.any_free().http}",
    ]
    done = subprocess.run(
        [triton.binary, finders, *closed, *options], env=triton.variables(), capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1
    assert "no GPUs are available" in done.stdout + done.stderr


def test_the_cpu_hides_any_gpu_and_a_misspelt_device_is_refused(tmp_path):
    (program := tmp_path / "triton").write_text('#!/bin/sh\necho "[${CUDA_VISIBLE_DEVICES-all}]"')
    program.chmod(0o755)
    variables = {"CUDA_VISIBLE_DEVICES": "0", "TMPDIR": str(tmp_path)}
    assert launched(variables | {"LENET_DEVICE": "cpu"}, str(program)).stdout == "[]\n"
    assert_one_line_error(launched(variables | {"LENET_DEVICE": "gpu"}), "no device 'gpu'")


def test_lenet_serve_has_no_gpu_to_give(monkeypatch):
    monkeypatch.setenv("LENET_DEVICE", "cuda")
    with pytest.raises(DeviceError, match="docker compose up"), serve(ports=Ports.any_free()):
        pass


@pytest.mark.parametrize("closed", ["", "lenet5/1/model.onnx"])
def test_a_repository_that_its_user_cannot_read_is_named(closed):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are closed to other users
        repository = shutil.copytree(shipped.REPOSITORY / "lenet5", Path(folder, "lenet5")).parent
        for path in (repository, *repository.rglob("*")):
            path.chmod(0o755)
        (repository / closed).chmod(0)
        done = launched({}, "echo", f"--model-repository={folder}", first="os.getuid() or os.setuid(1000)")
    assert_one_line_error(done, f"cannot read {repository / closed};", "chmod -R a+rX")


@pytest.mark.parametrize(
    ("variables", "replaced"),
    [
        ({"CUDA_VERSION": "13.3.0"}, True),
        ({"CUDA_VERSION": "12.9.1"}, False),
        ({"CUDA_VERSION": "13.3.0", "ONNX_BACKEND": "nvidia"}, False),
    ],
)
def test_the_image_gets_a_runtime_that_keeps_its_plans_where_pip_has_one(variables, replaced, tmp_path, monkeypatch):
    (tmp_path / "onnxruntime").mkdir()
    (tmp_path / "onnxruntime" / "libtriton_onnxruntime.so").touch()
    installed = []
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(install.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(subprocess, "call", installed.extend)
    install.main(str(tmp_path))
    (backend,) = (tmp_path / "onnxruntime").iterdir()
    assert (backend.resolve() == install.BACKEND) == replaced
    (runtime,) = (word for word in installed if word.startswith("onnxruntime"))
    assert runtime == f"onnxruntime{'-gpu' * replaced}==1.32.0"
