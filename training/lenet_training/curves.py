"""A run's learning curves as a picture."""

import io
from collections.abc import Mapping, Sequence


def curves_picture(history: Sequence[Mapping[str, float]]) -> bytes:
    """A PNG file of the training loss and the validation error after each epoch."""
    from matplotlib.figure import Figure  # slow to import, and loading a run does without
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    figure, file = Figure(figsize=(9, 3.2), layout="constrained"), io.BytesIO()
    loss, error = figure.subplots(1, 2)
    for axes, key, title in ((loss, "loss", "training loss"), (error, "validation_error", "validation error")):
        values = [figures[key] for figures in history]
        axes.plot(range(1, len(values) + 1), values, marker=".")
        axes.set(title=title, xlabel="epoch")
        axes.set_ylim(bottom=min(0, *values))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
    error.yaxis.set_major_formatter(PercentFormatter(1))
    figure.savefig(file, format="png", dpi=100, metadata={"Software": None})
    return file.getvalue()
