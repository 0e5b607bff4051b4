import json
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mieds.core.errors import MiedsError
from mieds.dataset.segmenting import segment
from mieds.dataset.spans import export_spans, import_spans, read_system_output
from mieds.schemas.dialogue import Label
from mieds.schemas.parquet import read_table


def read_spans(path, ontology=None):
    return import_spans(path, None, ontology).table


def span(text, words, name, attr, shift=0):
    start = text.find(words) + shift
    return {"mention": words, "range": [start, start + len(words)], "name": name, "attr": attr}


def message(sender, text, *spans):
    return {"sender": sender, "text": text, "ner": [span(text, *each) for each in spans]}


CHIP = {
    "dialog_id": 7,
    "dialog_info": [
        message("患者", "[图片]"),
        message("患者", "我叫周雨桐，电话13912345670"),
        message("患者", "胸口闷，不得劲", ("胸口闷", "胸闷", "阳性", 2), ("不得劲", "undefined", "阳性")),
        message("医生", "有胸痛吗？感冒药别吃", ("胸痛", "胸痛", "阴性"), ("感冒", "感冒", "不标注")),
        message("患者", "没有", ("发烧", "发热", "其他")),
    ],
}


def save(path, *records):
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), "utf-8")
    return path


def marks(table):
    return [(d.quote(m), m.item, m.status) for d in table.dialogues() for m in d.mentions]


def test_chip(cli, tmp_path):
    result = json.loads(cli("import-spans", save(tmp_path / "chip.jsonl", CHIP), "--json").stdout)
    assert result["notes"]["wrong ranges, repaired"] == 1
    assert result["notes"]["mentions that are not in their message, left out"] == 1
    table = read_table("labelled.parquet")
    assert marks(table) == [
        ("胸口闷", "胸闷", "阳性"),
        ("不得劲", "", "阳性"),
        ("胸痛", "胸痛", "阴性"),
        ("感冒", "感冒", "不标注"),
    ]
    assert "雨桐" not in str(table.windows)
    assert [[label.item for label in w.labels] for w in table.windows] == [
        ["胸闷"],
        ["胸闷"],
        ["胸闷", "胸痛"],
    ]
    cli("export-spans", "labelled.parquet")
    assert read_spans("spans.jsonl").windows == table.windows
    assert (
        "will not be replaced"
        in cli("export-spans", "labelled.parquet", "-o", "chip.jsonl", fails=True).stderr
    )


def test_a_given_ontology(tmp_path):
    table = read_spans(save(tmp_path / "chip.jsonl", CHIP), "cardiology")
    assert table.windows[1].labels[1] == Label("症状", "胸痛", "未知")
    assert [finding.label for finding in table.findings()["7"]] == [
        ("症状", "胸闷", "阳性"),
        ("症状", "胸痛", "阴性"),
    ]


def test_imcs(tmp_path):
    tags = "B-Symptom I-Symptom O B-Symptom I-Symptom O B-Drug I-Drug I-Drug"
    said = {"speaker": "患者", "sentence": "发烧不咳嗽吃布洛芬", "BIO_label": tags}
    said |= {"symptom_norm": ["发热", "咳嗽"], "symptom_type": ["1", "0"]}
    corpus = {name: {"self_report": "孩子病了", "dialogue": [said]} for name in ("10", "11")}
    table = read_spans(save(tmp_path / "imcs.json", corpus))
    assert [dialogue.id for dialogue in table.dialogues()] == ["10", "11"]
    assert marks(table)[:3] == [("发烧", "发热", "阳性"), ("咳嗽", "咳嗽", "阴性"), ("布洛芬", "", "")]


@pytest.mark.parametrize(
    "record, cause",
    [
        ({"id": 1, "messages": [{"speaker": "患者", "text": "好"}]}, "no message has a labelled span"),
        ({"id": 1, "messages": [message("甲", "好")]}, "line 1: unknown speaker"),
        ({"id": 1, "messages": [{"speaker": "患者", "text": "好", "mentions": [1]}]}, "must be a list of"),
    ],
)
def test_bad_input(record, cause, tmp_path):
    with pytest.raises(MiedsError, match=cause):
        read_spans(save(tmp_path / "bad.jsonl", record))


