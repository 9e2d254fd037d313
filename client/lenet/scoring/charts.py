"""The numbers behind the report's charts."""

from dataclasses import dataclass

import numpy as np

from lenet.scoring.summary import LEVELS, Tally


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x_title: str
    y_title: str
    y_top: float
    points: list[tuple[float, float]]  # x from 0 to 1
    marked: list[tuple[float, float, str]]
    diagonal: bool = False


def _round_up(value: float) -> float:
    return next(top for top in (0.004, 0.01, 0.02, 0.04, 0.1, 0.2, 0.4, 1.0) if value <= top)


def charts(tally: Tally, min_confidence: float) -> list[Chart]:
    line = min(int(min_confidence * LEVELS), LEVELS - 1)
    at_least = tally.guessed[::-1].cumsum()[::-1] / tally.cells.total()
    found = [
        Chart(
            "Coverage against confidence",
            "The share of images at least this sure: the most that would be ok with that --min-confidence.",
            "least confidence",
            "share of images",
            1.0,
            [(level / LEVELS, share) for level, share in enumerate(at_least.tolist())],
            [(min_confidence, at_least[line], f"this job: {min_confidence:g}")],
        )
    ]
    if not tally.labelled.any():
        return found

    kept, right = (counts[::-1].cumsum()[::-1] for counts in (tally.labelled, tally.right))
    coverage = kept / sum(n for cell, n in tally.cells.items() if cell.truth)
    errors = 1 - right / np.maximum(kept, 1)
    curve = list(dict.fromkeys(zip(coverage[kept > 0].tolist(), errors[kept > 0].tolist(), strict=True)))
    found.append(
        Chart(
            "Error against coverage",
            "Accepting guesses from the surest down: how many of them are wrong. The dot is this job's threshold.",
            "share of images accepted",
            "wrong among them",
            _round_up(max(error for _, error in curve)),
            curve,
            [(coverage[line], errors[line], f"this job: {min_confidence:g}")] if kept[line] else [],
        )
    )
    counts, hits, stated = (
        values.reshape(10, -1).sum(axis=1)
        for values in (tally.labelled, tally.right, tally.labelled * (np.arange(LEVELS) + 0.5) / LEVELS)
    )
    bins = [(sure / n, hit / n, f"{n:,} images") for n, hit, sure in zip(counts, hits, stated, strict=True) if n]
    caption = "In ten bins of confidence. On the diagonal, a confidence of 80% is right 80% of the time."
    return [*found, Chart("Calibration", caption, "confidence", "share right", 1.0, [b[:2] for b in bins], bins, True)]


def confusion(tally: Tally) -> tuple[list[str], dict[str, list[int]]]:
    """The guesses, the empty one last, and for each label how often it got each of them."""
    cells = {cell: n for cell, n in tally.cells.items() if cell.truth}
    guesses = sorted({cell.guess for cell in cells}, key=lambda guess: (not guess, guess))
    rows = {truth: [0] * len(guesses) for truth in sorted({cell.truth for cell in cells})}
    for cell, n in cells.items():
        rows[cell.truth][guesses.index(cell.guess)] += n
    return guesses, rows
