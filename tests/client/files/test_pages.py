import io
import tarfile
import zipfile

import numpy as np
import pytest
from PIL import Image

from lenet import InputError
from lenet.datasets import open_dataset
from lenet.files.images import Named, decode, pixels_in
from lenet.files.pages import pages_of, split_page
from tests.support import lenet

KINDS = {
    "pdf": ("PDF", {}),
    "tif": ("TIFF", {}),
    "tiff": ("TIFF", {"compression": "tiff_lzw"}),
    "btf": ("TIFF", {"big_tiff": True}),
}


def saved(pictures, kind, **options):
    first, *others = (Image.fromarray(picture) for picture in pictures)
    first.save(file := io.BytesIO(), kind, save_all=True, append_images=others, **options)
    return file.getvalue()


def pages(count):
    """Each is known by its width."""
    return [np.full((40, 50 + number), 200, np.uint8) for number in range(1, count + 1)]


def rows_of(source, *labels):
    dataset = open_dataset(source, *labels)
    rows = [row for chunk in dataset.chunks() for row in zip(chunk.ids, chunk.images, strict=True)]
    assert len(rows) == dataset.count
    return rows


@pytest.mark.parametrize("suffix", KINDS)
@pytest.mark.parametrize("holder", ["file", "folder", "zip", "tar"])
def test_each_page_is_a_row_in_order_at_its_own_size(tmp_path, suffix, holder):
    (folder := tmp_path / "folder").mkdir()
    (file := folder / f"scans.{suffix}").write_bytes(saved(pages(11), KINDS[suffix][0], **KINDS[suffix][1]))
    with zipfile.ZipFile(tmp_path / "zip", "w") as zipped, tarfile.open(tmp_path / "tar", "w:gz") as tar:
        zipped.write(file, file.name)
        tar.add(file, file.name)
    rows = rows_of(file if holder == "file" else tmp_path / holder)
    assert [split_page(name) for name, _ in rows] == [(file.name, number) for number in range(1, 12)]
    assert [(image.page, decode(image).shape[:2]) for _, image in rows] == [(n, (40, 50 + n)) for n in range(1, 12)]


def test_a_table_labels_pages_by_their_ids(tmp_path):
    (tmp_path / "scans.pdf").write_bytes(saved(pages(2), "PDF"))
    (tmp_path / "one.pdf").write_bytes(saved(pages(1), "PDF"))
    (tmp_path / "labels.csv").write_text("file,label\nscans.pdf#page=2,5\nscans.pdf#page=1,4\none.pdf,3\n")
    (chunk,) = open_dataset(tmp_path).chunks()
    assert (chunk.ids, chunk.truths) == (["one.pdf", "scans.pdf#page=1", "scans.pdf#page=2"], ["3", "4", "5"])


@pytest.mark.parametrize("kind", ["PDF", "TIFF"])
def test_predict_gives_a_line_for_each_page(tmp_path, sample, kind):
    (file := tmp_path / "scans").write_bytes(
        saved([255 - np.pad(one, 9).repeat(4, 0).repeat(4, 1) for one in sample[0][:2]], kind)
    )
    lines = [line.partition(" (")[0] for line in lenet("predict", file).stdout.splitlines()]
    assert lines == [f"{file}#page={number + 1}: {sample[1][number]}" for number in range(2)]
    with pytest.raises(InputError, match="several pages"):
        decode(file)


@pytest.mark.parametrize("kind", ["PDF", "TIFF"])
def test_the_pixels_of_a_fax_are_made_square(kind):
    options = {"compression": "group4"} if kind == "TIFF" else {}
    assert decode(saved([np.ones((98, 204), bool)], kind, dpi=(204, 98), **options)).shape[:2] == (204, 204)


def test_a_cut_off_tiff_keeps_its_whole_pages_and_reports_the_rest():
    content = saved(pages(4), "TIFF")
    first, second, lost = pages_of(Named(content[: len(content) // 2 + 20], "scans.tif"))
    assert (decode(first).shape, decode(second).shape) == ((40, 51), (40, 52))
    with pytest.raises(InputError, match=r"scans.tif#page=3 is .*cut off"):
        decode(lost)


def pdf(side=100, trailer=""):
    page = f"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 {side} {side}]>>endobj"
    tree = "1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj"
    return f"%PDF-1.4\n{tree}\n{page}\ntrailer<</Root 1 0 R{trailer}>>\n%%EOF".encode()


LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]"


@pytest.mark.parametrize(
    ("content", "cause"),
    [(pdf(trailer=LOCK), "is encrypted"), (pdf()[:30], "is corrupt or cut off"), (pdf(20_000), "is over 200 inches")],
)
def test_a_bad_pdf_is_one_row_with_a_clear_error(tmp_path, content, cause):
    (tmp_path / "bad.pdf").write_bytes(content)
    (tmp_path / "good.pdf").write_bytes(pdf())
    (_, bad), (_, good) = rows_of(tmp_path)
    assert decode(good).shape == (278, 278, 3)
    with pytest.raises(InputError, match=f"bad.pdf {cause}"):
        decode(bad)


def test_a_poster_is_drawn_with_bounded_pixels():
    assert decode(pdf(14_000))[:, :, 0].size == pytest.approx(pixels_in(pdf(14_000)), rel=0.001)
    assert pixels_in(pdf(14_000)) <= 13_000_000
