import csv
import io
import json
import os
import shutil
import stat
import tarfile
import zipfile

import numpy as np
import pytest
from PIL import Image

from lenet import Client, DatasetError, InputError
from lenet.datasets import open_dataset
from lenet.datasets.base import Opening
from lenet.files.images import decode
from lenet.review import download, table
from lenet.review.log import LOG, Kind
from lenet.review.pictures import Pictures
from lenet.review.results import Results
from lenet.review.review import Review
from lenet.review.spot_check import Estimate
from lenet.review.table import read_results
from lenet.scoring import extract, score
from tests import forms
from tests.support import assert_one_line_error, lenet, png, read_csv, write_files

FORMATS = ("csv", "xlsx", "jsonl", "parquet")


def opened(path, **options):
    return Review(Results(path, **options))


def answer(review, name, text, kind=Kind.TEXT):
    number = review.results.table["id"].to_pylist().index(name)
    review.answer(number, kind, text, review.revisions[number])


def theirs(review):
    return {row["id"]: row["label"] for row in review.corrected().to_pylist() if row["answered_by"] == "person"}


def rescored(source, out):
    with Client(min_confidence=1) as client:
        score(client, open_dataset(source), out, overwrite=True)
    return opened(out)


@pytest.mark.parametrize("given", FORMATS)
def test_every_format_is_read_and_written_with_the_persons_answers_apart(jobs, given):
    review = opened(jobs / f"digits.{given}")
    assert review.results.table.equals(read_results(jobs / "digits.parquet"))
    assert not review.notes
    guesses = {row["id"]: row["guess"] for row in read_results(jobs / "digits.parquet").to_pylist()}
    answer(review, " 007.png", "=A1")
    answer(review, "=1+1.png", "", Kind.ILLEGIBLE)
    answer(review, "3.png", "", Kind.BLANK)
    for wanted in FORMATS:
        download.save(opened(jobs / f"digits.{given}"), out := jobs / f"corrected.{wanted}")
        rows = {row["id"]: row for row in read_results(out).to_pylist()}
        keys = "status", "label", "guess", "reason", "answered_by"
        assert [[rows[name][key] for key in keys] for name in (" 007.png", "=1+1.png", "3.png", "4.png")] == [
            ["ok", "=A1", guesses[" 007.png"], "", "person"],
            ["rejected", "", guesses["=1+1.png"], "illegible", "person"],
            ["blank", "", guesses["3.png"], "empty", "person"],
            ["review", "", guesses["4.png"], "unsure", "model"],
        ]
    assert read_csv(jobs / "corrected.csv")[0]["label"] == "'=A1"
    assert b"<f>" not in zipfile.ZipFile(io.BytesIO((jobs / "corrected.xlsx").read_bytes())).read(
        "xl/worksheets/sheet1.xml"
    )


def test_rows_of_pages_are_the_same_from_a_workbook_and_survive_each_format(jobs):
    assert read_results(jobs / "marks.xlsx").equals(read_results(jobs / "marks.csv"))
    review = opened(jobs / "marks.xlsx")
    assert review.notes == ["Could not be read, or lack the table or form that was looked for: torn.pdf"]
    for wanted in ("csv", "jsonl", "parquet"):
        download.save(review, out := jobs / f"corrected.{wanted}")
        assert read_results(out).drop_columns("answered_by").equals(review.results.table)


