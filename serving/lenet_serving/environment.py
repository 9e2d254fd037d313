"""Triton's own Python environment, made in the user's cache on first use.

It cannot share ours: its Python backend needs NumPy 1, and under NumPy 2 answers with empty outputs and no error.
"""

import hashlib
import logging
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import lenet
from lenet.errors import ServerError
from lenet.files.writing import cache_folder, locked
from lenet_serving import install

log = logging.getLogger(__name__)

# NVIDIA's wheel holds the `tritonserver` binary of release 24.10. Only that is used, so its dependencies are not.
TRITON = "nvidia-pytriton==0.7.0"
_PACKAGES = (Path(lenet.__file__).parent, Path(__file__).parent)
_PYTHONS = ("3.11", "3.12")  # NumPy 1 has no wheels for later ones
_PYTHON = sysconfig.get_python_version()


@dataclass(frozen=True)
class Environment:
    root: Path

    @property
    def python(self) -> Path:
        return self.root / "bin" / "python"

    @property
    def _packages(self) -> Path:
        return self.root / "lib" / f"python{_PYTHON}" / "site-packages"

    @property
    def _triton(self) -> Path:
        return self._packages / "pytriton" / "tritonserver"

    @property
    def binary(self) -> Path:
        return self._triton / "bin" / "tritonserver"

    @property
    def backends(self) -> Path:
        return self._triton / "backends"

    def variables(self) -> dict[str, str]:
        """Triton's stub finds its Python by PATH, and hangs at start without these libraries."""
        libraries = [str(self._packages / "nvidia_pytriton.libs"), sysconfig.get_config_var("LIBDIR")]
        return _own_variables() | {
            "PATH": os.pathsep.join([str(self.python.parent), os.environ.get("PATH", os.defpath)]),
            "LD_LIBRARY_PATH": os.pathsep.join(libraries),
            "CUDA_VISIBLE_DEVICES": "",  # the backend runs on the CPU, and Triton must say so to its clients
        }

    def build(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        _run([sys.executable, "-m", "venv", str(self.root)])
        _run([str(self.python), *install.PIP, TRITON])
        _run([str(self.python), "-P", install.__file__, str(self.backends), *map(str, _PACKAGES)])
        stub = self._triton / "python_backend_stubs" / _PYTHON / "triton_python_backend_stub"
        for program in (self.binary, Path(shutil.copy(stub, self.backends / "python"))):
            program.chmod(0o755)


def _own_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}


def _run(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, env=_own_variables(), check=False)
    if done.returncode:
        last = (done.stderr.strip() or done.stdout.strip() or "no message").splitlines()[-1]
        raise ServerError(f"cannot set up Triton, since pip or venv failed: {last}")


def ensure_environment() -> Environment:
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64") or _PYTHON not in _PYTHONS:
        raise ServerError(
            f"Triton without Docker needs Linux and Python {' or '.join(_PYTHONS)}; use `docker compose up`"
        )
    recipe = repr((TRITON, _PACKAGES, sys.base_prefix, sys.version)).encode() + Path(install.__file__).read_bytes()
    environment = Environment(cache_folder() / f"triton-{hashlib.sha256(recipe).hexdigest()[:12]}")
    complete = environment.root / "complete"
    with locked(environment.root.with_suffix(".lock")):
        if not complete.exists():
            log.info("setting up Triton in %s, once", environment.root)
            environment.build()
            complete.touch()
    return environment
