import pytest

from lenet import InputError
from lenet.pages.template import read_template
from tests import forms

BOX = "[fields.a]\nbox = [10, 10, 100, 40]\n"
TWO = BOX + BOX.replace(".a", ".b")

MISTAKES = {
    "": "fields is missing",
    "feilds = 1": "feilds is not a key here; did you mean fields?",
    "format = 2\nnovelty = 1": "newer format than 1",
    "format = '1'": "format must be a whole number",
    "[[fields]]\nbox = 1": "fields must be a section for each",
    "[fields]\na = 3": "fields.a must be a section",
    "[fields.a]\nboxes = 3": "fields.a.box is missing",
    "[fields.a]\nbox = [1, 2, 3]": "fields.a.box must be [left, top, right, bottom]",
    "[fields.a]\nbox = [1, 2, 30, nan]": "fields.a.box must be",
    "[fields.a]\nbox = [700, 400, 100, 30]": "fields.a.box must be",
    "[fields.a]\nbox = [700, 400, 901, 430]": "fields.a.box reaches beyond the page, which is 900 by 1200",
    BOX + "boxs = 3": "fields.a.boxs is not a key here",
    BOX + "boxes = true": "fields.a.boxes must be a whole number",
    BOX + "boxes = 40": "fields.a.boxes is 40, too many",
    BOX + "filler = 'X'": "fields.a.filler is for a comb",
    BOX + "boxes = 3\nfiller = '/'": "fields.a.filler must be",
    BOX + "pattern = '('": "fields.a.pattern cannot be used",
    BOX + 'pattern = "\\d"': "in single quotes",
    BOX + "min = '3'": "fields.a.min must be a number",
    BOX + "min = 3\nmax = 2": "fields.a.min is 3, which is above max",
    BOX + "boxes =\xa03": r"(at line 4, column 8): 'boxes =\xa03'",
    BOX + BOX: "is not TOML",
    TWO + "[checks]\nadd = ['a']": "checks must be written [[checks]]",
    TWO + "[[checks]]\nadd = ['a']": "checks[1].equals is missing",
    TWO
    + "[[checks]]\nadd = ['A']\nequals = 'b'": "checks[1].add names 'A', which is no field or column; did you mean a?",
    TWO + "[[checks]]\nadd = [['a']]\nequals = 'b'": "checks[1].add names ['a']",
    TWO + "[[checks]]\nadd = ['a', 'b']\nequals = 'b'": "checks[1] has one name twice",
    BOX + "[columns.c]\nnumber = 1\n[[checks]]\nadd = ['a']\nequals = 'c'": "checks[1] mixes fields and columns",
    BOX + "[columns.a]\nnumber = 1": "columns.a has the name of a field",
    BOX + "[table]\nheader_rows = 1": "table is for rules on columns",
    "[columns.c]\nmax = 1": "columns.c.number is missing",
    "[columns.c]\nnumber = 1\n[columns.d]\nnumber = 1": "columns.d.number is 1, as is that of c",
    "[table]\ncolumns = 2\n[columns.c]\nnumber = 3": "table.columns must be a whole number from 3",
}


@pytest.mark.parametrize("text", MISTAKES)
def test_a_mistake_is_named_by_its_key(text, tmp_path):
    with pytest.raises(InputError) as raised:
        read_template(forms.template_in(tmp_path, text))
    assert MISTAKES[text] in str(raised.value)
    assert "form.toml" in str(raised.value)


@pytest.mark.parametrize(("page", "fault"), [("", "page is missing"), ("page = 'lost.png'\n", "page cannot be used")])
def test_fields_need_a_page(page, fault, tmp_path):
    (path := tmp_path / "form.toml").write_text(page + BOX)
    with pytest.raises(InputError, match=fault):
        read_template(path)


def test_format_1_opens_as_people_save_it(tmp_path):
    """Users keep their templates, so this text never changes."""
    path = forms.template_in(tmp_path)
    text = """page = "blank.png"
        format = 1
        decimal_mark = ","
        [fields."gültig"]
        box = [620, 260.4, 800, 324]
        boxes = 3
        filler = "x"
        pattern = '\\d{1,3}'
        min = 0
        max = 300.5
        [table]
        number = 2
        columns = 4
        header_rows = 1
        footer_rows = 2
        [columns.a]
        number = 2
        total = true
        [columns.b]
        number = 4
        [[checks]]
        add = ["a"]
        equals = "b"
    """
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    template = read_template(path)
    (field,) = template.fields
    assert (field.name, field.box, field.boxes, field.filler) == ("gültig", (620, 260, 800, 324), 3, "X")
    assert [field.limits.broken_by(text) for text in ("300", "301", "1000")] == ["", "range", "pattern"]
    assert [(one.name, one.number, one.total) for one in template.columns] == [("a", 2, True), ("b", 4, False)]
    assert tuple(vars(template.table).values()) == (2, 4, 1, 2)
    assert template.checks[0].names == ("a", "b")


def test_other_files_are_refused(tmp_path):
    path = forms.template_in(tmp_path)
    with pytest.raises(InputError, match="not UTF-8"):
        read_template(tmp_path / "blank.png")
    path.write_bytes(b"#" * (2 << 20))
    with pytest.raises(InputError, match="over 1 MiB"):
        read_template(path)
