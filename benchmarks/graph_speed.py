"""The shipped graph against a plain `torch.onnx.export` of the same network, on one thread of ONNX Runtime."""

import argparse
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks.timing import in_turn, ratio
from lenet import shipped
from lenet.arrays import Pixels
from lenet.backends.embedded import open_session
from lenet.card import INPUT
from lenet_export.graphs import plain_graph
from lenet_export.parity import TOLERANCE, batches_from
from lenet_training.runs import load_run

IMAGES = 2048


def run_all(session: Any, images: Pixels, batch: int) -> None:
    for start in range(0, len(images), batch):
        session.run(None, {INPUT: images[start : start + batch]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=25)
    rounds = parser.parse_args().rounds

    run = load_run()
    graphs = {"plain": plain_graph(run).SerializeToString(), "shipped": shipped.MODEL.read_bytes()}
    sessions = {name: open_session(graph, "cpu", name, threads=1) for name, graph in graphs.items()}
    digits = np.concatenate(list(batches_from(None, run.card.input_shape)))
    images = np.resize(digits, (IMAGES, *run.card.input_shape))
    plain, tuned = (session.run(None, {INPUT: digits})[1] for session in sessions.values())
    np.testing.assert_allclose(tuned, plain, atol=TOLERANCE, rtol=0)

    print("| batch | plain, images/s | shipped, images/s | ratio (quartiles) |\n| ---: | ---: | ---: | ---: |")
    for batch in (1, 32, 128, 256, 1024):
        seconds = in_turn(
            {name: partial(run_all, session, images, batch) for name, session in sessions.items()}, rounds
        )
        rates = " | ".join(f"{IMAGES / median(times):,.0f}" for times in seconds.values())
        print(f"| {batch} | {rates} | {ratio(seconds['plain'], seconds['shipped'])} |")


if __name__ == "__main__":
    main()
