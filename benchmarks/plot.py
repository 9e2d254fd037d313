"""The races of `graphs.against_peers` as a picture."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.graphs import LIMIT, Race


def save_plot(races: list[Race], path: Path) -> None:
    threads = sorted({race.threads for race in races})
    figure = Figure(figsize=(11, 2.4 * len(threads) + 0.3), layout="constrained")
    grid = figure.subplots(len(threads), len(races) // len(threads), sharex="row", sharey=True, squeeze=False)
    for axes, race in zip(grid.flat, races, strict=True):
        names = [name for name in race.seconds if name != LIMIT][::-1]
        low, middle, high = np.quantile(
            [race.images / 1000 / np.array(race.seconds[n]) for n in names], (0.25, 0.5, 0.75), axis=1
        )
        colours = ["#2f74d0" if name.startswith("ours") else "#aab" for name in names]
        axes.barh([name.replace("`", "") for name in names], middle, xerr=[middle - low, high - middle], color=colours)
        axes.set_title(f"batch {race.batch:,}, {race.threads} {'core' if race.threads == 1 else 'cores'}", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("thousand images a second: median and quartiles", fontsize=10)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100, metadata={"Software": None})
