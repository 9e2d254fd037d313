"""Triton makes no instance for a GPU that it lacks, so here the backend is loaded by hand, with Triton's own config."""

import importlib
import json
import sys
import types

import pytest
import torch
import urllib3

from lenet.model import shipped


@pytest.fixture
def backend(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton_python_backend_utils", types.SimpleNamespace(TritonModelException=OSError))
    return importlib.import_module("lenet_serving.onnxruntime_backend")


def config_of(server, name):
    with urllib3.connection_from_url(server.url("http")) as pool:
        return pool.request("GET", f"/v2/models/{name}/config").json()


@pytest.mark.parametrize("name", ["lenet5", "lenet5_field", "lenet_line_finder"])
def test_the_configs_settings_reach_the_runtime(backend, server, name):
    options = backend._cuda_options(config_of(server, name), "1")
    assert options == {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC", "device_id": "1"}


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize(("accelerator", "cause"), [("cuda", "CUDA"), ("tensorrt", "for tensorrt, build the image")])
def test_it_never_takes_the_cpu_or_drops_an_accelerator_instead(backend, server, accelerator, cause):
    arguments = {
        "model_config": json.dumps(config_of(server, "lenet5")).replace('"cuda"', f'"{accelerator}"'),
        "model_repository": str(shipped.REPOSITORY / "lenet5"),
        "model_version": "1",
        "model_instance_kind": "GPU",
        "model_instance_device_id": "0",
    }
    with pytest.raises((OSError, RuntimeError), match=cause):
        backend.TritonPythonModel().initialize(arguments)
