import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from lenet.model import shipped
from lenet.scoring.pages import extract
from lenet_serving.server import Ports, serve
from tests import forms
from tests.support import documented_call, inferences, png, posted, wait_until

MODEL = "lenet5_field_page"


@pytest.fixture(scope="module")
def clear(client, sample):
    return forms.clear_digits(client, sample)


@pytest.fixture(scope="module")
def with_template(tmp_path_factory):
    repository = shutil.copytree(shipped.REPOSITORY, tmp_path_factory.mktemp("forms") / "models")
    (repository / MODEL / "templates").mkdir()
    template = forms.template_in(repository / MODEL / "templates", forms.FIELDS + forms.SERIAL + forms.CHECK)
    with serve(repository, Ports.any_free()) as server:
        yield server, template


def stack(pages, kind):
    first, *rest = map(Image.fromarray, pages)
    first.save(file := io.BytesIO(), kind, save_all=True, append_images=rest, compression="tiff_lzw")
    return file.getvalue()


def assert_as_extract(server, client, files, folder, template=None, **options):
    """The endpoint names a file by its place in the request, so here those are the files' names."""
    status, outputs = posted(server, MODEL, files, **options, **({"template": template.stem} if template else {}))
    assert status == 200, outputs
    rows = [row for text in outputs["rows"] for row in json.loads(text)]
    for place, file in enumerate(files):
        (folder / str(place)).write_bytes(file)
    extract(client, sorted(folder.iterdir()), folder / "rows.jsonl", template=template, **options)
    written = list(map(json.loads, (folder / "rows.jsonl").read_text().splitlines()))
    assert list(map(list, rows)) == list(map(list, written))
    for row, other in zip(rows, written, strict=True):
        for one, same in zip([row, *row.pop("characters")], [other, *other.pop("characters")], strict=True):
            assert one.pop("confidence") == pytest.approx(same.pop("confidence"), abs=1e-3)
            assert one == same
    return rows


def test_gives_the_rows_of_extract_and_a_bad_page_costs_only_its_own(server, client, clear, tmp_path):
    pages = [forms.table(clear, texts) for texts in ([["42", "7"], ["30", "456"]], [["8", "90"], ["25", "63"]])]
    files = [png(pages[0]), b"\xffjunk", stack(pages, "PDF"), stack([forms.blank(1), pages[1]], "TIFF")]
    before = inferences(server)
    rows = assert_as_extract(server, client, files, tmp_path, pattern=r"\d{1,2}")
    assert [row["label"] for row in rows[:4]] == ["42", "7", "30", ""]
    assert [(row["file"], row["page"], row["reason"]) for row in rows if row["box"] is None] == [
        ("1", 1, "unreadable"),
        ("3", 1, "no_table"),
    ]
    assert [row["label"] for row in rows if (row["file"], row["page"]) == ("2", 2)] == ["8", "90", "25", "63"]
    assert {"lenet5_field", "lenet_line_finder"} <= set(inferences(server) - before)


def test_a_form_is_read_by_a_template_of_the_servers(with_template, client, clear, tmp_path):
    (server, template), before = with_template, inferences(with_template[0])
    rows = assert_as_extract(
        server, client, [png(forms.filled(clear, "X42", "  7", "049", "2046"))], tmp_path, template
    )
    assert [row["label"] for row in rows] == ["42", "7", "049", "2046"]
    assert {"lenet5", "lenet5_field"} <= set(inferences(server) - before)


def test_a_caller_cannot_name_a_path(with_template):
    server, template = with_template
    for name in (str(template), str(template.with_suffix("")), "../templates/form", 7):
        status, error = posted(server, MODEL, [b"x"], template=name)
        assert status == 400
        assert "has no template" in error


def test_a_template_that_is_added_under_load_fails_no_request(with_template, clear):
    (server, template), page = with_template, png(forms.filled(clear, "X42", "  7", "049"))
    with ThreadPoolExecutor(1) as pool:
        under_way = pool.submit(posted, server, MODEL, [page] * 16, template="form")
        # Triton reloads a model whose folder has changed.
        template.with_stem("combs").write_text(f'page = "blank.png"\n{forms.FIELDS}')
        wait_until(lambda: server.log.read_text().count(f"successfully loaded '{MODEL}'") > 1)
        assert under_way.result()[0] == 200
    (rows,) = posted(server, MODEL, [page], template="combs")[1]["rows"]
    assert [row["label"] for row in json.loads(rows)] == ["42", "7", "049"]


def test_too_many_pages_or_pixels_are_refused_before_any_is_read(server):
    before, speck = inferences(server), np.zeros((8, 8), bool)
    Image.fromarray(speck).save(
        large := io.BytesIO(),
        "TIFF",
        save_all=True,
        append_images=[Image.new("1", (15_000, 15_000))],
        compression="group4",
    )
    for files, cause in [([stack([speck] * 65, "TIFF")], "65 pages"), ([large.getvalue()] * 5, "pixels")]:
        status, error = posted(server, MODEL, files)
        assert status == 400
        assert cause in error
    assert set(inferences(server) - before) <= {MODEL}


def test_the_curl_call_in_the_docs(server, clear, tmp_path):
    Image.fromarray(forms.table(clear, [["42", "7"], ["30", "45"]])).save(tmp_path / "scans.pdf")
    (rows,) = documented_call(MODEL, server, tmp_path)["rows"]
    assert [row["label"] for row in json.loads(rows)] == ["42", "7", "30", "45"]
