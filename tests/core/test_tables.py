import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.core.errors import MiedsError
from mieds.core.tables import read_rows
from mieds.core.writing import write_csv

COLUMNS = {"unit": ["单元"], "label": ["标签"], "note": []}


def rows(path):
    return [(line, *row.values()) for line, row in read_rows(path, COLUMNS, ["unit", "label"])]


@pytest.mark.parametrize("separator", ",;\t|，")
def test_a_messy_file_keeps_its_line_numbers(separator, tmp_path):
    text = '标注结果\n\n 单元 ,LABEL,other\n007,"a\n""b""",x\n\n,,\n 2 ,胸闷,\n单元,LABEL,other\n'
    (tmp_path / "a").write_bytes(text.replace(",", separator).replace("\n", "\r\n").encode("gbk"))
    assert rows(tmp_path / "a") == [(4, "007", 'a\n"b"'), (8, "2", "胸闷")]


def test_short_rows_and_quotes_inside_a_cell(tmp_path):
    (tmp_path / "a").write_text('unit,label\n1\n2,5" long\n3,c,\n', "utf-8")
    assert rows(tmp_path / "a") == [(2, "1", ""), (3, "2", '5" long'), (4, "3", "c")]


def test_only_the_apostrophe_that_guards_a_formula_is_removed(tmp_path):
    labels = ["=1+1", "+", "@a", "-", "-1", "'+'", "'-1", "'tis"]
    write_csv(tmp_path / "a.csv", ["unit", "label"], enumerate(labels))
    assert [label for _, _, label in rows(tmp_path / "a.csv")] == labels


@given(st.lists(st.text('a胸,;"\n =', min_size=1).map(str.strip), min_size=1))
def test_what_write_csv_wrote_is_read_back(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    write_csv(path, ["unit", "label"], enumerate(labels))
    assert [label for _, _, label in rows(path)] == labels


def test_excel_and_parquet_values_become_text(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["a cover sheet"])
    sheet = workbook.create_sheet()
    sheet["B3"], sheet["C3"], sheet["B4"], sheet["C4"] = "unit", "label", 12, datetime.date(2024, 3, 1)
    workbook.save(tmp_path / "a.xlsx")
    assert rows(tmp_path / "a.xlsx") == [(4, "12", "2024-03-01")]
    pq.write_table(pa.table({"unit": [12.0, None], "label": [None, 3]}), tmp_path / "a.parquet")
    assert rows(tmp_path / "a.parquet") == [(1, "12", ""), (2, "", "3")]


@pytest.mark.parametrize(
    "text, message",
    [
        ("unit,answer\n1,a\n", "no row holds the headers needed"),
        ("unit,label,Label\n1,a,b\n", "two columns are headed label"),
        ('unit,label\n1,"a"b\n', "line 2: a cell starts with a double quote"),
        ("\n", "is empty"),
    ],
)
def test_mistakes_are_named(text, message, tmp_path):
    (tmp_path / "a").write_text(text, "utf-8")
    with pytest.raises(MiedsError, match=message):
        rows(tmp_path / "a")
