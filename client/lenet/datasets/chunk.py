"""The unit in which every dataset is read, so that none has to fit in memory."""

from dataclasses import dataclass

from lenet.arrays import Pixels


@dataclass(frozen=True)
class Chunk:
    ids: list[str]
    images: Pixels  # [N, H, W]
    truths: list[str] | None
