"""Choosing where PyTorch runs."""

from contextlib import AbstractContextManager, nullcontext

import torch

from lenet.errors import DeviceError
from lenet.runtime.base import check_device


def torch_device(name: str) -> torch.device:
    """`auto` is CUDA if there is one. CUDA is set to full single precision."""
    check_device(name)
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "finds no GPU; check the driver with nvidia-smi" if torch.version.cuda else "is a build without CUDA"
        raise DeviceError(f"CUDA cannot be used: this PyTorch {cause}; or choose the device `cpu`")
    # TF32 keeps 10 bits of each factor, which breaks parity.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    return torch.device("cuda")


def own_stream(device: torch.device) -> AbstractContextManager[object]:
    """CUDA graphs cannot be recorded on the default stream."""
    return torch.cuda.stream(torch.cuda.Stream()) if device.type == "cuda" else nullcontext()  # type: ignore[no-untyped-call]
