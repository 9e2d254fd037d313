"""The graph alone, on a batch that is ready: ours against its peers, and against what the processor can do."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median

import numpy as np
import onnx
import torch

from benchmarks.peers import CLIENT, OURS, PLAIN, Peer, on_onnx_runtime, peers
from benchmarks.timing import Seconds, in_turn, print_table, rate, ratio
from lenet import Client
from lenet.arrays import Pixels
from lenet.model.card import Calibration
from lenet.runtime.embedded import open_session
from lenet.workers import cores
from lenet_export.graphs import graph_of, plain_graph, tuned_graph
from lenet_export.parity import TOLERANCE
from lenet_training.inference import values_of
from lenet_training.network import Network
from lenet_training.recipes import load_recipe
from lenet_training.runs import Run, card_for, load_run

LIMIT = "the limit"
_IMAGES, _SINGLES = 2048, 256  # in a round
_ROWS, _SIDE = 4096, 512  # of the matrices whose product gives the processor's rate
_FIELD_WIDTH = 128  # five digits


@dataclass(frozen=True)
class Race:
    batch: int
    threads: int
    images: int
    seconds: Seconds


def _in_batches(peer: Peer, images: Pixels, batch: int) -> None:
    for start in range(0, len(images), batch):
        peer(images[start : start + batch])


def _multiplying(device: str, threads: int) -> Callable[[], object]:
    """A product of _ROWS x _SIDE by _SIDE x _SIDE in ONNX Runtime."""
    left, right = np.ones((_ROWS, _SIDE), np.float32), np.ones((_SIDE, _SIDE), np.float32)
    source = f"""<ir_version: 10, opset_import: ["" : 18]>
        product (float[{_ROWS}, {_SIDE}] left) => (float[{_ROWS}, {_SIDE}] both) {{ both = MatMul(left, right) }}"""
    model = onnx.parser.parse_model(source)
    model.graph.initializer.append(onnx.numpy_helper.from_array(right, "right"))
    return partial(open_session(model.SerializeToString(), device, "a product", threads).run, None, {"left": left})


def against_peers(digits: Pixels, device: str, rounds: int, *, quick: bool) -> list[Race]:
    run, races = load_run(), []
    plain, connections = plain_graph(run).SerializeToString(), sum(layer.connections for layer in run.card.layers)
    for threads in sorted({1, cores()}) if device == "cpu" and not quick else [1]:
        with Client(device=device, threads=threads) as client:
            everyone = peers(run, plain, client, threads, slow_ones=not quick)
            running = {name: peer for name, peer in everyone.items() if peer}
            for batch in (1, 64, 1024):
                images = np.resize(digits, (_SINGLES if batch == 1 else _IMAGES, *digits.shape[1:]))
                for peer in running.values():
                    np.testing.assert_allclose(peer(images[:batch]), running[OURS](images[:batch]), atol=TOLERANCE)
                rivals: dict[str, Callable[[], object]] = {
                    name: partial(_in_batches, peer, images, batch) for name, peer in running.items()
                }
                seconds = in_turn(rivals | {LIMIT: _multiplying(device, threads)}, rounds, rest=0.05 * (threads > 1))
                seconds[LIMIT] = [t * len(images) * connections / (_ROWS * _SIDE**2) for t in seconds[LIMIT]]
                races.append(Race(batch, threads, len(images), seconds))
        own = races[-3:]

        def cell(name: str, race: Race) -> str:
            if name not in race.seconds:
                return "not run"
            return f"{rate(race.images, race.seconds[name])}; {ratio(race.seconds[PLAIN], race.seconds[name])}"

        print_table(
            f"The graph on {'one core' if threads == 1 else f'{threads} cores'}"
            if device == "cpu"
            else "The graph on the GPU",
            ["images/s; times the plain export", *(f"batch {race.batch:,}" for race in own)],
            [[name, *(cell(name, race) for race in own)] for name in (*everyone, LIMIT)],
        )
        best = max(
            median(np.divide(race.seconds[LIMIT], race.seconds[name])) for race in own for name in (OURS, CLIENT)
        )
        print(f"\nAt its best, ours reaches {best:.0%} of the limit.")
    return races


def other_graphs(digits: Pixels, device: str, rounds: int) -> None:
    exact, field = load_run(), load_run("field")
    network = Network(load_recipe("fast").layers, exact.card.labels, exact.card.preprocessing).eval()
    fast = Run(network, card_for(network, Calibration(10, 80, 0.9)), {})  # its speed does not depend on its weights
    images = np.resize(digits, (_IMAGES, *digits.shape[1:]))
    fields = np.concatenate(np.split(images[:256], _FIELD_WIDTH // images.shape[3]), axis=3)
    rows = []
    for title, run, ours, inputs, batch in (
        (f"`lenet5_field`, 16 fields of {_FIELD_WIDTH} columns", field, graph_of(field), fields, 16),
        ("the recipe `fast`, batch 64", fast, tuned_graph(fast), images, 64),
    ):
        rivals: dict[str, Callable[[], object]] = {
            name: partial(_in_batches, on_onnx_runtime(graph.SerializeToString(), device, 1), inputs, batch)
            for name, graph in {PLAIN: plain_graph(run), OURS: ours}.items()
        }
        seconds = in_turn(rivals | {LIMIT: _multiplying(device, 1)}, rounds)
        needed = len(inputs) * _multiply_adds(run, inputs[:1]) / (_ROWS * _SIDE**2)
        share = f"{needed * median(np.divide(seconds[LIMIT], seconds[OURS])):.0%}" if run is field else ""
        rates = (rate(len(inputs), seconds[name]) for name in (PLAIN, OURS))
        rows.append([title, *rates, ratio(seconds[PLAIN], seconds[OURS]), share])
    print_table("Other graphs", ["a second, on one core", "plain export", "ours", "ratio", "share of the limit"], rows)


def _multiply_adds(run: Run, image: Pixels) -> float:
    """Of the convolutions, without those by padding, which a runtime may skip."""
    counts = []

    def count(layer: torch.nn.Module, given: tuple[torch.Tensor], _: object) -> None:
        assert isinstance(layer, torch.nn.Conv2d)
        counts.append(
            layer._conv_forward(torch.ones_like(given[0]), torch.ones_like(layer.weight), None).double().sum()
        )

    network = copy.deepcopy(run.network)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.register_forward_hook(count)
    values_of(network, image)
    return float(sum(counts))


def more_cores(digits: Pixels, rounds: int) -> None:
    images = np.resize(digits, (16 * _IMAGES, *digits.shape[1:]))
    with Client(device="cpu", threads=1) as one, Client(device="cpu") as every:
        seconds = in_turn({"one": partial(one.infer, images), "all": partial(every.infer, images)}, rounds)
    row = [
        f"`Client.infer` of {len(images):,}",
        *(rate(len(images), times) for times in seconds.values()),
        ratio(*seconds.values()),
    ]
    print_table("More cores", ["images/s", "one core", f"{cores()} cores", "ratio"], [row])
