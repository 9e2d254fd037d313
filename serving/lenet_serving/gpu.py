"""Whether Triton will be able to use a GPU. Left to itself it takes an unusable one for none, and serves on the CPU."""

import ctypes
import os

from lenet.errors import DeviceError

_LEAST_CAPABILITY = (7, 5)  # of Triton's images
_MAJOR, _MINOR = 75, 76  # the attributes that hold a device's compute capability
_ON_THE_CPU = "to serve on the CPU: docker compose -f docker-compose.yml -f docker-compose.cpu.yml up"


def check() -> None:
    if hindrance := _hindrance():
        raise DeviceError(f"LENET_DEVICE is cuda, but {hindrance}; or {_ON_THE_CPU}")


def _hindrance() -> str:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "no NVIDIA driver was found; install one, and the NVIDIA Container Toolkit"

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        getattr(driver, function)(ctypes.byref(answer), *arguments)
        return answer.value

    # NVIDIA's images set this variable. A driver runs every minor version of its own major one.
    version, needed = ask("cuDriverGetVersion"), int(os.environ.get("CUDA_VERSION", "0").partition(".")[0])
    if version // 1000 < needed:
        return (
            f"the NVIDIA driver is for CUDA {version // 1000}.{version % 1000 // 10} and this image needs {needed}; "
            "update the driver, or for CUDA 12 build with TRITON_TAG=25.07-py3"
        )
    if (status := driver.cuInit(0)) or not (count := ask("cuDeviceGetCount")):
        return f"the NVIDIA driver offers no GPU (CUDA's status is {status}); check it with nvidia-smi"
    devices = [ask("cuDeviceGet", number) for number in range(count)]
    best = max((ask("cuDeviceGetAttribute", _MAJOR, one), ask("cuDeviceGetAttribute", _MINOR, one)) for one in devices)
    if best < _LEAST_CAPABILITY:
        return "the GPU has compute capability {}.{} and Triton needs {}.{}; use a newer one".format(
            *best, *_LEAST_CAPABILITY
        )
    return ""
