import random

import pytest

from mieds.schemas.dialogue import Window
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import write_table
from mieds.schemas.table import Kind, Table


@pytest.fixture(scope="session")
def made_up():
    """Windows of a dialogue of random characters. The same `text` gives the same words under any id."""

    def dialogue(id_, labels=(), text=None, turns=4):
        rng = random.Random(text or id_)
        said = [("", "")] * 4
        for turn in range(turns):
            said.append(
                (("patient", "doctor")[turn % 2], "".join(map(chr, rng.sample(range(0x8600, 0x8800), 30))))
            )
        return [Window(id_, i, *zip(*said[i : i + 5], strict=True), labels) for i in range(turns)]

    return dialogue


@pytest.fixture
def save(tmp_path):
    def write(windows, name="labelled.parquet", kind=Kind.LABELLED, options=None, **columns):
        write_table(Table.from_windows(kind, windows, cardiology(), options, **columns), tmp_path / name)
        return tmp_path / name

    return write
