"""Every feature through every door, on small and large inputs, beside its peer."""

import subprocess
import sys
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import ocr_peer, pages
from benchmarks.fields import dark_on_light
from benchmarks.inputs import Inputs
from benchmarks.load import body_of
from benchmarks.timing import in_turn, print_table
from benchmarks.usual_loop import UsualLoop
from lenet import Client, scoring
from lenet.datasets import open_dataset
from lenet.files.images import Named
from lenet_serving.server import Ports

_PEER = "peer"
_DOORS = (_PEER, "`Client`, one core", "`Client`", "command", "gRPC", "HTTP", "endpoint")
_ENDPOINTS = {"predict": "lenet5_image", "read": "lenet5_field_image", "extract": "lenet5_field_page"}
_FILES_A_REQUEST, _REQUESTS_AT_ONCE = 64, 3
_CALLS = 30  # that a round makes of what takes a millisecond

Peer = Callable[[Path], object]


@dataclass(frozen=True)
class Job:
    feature: str
    title: str
    files: Sequence[Path]  # for `score`, its one source
    count: int = 0  # of that source's images
    calls: int = 1


def _jobs(inputs: Inputs, *, quick: bool) -> Iterator[Job]:
    yield Job("predict", "one small file", inputs.characters[:1], calls=1 if quick else _CALLS)
    yield Job("read", "one small file", inputs.fields[:1], calls=1 if quick else _CALLS)
    yield Job("score", "100 files", [inputs.folder(inputs.characters[:: len(inputs.characters) // 100], 100)], 100)
    yield Job("extract", "one scan", inputs.pages[:1])
    if quick:
        return
    yield Job("predict", f"{len(inputs.characters):,} small files", inputs.characters)
    yield Job("predict", "300 photos of 640x480", inputs.photos("small-photo", inputs.digits[:300], (640, 480)))
    yield Job("predict", "one photo of 12 MP", inputs.photos("digit-photo", inputs.digits[:1]))
    yield Job("read", f"{len(inputs.fields):,} small files", inputs.fields)
    yield Job("read", "one line of 160 digits", inputs.saved("long", [dark_on_light(inputs.number(160), 2)]))
    yield Job("read", "one photo of 12 MP", inputs.photos("number-photo", [inputs.number(5)]))
    yield Job("score", "8,000 files", [inputs.folder(inputs.characters, 8000)], 8000)
    yield Job("score", "200,000 rows of a `.npy`", [inputs.array(200_000)], 200_000)
    yield Job("extract", "three scans", inputs.pages[1:4])
    yield Job("extract", "one photo of 12 MP", [inputs.enlarged_page()])


def command(feature: str, files: Sequence[Path], scratch: Path, *options: str) -> list[str]:
    out = ["--out", str(scratch / "result.csv"), "--overwrite"] * (feature in ("score", "extract"))
    return [sys.executable, "-m", "lenet_cli", feature, *map(str, files), *out, *options]


def _by_client(client: Client, job: Job, scratch: Path) -> None:
    if job.feature == "score":
        figures = scoring.score(client, open_dataset(job.files[0]), scratch / "result.csv", overwrite=True)
        assert figures["count"] == job.count
    elif job.feature == "extract":
        assert all(page.tables for page in client.extract(job.files))
    else:
        rows = client.predict_many(job.files) if job.feature == "predict" else client.read_many(job.files)
        assert [row.error for row in rows] == [""] * len(job.files)


def _by_endpoint(ports: Ports, job: Job, threads: ThreadPoolExecutor) -> None:
    """With JSON and base64, as `curl` sends them."""

    def post(start: int) -> None:
        body = body_of([file.read_bytes() for file in job.files[start : start + _FILES_A_REQUEST]])
        with direct.open(f"{ports.url('http')}/v2/models/{_ENDPOINTS[job.feature]}/infer", body) as reply:
            reply.read()

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    list(threads.map(post, range(0, len(job.files), _FILES_A_REQUEST)))


def _peers(inputs: Inputs, table_peer: pages.Peer | None) -> dict[str, Peer]:
    """Those that this machine has."""
    peers: dict[str, Peer] = {}
    if inputs.data:
        loop = UsualLoop(inputs.data)

        def score(source: Path) -> list[int]:
            if source.is_dir():
                return [loop.read(file) for file in sorted(source.glob("*/*"))]
            return [loop.classify(digit / np.float32(255)) for digit in np.load(source)]

        peers |= {"predict": loop.read, "score": score}
    if model := ocr_peer.installed_model():
        peers["read"] = ocr_peer.Peer(model).read
    if table_peer:
        peers["extract"] = lambda file: table_peer.tables(Named(str(file), file.name))
    return peers


def _rounded(number: float, digits: int) -> str:
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def _row(job: Job, doors: dict[str, Callable[[], object]], rounds: int) -> list[str]:
    def repeated(name: str) -> None:
        for _ in range(calls[name]):
            doors[name]()

    calls = dict.fromkeys(doors, job.calls) | {"command": 1}
    seconds = in_turn({name: partial(repeated, name) for name in doors}, rounds, warm_up=False)
    each = {name: np.divide(times, calls[name] * (job.count or len(job.files))) for name, times in seconds.items()}
    cells = {name: _rounded(1000 * median(times), 3) for name, times in each.items()}
    for name in each.keys() - {_PEER} if _PEER in each else ():
        cells[name] += f"; {_rounded(median(each[_PEER] / each[name]), 2)}"
    return [f"`{job.feature}`, {job.title}", *(cells.get(name, "") for name in _DOORS)]


def whole_jobs(inputs: Inputs, ports: Ports, device: str, table_peer: pages.Peer | None, *, quick: bool) -> None:
    peers, rows = {} if quick else _peers(inputs, table_peer), []
    with ExitStack() as stack:
        opened = (
            Client(device="cpu", threads=1),
            Client(device=device),
            Client(ports.url("grpc")),
            Client(ports.url("http")),
        )
        clients = dict(zip((*_DOORS[1:3], "gRPC", "HTTP"), map(stack.enter_context, opened), strict=True))
        threads = stack.enter_context(ThreadPoolExecutor(_REQUESTS_AT_ONCE))
        for job in _jobs(inputs, quick=quick):
            words = command(job.feature, job.files, inputs.scratch, "--device", device)
            doors: dict[str, Callable[[], object]] = {
                name: partial(_by_client, client, job, inputs.scratch) for name, client in clients.items()
            }
            doors["command"] = partial(subprocess.run, words, capture_output=True, check=True)
            if job.feature in _ENDPOINTS:
                doors["endpoint"] = partial(_by_endpoint, ports, job, threads)
            if job.feature in peers:
                doors[_PEER] = partial(_each, peers[job.feature], job.files)
            is_long = len(job.files) > 1 or job.count > 100 or job.feature == "extract"
            rows.append(_row(job, doors, 1 if quick else 3 if is_long else 9))
    print_table(
        "The whole job",
        ["ms an image or page; times the peer's speed", *_DOORS],
        sorted(rows, key=lambda row: row[0].split()[0]),
    )


def _each(peer: Peer, files: Sequence[Path]) -> None:
    for file in files:
        peer(file)
