import errno
import os

import pytest

from pauca.saving.atomic import replacing


def write_then_raise(path, error):
    with replacing(path) as file:
        file.write(b"half")
        raise error


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, error):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(type(error)) as caught:
        write_then_raise(path, error)
    assert getattr(caught.value, "filename", str(path)) == str(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_links_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"new", 0o600)


@pytest.mark.parametrize(("name", "cause"), [(".", "folder or device"), ("no/out", "not exist")])
def test_an_impossible_place_is_named(tmp_path, name, cause):
    with pytest.raises(OSError, match=cause):
        write_then_raise(tmp_path / name, AssertionError())
