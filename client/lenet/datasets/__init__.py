"""Datasets, for scoring and for training alike."""

from pathlib import Path

from lenet.datasets.chunk import Chunk
from lenet.datasets.idx import IdxDataset, find_images
from lenet.errors import DatasetError

__all__ = ["Chunk", "IdxDataset", "open_dataset"]


def open_dataset(source: Path, labels: Path | None = None, *, split: str = "t10k") -> IdxDataset:
    """An IDX images file, or the part `split` of a folder that holds MNIST. Labels are found beside the images."""
    if not source.is_dir():
        return IdxDataset(source, labels)
    # torchvision keeps the files two levels down.
    for folder in (source, source / "raw", source / "MNIST" / "raw"):
        if folder.is_dir() and (images := find_images(folder, split)):
            return IdxDataset(images, labels)
    raise DatasetError(f"{source} holds no {split}-images-idx3-ubyte; name an IDX images file")
