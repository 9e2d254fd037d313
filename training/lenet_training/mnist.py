"""MNIST (LeCun, Cortes and Burges; CC BY-SA 3.0), downloaded once to the user's cache."""

import gzip
import http.client
import os
import urllib.request
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import pooch

from lenet.errors import DatasetError, one_line
from lenet.files.writing import cache_folder

MIRRORS = (
    "https://storage.googleapis.com/cvdf-datasets/mnist",
    "https://ossci-datasets.s3.amazonaws.com/mnist",
)
# Of each file after decompression, so that it does not matter how a mirror zipped it.
TRAINING_FILES = {
    "train-images-idx3-ubyte": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "train-labels-idx1-ubyte": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
}
_MOST_BYTES = 64 << 20  # the largest file has 47 MB
_TIMEOUT = 30


def fetch_mnist(mirrors: Sequence[str] = (), checksums: Mapping[str, str] = TRAINING_FILES) -> Path:
    """The folder with MNIST's training files. `LENET_MNIST_MIRRORS`, a list of URLs, replaces the public mirrors."""
    mirrors = mirrors or os.environ.get("LENET_MNIST_MIRRORS", "").split() or MIRRORS
    folder = cache_folder() / "mnist"
    for name, checksum in checksums.items():
        failures = []
        for mirror in mirrors:
            try:
                pooch.retrieve(f"{mirror.rstrip('/')}/{name}.gz", checksum, name, folder, downloader=_unzipping)
                break
            except (OSError, EOFError, ValueError, zlib.error, http.client.HTTPException) as error:
                failures.append(f"{mirror}: {'wrong checksum' if 'known hash' in str(error) else one_line(error)}")
        else:
            raise DatasetError(f"cannot download {name} ({'; '.join(failures)}); give MNIST's folder with --data")
    return folder


def _unzipping(url: str, target: str, _: object) -> None:
    with urllib.request.urlopen(url, timeout=_TIMEOUT) as reply, gzip.open(reply) as stream:
        Path(target).write_bytes(stream.read(_MOST_BYTES))
