"""Sending the same bytes through every backend, and comparing each with the run's network in float64."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from lenet import Client
from lenet.arrays import Outputs, Pixels
from lenet.errors import DatasetError, DeviceError, LenetError
from lenet.model.card import DISTANCES, PROBABILITIES
from lenet.progress import Progress, silent
from lenet.readers import READERS
from lenet.readers.picture import best_classes
from lenet.runtime.embedded import read_model
from lenet_export import runners
from lenet_export.inputs import batches_from
from lenet_export.stages import first_divergence
from lenet_training.runs import Run

# In every output. Float32 rounding stays several times below it on distances of up to a few hundred,
# which is all that squashed units allow. Beyond _LARGE, it grows in proportion to the value.
TOLERANCE, _LARGE = 1e-3, 1000
_WITNESSES = 32


@dataclass
class Comparison:
    backend: str
    device: str = ""
    images: int = 0
    difference: float = 0.0  # the largest, in any output
    class_changes: int = 0  # counted only where the best two classes are over twice the tolerance apart
    fault: str = ""  # why this backend fails
    not_run: str = ""  # why this machine lacks it, which is no failure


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
        if any(name not in outputs or outputs[name].shape != expected[name].shape for name in expected):
            result.fault = "its outputs have other names or shapes"
            return
        apart = [np.abs(outputs[name] - exact) / np.maximum(exact / _LARGE, 1) for name, exact in expected.items()]
        gaps = np.max(apart, axis=0).reshape(len(batch), -1).max(axis=1)
        gaps = np.nan_to_num(gaps, nan=np.inf, posinf=np.inf)
        if gaps.max() > result.difference:
            result.difference, self._worst = float(gaps.max()), batch[np.argsort(-gaps)[:_WITNESSES]]
        ranked = np.sort(expected[DISTANCES] if DISTANCES in expected else -expected[PROBABILITIES])
        is_clear = ranked[..., 1] - ranked[..., 0] > 2 * TOLERANCE * np.maximum(ranked[..., 1] / _LARGE, 1)
        result.class_changes += int((is_clear & (best_classes(outputs) != best_classes(expected))).sum())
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
    split: str | None = None,
    **options: Any,
) -> list[Comparison]:
    """Compare `run` in PyTorch, `graph` in ONNX's evaluator and ONNX Runtime, and each target, file or URL.

    `options` are passed to each target's `Client`.
    """
    with ExitStack() as clients:

        def connect(target: str) -> runners.Runner:
            if run.card.preprocessing not in READERS:  # a finder, which no client takes, and which runs on the CPU
                return runners.onnx_runtime(onnx.load_from_string(read_model(Path(target))), "cpu")
            client = Client(target, fields=run.card.geometry is not None, **options)
            return runners.through_client(clients.enter_context(client), target)

        backends: dict[str, Callable[[], runners.Runner]] = {
            "PyTorch": partial(runners.pytorch, run, "cpu"),
            "PyTorch, CUDA": partial(runners.pytorch, run, "cuda"),
            "ONNX reference evaluator": partial(runners.onnx_reference, graph),
            "ONNX Runtime": partial(runners.onnx_runtime, graph, "cpu"),
            "ONNX Runtime, CUDA": partial(runners.onnx_runtime, graph, "cuda"),
            **{target: partial(connect, target) for target in targets},
        }
        return compare(run, backends, batches_from(data, run.card, progress, split))
