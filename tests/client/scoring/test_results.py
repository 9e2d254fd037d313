import base64
import io
import json
from dataclasses import asdict
from html.parser import HTMLParser

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from lenet import InputError
from lenet.datasets import open_dataset
from lenet.model import shipped
from lenet.scoring import score
from tests.support import lenet, png, read_csv, write_files

HOSTILE = [
    "=1+1.png",
    "+7.png",
    "-7.png",
    "@a.png",
    "'a.png",
    "007",
    "a;=1.png",
    'b,"c\n.png',
    "<img src=x onerror=a()>.png",
]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data.strip())


@pytest.fixture
def mixed(sample, tmp_path):
    """A right answer, a wrong label, a blank, an unreadable file, and a right answer with no label."""
    seven = png(sample[0][0])
    files = {"a.png": seven, "b.png": seven, "c.png": png(np.zeros((30, 30), "u1")), "d.png": b"junk", "e.png": seven}
    table = b"file,label\na.png,7\nb.png,1\nc.png,1\nd.png,1\ne.png,\n"
    folder = write_files(tmp_path / "in", files | {"labels.csv": table})
    return open_dataset(folder, folder / "labels.csv")


def test_all_three_formats_hold_the_clients_rows(client, mixed, tmp_path):
    for name in ("o.csv", "o.jsonl", "o.parquet"):
        score(client, mixed, tmp_path / name)
    rows = [json.loads(line) for line in (tmp_path / "o.jsonl").read_text().splitlines()]
    assert rows == pq.read_table(tmp_path / "o.parquet").to_pylist()
    assert rows == [row | {"confidence": float(row["confidence"])} for row in read_csv(tmp_path / "o.csv")]
    assert [row["status"] for row in rows] == ["ok", "ok", "blank", "error", "ok"]
    assert rows[0] == asdict(client.predict(mixed.source / "a.png")) | {"id": "a.png", "truth": "7"}
    assert rows[3]["error"].startswith("d.png is not a picture")
    written = {f"o.{suffix}{folder}" for suffix in ("csv", "jsonl", "parquet") for folder in ("", ".review")}
    assert {path.name for path in tmp_path.iterdir()} == {"in", *written}


def test_the_summary_counts_blanks_and_errors_as_wrong_and_unlabelled_rows_as_neither(client, mixed, tmp_path):
    figures = score(client, mixed, tmp_path / "o.csv", summary=tmp_path / "s.json")
    assert figures == json.loads((tmp_path / "s.json").read_text())
    assert figures["statuses"] == {"ok": 3, "review": 0, "rejected": 0, "blank": 1, "error": 1}
    assert [figures[key] for key in ("count", "labelled", "accuracy", "coverage", "accepted_error")] == [
        5,
        4,
        1 / 4,
        3 / 5,
        1 / 2,
    ]
    assert figures["labels_from"].endswith("labels.csv")


def test_an_unreadable_image_gives_exit_status_3(mixed, tmp_path):
    done = lenet("score", mixed.source, "--labels", "none", "--out", tmp_path / "o.csv")
    assert done.returncode == 3
    assert "3 ok, 1 blank, 1 error" in done.stdout
    assert "truth" not in read_csv(tmp_path / "o.csv")[0]


def test_workers_keep_the_order(client, pile, whole_result):
    rows = read_csv(whole_result)
    assert [row["id"] for row in rows] == sorted(path.relative_to(pile).as_posix() for path in pile.glob("*/*"))
    assert [row["guess"] for row in rows[::50]] == [
        p.guess for p in client.predict_many(pile / row["id"] for row in rows[::50])
    ]


def test_names_stay_text_in_a_spreadsheet_and_in_the_report(client, tmp_path):
    dataset = open_dataset(write_files(tmp_path / "in", dict.fromkeys(HOSTILE, png(np.zeros((9, 9), "u1"))[:50])))
    score(client, dataset, tmp_path / "o.csv", html=tmp_path / "r.html")
    rows = read_csv(tmp_path / "o.csv")
    assert sorted(row["id"].removeprefix("'") for row in rows) == sorted(HOSTILE)
    assert not [cell for row in rows for cell in (row["id"], row["error"]) if cell[0] in "=+-@" or cell.isdigit()]
    assert '"a;=1.png"' in (tmp_path / "o.csv").read_text()
    page = Page(tmp_path / "r.html")
    assert set(HOSTILE) <= set(page.text)
    assert "img" not in [tag for tag, _ in page.tags]
    score(client, dataset, tmp_path / "o.parquet")
    assert pq.read_table(tmp_path / "o.parquet")["id"].to_pylist() == sorted(HOSTILE)


def test_the_report_stands_alone_and_shows_a_mistake_beside_what_the_network_saw(client, mixed, sample, tmp_path):
    score(client, mixed, tmp_path / "o.csv", html=tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert {"Confusion matrix", "Error against coverage", "Calibration", "Mistakes (1)", "Unreadable (1)"} <= set(
        page.text
    )
    assert not [tag for tag, attributes in page.tags if tag in ("script", "link") or "href" in attributes]
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert all(source.startswith("data:image/") for source in sources)
    seen = Image.open(io.BytesIO(base64.b64decode(sources[1].partition(",")[2])))
    assert np.array_equal(np.asarray(seen), np.pad(sample[0][0], 2))


def test_the_report_is_useful_without_labels(client, sample, tmp_path):
    np.save(tmp_path / "a.npy", sample[0])
    figures = score(client, open_dataset(tmp_path / "a.npy"), tmp_path / "o.csv", html=tmp_path / "r.html")
    text = Page(tmp_path / "r.html").text
    assert {"Coverage against confidence", "Answers", f"For review ({figures['statuses']['review']})"} <= set(text)
    assert "Confusion matrix" not in text


def test_nothing_is_overwritten_unless_asked_and_the_source_never(client, mixed, tmp_path):
    out = tmp_path / "o.csv"
    out.write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        score(client, mixed, out)
    assert out.read_text() == "mine"
    score(client, open_dataset(shipped.MNIST_SAMPLE), out, overwrite=True)
    assert len(read_csv(out)) == 500
    with pytest.raises(InputError, match="what is being read"):
        score(client, mixed, mixed.source / "labels.csv", overwrite=True)
    with pytest.raises(InputError, match=r"\.csv or \.jsonl"):
        score(client, mixed, tmp_path / "o.xls")