def test_other_labels_are_not_replaced(cli, tmp_path, sample):
    segment(path := save(tmp_path / "chip.jsonl", CHIP), "labelled.parquet")
    assert "would be lost" in cli("import-spans", path, fails=True).stderr
    assert "no mentions" in cli("export-spans", "labelled.parquet", fails=True).stderr


def test_another_systems_output_is_laid_over_our_text(tmp_path):
    path = save(
        tmp_path / "chip.jsonl",
        CHIP | {"dialog_id": "theirs"},
        {"dialog_id": "7", "dialog_info": [message("患者", "别人")]},
    )
    ours = segment(save(tmp_path / "raw.jsonl", CHIP), None).table
    spans = read_system_output(path, ours)
    assert [quote for quote, *_ in marks(spans.table)] == ["胸口闷", "不得劲", "胸痛", "感冒"]
    assert (spans.unmatched, spans.unplaced, spans.records) == (1, 0, None)
    findings = [{"category": "症状", "item": "怪病", "status": "阳性", "text": "胸口闷"}]
    stranger = {"id": "7", "findings": [findings[0] | {"text": "别人的话"}]}
    records = read_system_output(
        save(tmp_path / "r.jsonl", {"id": "7", "findings": findings}, stranger), ours
    )
    assert records.records == {"7": tuple(records.invented)} == {"7": (("症状", "怪病", "阳性"),)}
    assert (records.unmatched, marks(records.table)) == (1, [("胸口闷", "怪病", "阳性")])


PIECES = st.lists(
    st.sampled_from(["", "。", " ", "a", "1", "😀", "打13912345670", "王医生"]), max_size=2
).map("".join)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(["患者", "医生"]), PIECES, PIECES), min_size=1, max_size=6))
def test_offsets_survive_joining_masking_and_export(tmp_path_factory, said):
    messages = [message(who, f"{before}胸闷{after}", ("胸闷", "胸闷", "阳性")) for who, before, after in said]
    folder = tmp_path_factory.mktemp("spans")
    table = read_spans(save(folder / "a.jsonl", {"id": "a", "messages": messages}))
    assert marks(table) == [("胸闷", "胸闷", "阳性")] * len(said)
    export_spans(table, folder / "b.jsonl")
    assert read_spans(folder / "b.jsonl").windows == table.windows


def test_the_real_corpus_loses_no_mention(shared):
    path = Path(shared / "data/raw/chunyu-mdcfnpc.jsonl")
    records = map(json.loads, path.read_text("utf-8").splitlines())
    given = {
        (str(r["dialog_id"]), m["sentence_id"], *n["range"], n["name"], n["attr"], n["mention"])
        for r in records
        for m in r["dialog_info"]
        for n in m["ner"]
    }
    dialogues = import_spans(path, None).table.dialogues()
    kept = Counter((d.id, m.status, d.quote(m)) for d in dialogues for m in d.mentions)
    assert kept == Counter((name, *rest[-2:]) for name, *rest in given)


def test_a_second_import_keeps_the_first_ones_options(cli, tmp_path):
    path = save(tmp_path / "chip.jsonl", CHIP)
    cli("import-spans", path, "--size", 2, "--no-join", "--ontology", "cardiology")
    first = read_table("labelled.parquet")
    cli("import-spans", path)
    again = read_table("labelled.parquet")
    assert (again.windows, again.ontology) == (first.windows, first.ontology)


@pytest.mark.parametrize("name", ["out.csv", "OUT.XLSX"])
def test_a_name_that_promises_another_format_is_refused(name, cli, tmp_path):
    cli("import-spans", path := save(tmp_path / "chip.jsonl", CHIP))
    cli("export-mie", "labelled.parquet")
    sources = {"segment": path, "import-spans": path, "import-mie": "mie.json", "ontology": "general"}
    for command, source in (sources | {"export-spans": "labelled.parquet"}).items():
        assert "Name it" in cli(command, source, "-o", name, fails=True).stderr
    assert not Path(name).exists()
