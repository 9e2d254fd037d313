"""The whole job, from files or an array to a table: ours, and the loop that one would write with `tritonclient`."""

import csv
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import tritonclient.grpc
from PIL import Image

from benchmarks.scoring import array_of, centred, filled, score
from benchmarks.timing import in_turn, print_table, rate, ratio
from lenet import Client
from lenet.arrays import Pixels
from lenet.datasets import Chunk, open_dataset
from lenet.files.images import decode
from lenet.model import shipped
from lenet.scoring import results
from lenet_export.graphs import plain_graph
from lenet_serving.server import HOST, Ports
from lenet_training.runs import load_run

_BATCH = 64
_PLAIN_CONFIG = f"""backend: "onnxruntime"
max_batch_size: {_BATCH}
input {{ name: "image" data_type: TYPE_UINT8 dims: [1, 32, 32] }}
output {{ name: "probabilities" data_type: TYPE_FP32 dims: [10] }}
"""
_BARE_SCRIPT = """
import sys, numpy, onnxruntime, PIL.Image
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
pixels = 255 - numpy.asarray(PIL.Image.open(sys.argv[2]).convert("L").resize((32, 32)))
print(session.run(None, {"image": pixels[None, None]})[0].argmax())
"""


def repository_with_plain(folder: Path) -> Path:
    """The shipped models, and beside them the plain export with the least config that Triton takes."""
    shutil.copytree(shipped.REPOSITORY, folder)
    (folder / "plain" / "1").mkdir(parents=True)
    (folder / "plain" / "1" / "model.onnx").write_bytes(plain_graph(load_run()).SerializeToString())
    (folder / "plain" / "config.pbtxt").write_text(_PLAIN_CONFIG, encoding="utf-8")
    return folder


def pictures(digits: Pixels, folder: Path) -> list[Path]:
    """The digits as PNG files of 120x120, dark on light, so that each needs the whole normaliser."""
    folder.mkdir()
    for number, digit in enumerate(digits[:, 0]):
        Image.fromarray(~np.pad(cv2.resize(digit, (96, 96)), 12)).save(folder / f"{number}.png")
    return sorted(folder.iterdir())


def _plain_loop(ports: Ports, batches: Iterable[Pixels]) -> Iterator[np.ndarray]:
    with tritonclient.grpc.InferenceServerClient(f"{HOST}:{ports.grpc}") as client:
        for batch in batches:
            tensor = tritonclient.grpc.InferInput("image", batch.shape, "UINT8")
            tensor.set_data_from_numpy(batch)
            yield client.infer("plain", [tensor]).as_numpy("probabilities")


def _plain_job(ports: Ports, source: Path) -> None:
    def batches() -> Iterator[Pixels]:
        if source.is_dir():
            files = iter(sorted(source.glob("*/*")))
            while some := list(islice(files, _BATCH)):
                yield (255 * np.stack(list(map(centred, some)))).astype(np.uint8)
        else:
            digits = np.load(source, mmap_mode="r")
            yield from (digits[start : start + _BATCH] for start in range(0, len(digits), _BATCH))

    framed = (np.pad(batch, ((0, 0), (2, 2), (2, 2)))[:, None] for batch in batches())
    with source.with_name("plain.csv").open("w", encoding="utf-8", newline="") as file:
        for probabilities in _plain_loop(ports, framed):
            csv.writer(file).writerows(
                zip(probabilities.argmax(1).tolist(), probabilities.max(1).tolist(), strict=True)
            )


def bulk(digits: Pixels, ports: Ports, count: int, rounds: int) -> None:
    images = np.resize(digits, (count, *digits.shape[1:]))
    batches = np.split(images, range(_BATCH, count, _BATCH))
    with Client(ports.url("grpc")) as grpc, Client(ports.url("http")) as http:
        rivals: dict[str, Callable[[], object]] = {
            f"plain loop at batch {_BATCH}, gRPC": lambda: list(_plain_loop(ports, batches)),
            "`Client.infer`, gRPC": partial(grpc.infer, images),
            "`Client.infer`, HTTP": partial(http.infer, images),
        }
        seconds = in_turn(rivals, rounds)
    plain = next(iter(seconds.values()))
    rows = [[name, rate(count, times), ratio(plain, times)] for name, times in seconds.items()]
    print_table("Bulk through Triton", [f"{count:,} images", "images/s", "ratio"], rows)


