"""Sending the same bytes through every backend, and comparing each with the run's network in float64."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from lenet import Client, shipped
from lenet.arrays import Outputs, Pixels
from lenet.card import DISTANCES
from lenet.datasets import open_dataset
from lenet.datasets.prepared import prepared_chunks
from lenet.errors import DatasetError, DeviceError, LenetError
from lenet.progress import Progress, silent
from lenet_export import runners
from lenet_export.graphs import OUTPUTS
from lenet_export.stages import first_divergence
from lenet_training.runs import Run

# In every output. Float32 rounding stays several times below it on distances of up to a few hundred.
TOLERANCE = 1e-3
_WITNESSES = 32


@dataclass
class Comparison:
    backend: str
    device: str = ""
    images: int = 0
    difference: float = 0.0  # the largest, in any output
    class_changes: int = 0  # counted only where the best two distances are over twice the tolerance apart
    fault: str = ""  # why this backend fails
    not_run: str = ""  # why this machine lacks it, which is no failure


def probes(input_shape: Sequence[int]) -> Pixels:
    """Inputs that digits are not: black, white and noise reach the weights that only see MNIST's empty margin."""
    noise = np.random.default_rng(0).integers(0, 256, (6, *input_shape), np.uint8)
    return np.concatenate([np.zeros_like(noise[:1]), np.full_like(noise[:1], 255), noise])


def batches_from(data: Path | None, input_shape: Sequence[int], progress: Progress = silent) -> Iterator[Pixels]:
    """A dataset, normalised; by default the bundled digits and the probes. A batch of one comes first, since a
    graph whose batch axis is frozen passes at one size.
    """
    dataset, done = open_dataset(data or shipped.MNIST_SAMPLE, usual_split="test"), 0
    with closing(prepared_chunks(dataset)) as chunks:
        for chunk, prepared in chunks:
            yield from filter(len, np.split(prepared.pixels[prepared.has_character], [0 if done else 1]))
            done += len(chunk)
            progress("verifying", done, dataset.count)
    if data is None:
        yield probes(input_shape)


class _Trial:
    """One backend, and how it has compared so far."""

    def __init__(self, backend: str, start: Callable[[], runners.Runner]) -> None:
        self.result = Comparison(backend)
        self._runner: runners.Runner | None = None
        self._worst: Pixels | None = None
        try:
            self._runner = start()
            self.result.device = self._runner.device
        except DeviceError as error:
            self.result.not_run = str(error).split(";")[0]
        except LenetError as error:
            self.result.fault = str(error)

    def add(self, batch: Pixels, expected: Outputs) -> None:
        result, runner = self.result, self._runner
        if runner is None or result.fault:
            return
        if runner.most_images is not None and not len(batch := batch[: runner.most_images - result.images]):
            return
        try:
            outputs = runner.run(batch)
        except LenetError as error:
            result.fault = str(error)
            return
        expected = {name: values[: len(batch)] for name, values in expected.items()}
        if any(name not in outputs or outputs[name].shape != expected[name].shape for name in OUTPUTS):
            result.fault = "its outputs have other names or shapes"
            return
        gaps = np.max([np.abs(outputs[name] - expected[name]).max(axis=1) for name in OUTPUTS], axis=0)
        gaps = np.nan_to_num(gaps, nan=np.inf, posinf=np.inf)
        if gaps.max() > result.difference:
            result.difference, self._worst = float(gaps.max()), batch[np.argsort(-gaps)[:_WITNESSES]]
        best_two = np.sort(expected[DISTANCES], axis=1)[:, :2]
        changed = outputs[DISTANCES].argmin(axis=1) != expected[DISTANCES].argmin(axis=1)
        result.class_changes += int((changed & (best_two[:, 1] - best_two[:, 0] > 2 * TOLERANCE)).sum())
        result.images += len(batch)

    def conclude(self, run: Run) -> Comparison:
        result, runner = self.result, self._runner
        if runner is None or result.fault:
            return result
        faults = []
        if result.difference > TOLERANCE or result.class_changes:
            faults.append("NaN or infinity" if np.isinf(result.difference) else f"differs by over {TOLERANCE:g}")
            if runner.graph is not None and self._worst is not None:
                stage = first_divergence(runner.graph, run, self._worst)
                faults += [f"first diverges at {stage}"] if stage else []
        if runner.card not in (None, run.card):
            assert runner.card is not None
            same = runner.card.fingerprint == run.card.fingerprint
            faults.append("its card was edited" if same else f"it is model {runner.card.fingerprint}")
        result.fault = "; ".join(faults)
        return result


def compare(
    run: Run, backends: Mapping[str, Callable[[], runners.Runner]], batches: Iterable[Pixels]
) -> list[Comparison]:
    reference = runners.pytorch(run, "cpu", torch.float64)
    trials = [_Trial(name, start) for name, start in backends.items()]
    count = 0
    for batch in batches:
        expected = reference.run(batch)
        for trial in trials:
            trial.add(batch, expected)
        count += len(batch)
    if not count:
        raise DatasetError("every image is blank or unreadable, so nothing was compared")
    return [trial.conclude(run) for trial in trials]


def verify(
    run: Run,
    graph: onnx.ModelProto,
    targets: Sequence[str] = (),
    data: Path | None = None,
    progress: Progress = silent,
    **options: Any,
) -> list[Comparison]:
    """Compare `run` in PyTorch, `graph` in ONNX's evaluator and ONNX Runtime, and each target, file or URL.

    `options` are passed to each target's `Client`.
    """
    with ExitStack() as clients:

        def connect(target: str) -> runners.Runner:
            return runners.through_client(clients.enter_context(Client(target, **options)), target)

        backends: dict[str, Callable[[], runners.Runner]] = {
            "PyTorch": partial(runners.pytorch, run, "cpu"),
            "PyTorch, CUDA": partial(runners.pytorch, run, "cuda"),
            "ONNX reference evaluator": partial(runners.onnx_reference, graph),
            "ONNX Runtime": partial(runners.onnx_runtime, graph, "cpu"),
            "ONNX Runtime, CUDA": partial(runners.onnx_runtime, graph, "cuda"),
            **{target: partial(connect, target) for target in targets},
        }
        return compare(run, backends, batches_from(data, run.card.input_shape, progress))
