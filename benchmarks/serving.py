"""Through the Triton of `lenet serve`: one image against a bare call, bulk against in process, and many callers."""

import argparse
import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import tritonclient.grpc

from benchmarks.memory import megabytes
from benchmarks.timing import in_turn, ratio
from lenet import Client
from lenet.arrays import Pixels
from lenet.datasets import open_dataset
from lenet.model import shipped
from lenet.model.card import DISTANCES, INPUT, PROBABILITIES
from lenet.model.preprocessing import HANDWRITING
from lenet.readers import READERS
from lenet.workers import cores
from lenet_serving.server import HOST, Ports, serve

SCHEMES = ("grpc", "http")
BULK = 50_000
_STORED = Path(__file__).parents[1] / "tests" / "formats" / "2" / "repository"


def one_image(digits: Pixels) -> None:
    """The bare call asks only for the two outputs, so it knows no card."""
    print("| repository | bare call, ms | `Client.infer`, ms | ratio (quartiles) |\n| --- | ---: | ---: | ---: |")
    for name, repository in {"shipped": shipped.REPOSITORY, "of format 1": _STORED}.items():
        with (
            serve(repository, Ports.any_free()) as server,
            Client(server.url("grpc")) as client,
            tritonclient.grpc.InferenceServerClient(f"{HOST}:{server.ports.grpc}") as plain,
        ):
            bare, ours = partial(_bare_call, plain, digits[:1]), partial(client.infer, digits[:1])
            seconds = in_turn({"bare": bare, "ours": ours}, 3000)
        times = " | ".join(f"{1000 * median(seconds[rival]):.2f}" for rival in seconds)
        print(f"| {name} | {times} | {ratio(seconds['ours'], seconds['bare'])} |", flush=True)


def _bare_call(plain: tritonclient.grpc.InferenceServerClient, batch: Pixels) -> list[object]:
    tensor, names = tritonclient.grpc.InferInput(INPUT, batch.shape, "UINT8"), (PROBABILITIES, DISTANCES)
    tensor.set_data_from_numpy(batch)
    reply = plain.infer(shipped.MODEL_NAME, [tensor], outputs=list(map(tritonclient.grpc.InferRequestedOutput, names)))
    return list(map(reply.as_numpy, names))


def bulk(digits: Pixels) -> None:
    images = np.resize(digits, (BULK, *digits.shape[1:]))
    print("| inference threads | protocol | in process, images/s | Triton, images/s | ratio (quartiles) |")
    print("| ---: | --- | ---: | ---: | ---: |")
    for threads in sorted({1, cores()}):
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            model = shutil.copytree(shipped.REPOSITORY / shipped.MODEL_NAME, Path(folder, shipped.MODEL_NAME))
            with (model / "config.pbtxt").open("a") as config:
                print(
                    f'parameters {{ key: "intra_op_thread_count" value {{ string_value: "{threads}" }} }}', file=config
                )
            server = stack.enter_context(serve(Path(folder), Ports.any_free()))
            clients = {"here": Client(device="cpu", threads=threads)} | {s: Client(server.url(s)) for s in SCHEMES}
            seconds = in_turn({name: partial(stack.enter_context(c).infer, images) for name, c in clients.items()}, 15)
        for scheme in SCHEMES:
            rates = " | ".join(f"{BULK / median(seconds[name]):,.0f}" for name in ("here", scheme))
            print(f"| {threads} | {scheme} | {rates} | {ratio(seconds['here'], seconds[scheme])} |", flush=True)


def call_for(seconds: float, client: Client, batch: Pixels) -> list[float]:
    """How long each call took."""
    times, end = [], time.perf_counter() + seconds
    while (started := time.perf_counter()) < end:
        client.infer(batch)
        times.append(time.perf_counter() - started)
    return times


def latency(digits: Pixels, seconds: float = 4) -> None:
    print("| protocol | callers | images/s | p50, ms | p99, ms |\n| --- | ---: | ---: | ---: | ---: |")
    with serve(ports=Ports.any_free()) as server:
        for scheme in SCHEMES:
            for callers in (1, 8, 64):
                with Client(server.url(scheme)) as client, ThreadPoolExecutor(callers) as pool:
                    jobs = [pool.submit(call_for, seconds, client, digits[n : n + 1]) for n in range(callers)]
                    times = np.concatenate([job.result() for job in jobs])
                p50, p99 = 1000 * np.quantile(times, (0.5, 0.99))
                print(f"| {scheme} | {callers} | {len(times) / seconds:,.0f} | {p50:.1f} | {p99:.1f} |", flush=True)


def soak(digits: Pixels, minutes: int) -> None:
    """Eight callers, on both protocols, with batches of 1 to 2,000 images."""
    print("| minute | calls so far | client, MB | server, MB |\n| ---: | ---: | ---: | ---: |")
    batches, calls = [np.resize(digits, (size, *digits.shape[1:])) for size in (1, 7, 200, 2000)], 0
    with serve(ports=Ports.any_free()) as server, ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        clients = [stack.enter_context(Client(server.url(scheme))) for scheme in SCHEMES]
        for minute in range(1, minutes + 1):
            jobs = [pool.submit(call_for, 60, client, batch) for client in clients for batch in batches]
            calls += sum(len(job.result()) for job in jobs)
            theirs = megabytes(server.process.pid)
            print(f"| {minute} | {calls:,} | {megabytes(os.getpid()) - theirs:.0f} | {theirs:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=int, metavar="MINUTES", help="measure memory for that long, and nothing else")
    minutes = parser.parse_args().soak
    reader = READERS[HANDWRITING]
    (digits,) = reader.batch(reader.prepare(next(open_dataset(shipped.MNIST_SAMPLE).chunks()).images))
    if minutes:
        soak(digits, minutes)
    else:
        one_image(digits)
        bulk(digits)
        latency(digits)


if __name__ == "__main__":
    main()
