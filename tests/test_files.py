import errno
from pathlib import Path

import pytest
from support import contents

from geomir.errors import OutputError
from geomir.files import expand, recover, staged


def write_both(folder, fail=None):
    with staged(folder, overwrite=True) as scratch:
        for name in "ab":
            (scratch / name).write_text("new")
        if fail:
            raise fail


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), OutputError)],
)
def test_a_failure_leaves_things_as_they_were(tmp_path, failure, raised):
    (tmp_path / "a").write_text("old")
    before = contents(tmp_path)
    for folder in (tmp_path, tmp_path / "not/yet"):
        with pytest.raises(raised):
            write_both(folder, failure)
    assert contents(tmp_path) == before


def test_a_failure_while_publishing_puts_the_old_files_back(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "b").mkdir()
    before = contents(tmp_path)
    with pytest.raises(OutputError, match="is a folder"):
        write_both(tmp_path)
    assert contents(tmp_path) == before


def test_folders_and_globs_skip_hidden_files(tmp_path):
    folder = tmp_path / "données [2020]"
    for name in ("a.tif", "deep/b.tif", "._a.tif", ".geomir-x/c.tif"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    expected = [Path("a.tif"), Path("deep/b.tif")]
    assert [path.relative_to(folder) for path in expand(folder)] == expected
    assert [path.relative_to(folder) for path in expand(tmp_path / "*/**/*.tif")] == expected


def test_an_output_that_a_killed_run_had_moved_aside_comes_back(tmp_path):
    for name in ("old/a", "new/a"):
        (tmp_path / ".geomir-x" / name).parent.mkdir(parents=True)
        (tmp_path / ".geomir-x" / name).write_text(name)
    recover(tmp_path)
    assert contents(tmp_path) == {tmp_path / "a": b"old/a"}
