"""A file is replaced whole, keeps its rights, and gathers no drafts."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from skholdout._files import replacing

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")


def write(path, content):
    with replacing(path) as stream:
        stream.write(content)


def test_a_failure_keeps_the_old_file_and_names_it(tmp_path):
    def fill_the_disk():
        with replacing(tmp_path / "report") as stream:
            stream.write(b"half")
            raise OSError(28, "No space left on device")

    write(tmp_path / "report", b"old")
    with pytest.raises(OSError, match=r"No space left.*report'"):
        fill_the_disk()
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
    with pytest.raises(FileNotFoundError, match=r"absent.report'"):
        write(tmp_path / "absent" / "report", b"")


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o400])
def test_the_mode_is_kept_and_the_draft_is_never_more_open(mode, tmp_path):
    path = tmp_path / ("long [name]" * 23)
    path.touch()
    path.chmod(mode)
    with replacing(path) as stream:
        assert stat.S_IMODE(os.fstat(stream.fileno()).st_mode) == 0o600
    assert stat.S_IMODE(path.stat().st_mode) == mode


@posix_only
def test_a_new_file_has_the_usual_mode_and_links_and_pipes_stay(tmp_path):
    (tmp_path / "plain").touch()
    (tmp_path / "link").symlink_to("new")
    write(tmp_path / "link", b"text")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "plain").stat().st_mode

    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit((tmp_path / "pipe").read_bytes)
        write(tmp_path / "pipe", b"text")
    assert read.result() == b"text"


def test_the_drafts_of_killed_writers_do_not_pile_up(tmp_path):
    path = tmp_path / "report"
    write(path, b"old")
    program = (
        "import os, sys; from skholdout._files import replacing\n"
        "with replacing(sys.argv[1]) as stream: os._exit(9)"
    )
    for _ in range(3):
        assert subprocess.run([sys.executable, "-c", program, path]).returncode == 9
        assert (len(list(tmp_path.iterdir())), path.read_bytes()) == (2, b"old")
    write(path, b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"new"]


def test_writers_of_one_file_do_not_disturb_each_other(tmp_path):
    with replacing(tmp_path / "report") as slow:
        slow.write(b"slow")
        write(tmp_path / "report", b"quick")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"slow"]
