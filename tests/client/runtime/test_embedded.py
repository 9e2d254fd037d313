import ctypes

import onnxruntime as ort
import pytest

from lenet import Client, DeviceError

CUDA = "CUDAExecutionProvider"


class WithoutCudnn(ort.InferenceSession):
    """As ONNX Runtime 1.32 is with CUDA and no cuDNN: the provider loads, and the first convolution fails."""

    def __init__(self, graph, options, providers, **more):
        super().__init__(graph, options, providers=providers[-1:], **more)
        self.on_cuda = len(providers) > 1

    def get_providers(self):
        return [CUDA] * self.on_cuda + super().get_providers()

    def run(self, *arguments):
        outputs = super().run(*arguments)
        if self.on_cuda:
            raise RuntimeError("libcudnn.so.9: cannot open shared object file")
        return outputs


def test_cuda_without_cudnn_is_no_gpu(monkeypatch, sample):
    monkeypatch.setattr(ctypes, "CDLL", lambda name: None)
    monkeypatch.setattr(ort, "preload_dlls", lambda: None)
    monkeypatch.setattr(ort, "get_available_providers", lambda: [CUDA])
    monkeypatch.setattr(ort, "InferenceSession", WithoutCudnn)
    with Client() as client:
        assert (client.device, client.predict(sample[0][0]).label) == ("cpu", "7")
    for fields in (False, True):
        with pytest.raises(DeviceError, match=r"libcudnn.*`gpu` extra"):
            Client(device="cuda", fields=fields)
