"""`make check-gpu`: start Triton with Docker, check parity and that the GPU does the work, time it, and stop it."""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import urllib3

from benchmarks import jobs, load, side_by_side
from benchmarks.timing import in_turn, print_table, ratio
from lenet import Client, LenetError
from lenet.arrays import Pixels
from lenet.client import TIMEOUT
from lenet.model import shipped
from lenet.model.card import INPUT
from lenet.runtime.embedded import open_session
from lenet_export import parity
from lenet_export.graphs import graph_of
from lenet_serving import finders
from lenet_serving.server import Ports, serve
from lenet_training.runs import load_run

_CHECKOUT = Path(__file__).parents[1]
_PROVIDERS = {"cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
_KINDS = {"cuda": "KIND_GPU", "cpu": "KIND_CPU"}
_LOAD_SECONDS = 6
# Images and columns, as single calls and dynamic batching make them.
_SHAPES = {shipped.MODEL_NAME: [(1, 32), (2, 32), (5, 32)], shipped.FIELD_MODEL_NAME: [(1, 64), (1, 96), (2, 80)]}
_REPEATS = 20
_MOST_SLOWING = {"cuda": 1.5, "cpu": math.inf}  # by alternating shapes; a CPU makes no plans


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
    for name in ("digits", "field"):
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


def check_endpoints(ports: Ports, device: str) -> None:
    """They run no network themselves, so they are on the device if they answer and the finders are there."""
    with urllib3.connection_from_url(ports.url("http"), timeout=TIMEOUT) as triton:
        for name in finders.NAMES.values():
            (group,) = triton.request("GET", f"/v2/models/{name}/config").json()["instance_group"]
            if group["kind"] != _KINDS[device]:
                raise CheckError(f"Triton runs {name} as {group['kind']}, not on {device}")
        body = load.body_of([load.photo_of(load.a_seven(), (320, 240))])
        for name in (shipped.MODEL_NAME, shipped.FIELD_MODEL_NAME):
            reply = triton.request("POST", f"/v2/models/{name}_image/infer", body=body).json()
            if not any(output["name"] == "guess" and output["data"] == ["7"] for output in reply.get("outputs", ())):
                raise CheckError(f"{name}_image does not read a 7: {reply}")


def check_shapes(ports: Ports, most: float, rounds: int) -> None:
    """The same requests, sorted by shape and alternating. A runtime that keeps one plan is slower by a factor."""
    rows, slow = [], []
    for name, shapes in _SHAPES.items():
        batches = [np.zeros((count, 1, 32, width), np.uint8) for count, width in shapes]
        orders = {"sorted": [batch for batch in batches for _ in range(_REPEATS)], "alternating": batches * _REPEATS}
        with Client(f"{ports.url('grpc')}/{name}") as client:
            seconds = in_turn({order: partial(_send, client, some) for order, some in orders.items()}, rounds)
        each = (f"{1000 * np.median(times) / len(batches) / _REPEATS:.2f}" for times in seconds.values())
        rows.append([name, *each, ratio(seconds["alternating"], seconds["sorted"])])
        slow += [name] * bool(np.median(np.divide(seconds["alternating"], seconds["sorted"])) > most)
    print_table("Alternating shapes", ["model", "sorted, ms", "alternating, ms", "ratio"], rows)
    if slow:
        raise CheckError(f"a change of shape slows {' and '.join(slow)}; Triton needs ONNX Runtime 1.32 or later")


def _send(client: Client, batches: list[Pixels]) -> None:
    for batch in batches:
        client.infer(batch)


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
                check_endpoints(ports, device)
                check_parity(ports, device)
                check_shapes(ports, _MOST_SLOWING[device], 1 if given.quick else 9)
                parts = [part for part in side_by_side.PARTS if part != "others" or not given.quick]
                side_by_side.measure(ports, device, parts, given.plot, quick=given.quick)
    except (LenetError, OSError, subprocess.CalledProcessError) as error:
        print(f"FAILED: {error}", file=sys.stderr)
        return 1
    print(f"\nAll checks passed on {device}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
