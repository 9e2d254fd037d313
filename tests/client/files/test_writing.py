import errno
import os
import stat
from pathlib import Path

import pytest

from lenet import InputError
from lenet.files.writing import check_outputs, first_free, writing
from tests.support import write_files


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def write(path, text, **options):
    with writing(path, **options) as draft:
        draft.write_text(text)


@pytest.fixture
def mine(tmp_path):
    return write_files(tmp_path, {"mine.csv": b"mine"}) / "mine.csv"


@pytest.fixture(params=["hard links", "no hard links"])
def file_system(request, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "as on FAT")

    if request.param == "no hard links":
        monkeypatch.setattr(Path, "hardlink_to", refuse)


def test_a_new_file_has_the_usual_mode_and_leaves_no_draft(file_system, mine, tmp_path):
    write(tmp_path / "new" / "a.csv", "new", overwrite=False)
    assert [(path.name, path.read_text()) for path in (tmp_path / "new").iterdir()] == [("a.csv", "new")]
    assert mode_of(tmp_path / "new" / "a.csv") == mode_of(mine)


def test_a_file_that_appears_during_the_work_stays(file_system, tmp_path):
    path = tmp_path / "a.csv"
    with pytest.raises(InputError, match="--overwrite"), writing(path, overwrite=False):
        path.write_text("theirs")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.csv", "theirs")]


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode_and_its_draft_is_private(mine, mode):
    mine.chmod(mode)
    os.utime(mine, (0, 0))
    with writing(mine, overwrite=True) as draft:
        draft.write_text("new")
        assert mode_of(draft) == 0o600
    assert (mine.read_text(), mode_of(mine)) == ("new", mode)
    assert mine.stat().st_mtime > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_owner_and_group_are_kept_or_else_the_group_gets_nothing(mine, monkeypatch):
    def refuse(*_):
        raise PermissionError

    os.chown(mine, 1234, 5678)
    mine.chmod(0o640)
    write(mine, "new", overwrite=True)
    assert (mine.stat().st_uid, mine.stat().st_gid, mode_of(mine)) == (1234, 5678, 0o640)
    monkeypatch.setattr(os, "chown", refuse)
    write(mine, "newer", overwrite=True)
    assert mode_of(mine) == 0o600


def test_a_link_stays_a_link_to_the_new_content(mine, tmp_path):
    (link := tmp_path / "link.csv").symlink_to(mine.name)
    with pytest.raises(InputError, match="already exists"):
        write(link, "new", overwrite=False)
    write(link, "new", overwrite=True)
    assert (link.is_symlink(), mine.read_text()) == (True, "new")
    mine.unlink()
    write(link, "again", overwrite=False)
    assert (link.is_symlink(), mine.read_text()) == (True, "again")


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_or_another_output_is_known_under_any_name(mine, tmp_path, link):
    link(other := tmp_path / "other.json", mine)
    with pytest.raises(InputError, match="what is being read"):
        check_outputs([other], [mine], overwrite=True)
    with pytest.raises(InputError, match="are one file"):
        check_outputs([mine, other], overwrite=True)


def test_two_outputs_that_do_not_exist_yet_may_be_one_file(tmp_path):
    (tmp_path / "here").symlink_to(".")
    with pytest.raises(InputError, match="are one file"):
        check_outputs([tmp_path / "a.csv", tmp_path / "here" / "a.csv"], overwrite=True)


@pytest.mark.parametrize("make", [Path.mkdir, os.mkfifo, lambda path: path.symlink_to(path.name)])
def test_only_a_regular_file_is_ever_replaced(tmp_path, make):
    make(tmp_path / "a.csv")
    with pytest.raises(InputError, match="not a regular file"):
        check_outputs([tmp_path / "a.csv"], overwrite=True)


def test_a_place_that_cannot_be_written_is_refused_before_the_work(mine):
    with pytest.raises(InputError, match=r"mine\.csv is not a folder"):
        check_outputs([mine / "deeper" / "a.csv"], overwrite=True)


def test_the_first_free_name_is_not_a_file_nor_a_link_to_nothing(mine, tmp_path):
    (tmp_path / "link").symlink_to("nothing")
    with first_free([mine, tmp_path / "link", tmp_path / "free"]) as file:
        file.write(b"new")
    assert (mine.read_text(), (tmp_path / "free").read_text()) == ("mine", "new")
    assert not (tmp_path / "nothing").exists()
    with pytest.raises(InputError, match="already exists"):
        first_free([mine])
