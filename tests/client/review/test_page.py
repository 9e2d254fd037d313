"""In a real browser, against the real command."""

import csv
import io
import os
import resource

import pytest
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook

from benchmarks.browser import chromium, reviewed
from lenet.datasets import open_dataset
from lenet.review.log import LOG, read_log
from lenet.scoring import score
from tests.support import required, write_files

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    required(os.environ.get("CHROMIUM", "chromium"))
    with chromium() as opened:
        yield opened


@pytest.fixture
def tab(browser):
    """Opens an address. No page may raise an error, show a dialog, or ask any other server for anything."""
    faults = []

    def opened(address):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda call: "://127.0.0.1:" in call.url or faults.append(call.url))
        page.goto(address)
        return page

    with browser.new_context() as context:
        yield opened
    assert not faults


def at(page, title, left=None):
    expect(page.locator("#title")).to_contain_text(title)
    expect(page.locator("body")).not_to_have_attribute("aria-busy", "true")
    expect(page.get_by_label("What is written?")).to_be_focused()
    if left is not None:
        expect(page.locator("#count b")).to_have_text(str(left))


def go_to(page, view):
    """By keyboard."""
    page.get_by_role("navigation").get_by_role("link", name=view).press("Enter")


def downloaded(page, kind):
    go_to(page, "Download")
    with page.expect_download() as download:
        page.get_by_role("button", name=kind).press("Enter")
    return download.value


def rows_of(page):
    return list(csv.DictReader(io.StringIO(downloaded(page, "CSV").path().read_text())))


def test_from_pages_through_keys_a_kill_and_a_restart_to_the_workbook(jobs, tab):
    with reviewed(jobs / "marks.xlsx") as served:
        page = tab(served.address)
        at(page, "row 3, column 1", left=6)
        expect(page.locator("#why")).to_have_text("It is part of a sum that does not hold.")
        expect(page.locator("#answer")).to_have_value("24")
        expect(page.locator("#faults")).to_have_text("24 + 30 makes 54, but the total is 57.")
        assert page.locator("#crop img").bounding_box()["height"] > 150
        expect(page.locator("#context polygon")).to_be_visible()
        page.keyboard.type("99")
        expect(page.locator("#faults")).to_contain_text("at most 50")
        page.keyboard.press("Enter")
        at(page, "row 3, column 1", left=6)
        page.keyboard.press("Escape")
        page.keyboard.type("27\n30\n")  # with no pause for the page
        at(page, "row 3, column 3", left=4)
        served.process.kill()
        served.process.wait()
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("All that you answered is saved")
        at(page, "row 3, column 3", left=4)

    with reviewed(jobs / "marks.xlsx") as served:
        page = tab(served.address)
        at(page, "row 3, column 3", left=4)
        page.keyboard.press("Enter")
        at(page, "row 4, column 1")
        page.keyboard.press("ArrowDown")
        at(page, "row 4, column 2", left=3)
        page.keyboard.press("Space")
        at(page, "row 4, column 3", left=2)
        page.keyboard.press("ArrowUp")
        at(page, "row 4, column 2", left=3)
        page.keyboard.press("?")
        at(page, "row 4, column 3", left=2)
        page.keyboard.type("=1+1")
        expect(page.locator("#overrule")).to_be_visible()
        page.keyboard.press("Shift+Enter")
        expect(page.locator("#end-title")).to_have_text("1 left")
        download = downloaded(page, "Excel workbook")
        assert download.suggested_filename == "marks-reviewed.xlsx"
        download.save_as(jobs / "reviewed.xlsx")

    book = CalamineWorkbook.from_path(jobs / "reviewed.xlsx")
    assert book.sheet_names == ["marks p1", "torn p1", "pages", "corrections"]
    table, corrections = (
        book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in ("marks p1", "corrections")
    )
    assert table[-3:] == [[20, 30, 50], [27, 30, 57], ["40?", "?", "=1+1"]]
    assert [row[-2:] for row in corrections] == [
        ["person's answer", "model's guess"],
        *[["27", "24"], ["30", "30"], ["57", "57"], ["", "32"], ["=1+1", "75"]],
    ]


def test_an_accepted_cell_is_corrected_beside_its_page_and_its_sum_is_doubted(jobs, tab):
    with reviewed(jobs / "marks.csv") as served:
        page = tab(f"{served.address}#sheets")
        at(page, "row 3, column 1", left=6)
        expect(page.locator("#cells td.open")).to_have_count(6)
        expect(page.locator("#sheet-page polygon.ok")).to_have_count(3)
        picture = page.locator("#sheet-page img").evaluate("image => [image.naturalWidth, image.naturalHeight]")
        assert picture == [710, 480]  # it was scanned on its side
        page.keyboard.press("ArrowUp")
        at(page, "row 2, column 1")
        page.keyboard.press("ArrowRight")
        at(page, "row 2, column 2")
        page.keyboard.type("3")
        expect(page.locator("#faults")).to_contain_text(r"does not match the pattern \d\d")
        page.keyboard.type("5\n")
        expect(page.locator("#faults")).to_have_text("20 + 35 makes 55, but the total is 50.")
        at(page, "row 2, column 2", left=6)
        page.keyboard.press("Shift+Enter")
        at(page, "row 3, column 2", left=8)
        expect(page.locator("#cells td.theirs")).to_have_text("35")
        page.keyboard.press("PageDown")
        expect(page.locator("#cells")).to_contain_text("torn.pdf")
        rows = [(row["label"], row["guess"], row["reason"], row["answered_by"]) for row in rows_of(page)[3:6]]
        assert rows == [("", "20", "check", "model"), ("35", "30", "", "person"), ("", "50", "check", "model")]

        go_to(page, "Pages")
        at(page, "row 3, column 2")
        page.keyboard.press("Control+z")
        at(page, "row 2, column 2", left=6)


