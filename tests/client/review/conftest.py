import shutil

import numpy as np
import pytest

from lenet import Client
from lenet.datasets import open_dataset
from lenet.scoring import extract, score
from tests import forms
from tests.support import png, write_files

COLUMNS = """
[table]
header_rows = 1
[columns.oral]
number = 1
max = 50
[columns.written]
number = 2
pattern = '\\d\\d'
[columns.total]
number = 3
[[checks]]
add = ["oral", "written"]
equals = "total"
"""


@pytest.fixture(scope="session")
def _jobs(client, sample, tmp_path_factory):
    """Results with their sources. They are copied for each test, which also shows that they can be moved together."""
    folder, clear = tmp_path_factory.mktemp("jobs"), forms.clear_digits(client, sample)
    names = ["=1+1.png", "<img src=x onerror=alert(1)>.png", " 007.png", *(f"{n}.png" for n in range(3, 12))]
    write_files(folder / "digits", {name: png(digit) for name, digit in zip(names, sample[0], strict=False)})
    np.save(folder / "digits.npy", sample[0][:12])
    with Client(min_confidence=1) as doubting:
        for suffix in ("csv", "xlsx", "jsonl", "parquet"):
            score(doubting, open_dataset(folder / "digits"), folder / f"digits.{suffix}")
        score(doubting, open_dataset(folder / "digits.npy"), folder / "array.csv")
    score(client, open_dataset(folder / "digits"), folder / "accepted.csv")

    # In the second and third rows the sum is wrong on the paper.
    rows = [["Oral", "Written", "Total"], ["20", "30", "50"], ["24", "30", "57"], ["40", "32", "75"]]
    write_files(folder / "pages", {"marks.png": png(np.rot90(forms.table(clear, rows))), "torn.pdf": b"%PDF-1"})
    (folder / "columns.toml").write_text(COLUMNS)
    for suffix in ("xlsx", "csv"):
        extract(client, folder / "pages", folder / f"marks.{suffix}", template=folder / "columns.toml")
    write_files(folder / "forms", {"a.png": png(forms.filled(clear, "X42", "  7", "X24"))})
    extract(client, folder / "forms", folder / "forms.xlsx", template=forms.template_in(folder))
    return folder.rename(folder.with_name("jobs-made"))


@pytest.fixture
def jobs(_jobs, tmp_path):
    return shutil.copytree(_jobs, tmp_path / "jobs")
