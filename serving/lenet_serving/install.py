"""Give the Python that runs this file what Triton needs of it: `python install.py BACKENDS PACKAGE_FOLDER...`

`BACKENDS` is Triton's folder of that name. The Dockerfile and `lenet serve` both run this, so what CI tests of the one
holds for the other. It uses only the standard library. Triton's Python backend needs NumPy 1.

The other versions are those of `constraints.txt`, since another OpenCV rounds differently. It asks for NumPy 2 but
runs on 1, which is one reason for `--no-deps`.
"""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

REQUIREMENTS = (
    "grpcio==1.86.1",
    "ml-dtypes==0.5.4",
    "numpy==1.26.4",
    "onnxruntime==1.32.0",
    "opencv-python-headless==5.1.0.95",
    "pi-heif==1.4.0",
    "pillow==13.0.0",
    "protobuf==7.37.1",
    "pybase64==1.6.0",
    "pypdfium2==5.16.1",
    "pyspng==0.1.4",
    "python-rapidjson==1.26",
    "regex==2026.12.32",
    "tenacity==9.2.1",
    "tritonclient==2.76.0",
    # Any will do, and pip cannot replace those that an image has from its distribution.
    "packaging",
    "typing-extensions",
)
PIP = ("-m", "pip", "install", "--no-deps", "--only-binary=:all:")
BACKEND = Path(__file__).resolve().with_name("onnxruntime_backend.py")


def replaces_nvidias(backend: Path) -> bool:
    """Before 1.32, ONNX Runtime keeps cuDNN's plans for the last shape of input alone, and no setting changes that.

    NVIDIA's backend is tied to the image's older runtime. Ours takes pip's, which is built for CUDA 13 on x86-64.
    """
    has_a_wheel = os.environ.get("CUDA_VERSION", "").startswith("13.") and platform.machine() == "x86_64"
    return backend.exists() and has_a_wheel and os.environ.get("ONNX_BACKEND") != "nvidia"


def main(backends: str, *packages: str) -> None:
    backend, requirements = Path(backends, "onnxruntime"), list(REQUIREMENTS)
    if replaces_nvidias(backend):
        shutil.rmtree(backend)
        requirements = [line.replace("onnxruntime==", "onnxruntime-gpu==") for line in requirements]
    if status := subprocess.call([sys.executable, *PIP, *requirements]):
        sys.exit(status)
    if not backend.exists():
        backend.mkdir()
        (backend / "model.py").symlink_to(BACKEND)
    for package in (Path(folder).resolve() for folder in packages):
        Path(sysconfig.get_path("purelib"), package.name).symlink_to(package, target_is_directory=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