def whole_jobs(digits: Pixels, files: list[Path], ports: Ports, scratch: Path, count: int, rounds: int) -> None:
    """`count` files, and fifty times as many rows of an array."""
    sources = {
        f"{count:,} files": (count, filled(scratch / "files", files, count)),
        f"{50 * count:,} rows of a `.npy`": (
            50 * count,
            array_of(digits[:, 0, 2:-2, 2:-2], 50 * count, scratch / "a.npy"),
        ),
    }
    columns = []
    for images, source in sources.values():
        rivals: dict[str, Callable[[], object]] = {
            "plain loop through Triton": partial(_plain_job, ports, source),
            "`lenet score` through Triton": partial(score, source, "--model", ports.url("grpc")),
            "`lenet score` in process": partial(score, source),
        }
        seconds = in_turn(rivals, rounds, warm_up=False)
        plain = next(iter(seconds.values()))
        columns.append([f"{rate(images, times)}; {ratio(plain, times)}" for times in seconds.values()])
    print_table("The whole job", ["images/s; times the plain loop", *sources], zip(rivals, *columns, strict=True))


def where_the_time_goes(digits: Pixels, files: list[Path], ports: Ports, scratch: Path, rounds: int) -> None:
    """Each step alone, on one core."""
    cv2.setNumThreads(1)
    array = array_of(digits[:, 0, 2:-2, 2:-2], 4096, scratch / "rows.npy")
    rows, decoded = np.load(array), [decode(file) for file in files]
    with Client(threads=1) as here, Client(ports.url("grpc")) as served:
        prepare = here.reader.prepare
        (pixels,) = here.reader.batch(prepared := prepare(rows))
        outputs, chunk = here.infer(pixels), Chunk(list(map(str, range(len(rows)))), [], None)

        def write() -> None:
            answers = here.reader.decide(prepared, [outputs], here.card, here.rules)
            results.WRITERS[".csv"](iter([results.rows_of(chunk, answers)]), scratch / "rows.csv", False)

        steps: dict[str, tuple[int, Callable[[], object]]] = {
            "decode files": (len(files), lambda: [decode(file) for file in files]),
            "decode rows": (len(rows), lambda: list(open_dataset(array).chunks())),
            "normalise files": (len(files), partial(prepare, decoded)),
            "normalise rows": (len(rows), partial(prepare, rows)),
            "model": (len(rows), partial(here.infer, pixels)),
            "write": (len(rows), write),
        }
        seconds = in_turn({name: step for name, (_, step) in steps.items()}, rounds)
        each = {name: median(seconds[name]) / count for name, (count, _) in steps.items()}
        each["wire"] = median(_on_the_wire(served, ports, pixels) for _ in range(rounds)) / len(rows)
    table = [
        [step, *(f"{1e6 * each.get(f'{step} {kind}', each.get(step, 0)):.1f}" for kind in ("files", "rows"))]
        for step in ("decode", "normalise", "wire", "model", "write")
    ]
    print_table("Where the time goes", ["microseconds an image", "files", "rows of an array"], table)


def _on_the_wire(client: Client, ports: Ports, batch: Pixels) -> float:
    """The seconds of one call, less those that Triton says the model took."""
    with tritonclient.grpc.InferenceServerClient(f"{HOST}:{ports.grpc}") as plain:

        def computing() -> float:
            (model,) = plain.get_inference_statistics(shipped.MODEL_NAME).model_stats
            return float(model.inference_stats.compute_infer.ns / 1e9)

        before, started = computing(), time.perf_counter()
        client.infer(batch)
        return time.perf_counter() - started - (computing() - before)


def starting(picture: Path, rounds: int) -> None:
    def run(*command: object) -> Callable[[], object]:
        quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        return partial(subprocess.run, [sys.executable, *map(str, command)], env=quiet, capture_output=True, check=True)

    ours = run("-m", "lenet_cli", "predict", picture, "--device", "cpu")
    seconds = in_turn({"bare": run("-c", _BARE_SCRIPT, shipped.MODEL, picture), "ours": ours}, rounds)
    row = [
        "whole process, ms",
        *(f"{1000 * median(times):.0f}" for times in seconds.values()),
        ratio(seconds["ours"], seconds["bare"]),
    ]
    print_table("One picture", ["", "bare script", "`lenet predict`", "ratio of times"], [row])
