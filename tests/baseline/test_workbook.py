import csv
import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.baseline.findings import Chart
from mieds.baseline.model import load_model
from mieds.schemas.dialogue import Dialogue, Finding, Utterance
from mieds.schemas.ontology_file import general


@pytest.fixture(scope="module")
def entries():
    model = load_model("lexicon", general())

    def read(talk):
        found = model([("患者" if turn[0] == "P" else "医生", turn[2:]) for turn in talk.split("|")])
        return Chart(general()).entries(found.dialogue, found.findings)

    return read


@pytest.mark.parametrize(
    ("talk", "expected"),
    [
        ("P:孩子昨晚发烧40度|D:现在呢|P:现在没有发烧", {"发热 阳性 patient over"}),
        ("P:我前天发烧|D:现在呢|P:已经退了", {"发热 阳性 patient over"}),
        ("P:我青霉素过敏", {"过敏 阳性 patient present"}),
        ("P:想吐，但是没有吐", {"恶心 阳性 patient present", "呕吐 阴性 patient "}),
        ("P:你好|D:要警惕脑炎|P:脑炎会怎么样", set()),
        ("P:咳嗽已经好了", {"咳嗽 阳性 patient over"}),
        ("P:我咳嗽|D:现在还咳嗽吗|P:没有", {"咳嗽 阳性 patient over"}),
        ("P:我晚上咳嗽|D:嗯|P:白天不咳嗽", {"咳嗽 阳性 patient present"}),
        ("P:我头晕|D:嗯|P:打错了，没有头晕", {"头晕 阴性 patient "}),
        ("P:去年得过肺炎", {"肺炎 阳性 patient past"}),
        ("P:我头晕，我妈有糖尿病", {"头晕 阳性 patient present", "糖尿病 阳性 mother present"}),
        ("P:我妈最近头晕", {"头晕 阳性 patient present"}),
        ("P:我肚子疼|D:有腹泻吗|P:没有腹泻", {"腹痛 阳性 patient present", "腹泻 阴性 patient "}),
        ("P:我肚子疼|D:按一下|P:不疼", {"腹痛 阳性 patient present"}),
        ("P:你好|D:常见的原因是胃炎、胃溃疡、胆囊炎、胰腺炎等", set()),
        ("P:你好|D:甲亢的表现就是心慌、出汗、消瘦", set()),
        ("P:你好|D:治疗方法一般有手术、放疗、化疗等", set()),
        ("P:你好|D:如果发烧，或者出现呕吐就去医院", set()),
        ("P:会不会是肺癌？要做ct吗", set()),
        ("P:我有肺气肿|D:跟肺气肿没关系", {"肺气肿 阳性 patient present"}),
        ("P:你好|D:你这是胃炎，建议做胃镜", {"胃炎 医生阳性 patient present", "胃镜 医生阳性 patient "}),
    ],
)
def test_whose_and_when(entries, talk, expected):
    assert {f"{e.item} {e.status} {e.whose} {e.time}" for e in entries(talk)} == expected


@pytest.mark.parametrize(
    ("talk", "item", "duration", "amount"),
    [
        ("P:咳嗽三天了，发烧38度5", "咳嗽", "三天", ""),
        ("P:发烧38度5|D:最高呢|P:夜里39.2度", "发热", "", "39.2度"),
        ("P:发烧，超过38.5再吃药对吗", "发热", "", ""),
        ("P:我头晕|D:多久了？|P:两周了", "头晕", "两周", ""),
        ("P:我头晕|D:头晕多长时间了|P:半年多", "头晕", "半年多", ""),
        ("P:今天咳嗽", "咳嗽", "", ""),
        ("P:宝宝腹泻，八个月", "腹泻", "", ""),
        ("P:你好|D:口服阿莫西林胶囊，一次0.5g，一天三次", "阿莫西林", "", "一次0.5g，一天三次"),
        ("P:在吃阿司匹林和二甲双胍每天两片", "阿司匹林", "", ""),
        ("P:刚量了血压150/95mmHg", "血压", "", "150/95mmHg"),
        ("P:空腹血糖是7.8.", "血糖", "", "7.8"),
        ("P:做了血常规15号", "血常规", "", ""),
    ],
)
def test_amounts_are_as_said_and_quoted(entries, talk, item, duration, amount):
    (entry,) = (e for e in entries(talk) if e.item == item)
    assert (entry.duration, entry.amount) == (duration, amount)
    assert duration in entry.quotation + entry.reply and amount in entry.quotation + entry.reply


WORDS = [
    "发烧",
    "没有",
    "我妈",
    "吗",
    "，",
    "。",
    "三天",
    "38度",
    "美林",
    "一片",
    "如果",
    "好了",
    "疼",
    "\n",
    "😀",
    "多久",
]


@given(
    st.lists(
        st.tuples(st.sampled_from(["P:", "D:"]), st.lists(st.sampled_from(WORDS), min_size=1)), min_size=1
    )
)
def test_every_entry_quotes_its_words(entries, turns):
    for entry in entries("|".join(speaker + "".join(words) for speaker, words in turns)):
        assert entry.words and entry.words in entry.quotation


