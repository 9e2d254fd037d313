import json
import re

import cv2
import numpy as np
import pytest
import tritonclient.grpc

from benchmarks import faults
from benchmarks.fields import dark_on_light, in_a_row
from lenet import Client, DatasetError, InputError
from lenet.datasets import open_dataset
from lenet.scoring import engines, score
from lenet_export import export
from lenet_training.runs import load_run
from tests.support import lenet, png, read_csv, write_files


@pytest.fixture(scope="module")
def amounts(sample, tmp_path_factory):
    """Pictures of 007, 12.00 and -7."""
    rng = np.random.default_rng(0)

    def row(text):
        digits = (sample[0][sample[1] == int(character)][n] for n, character in enumerate(text))
        return cv2.resize(in_a_row(digits, (3, 5), rng), None, fx=2, fy=2)

    dot = cv2.circle(np.zeros((56, 22), np.uint8), (11, 45), 3, 255, cv2.FILLED)
    minus = cv2.line(np.zeros((56, 32), np.uint8), (2, 29), (22, 28), 255, 4)
    inks = {"a.png": row("007"), "b.png": np.hstack([row("12"), dot, row("00")]), "c.png": np.hstack([minus, row("7")])}
    return write_files(tmp_path_factory.mktemp("amounts"), {n: png(dark_on_light(ink, 1)) for n, ink in inks.items()})


def test_read_prints_text_and_positions(amounts, server):
    done = lenet("read", *sorted(amounts.iterdir()), amounts / "missing.png", "--json", "--model", server.url("grpc"))
    assert done.returncode == 3
    rows = list(map(json.loads, done.stdout.splitlines()))
    assert [row["guess"] for row in rows] == ["007", "12.00", "-7", ""]
    assert list(rows[2]) == ["id", "status", "label", "guess", "confidence", "error", "reason", "characters"]
    minus, seven = rows[2]["characters"]
    assert (minus["text"], minus["box"]) == ("-", pytest.approx([6, 32, 31, 38], abs=4))
    assert seven["box"][0] >= minus["box"][2]
    assert lenet("read", amounts / "a.png", "--length", "6-4").returncode == 2


def test_read_points_a_whole_page_to_extract(amounts, digits, tmp_path):
    write_files(
        tmp_path, {f"{n}.png": png(case.picture) for n, case in enumerate(faults.cases("whole_page", digits, 4))}
    )
    notes = [lenet("read", *folder.glob("*.png")).stderr.count("lenet extract") for folder in (tmp_path, amounts)]
    assert notes == [1, 0]


def test_a_pattern_is_kept_to_by_read_and_by_score(amounts, tmp_path):
    assert lenet("read", amounts / "a.png", "--pattern", "(").returncode == 2
    assert lenet("read", amounts / "b.png", "--pattern", r"\d{2}").stdout.endswith(", pattern)\n")
    assert lenet("score", amounts, "--fields", "--pattern", r"\d{3}", "--out", tmp_path / "o.csv").returncode == 0
    assert [row["reason"] == "pattern" for row in read_csv(tmp_path / "o.csv")] == [False, True, True]


def test_predict_points_to_read(amounts):
    done = lenet("predict", amounts / "a.png")
    assert "(ok" not in done.stdout
    assert "`lenet read`" in done.stderr


def test_the_endpoint_for_files_reads_fields_too(amounts, server, client):
    tensor = tritonclient.grpc.InferInput("file", [1, 1], "BYTES")
    tensor.set_data_from_numpy(np.array([[(amounts / "b.png").read_bytes()]], object))
    with tritonclient.grpc.InferenceServerClient(f"127.0.0.1:{server.ports.grpc}") as plain:
        reply = plain.infer("lenet5_field_image", [tensor])
    assert reply.as_numpy("guess").item() == b"12.00"
    boxes = [tuple(character["box"]) for character in json.loads(reply.as_numpy("characters").item())]
    assert boxes == [character.box for character in client.read(amounts / "b.png").characters]


