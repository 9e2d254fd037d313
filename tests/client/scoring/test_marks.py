"""Where labels have no marks, the exact figures stand beside those that forgive them."""

import json
import re

import cv2
import numpy as np
import pytest
from python_calamine import CalamineWorkbook

from benchmarks.fields import dark_on_light, in_a_row
from tests.support import lenet, png, write_files


@pytest.fixture
def scored(sample, tmp_path):
    """Scores pictures of 007 and -7 against two labels."""
    zero, seven = (sample[0][sample[1] == digit] for digit in (0, 7))
    padded, alone = (
        cv2.resize(in_a_row(digits, (3, 5), np.random.default_rng(0)), None, fx=2, fy=2)
        for digits in ([zero[0], zero[1], seven[2]], [seven[0]])
    )
    minus = cv2.line(np.zeros((56, 32), np.uint8), (2, 29), (22, 28), 255, 4)
    inks = {"a.png": padded, "b.png": np.hstack([minus, alone])}
    folder = write_files(tmp_path / "in", {name: png(dark_on_light(ink, 1)) for name, ink in inks.items()})

    def run(first, second):
        (tmp_path / "l.csv").write_text(f"file,label\na.png,{first}\nb.png,{second}\n")
        files = ["--out", "o.xlsx", "--summary", "s.json", "--report", "r.html"]
        done = lenet("score", folder, "--fields", "--labels", "l.csv", "--min-confidence", 0, *files, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout, json.loads((tmp_path / "s.json").read_text()), (tmp_path / "r.html").read_text()

    return run


def test_a_minus_that_the_label_lacks_counts_in_the_exact_figures(scored, tmp_path):
    terminal, figures, page = scored("007", "7")
    rows = CalamineWorkbook.from_path(tmp_path / "o.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[rows[0].index("label")] for row in rows[1:]] == ["007", "-7"]
    assert (figures["accuracy"], figures["accepted_error"]) == (1, 0)
    assert (figures["exact_accuracy"], figures["exact_accepted_error"]) == (0.5, 0.5)
    assert "100.00% of all guesses in their digits, 50.00% exactly" in terminal
    assert "0.00% of those wrong in their digits, 50.00% counting marks" in terminal
    tiles = dict(re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", page))
    assert [tiles[name] for name in ("digits right", "exactly right", "not exact among ok")] == [
        "100.00%",
        "50.00%",
        "50.00%",
    ]
    assert "b.png" in page[page.index("Right but for a mark (1)") :].split("<h2>")[0]


def test_where_labels_have_marks_there_is_one_figure_and_it_is_exact(scored):
    terminal, figures, page = scored("0.07", "-7")
    assert (figures["accuracy"], "exact_accuracy" in figures) == (0.5, False)
    assert "exact" not in terminal
    assert "exactly right" not in page
