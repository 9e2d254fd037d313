"""Every Python example in the README and the docs runs, a page's in order, among the files that they name."""

import ast
import asyncio
import re
import shutil
from pathlib import Path

import cv2
import pytest
from PIL import Image

from benchmarks.fields import dark_on_light
from lenet_training.runs import SHIPPED
from tests import forms
from tests.support import ROOT, png, write_files

PAGES = {
    page.name: examples
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if (examples := re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE))
}


@pytest.fixture
def users_folder(sample, numbers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("seven.jpg", dark_on_light(sample[0][0], 3))
    cv2.imwrite("amount.png", dark_on_light(numbers[0][0], 2))
    clear = dict(zip(map(str, sample[1]), sample[0], strict=True))
    Image.fromarray(forms.table(clear, [["12", "7"], ["30", "45"]])).save("scans.pdf")
    digits = {f"{sample[1][n]}/{n}.png": png(~sample[0][n]) for n in range(200)}
    for name in ("scans", "my-images"):
        write_files(tmp_path / name, digits)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")  # within PyTorch's exporter
@pytest.mark.usefixtures("users_folder")
@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, batch, request):
    if not any(re.search(r"(?<![.\w])train\(", example) for example in PAGES[page]):
        shutil.copytree(SHIPPED["digits"], "runs/mine")
    names = {"__name__": "__main__", "paths": sorted(Path("scans/7").iterdir()), "batch": batch}
    for example in PAGES[page]:
        if "localhost:800" in example:
            ports = request.getfixturevalue("server").ports
            example = example.replace("localhost:8001", f"127.0.0.1:{ports.grpc}")
            example = example.replace("localhost:8000", f"127.0.0.1:{ports.http}")
        if awaitable := eval(compile(example, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
            asyncio.run(awaitable)


def test_the_examples_were_found():
    assert {"README.md", "client.md", "export.md", "fields.md", "scoring.md"} <= set(PAGES)


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [
        (page.name, page.parent / file if file else page, anchor)
        for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8"))
    ]
    assert len(links) > 50
    assert not [link for link in links if not link[1].exists() or (link[2] and link[2] not in anchors(link[1]))]
