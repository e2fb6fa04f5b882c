import errno
from pathlib import Path

import pytest

from pauca._core.errors import naming


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (ValueError("it is empty"), "a.csv: it is empty"),
        (ValueError("a.csv is empty"), "a.csv is empty"),
        (OSError("bad page"), "a.csv: it is damaged (bad page)"),
    ],
)
def test_bad_input_is_named_once(error, message):
    with pytest.raises(ValueError, match="csv") as raised, naming(Path("a.csv")), naming("a.csv"):
        raise error
    assert str(raised.value) == message


def test_a_system_error_keeps_its_kind_and_gains_a_file():
    with pytest.raises(PermissionError) as raised, naming("a.csv"):
        raise OSError(errno.EACCES, "denied")
    assert raised.value.filename == "a.csv"


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "full", "b.csv"), ConnectionError("no answer"), TypeError()]
)
def test_errors_about_other_things_pass_unchanged(error):
    with pytest.raises(type(error)) as raised, naming("a.csv"):
        raise error
    assert raised.value is error
