"""A user's labelled images as examples."""

import logging
from contextlib import closing
from dataclasses import dataclass, replace

from lenet.datasets.prepared import prepared_chunks
from lenet.errors import DatasetError
from lenet.progress import Progress
from lenet.readers import READERS
from lenet_training.examples import Examples
from lenet_training.source import Source
from lenet_training.tasks import Reading

log = logging.getLogger(__name__)

_MOST_NAMED = 10  # of the images that were left out


@dataclass(frozen=True)
class Loaded:
    examples: Examples
    unreadable: list[str]  # the cause for each
    blank: int


def load(source: Source, task: Reading, progress: Progress) -> Loaded:
    """All of it, prepared by the reader that users get. What is unlabelled, blank or unreadable is left out, and
    counted.
    """
    parts, unreadable, blank, done = [], [], 0, 0
    with closing(prepared_chunks(source.dataset, READERS[task.recipe.preprocessing])) as chunks:
        for chunk, prepared in chunks:
            truths = chunk.truths or [""] * len(chunk)
            inputs = {row: one for row, one in zip(prepared.rows.tolist(), prepared.inputs, strict=True) if truths[row]}
            part = task.examples(list(inputs.values()), [truths[row] or "" for row in inputs], source.texts)
            parts.append(replace(part, doubts=prepared.reasons[list(inputs)]))
            unreadable += [
                cause if chunk.ids[row] in cause else f"{chunk.ids[row]}: {cause}"
                for row, cause in prepared.errors.items()
            ]
            blank += sum(bool(truth) and row not in prepared.errors for row, truth in enumerate(truths)) - len(inputs)
            done += len(chunk)
            progress("reading", done, source.dataset.count)
    for cause in unreadable[:_MOST_NAMED]:
        log.warning("left out: %s", cause)
    examples = Examples.joined(parts)
    if len(unreadable) + blank > len(examples):
        raise DatasetError(
            f"of the {done:,} images of {source.dataset.source}, {len(unreadable):,} are unreadable and {blank:,} "
            f"blank" + (f"; for example, {unreadable[0]}" if unreadable else "; is the preprocessing right?")
        )
    if unreadable or blank:
        log.warning("left out in all: %d unreadable and %d blank of %d images", len(unreadable), blank, done)
    return Loaded(examples, unreadable, blank)
