"""What tests in several folders need, other than fixtures."""

import csv
import gzip
import io
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import urllib3
from PIL import Image

from benchmarks.load import body_of
from lenet.datasets import open_dataset
from lenet.readers import READERS

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
FORMATS = ROOT / "tests" / "formats"
LENET = [sys.executable, "-m", "lenet_cli"]
prepare = READERS["handwriting"].prepare


def lenet(*arguments, **options):
    command = [*LENET, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)


def assert_one_line_error(done, *phrases):
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    last = done.stderr.splitlines()[-1]
    assert last.startswith("error: ")
    for phrase in phrases:
        assert phrase in last


def idx_bytes(array):
    return bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape) + array.astype("u1").tobytes()


def write_idx(folder, images, labels=None, split="t10k"):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{split}-images-idx3-ubyte"
    path.write_bytes(idx_bytes(images))
    if labels is not None:
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(idx_bytes(labels))
    return path


def read_idx(images):
    labels = images.with_name(images.name.replace("images-idx3", "labels-idx1"))
    pixels = np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, offset=16).reshape(-1, 28, 28)
    return pixels, np.frombuffer(gzip.decompress(labels.read_bytes()), np.uint8, offset=8)


def framed(digits):
    return np.pad(digits, ((0, 0), (2, 2), (2, 2)))[:, None]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def descendants(pid):
    children = [int(n) for task in Path(f"/proc/{pid}/task").iterdir() for n in (task / "children").read_text().split()]
    return children + [n for child in children for n in descendants(child)]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def inputs_of(images):
    """The input [N, 1, 32, 32] of a model of handwriting; black where there is none."""
    prepared = prepare(images)
    pixels = np.zeros((len(prepared), 1, 32, 32), np.uint8)
    pixels[prepared.rows] = prepared.inputs
    return pixels


def quantise(graph):
    """In place, with ONNX Runtime's own tool, which keeps the metadata."""
    from onnxruntime import quantization

    quantization.quantize_dynamic(graph, graph, weight_type=quantization.QuantType.QUInt8)


def edit_weights(graph, factor):
    """In place, leaving no other trace."""
    import onnx

    model = onnx.load(graph)
    largest = max(model.graph.initializer, key=lambda tensor: np.prod(tensor.dims))
    changed = onnx.numpy_helper.to_array(largest) * np.float32(factor)
    largest.CopyFrom(onnx.numpy_helper.from_array(changed, largest.name))
    onnx.save(model, graph)


def contents(source, *arguments, **options):
    """A dataset's ids, the network's input for each row, and its labels."""
    chunks = list(open_dataset(source, *arguments, **options).chunks())
    pixels = np.concatenate([inputs_of(chunk.images) for chunk in chunks])
    truths = None if chunks[0].truths is None else [truth for chunk in chunks for truth in chunk.truths]
    return [name for chunk in chunks for name in chunk.ids], pixels, truths


def png(digit):
    file = io.BytesIO()
    Image.fromarray(digit).save(file, "PNG")
    return file.getvalue()


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def assert_same_rows(path, other):
    """Confidences may differ in the last digit, with the size of the batch that an image was in."""
    rows, others = read_csv(path), read_csv(other)
    confidences = [[float(row.pop("confidence")) for row in table] for table in (rows, others)]
    assert rows == others
    np.testing.assert_allclose(*confidences, atol=1e-4)


def required(program):
    """The program's path. Without it a test is skipped, except in `.ci/run`, which installs it."""
    if not (path := shutil.which(program)):
        (pytest.fail if os.environ.get("LENET_SKIP_NOTHING") else pytest.skip)(f"needs {program}")
    return path


class Stopped(Exception):
    pass


def stop_after(share):
    """As `progress`, it ends training once more than that share of it is done."""

    def progress(task, done, total):
        if task == "training" and done > share * total + 1:
            raise Stopped

    return progress


def posted(server, model, files, **parameters):
    """An endpoint's status over HTTP, and its outputs by name or its error."""
    with urllib3.connection_from_url(server.url("http"), timeout=120, retries=False) as pool:
        reply = pool.urlopen("POST", f"/v2/models/{model}/infer", body_of(files, **parameters))
    found = reply.json()
    return reply.status, found.get("error") or {output["name"]: output["data"] for output in found["outputs"]}


def inferences(server):
    """How many images each model has been run on, by Triton's metrics."""
    text = urllib3.request("GET", f"http://127.0.0.1:{server.ports.metrics}/metrics").data.decode()
    counts = Counter()
    for model, count in re.findall(r'^nv_inference_count\{model="(\w+)".*\} (\d+)$', text, re.MULTILINE):
        counts[model] += int(count)
    return counts


def documented_call(model, server, folder):
    """The outputs of the shell command in docs/serving.md that calls that model, run in `folder`."""
    required("curl")
    (command,) = re.findall(rf"```sh\n([^`]*/{model}/infer[^`]*)```", (ROOT / "docs" / "serving.md").read_text())
    command = command.replace("127.0.0.1:8000", f"127.0.0.1:{server.ports.http}")
    done = subprocess.run(["sh", "-c", command], cwd=folder, capture_output=True, check=True, timeout=60)
    return {output["name"]: output["data"] for output in json.loads(done.stdout)["outputs"]}
