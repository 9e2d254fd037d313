"""The endpoints under load, over HTTP and JSON as `curl` calls them: a small request beside photos, and overload."""

import argparse
import base64
import io
import json
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import cv2
import numpy as np
import urllib3
from PIL import Image

from benchmarks.memory import megabytes
from benchmarks.timing import print_table
from lenet import Client
from lenet.arrays import Pixels
from lenet.datasets import open_dataset
from lenet.model import shipped
from lenet_serving.server import Ports, Server, serve

_MOST_CALLERS = 200


class Reply(NamedTuple):
    status: int
    seconds: float


def body_of(files: Sequence[bytes], **parameters: object) -> bytes:
    data = [base64.b64encode(file).decode() for file in files]
    inputs = [{"name": "file", "shape": [len(files), 1], "datatype": "BYTES", "data": data}]
    return json.dumps({"inputs": inputs, "parameters": parameters}).encode()


def a_seven() -> Pixels:
    seven: Pixels = np.asarray(next(open_dataset(shipped.MNIST_SAMPLE).chunks()).images)[0]
    return seven


def photo_of(digit: Pixels, size: tuple[int, int] = (4000, 3000), kind: str = "JPEG", grain: int = 12) -> bytes:
    """Dark on grainy paper. At 12 megapixels it takes a few MB as JPEG, as a phone's does, and 20 as PNG."""
    ink = cv2.resize(np.pad(digit, ((7, 7), (14, 14))), size, interpolation=cv2.INTER_CUBIC)
    noise = np.random.default_rng(0).integers(0, grain, (*ink.shape, 3), np.uint8)
    Image.fromarray((220 - ink // 4 * 3)[:, :, None] + noise).save(file := io.BytesIO(), kind, quality=92)
    return file.getvalue()


class Callers:
    def __init__(self, server: Server, model: str) -> None:
        self._pool = urllib3.connection_from_url(server.url("http"), maxsize=_MOST_CALLERS, timeout=120, retries=False)
        self._path = f"/v2/models/{model}/infer"

    def ask(self, body: bytes) -> Reply:
        started = time.perf_counter()
        return Reply(self._pool.urlopen("POST", self._path, body).status, time.perf_counter() - started)

    @contextmanager
    def streaming(self, body: bytes, callers: int) -> Iterator[list[Reply]]:
        """Each caller asks again as soon as it has its answer, until the block ends."""
        replies, stop = list[Reply](), threading.Event()

        def call() -> None:
            while not stop.is_set():
                replies.append(self.ask(body))

        with ThreadPoolExecutor(max(callers, 1)) as threads:
            calls = [threads.submit(call) for _ in range(callers)]
            try:
                yield replies
            finally:
                stop.set()
        for one in calls:
            one.result()


def small_beside_photos(server: Server, small: bytes, photo: bytes, seconds: float) -> None:
    rows = []
    streams = {
        "nothing": (0, [photo]),
        "4 callers, a photo each": (4, [photo]),
        "2 callers, 12 photos each": (2, [photo] * 12),
        "2 callers, 256 small files each": (2, [small] * 256),
    }
    for model in ("lenet5_image", "lenet5_field_image"):
        callers, question = Callers(server, model), body_of([small])
        callers.ask(question)  # the first request connects the endpoint to its models
        for name, (count, files) in streams.items():
            started, replies = time.perf_counter(), []
            with callers.streaming(body_of(files), count) as large:
                while time.perf_counter() < started + (seconds if count else seconds / 4):
                    replies.append(callers.ask(question))
                    time.sleep(0.02)
            assert {reply.status for reply in (*replies, *large)} == {200}
            rate = len(files) * len(large) / (time.perf_counter() - started)
            times = 1000 * np.quantile([reply.seconds for reply in replies], (0.5, 0.99, 1))
            rows.append([f"`{model}`", name, f"{rate:.1f}", str(len(replies)), *(f"{ms:.0f}" for ms in times)])
    header = ["endpoint", "beside", "their files/s", "small requests", "p50, ms", "p99, ms", "longest, ms"]
    print_table("A small request beside photos", header, rows)


def capacity(server: Server, photo: bytes, seconds: float) -> float:
    """Photos a second. Beside it, what one thread of the client reads."""
    with Callers(server, "lenet5_image").streaming(body_of([photo]), 4) as replies:
        time.sleep(seconds)
        served = len(replies) / seconds
    with Client(device="cpu", threads=1) as client:
        cv2.setNumThreads(1)
        client.predict(photo)
        started, count = time.perf_counter(), 0
        while time.perf_counter() < started + seconds / 2:
            count += bool(client.predict(photo))
    alone = count / (time.perf_counter() - started)
    row = [f"{len(photo) / 1e6:.1f}", f"{served:.1f}", f"{alone:.1f}", f"{served / alone:.2f}"]
    print_table("Capacity", ["a file, MB", "endpoint, files/s", "one thread in process", "ratio"], [row])
    return served


def overload(server: Server, body: bytes, rate: float, seconds: float) -> None:
    """Requests arrive at a fixed rate, whatever becomes of those before them, up to a limit on the connections."""
    callers, rows, replies = Callers(server, "lenet5_image"), [], list[Reply]()
    free = threading.Semaphore(_MOST_CALLERS)

    def call() -> None:
        try:
            replies.append(callers.ask(body))
        finally:
            free.release()

    with ThreadPoolExecutor(_MOST_CALLERS) as threads:
        calls, start, span = list[Future[None]](), time.perf_counter(), seconds / 6
        for part in range(1, 7):
            peak, first, before = 0.0, len(replies), len(calls)
            while (now := time.perf_counter() - start) < part * span:
                while len(calls) < now * rate and free.acquire(blocking=False):
                    calls.append(threads.submit(call))
                peak = max(peak, megabytes(server.process.pid))
                time.sleep(0.02)
            sent = f"{(len(calls) - before) / span:.0f}"
            rows.append([f"{part * span:.0f}", sent, *_outcomes(replies[first:]), f"{peak:.0f}"])
    for one in calls:
        one.result()
    print_table(f"Overload, at {rate:.0f} requests a second", ["until, s", "sent each second", *_OUTCOMES], rows)


def burst(server: Server, body: bytes, count: int) -> None:
    callers, before = Callers(server, "lenet5_image"), megabytes(server.process.pid)
    with ThreadPoolExecutor(count) as threads:
        calls, peak = [threads.submit(callers.ask, body) for _ in range(count)], before
        while not all(one.done() for one in calls):
            peak = max(peak, megabytes(server.process.pid))
            time.sleep(0.02)
    row = [f"{before:.0f}", *_outcomes([one.result() for one in calls]), f"{peak:.0f}"]
    print_table(f"{count} requests of {len(body) / 1e6:.0f} MB at once", ["before, MB", *_OUTCOMES], [row])


_OUTCOMES = ["answered", "refused", "p50 of a refusal, ms", "most memory, MB"]


def _outcomes(replies: list[Reply]) -> list[str]:
    counts, refusals = Counter(reply.status for reply in replies), [one.seconds for one in replies if one.status == 503]
    assert set(counts) <= {200, 503}, counts
    return [str(counts[200]), str(counts[503]), f"{1000 * np.median(refusals):.0f}" if refusals else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="of each stream; the overload takes three times that")
    seconds = parser.parse_args().seconds
    digit = a_seven()
    small, photo = photo_of(digit, (160, 120), "PNG"), photo_of(digit)
    with serve(ports=Ports.any_free()) as server:
        small_beside_photos(server, small, photo, seconds)
    # On few cores, sending and parsing alone may keep the photos from arriving as fast as they should. Not so a scan.
    for file in (photo_of(digit, kind="PNG", grain=1), photo):
        with serve(ports=Ports.any_free()) as server:
            overload(server, body_of([file]), 10 * capacity(server, file, seconds / 2), 3 * seconds)
    with serve(ports=Ports.any_free()) as server:
        burst(server, body_of([photo_of(digit, kind="PNG")]), 40)


if __name__ == "__main__":
    main()
