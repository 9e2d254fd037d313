"""`make check-gpu`: start Triton with Docker, check parity and that the GPU does the work, time it, and stop it."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks import jobs, side_by_side
from benchmarks.timing import print_table
from lenet import Client, LenetError
from lenet.model import shipped
from lenet.model.card import INPUT
from lenet.runtime.embedded import open_session
from lenet_export import parity
from lenet_export.graphs import graph_of
from lenet_serving.server import Ports, serve
from lenet_training.runs import load_run

_CHECKOUT = Path(__file__).parents[1]
_PROVIDERS = {"cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
_LOAD_SECONDS = 6


class CheckError(LenetError):
    """A step showed that something is not as it should be."""


def compose_variables(repository: Path, ports: Ports) -> dict[str, str]:
    numbers = {"HTTP_PORT": ports.http, "GRPC_PORT": ports.grpc, "METRICS_PORT": ports.metrics}
    return os.environ | {name: str(value) for name, value in (numbers | {"MODEL_REPOSITORY": repository}).items()}


@contextmanager
def _in_docker(repository: Path, ports: Ports) -> Iterator[None]:
    # A project and ports of its own leave a server that is already running alone.
    arguments = ["--file", str(_CHECKOUT / "docker-compose.yml"), "--project-name", "lenet-check-gpu"]
    variables = compose_variables(repository, ports)

    def compose(*words: str) -> bool:
        return not subprocess.run(["docker", "compose", *arguments, *words], env=variables, check=False).returncode

    for path in (repository, *repository.rglob("*")):  # the container's user is not ours
        path.chmod(0o755 if path.is_dir() else 0o644)
    try:
        if not compose("up", "--build", "--detach", "--wait"):
            compose("logs", "--tail", "40")
            raise CheckError("`docker compose up` failed; it needs Docker, the NVIDIA Container Toolkit and a driver")
        yield
    finally:
        compose("down")


def check_parity(ports: Ports, device: str) -> None:
    """A GPU with TF32 on would be far outside the tolerance. On one, a backend that cannot run is a failure."""
    rows, faults = [], []
    for name in ("digits", "field"):  # the finders always run on the CPU
        run = load_run(name)
        for result in parity.verify(run, graph_of(run), [ports.url("grpc"), ports.url("http")]):
            if fault := result.fault or (result.not_run if device == "cuda" else ""):
                faults.append(f"{name} on {result.backend}: {fault}")
            difference = f"{result.difference:.1e}" if result.images else "not run"
            rows.append([f"{name}: {result.backend}", result.device, difference])
    print_table("Parity", ["backend", "device", "largest difference"], rows)
    if faults:
        raise CheckError("; ".join(faults))


def check_device(ports: Ports, device: str) -> None:
    """Both runtimes fall back on the CPU without a word, for a whole model or for single operators."""
    rows = []
    for name, path in ((shipped.MODEL_NAME, shipped.MODEL), (shipped.FIELD_MODEL_NAME, shipped.FIELD_MODEL)):
        with Client(f"{ports.url('grpc')}/{name}") as client:
            if client.device != device:
                raise CheckError(f"Triton runs {name} on {client.device}, not on {device}")
        if (providers := _providers_of_heavy_nodes(path, device)) != {_PROVIDERS[device]}:
            raise CheckError(f"in process, the convolutions and products of {name} ran on {sorted(providers)}")
        rows.append([name, device, _PROVIDERS[device]])
    print_table("Where it ran", ["model", "Triton's instance", "in process, by ONNX Runtime's profile"], rows)
    if device == "cuda":
        _check_gpu_is_busy(ports)


def _providers_of_heavy_nodes(path: Path, device: str) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        session = open_session(path.read_bytes(), device, path, profile=Path(folder, "profile"))
        session.run(None, {INPUT: np.zeros((2, 1, 32, 32), np.uint8)})
        events = [event.get("args", {}) for event in json.loads(Path(session.end_profiling()).read_bytes())]
    return {event["provider"] for event in events if event.get("op_name", "").endswith(("Conv", "Gemm", "MatMul"))}


def _check_gpu_is_busy(ports: Ports) -> None:
    """The driver's own word that Triton's work reaches the GPU."""

    def most_use(seconds: float) -> int:
        query, end, found = (
            ["nvidia-smi", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"],
            time.monotonic() + seconds,
            [0],
        )
        while time.monotonic() < end:
            found += [int(word) for word in subprocess.check_output(query, text=True).split() if word.isdigit()]
        return max(found)

    time.sleep(2)  # the driver's figure is a mean over up to a second
    idle = most_use(2)
    with Client(ports.url("grpc")) as client, ThreadPoolExecutor(1) as watcher:
        watching = watcher.submit(most_use, _LOAD_SECONDS)
        while not watching.done():
            client.infer(np.zeros((50_000, 1, 32, 32), np.uint8))
    print(f"\nThe GPU was {idle}% busy at rest, and {watching.result()}% under requests to Triton.")
    if watching.result() <= idle:
        raise CheckError("requests to Triton did not make the GPU busier; stop whatever else uses it, and try again")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cpu", action="store_true", help="the same steps against `lenet serve`, with no Docker or GPU"
    )
    parser.add_argument(
        "--quick", action="store_true", help="one short round of the benchmark, whose figures mean nothing"
    )
    parser.add_argument("--plot", type=Path, default=side_by_side.PLOT)
    given = parser.parse_args(arguments)
    device, ports = "cpu" if given.cpu else "cuda", Ports.any_free()
    try:
        with tempfile.TemporaryDirectory() as folder:
            repository = jobs.repository_with_plain(Path(folder, "models"))
            with serve(repository, ports) if given.cpu else _in_docker(repository, ports):
                check_device(ports, device)
                check_parity(ports, device)
                parts = [part for part in side_by_side.PARTS if part != "others" or not given.quick]
                side_by_side.measure(ports, device, parts, given.plot, quick=given.quick)
    except (LenetError, OSError, subprocess.CalledProcessError) as error:
        print(f"FAILED: {error}", file=sys.stderr)
        return 1
    print(f"\nAll checks passed on {device}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
