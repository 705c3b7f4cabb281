"""Writing users' files: whole or not at all, and never over something else."""

import os

import pytest

from strainforge import StrainforgeError
from strainforge.files import refuse_overwriting, write_text


def test_a_symbolic_link_is_written_through(tmp_path):
    (tmp_path / "latest").symlink_to("run7")
    write_text(tmp_path / "latest", "new")
    assert (tmp_path / "latest").is_symlink()
    assert (tmp_path / "run7").read_text() == "new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_text(tmp_path / "pipe", "text")
    assert os.read(reader, 10) == b"text"
    os.close(reader)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["in.csv"], "also an input"),
        (["new/a", "new/../new/a"], "also another output"),
        (["in.csv/a"], "not a folder"),
        (["."], "is a folder"),
    ],
)
def test_a_bad_place_is_refused_before_anything_is_made(outputs, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").touch()
    with pytest.raises(StrainforgeError, match=message):
        refuse_overwriting([None, *outputs], ["in.csv", None])
    assert list(tmp_path.iterdir()) == [tmp_path / "in.csv"]