def test_a_table_that_a_spreadsheet_has_sorted_and_saved_is_the_same(jobs):
    clean, rows = opened(jobs / "marks.csv").results.table, read_csv(jobs / "marks.csv")
    with (jobs / "marks.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, [*rows[0], "remark"], delimiter=";")
        file.write("Marks of the spring term\r\n  \r\n")
        writer.writerow({name: name.title() for name in writer.fieldnames})
        writer.writerows(row | {"confidence": row["confidence"].replace(".", ",")} for row in [*rows[-2::-1], rows[-1]])
    review = opened(jobs / "marks.csv")
    assert review.results.table.drop_columns("remark").equals(clean)
    assert "was changed after it was written" in review.notes[-1]


def test_what_is_not_a_result_is_refused_by_its_cause(jobs, monkeypatch):
    (jobs / "other.csv").write_text("file,label\na.png,1\n")
    (jobs / "odd.csv").write_text((jobs / "digits.csv").read_text().replace("review", "fine"))
    (jobs / "cut.jsonl").write_bytes((jobs / "digits.jsonl").read_bytes()[:-30])
    shutil.copy(jobs / "marks.xlsx", jobs / "alone.xlsx")
    causes = {"other.csv": "needs one column id", "odd.csv": "status 'fine'", "cut.jsonl": "is not what"}
    for name, cause in (causes | {"alone.xlsx": "needs the folder", "digits": "not a file of results"}).items():
        with pytest.raises(InputError, match=cause):
            opened(jobs / name)
    monkeypatch.setattr(table, "MOST_ROWS", 11)
    for suffix in FORMATS:
        with pytest.raises(InputError, match="over 11 rows"):
            opened(jobs / f"digits.{suffix}")


def test_corrections_follow_their_pictures_when_the_results_are_written_again(jobs, sample):
    review, folder = opened(jobs / "digits.csv"), jobs / "digits"
    for name in ("3.png", "4.png", "5.png"):
        answer(review, name, name[0] * 2)
    answer(review, "6.png", "undone")
    review.undo()
    replaced = (folder / "3.png").read_bytes()
    (folder / "4.png").rename(folder / "renamed.png")
    write_files(folder, {"3.png": png(sample[0][90]), "4.png": png(sample[0][91]), "0.png": png(sample[0][92])})

    review = rescored(folder, jobs / "digits.csv")
    assert theirs(review) == {"renamed.png": "44", "5.png": "55"}
    assert "do not hold: 1, such as one of 3.png" in review.notes[0]
    (folder / "3.png").write_bytes(replaced)
    assert theirs(rescored(folder, jobs / "digits.csv"))["3.png"] == "33"


def test_rows_of_an_array_are_known_by_their_pixels(jobs, sample):
    answer(opened(jobs / "array.csv"), "2", "9")
    np.save(jobs / "digits.npy", sample[0][1:13])
    with pytest.raises(DatasetError, match=r"digits\.npy has changed since"):
        opened(jobs / "array.csv")
    assert theirs(rescored(jobs / "digits.npy", jobs / "array.csv")) == {"1": "9"}


def test_a_correction_stays_with_its_place_on_the_page_whatever_that_is_called(client, jobs):
    answer(opened(jobs / "forms.xlsx"), "a.png#page=1&field=second", "8")
    swapped = forms.FIELDS.replace("first", "x").replace("second", "first").replace("fields.x", "fields.second")
    extract(client, jobs / "forms", jobs / "forms.xlsx", template=forms.template_in(jobs, swapped), overwrite=True)
    assert theirs(opened(jobs / "forms.xlsx")) == {"a.png#page=1&field=first": "8"}


def test_files_that_have_gone_or_changed_are_named_and_keep_their_corrections(jobs, sample):
    answer(opened(jobs / "digits.csv"), "3.png", "8")
    (jobs / "digits/3.png").unlink()
    (jobs / "digits/4.png").write_bytes(png(np.pad(sample[0][0], 9)))
    os.utime(jobs / "digits/5.png", (0, 0))
    review = opened(jobs / "digits.csv")
    assert [note.rpartition(": ")[2] for note in review.notes] == ["3.png", "4.png", "5.png"]
    assert (review.left, theirs(review)) == (10, {"3.png": "8"})
    with pytest.raises(InputError, match="no picture"):
        answer(review, "4.png", "1")
    with pytest.raises(InputError, match=r"4\.png has changed"):
        Pictures(review.results).crop(review.results.by_name["4.png"])


def test_a_source_or_template_that_has_moved_is_named_and_then_remembered(jobs):
    (jobs / "pages").rename(jobs / "elsewhere")
    (jobs / "columns.toml").rename(jobs / "rules.toml")
    command = "review", jobs / "marks.csv", "--out", jobs / "corrected.csv"
    assert_one_line_error(lenet(*command), "columns.toml, which is not there", "--template")
    with pytest.raises(DatasetError, match=r"pages, which is not there; give its place with --source"):
        opened(jobs / "marks.csv", template=jobs / "rules.toml")
    with pytest.raises(InputError, match="holds none of the images"):
        opened(jobs / "marks.csv", template=jobs / "rules.toml", opening=Opening((jobs / "digits",)))
    done = lenet(*command, "--source", jobs / "elsewhere", "--template", jobs / "rules.toml")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (0, "0 answered, 6 left")
    assert opened(jobs / "marks.csv").left == 6


def test_results_of_0_2_0_are_reviewed_by_giving_their_source(jobs):
    (old := jobs / "old.csv").write_text(
        'id,status,label,guess,confidence,error\n"\'=1+1.png","review","","7",0.6,""\n3.png,ok,0,0,0.99,\n'
    )
    with pytest.raises(InputError, match="give them with --source"):
        opened(old)
    review = opened(old, opening=Opening((jobs / "digits",)))
    assert (review.left, review.results.row(0)["reason"]) == (1, "unsure")
    answer(review, "=1+1.png", "1")
    assert theirs(opened(old)) == {"=1+1.png": "1"}
    other = write_files(jobs / "other", {"=1+1.png": (jobs / "digits/3.png").read_bytes()})
    assert theirs(opened(old, opening=Opening((other,)))) == {}


@pytest.mark.parametrize("kind", ["zip", "tar.gz", "npz", "glob", "emnist"])
def test_each_kind_of_source_shows_its_own_picture(sample, tmp_path, kind):
    digits, source = sample[0][:5], tmp_path / f"source.{kind}"
    folder = write_files(tmp_path / "files", {f"{n}.png": png(digit) for n, digit in enumerate(digits)})
    options = {"npz": {"split": "test"}, "emnist": {"transposed": True}}.get(kind, {})
    if kind == "npz":
        np.savez(source, x_train=digits[::-1], x_test=digits)
    elif kind == "emnist":
        np.save(source := tmp_path / "source.npy", digits.swapaxes(1, 2))
    elif kind == "glob":
        source = folder / "*.png"
    else:
        shutil.make_archive(tmp_path / "source", {"zip": "zip", "tar.gz": "gztar"}[kind], folder)
    with Client() as client:
        score(client, open_dataset(source, **options), tmp_path / "out.csv")
    results = Results(tmp_path / "out.csv")
    for name in results.images:
        np.testing.assert_array_equal(decode(results.source[name]), digits[int(name[0])])


def test_two_images_of_one_name_are_not_taken_for_each_other(client, sample, tmp_path):
    with tarfile.open(tmp_path / "twice.tar", "w") as archive:
        for digit in sample[0][:2]:
            (tmp_path / "a.png").write_bytes(png(digit))
            archive.add(tmp_path / "a.png", "a.png")
    score(client, open_dataset(tmp_path / "twice.tar"), tmp_path / "out.csv")
    with pytest.raises(InputError, match="several images called"):
        Pictures(Results(tmp_path / "out.csv")).crop(0)


def test_a_line_cut_short_or_damaged_costs_no_other(jobs):
    review, log = opened(jobs / "digits.csv"), jobs / "digits.csv.review" / LOG
    answer(review, "3.png", "3")
    line = log.read_bytes()
    log.write_bytes(line + line[:50])
    answer(review := opened(jobs / "digits.csv"), "4.png", "4")
    assert not opened(jobs / "digits.csv").notes
    log.write_bytes(b'{"format": 1, "kind": []}\n\xff\n' + log.read_bytes())
    review = opened(jobs / "digits.csv")
    assert theirs(review) == {"3.png": "3", "4.png": "4"}
    assert "passed over: 2, from line 1" in review.notes[0]
    log.write_text(json.dumps(json.loads(line) | {"format": 2}) + "\n")
    with pytest.raises(InputError, match="newer format"):
        opened(jobs / "digits.csv")


def test_undo_goes_back_through_a_restart_to_the_answer_before(jobs):
    review = opened(jobs / "digits.csv")
    for name, text in (("3.png", "1"), ("4.png", "2"), ("3.png", "5")):
        answer(review, name, text)
    for left in ({"3.png": "1", "4.png": "2"}, {"3.png": "1"}, {}):
        opened(jobs / "digits.csv").undo()
        assert theirs(opened(jobs / "digits.csv")) == left
    with pytest.raises(InputError, match="nothing to undo"):
        opened(jobs / "digits.csv").undo()


def test_what_is_kept_beside_private_results_is_private_and_is_never_scored(client, jobs):
    (out := jobs / "digits" / "out.csv").touch(0o600)
    score(client, open_dataset(jobs / "digits"), out, overwrite=True)
    assert stat.S_IMODE((jobs / "digits/out.csv.review").stat().st_mode) == 0o700
    Image.new("L", (9, 9)).save(jobs / "digits/out.csv.review/curves.png")
    assert open_dataset(jobs / "digits").count == 12
    download.save(opened(out), jobs / "corrected.csv")
    assert stat.S_IMODE((jobs / "corrected.csv").stat().st_mode) == 0o600
    with pytest.raises(InputError, match="what is being read"):
        download.save(opened(out), out, overwrite=True)


def test_only_a_random_sample_counts_in_the_spot_check(jobs):
    review = opened(jobs / "accepted.csv")
    first, second, *_, picked = review.to_spot_check(12)
    assert [first, second] == opened(jobs / "accepted.csv").to_spot_check(2)
    review.answer(picked, Kind.BLANK, "", 0)
    assert review.estimate().checked == 0
    review.answer(first, Kind.TEXT, review.results.row(first)["label"], 0)
    review.answer(second, Kind.TEXT, "x", 0)
    assert (review.estimate().checked, review.estimate().wrong) == (2, 1)


@pytest.mark.parametrize(("wrong", "count", "least", "most"), [(0, 100, 0, 0.0370), (10, 100, 0.0552, 0.1744)])
def test_the_interval_is_wilsons(wrong, count, least, most):
    estimate = Estimate.of([True] * wrong + [False] * (count - wrong), 0)
    assert (estimate.least, estimate.most) == pytest.approx((least, most), abs=1e-4)


def test_answers_are_held_to_the_jobs_length_and_classes(client, clear_numbers, jobs):
    folder = write_files(jobs / "numbers", {"a.png": png(clear_numbers[0][0])})
    score(client.for_fields(5, r"[\d.]+"), open_dataset(folder, fields=True), jobs / "numbers.csv")
    numbers, digits = opened(jobs / "numbers.csv"), opened(jobs / "digits.csv")
    assert [len(numbers.faults(0, Kind.TEXT, text)) for text in ("123.45", "1234", "12-345", "1 2")] == [0, 1, 1, 2]
    assert [len(digits.faults(0, Kind.TEXT, text)) for text in ("7", "77")] == [0, 1]


def test_pages_are_found_in_files_folders_and_archives_with_any_name(client, sample, tmp_path):
    pages = [Image.fromarray(np.full((40 + n, 40), 200, np.uint8)) for n in range(5)]
    (folder := tmp_path / "a [1]").mkdir()
    pages[0].save(folder / "two.tif", save_all=True, append_images=[pages[1]])
    pages[2].save(folder / os.fsdecode(b"caf\xe9.png"))
    pages[3].save(tmp_path / "lone.png")
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.writestr("packed.png", png(np.asarray(pages[4])))
    extract(client, [folder, tmp_path / "lone.png", tmp_path / "more.zip"], tmp_path / "out.csv")
    results = Results(tmp_path / "out.csv")
    assert [len(decode(results.source[name])) for name in results.images] == [42, 40, 41, 43, 44]
    (tmp_path / "lone.png").unlink()
    assert Results(tmp_path / "out.csv").notes[-1].endswith("not for review: lone.png#page=1")


def test_what_is_no_number_is_doubtful_only_among_numbers(client, sample, tmp_path):
    rows = [["Name", "Mark"], ["Ash", "20"], ["Elm", "away"], ["Oak", "34"], ["Yew", "57"]]
    (tmp_path / "a.png").write_bytes(png(forms.table(forms.clear_digits(client, sample), rows)))
    extract(client, tmp_path / "a.png", tmp_path / "out.csv")
    review = opened(tmp_path / "out.csv")
    assert list(review.results.statuses).count("rejected") == 7
    assert review.open_after(-1, 10) == [5]


def test_a_download_that_is_reviewed_again_keeps_its_persons_answers(jobs):
    answer(review := opened(jobs / "digits.csv"), "3.png", "8")
    answer(review, "4.png", "", Kind.ILLEGIBLE)
    download.save(review, jobs / "again.csv")
    again = opened(jobs / "again.csv", opening=Opening((jobs / "digits",)))
    assert (again.left, again.to_spot_check(5), theirs(again)) == (10, [], {"3.png": "8", "4.png": ""})
