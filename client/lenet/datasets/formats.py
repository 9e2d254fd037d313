"""Formats that people have and that are not read, so that a refusal can name the format and a way out."""

import re
from collections.abc import Sequence
from pathlib import Path

from lenet.errors import DatasetError

_TO_NPZ = "and save its images and labels with numpy.savez"
_PYTORCH = "a PyTorch file", f"load it with torch.load, {_TO_NPZ}"
_BY_START = {
    rb"MATLAB \d": ("a MATLAB file", f"load it with scipy.io.loadmat (h5py for version 7.3), {_TO_NPZ}"),
    rb"(.{512})?\x89HDF": ("an HDF5 file", f"load it with h5py, {_TO_NPZ}"),
    rb"CDF[\x01\x02\x05]": ("a NetCDF file", f"load it with xarray, {_TO_NPZ}"),
    rb"\x80[\x02-\x05]": ("a Python pickle, which can run code", f"if you trust it, load it, {_TO_NPZ}"),
    rb"ARROW1|\xff{4}": ("an Arrow or Feather file", "write it as Parquet"),
    rb"SQLite format 3": ("an SQLite database", "export its table as CSV"),
    rb"7z\xbc\xaf": ("a 7-Zip archive", "unpack it"),
    rb"Rar!\x1a": ("a RAR archive", "unpack it"),
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", "unpack it"),
    rb"(?i)(\s|%[^\n]*\n)*@relation": ("an ARFF file", f"load it with scipy.io.arff, {_TO_NPZ}"),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)": ("a web page", "if it is a download, that failed; fetch it again"),
    rb"version https://git-lfs": ("only a Git LFS pointer", "fetch the file itself with `git lfs pull`"),
}
_BY_NAME = {r".*\.tfrecords?(-\d+-of-\d+)?": ("a TFRecord file", f"load it with TensorFlow, {_TO_NPZ}")}
_BY_MEMBER = {
    r"[^/]+/data\.pkl": _PYTORCH,
    r"(word|ppt)/.*\.xml": ("a Word or PowerPoint document", "save its pictures as images, or its table as a workbook"),
    r"Index/Document\.iwa": ("a Numbers or Pages document", "export it for Excel"),
}


def refuse_if_known(path: Path, start: bytes, members: Sequence[str] = ()) -> None:
    """`members` are the names in the file, if it is a zip."""
    found = [kind for pattern, kind in _BY_START.items() if re.match(pattern, start, re.DOTALL)]
    found += [kind for pattern, kind in _BY_NAME.items() if re.fullmatch(pattern, path.name)]
    # A zip of scans may hold such a file among them, but does not start with it.
    found += [kind for pattern, kind in _BY_MEMBER.items() if any(re.fullmatch(pattern, name) for name in members[:8])]
    if found:
        raise DatasetError("{} is {}, and is not read; {}".format(path, *found[0]))