def test_score_keeps_labels_as_text_and_the_report_draws_the_characters(amounts, tmp_path):
    (tmp_path / "l.csv").write_text("file,label\na.png,007\nb.png,12.00\nc.png,<b>7\n")
    files = ["--out", tmp_path / "o.csv", "--summary", tmp_path / "s.json", "--report", tmp_path / "r.html"]
    done = lenet("score", amounts, "--fields", "--labels", tmp_path / "l.csv", *files)
    assert done.returncode == 0, done.stderr
    rows = read_csv(tmp_path / "o.csv")
    assert [(row["guess"], row["truth"]) for row in rows] == [("007", "007"), ("12.00", "12.00"), ("-7", "<b>7")]
    assert [character["text"] for character in json.loads(rows[1]["characters"])] == list("12.00")
    assert json.loads((tmp_path / "s.json").read_text())["accuracy"] == pytest.approx(2 / 3)
    page = (tmp_path / "r.html").read_text()
    mistakes = page[page.index("Mistakes (1)") :].split("<h2>")[0]
    assert re.findall(r"<rect .*?<text[^>]*>(.)</text>", mistakes, re.DOTALL) == ["-", "7"]
    assert "&lt;b&gt;7" in mistakes


@pytest.mark.parametrize(("labels", "accuracy"), [(("007", "1200", "7"), 1), (("7", "1200", "-7"), 1 / 3)])
def test_marks_are_compared_only_if_the_labels_have_them(client, amounts, tmp_path, labels, accuracy):
    (tmp_path / "l.csv").write_text("".join(f"{name}.png,{label}\n" for name, label in zip("abc", labels, strict=True)))
    summary = score(client.for_fields(), open_dataset(amounts, tmp_path / "l.csv", fields=True), tmp_path / "o.parquet")
    assert summary["accuracy"] == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("table", "truths"),
    [
        ("file;label\na.png;'007\nb.png;12,00\nc.png;\u22127\n", ["007", "12,00", "-7"]),
        ('file,label\na.png,="007"\nb.png,"12,00"\nc.png,1e5\n', ["007", "12,00", "1e5"]),
        ("file,label\na.png,007\nb.png,12,00\nc.png,7\n", "line 3 .* in quotes"),
        ("a.png,007\nb.png,12,00\nc.png,7\n", "line 2 .* in quotes"),
    ],
)
def test_labels_of_fields_as_spreadsheets_save_them(amounts, tmp_path, table, truths):
    (tmp_path / "l.csv").write_text(table, encoding="utf-8")
    if isinstance(truths, str):
        with pytest.raises(DatasetError, match=truths):
            open_dataset(amounts, tmp_path / "l.csv", fields=True)
    else:
        assert next(open_dataset(amounts, tmp_path / "l.csv", fields=True).chunks()).truths == truths


def test_a_job_does_not_go_on_with_another_length(client, amounts, tmp_path):
    def then_stop(*arguments):
        yield from engines.local(*arguments)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        score(client.for_fields(3), open_dataset(amounts), tmp_path / "o.jsonl", engine=then_stop)
    with pytest.raises(InputError, match="length changed"):
        score(client.for_fields(), open_dataset(amounts), tmp_path / "o.jsonl")
    score(client.for_fields(3), open_dataset(amounts), tmp_path / "o.jsonl")
    guesses = [json.loads(line)["guess"] for line in (tmp_path / "o.jsonl").read_text().splitlines()]
    assert [sum(map(str.isdigit, guess)) for guess in guesses] == [3, 3, 3]


def test_fine_tuning_on_fields_learns_a_new_hand_and_keeps_the_marks(numbers, amounts, tmp_path):
    """The hand is very narrow, and its labels have no marks."""

    def picture(row):
        return png(dark_on_light(cv2.resize(row, None, fx=0.4, fy=1, interpolation=cv2.INTER_AREA), 2))

    table = "file,label\n" + "".join(f"{n}.png,{text}\n" for n, text in enumerate(numbers[1]))
    files = {f"{n}.png": picture(row) for n, row in enumerate(numbers[0])}
    data = write_files(tmp_path / "data", files | {"labels.csv": table.encode()})
    done = lenet("train", "--recipe", "fine-tune", "--data", data, "--out", tmp_path / "run", "--passes", 8)
    assert done.returncode == 0, done.stderr
    assert "real before" in done.stdout
    run = load_run(tmp_path / "run")
    assert run.record["start"] == load_run("field").card.fingerprint
    export(run, tmp_path / "tuned.onnx")
    with Client() as before, Client(tmp_path / "tuned.onnx") as after:
        right = [
            sum(r.guess == t for r, t in zip(c.read_many(files.values()), numbers[1], strict=True))
            for c in (before, after)
        ]
        assert right[1] > right[0]
        assert [reading.guess for reading in after.read_many(sorted(amounts.iterdir()))] == ["007", "12.00", "-7"]
