"""Give the Python that runs this file what `image_model` needs inside Triton: `python install.py PACKAGE_FOLDER...`

The Dockerfile and `lenet serve` both run it, so what CI tests of the one holds for the other. It uses only the
standard library. Triton's Python backend needs NumPy 1.

The other versions are those of `constraints.txt`, since another OpenCV rounds differently. It asks for NumPy 2 but
runs on 1, which is one reason for `--no-deps`.
"""

import subprocess
import sys
import sysconfig
from pathlib import Path

REQUIREMENTS = (
    "numpy==1.26.4",
    "onnxruntime==1.32.0",
    "opencv-python-headless==5.1.0.95",
    "pi-heif==1.4.0",
    "pillow==13.0.0",
    "pypdfium2==5.16.1",
    "regex==2026.12.32",
    "tenacity==9.2.1",
)
PIP = ("-m", "pip", "install", "--no-deps", "--only-binary=:all:")

if __name__ == "__main__":
    if status := subprocess.call([sys.executable, *PIP, *REQUIREMENTS]):
        sys.exit(status)
    for package in (Path(folder).resolve() for folder in sys.argv[1:]):
        Path(sysconfig.get_path("purelib"), package.name).symlink_to(package, target_is_directory=True)
