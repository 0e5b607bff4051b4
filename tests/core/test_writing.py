import csv
import errno

import pytest

from mieds.core.errors import MiedsError
from mieds.core.writing import atomic_file, atomic_folder, to_json, write_csv


def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"earlier")
    with (
        pytest.raises(MiedsError, match=r"out: could not be written \(No space"),
        atomic_file(path) as partial,
    ):
        partial.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "full")
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("out", b"earlier")]


def test_a_folder_is_replaced_whole_and_keeps_what_the_user_added(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    for name in "marker", "old.parquet", "mine.txt":
        (folder / name).write_bytes(b"earlier")
    with pytest.raises(KeyboardInterrupt), atomic_folder(folder, "marker") as partial:
        (partial / "marker").write_bytes(b"half")
        raise KeyboardInterrupt
    assert (folder / "marker").read_bytes() == b"earlier"
    with atomic_folder(folder, "marker", stale=["*.parquet"]) as partial:
        (partial / "marker").write_bytes(b"new")
    assert {p.name: p.read_bytes() for p in folder.iterdir()} == {"marker": b"new", "mine.txt": b"earlier"}
    assert list(tmp_path.iterdir()) == [folder]


def test_somebody_elses_folder_is_not_replaced(tmp_path):
    (tmp_path / "thesis.docx").touch()
    with pytest.raises(MiedsError, match="holds other files"), atomic_folder(tmp_path, "marker"):
        pass


def test_text_stays_readable_text(tmp_path):
    write_csv(tmp_path / "t.csv", ["cell"], [["=1+1"], ["@x"], ["-1"], ["胸闷"]])
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [cell for (cell,) in csv.reader(file)] == ["cell", "'=1+1", "'@x", "-1", "胸闷"]
    assert to_json({"胸闷": float("nan")}).decode() == '{"胸闷":null}'


def test_a_header_is_text_too(tmp_path):
    write_csv(tmp_path / "t.csv", ["=胸闷"], [[1]])
    assert (tmp_path / "t.csv").read_bytes() == "\ufeff'=胸闷\r\n1\r\n".encode()
