"""Single comparisons: Triton against a plain loop, real files core for core, two cores against one, and starting up."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import tritonclient.grpc

from benchmarks.doors import command
from benchmarks.inputs import Inputs
from benchmarks.timing import Seconds, in_turn, print_table, rate, ratio
from benchmarks.usual_loop import UsualLoop
from lenet import Client
from lenet.arrays import Floats, Pixels
from lenet.files.images import decode
from lenet.model import shipped
from lenet.model.preprocessing import HANDWRITING
from lenet.readers import readers_with
from lenet.vision.normalisers import in_process
from lenet.workers import held_to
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


def _plain_loop(ports: Ports, batches: Iterable[Pixels]) -> Iterator[np.ndarray]:
    with tritonclient.grpc.InferenceServerClient(f"{HOST}:{ports.grpc}") as client:
        for batch in batches:
            tensor = tritonclient.grpc.InferInput("image", batch.shape, "UINT8")
            tensor.set_data_from_numpy(batch)
            yield client.infer("plain", [tensor]).as_numpy("probabilities")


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


def core_for_core(inputs: Inputs, data: Path, rounds: int) -> None:
    sets, loop, rows = defaultdict[str, list[Path]](list), UsualLoop(data), []
    for file in inputs.characters:
        sets[f"`{file.parents[1].name}`"].append(file)
    with Client(device="cpu", threads=1) as client:
        for name, files in (sets | {"all five": inputs.characters}).items():
            rivals: dict[str, Callable[[], object]] = {
                "usual": partial(lambda files: list(map(loop.read, files)), files),
                "ours": partial(lambda files: list(client.predict_many(files)), files),
            }
            seconds = in_turn(rivals, rounds)
            rates = (rate(len(files), times) for times in seconds.values())
            rows.append([name, f"{len(files):,}", *rates, ratio(*seconds.values())])
    print_table("Real files, core for core", ["files a second", "files", "usual loop", "`predict_many`", "ratio"], rows)


def two_cores(inputs: Inputs, count: int, rounds: int) -> None:
    source, summary = inputs.folder(inputs.characters, count), inputs.scratch / "summary.json"
    words = command("score", [source], inputs.scratch, "--device", "cpu", "--summary", str(summary))
    first, second, *_ = sorted(os.sched_getaffinity(0))
    scoring: Seconds = {f"{first}": [], f"{first},{second}": []}

    def run(allowed: str) -> None:
        subprocess.run(["taskset", "-c", allowed, *words], capture_output=True, check=True)
        scoring[allowed].append(count / json.loads(summary.read_bytes())["images_per_second"])

    whole = in_turn({allowed: partial(run, allowed) for allowed in scoring}, rounds, warm_up=False)
    rows = [
        [title, *(rate(count, times) for times in seconds.values()), ratio(*seconds.values())]
        for title, seconds in {"the whole command": whole, "once they are listed": scoring}.items()
    ]
    print_table("Two cores", [f"`lenet score` on {count:,} files, a second", "one core", "two cores", "ratio"], rows)


def where_the_time_goes(files: list[Path], rounds: int) -> None:
    """On one core."""
    spent, looks = defaultdict[Path, float](float), Counter[Path]()

    def timed(finder: Path, thumbnails: Pixels) -> Floats:
        started, maps = time.perf_counter(), in_process(finder, thumbnails)
        spent[finder] += (time.perf_counter() - started) / (rounds + 1)
        looks[finder] += len(thumbnails)
        return maps

    with Client(device="cpu", threads=1) as client, held_to(1):
        prepared = client.reader.prepare(files)
        steps: dict[str, Callable[[], object]] = {
            "read and decode": lambda: [decode(file).size for file in files],
            "prepare": partial(readers_with(timed)[HANDWRITING].prepare, files),
            "LeNet-5 and the answer": lambda: list(client.answer(prepared).predictions(list(map(str, files)))),
        }
        seconds = {name: median(times) for name, times in in_turn(steps, rounds).items()}
    rest = seconds.pop("prepare") - seconds["read and decode"] - sum(spent.values())
    seconds |= {f"`{path.stem}`, {looks[path] / (rounds + 1) / len(files):.2f} looks": spent[path] for path in spent}
    seconds["grey, thumbnails and drawing"] = rest
    rows = [[name, f"{1e6 * total / len(files):.0f}"] for name, total in seconds.items()]
    print_table("Where the time goes", ["step", "microseconds a file"], rows)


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
