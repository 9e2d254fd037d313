"""Ours and its peers, in turn within one run: the graph, starting up, and the whole job. Prints Markdown."""

import argparse
import platform
import tempfile
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path

import torch

from benchmarks import graphs, jobs
from benchmarks.plot import save_plot
from lenet.datasets import open_dataset
from lenet.model import shipped
from lenet.model.preprocessing import HANDWRITING
from lenet.readers import READERS
from lenet.workers import cores
from lenet_serving.server import Ports, serve

PARTS = ("graph", "others", "start", "bulk", "jobs")
PLOT = Path("build", "graph-speed.png")


def measure(ports: Ports, device: str, parts: Collection[str], plot: Path, *, quick: bool) -> None:
    """`ports` are those of a Triton on `jobs.repository_with_plain`. `quick` only shows that everything runs."""
    processor = torch.cuda.get_device_name() if device == "cuda" else torch.backends.cpu.get_cpu_capability()
    print(f"{platform.machine()}, {processor}, {cores()} cores; torch {version('torch')}")
    reader = READERS[HANDWRITING]
    (digits,) = reader.batch(reader.prepare(next(open_dataset(shipped.MNIST_SAMPLE).chunks()).images))
    many, some, few = (1, 1, 1) if quick else (21, 9, 3)
    if "graph" in parts:
        save_plot(graphs.against_peers(digits, device, many, quick=quick), plot)
    if "others" in parts:
        graphs.other_graphs(digits, device, many)
        graphs.more_cores(digits, many)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        files = jobs.pictures(digits[:50] if quick else digits, scratch / "pictures")
        if "start" in parts:
            jobs.starting(files[0], many)
        if "bulk" in parts:
            jobs.bulk(digits, ports, 500 if quick else 50_000, some)
        if "jobs" in parts:
            jobs.whole_jobs(digits, files, ports, scratch, 50 if quick else 20_000, few)
            jobs.where_the_time_goes(digits, files, ports, scratch, some)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--plot", type=Path, default=PLOT, help=f"default: {PLOT}")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(jobs.repository_with_plain(Path(folder, "models")), Ports.any_free()) as server,
    ):
        measure(server.ports, "cpu", arguments.only, arguments.plot, quick=False)
