"""Ours and its peers, in turn within one run: the graph, starting up, and the whole job. Prints Markdown."""

import argparse
import platform
import tempfile
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path

import torch

from benchmarks import doors, graphs, jobs, pages
from benchmarks.inputs import Inputs
from benchmarks.plot import save_plot
from lenet.datasets import open_dataset
from lenet.model import shipped
from lenet.model.preprocessing import HANDWRITING
from lenet.readers import READERS
from lenet.workers import cores
from lenet_serving.server import Ports, serve

PARTS = ("graph", "others", "start", "bulk", "jobs", "files", "cores")
PLOT = Path("build", "graph-speed.png")


def measure(
    ports: Ports,
    device: str,
    parts: Collection[str],
    plot: Path,
    *,
    quick: bool,
    data: Path | None = None,
    table_peer: pages.Peer | None = None,
) -> None:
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
        inputs = Inputs(Path(name), data)
        if "start" in parts:
            jobs.starting(inputs.characters[0], many)
        if "bulk" in parts:
            jobs.bulk(digits, ports, 500 if quick else 50_000, some)
        if "jobs" in parts:
            doors.whole_jobs(inputs, ports, device, table_peer, quick=quick)
        if "files" in parts:
            if data:
                jobs.core_for_core(inputs, data, 5)
            jobs.where_the_time_goes(inputs.characters[:50] if quick else inputs.characters, few)
        if "cores" in parts and cores() > 1 and not quick:
            jobs.two_cores(inputs, 50_000, 5)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of measuring sets; docs/accuracy.md gives its layout")
    parser.add_argument("--table-peer", metavar="PYTHON", help="that has img2table; see benchmarks/pages.py")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--plot", type=Path, default=PLOT, help=f"default: {PLOT}")
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(jobs.repository_with_plain(Path(folder, "models")), Ports.any_free()) as server,
        pages.started_peer(given.table_peer) as table_peer,
    ):
        measure(server.ports, "cpu", given.only, given.plot, quick=False, data=given.data, table_peer=table_peer)