def test_names_stay_text_and_a_second_tab_or_a_reload_loses_nothing(jobs, tab):
    with reviewed(jobs / "digits.csv") as served:
        first, second = tab(served.address), tab(served.address)
        for page in (first, second):
            at(page, "007.png", left=12)
        first.keyboard.type("8\n")
        at(first, "10.png", left=11)
        second.keyboard.type("9\n")
        expect(second.locator("#faults")).to_contain_text("answered in another tab")
        expect(second.locator("#answer")).to_have_value("8")
        first.keyboard.type("<b>x</b>")
        first.keyboard.press("Shift+Enter")
        at(first, "11.png")
        second.reload()
        at(second, "11.png", left=10)
        go_to(second, "All images")
        expect(second.locator("figure.theirs")).to_have_text(["8", "<b>x</b>"])
        second.locator("figure").nth(10).click()
        at(second, "<img src=x onerror=alert(1)>.png")
        assert [row["label"] for row in rows_of(second)[:3]] == ["8", "<b>x</b>", ""]


def test_on_a_full_disk_the_page_stays_and_says_so(jobs, tab):
    with reviewed(jobs / "digits.csv") as served:
        page = tab(served.address)
        at(page, "007.png")
        page.keyboard.type("8\n")
        at(page, "10.png")
        size = (log := jobs / "digits.csv.review" / LOG).stat().st_size
        limits = resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (size + 40, resource.RLIM_INFINITY))
        page.keyboard.type("5\n")
        expect(page.locator("#faults")).to_contain_text("could not be saved")
        at(page, "10.png", left=11)
        assert log.stat().st_size == size
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, limits)
        page.keyboard.press("Enter")
        at(page, "11.png", left=10)
    assert [correction.text for _, correction in read_log(log)] == ["8", "5"]


def test_a_spot_check_states_the_error_rate_and_its_range(jobs, tab):
    with reviewed(jobs / "marks.csv") as served:
        page = tab(f"{served.address}#spot")
        at(page, "row 2")
        expect(page.locator("#skip")).to_be_hidden()
        page.keyboard.press("Enter")
        expect(page.locator("#estimate")).to_contain_text("0 wrong in 1 checked")
        at(page, "row 2")
        page.keyboard.press("?")
        expect(page.locator("#estimate")).to_contain_text("1 wrong in 2 checked: 50%")
        expect(page.locator("#estimate")).to_contain_text("between 9.5% and 91%")


def test_with_nothing_in_doubt_the_page_says_so_and_learning_asks_for_answers(client, jobs, tab):
    score(
        client,
        open_dataset(write_files(jobs / "one", {"a.png": (jobs / "digits/=1+1.png").read_bytes()})),
        jobs / "a.csv",
    )
    with reviewed(jobs / "a.csv") as served:
        page = tab(served.address)
        expect(page.locator("#end-title")).to_have_text("Nothing to review")
        go_to(page, "Learn")
        page.get_by_role("button", name="Learn from 0 answers").press("Enter")
        expect(page.locator("#learn-message")).to_contain_text("it takes 40; review some more", timeout=120_000)


def test_without_the_train_extra_the_page_says_what_to_install(jobs, tab, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    with reviewed(jobs / "digits.csv", env=os.environ | {"PYTHONPATH": str(tmp_path)}) as served:
        page = tab(f"{served.address}#learn")
        expect(page.locator("#learn-message")).to_contain_text("pip install '.[train]'")
        expect(page.locator("#learn-start")).to_be_disabled()


@pytest.mark.parametrize("width", [768, 1280])
def test_every_view_fits_and_has_its_controls_named(jobs, tab, width):
    with reviewed(jobs / "forms.xlsx") as served:
        page = tab(served.address)
        page.set_viewport_size({"width": width, "height": 900})
        for view, section in {"Pages": "sheets", "Learn": "learn", "Download": "download", "Doubtful": "queue"}.items():
            go_to(page, view)
            expect(page.locator(f"#{section}")).to_be_visible()
            assert page.locator("main").evaluate("main => main.scrollWidth") <= width
            controls = [line.strip() for line in page.locator("body").aria_snapshot().splitlines()]
            assert not {"- button", "- textbox", "- spinbutton", "- link", "- img"} & {
                c.split(":")[0] for c in controls
            }


def test_an_item_that_comes_late_does_not_take_an_enter_meant_for_a_link(jobs, tab):
    with reviewed(jobs / "digits.csv") as served:
        page, held = tab(served.address), []
        at(page, "007.png")
        with page.expect_request("**/items/0"):
            page.route("**/items/0", lambda route: held.append(route))
            page.reload()
        page.get_by_role("navigation").get_by_role("link", name="Learn").focus()
        held[0].continue_()
        expect(page.locator("#crop img")).to_be_visible()
        page.keyboard.press("Enter")
        expect(page.locator("#learn-start")).to_have_text("Learn from 0 answers")
        expect(page.locator("#learn")).to_be_visible()