def test_a_model_that_marks_no_words_still_gives_entries():
    finding = Finding("症状", "发热", "阳性", 0.9, 0, "patient", "身上很烫")
    (entry,) = Chart(general()).entries(Dialogue("a", (Utterance("patient", "身上很烫"),)), [finding])
    assert (entry.item, entry.probability, entry.quotation) == ("发热", 0.9, "身上很烫")


def write_talks(**talks):
    records = (
        {"id": name, "messages": [{"speaker": "患者", "text": text}], "性别": "女", "年龄": 30, "床号": "007"}
        for name, text in talks.items()
    )
    Path("talks.jsonl").write_text("\n".join(map(json.dumps, records)), "utf-8")


def sheets(path):
    return {
        s.title: [list(row) for row in s.iter_rows(values_only=True)] for s in openpyxl.load_workbook(path)
    }


def test_the_workbook_has_plain_words_and_keeps_text_as_text(cli):
    write_talks(**{"007": "=1+1我失眠，我妈有糖尿病", "b": "你好", "c": "睡眠还好，胸闷"})
    cli("predict", "lexicon", "talks.jsonl", "--records", "f.xlsx", "--language", "zh")
    assert sheets("f.xlsx")["问诊总表"] == [
        ["问诊编号", "胸闷", "睡眠"],
        ["007", None, "异常"],
        ["b", None, None],
        ["c", "患者有", "正常"],
    ]
    cli("predict", "lexicon", "talks.jsonl", "--records", "f.xlsx")
    header, first, second, *_ = sheets("f.xlsx")["Findings"]
    assert (first[3:5], second[2:5]) == (["abnormal", "patient"], ["糖尿病", "has", "mother"])
    cell = openpyxl.load_workbook("f.xlsx")["Findings"].cell(2, header.index("Quotation") + 1)
    assert (cell.data_type, cell.value[:4]) == ("s", "=1+1")


def test_csv_is_two_files_in_which_no_cell_runs(cli):
    write_talks(a="=1+1我胸闷")
    for _ in range(2):
        cli("predict", "lexicon", "talks.jsonl", "--records", "f.CSV")
    (row,) = csv.DictReader(Path("f.CSV").read_text("utf-8-sig").splitlines())
    assert row["Quotation"] == "'=1+1我胸闷"
    assert Path("f-wide.CSV").read_text("utf-8-sig").splitlines() == ["Consultation,胸闷", "a,has"]


def test_rows_beyond_a_sheet_go_on_in_the_next(cli, monkeypatch):
    monkeypatch.setattr("mieds.baseline.workbook.MAX_ROWS", 3)
    write_talks(a="胸闷，头晕，咳嗽")
    cli("predict", "lexicon", "talks.jsonl", "--records", "f.xlsx")
    book = sheets("f.xlsx")
    assert [row[2] for row in book["Findings"] + book["Findings 2"]] == [
        "Item",
        "胸闷",
        "头晕",
        "Item",
        "咳嗽",
    ]


def test_nobodys_work_is_replaced(cli):
    write_talks(a="胸闷")
    cli("predict", "lexicon", "talks.jsonl", "--records", "f.xlsx")
    book = openpyxl.load_workbook("f.xlsx")
    book.properties.lastModifiedBy = "a statistician"
    book.save("f.xlsx")
    Path("his.csv").write_text("问诊编号,角色,内容\n1,患者,胸闷\n", "utf-8")
    Path("g-wide.csv").write_text("mine", "utf-8")
    for name in "f.xlsx", "his.csv", "g.csv", "talks.jsonl":
        assert "not be replaced" in cli("predict", "lexicon", "his.csv", "--records", name, fails=True).stderr
    assert ".xlsx" in cli("predict", "lexicon", "his.csv", "--records", "f.xls", fails=True).stderr


def test_columns_are_carried_from_the_raw_file_and_never_into_a_table(cli):
    write_talks(a="胸闷", b="你好")
    expected = [["Consultation", "年龄", "床号", "胸闷"], ["a", 30, "007", "has"], ["b", 30, "007", None]]
    cli("predict", "lexicon", "talks.jsonl", "--carry", "年龄，床号", "--records", "f.xlsx")
    assert sheets("f.xlsx")["Consultations"] == expected
    assert sheets("f.xlsx")["Findings"][1][:3] == ["a", 30, "007"]
    assert "床号".encode() not in Path("predictions.parquet").read_bytes()
    cli("segment", "talks.jsonl", "--carry", "年龄,床号")
    cli("predict", "lexicon", "windows.parquet", "--records", "g.xlsx")
    assert sheets("g.xlsx")["Consultations"] == expected
    cli("predict", "lexicon", "windows.parquet", "--carry", "床号", "--records", "r.jsonl")
    assert json.loads(Path("r.jsonl").read_bytes().splitlines()[0])["carried"] == {"床号": "007"}
    failed = cli(
        "predict", "lexicon", "windows.parquet", "--carry", "性别", "--records", "g.xlsx", fails=True
    )
    assert "raw file" in failed.stderr and sheets("g.xlsx")["Consultations"] == expected
