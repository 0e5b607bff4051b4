"""Every form of the same two dialogues reads alike."""

import csv
import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.core import json_values, reading
from mieds.core.errors import MiedsError
from mieds.dataset.segmenting import prepare_dialogues

TALK = {"007": [("患者", "胸闷"), ("患者", "三天了"), ("医生", "心慌吗？")], "8": [("患者", "头晕")]}
CLEAN = {"007": ["p:胸闷。三天了", "d:心慌吗？"], "8": ["p:头晕"]}
ROWS = [(name, *message) for name, messages in TALK.items() for message in messages]


def records(name="id", messages="messages", speaker="speaker", text="text"):
    return [{name: key, messages: [{speaker: s, text: t} for s, t in talk]} for key, talk in TALK.items()]


def dump(value, indent=None):
    return json.dumps(value, ensure_ascii=False, indent=indent)


def lines(values):
    return "".join(dump(value) + "\n" for value in values)


def table(header, rows=ROWS, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([header, *rows])
    return text.getvalue()


def transcript(heading, message):
    return "".join(heading.format(k) + "".join(message.format(*m) for m in talk) for k, talk in TALK.items())


FORMS = {
    "lines": lines(records()),
    "other keys": lines(records("dialog_id", "dialog_info", "sender")),
    "chinese keys": lines(records("对话ID", "消息", "角色", "内容")),
    "camel case": lines(records("conversationId", "Turns", "Role", "Content")),
    "list": dump(records(), 2),
    "list on one line": dump(records()),
    "list that opens with a brace": "["
    + ",".join(dump(r).replace("[", "[\n").replace("}]", "}\n]") for r in records())
    + "]",
    "objects in a row": "\n".join(dump(r, 1) for r in records()),
    "wrapped": dump({"version": 1, "data": records()}),
    "wrapped under a messages key": dump({"dialogues": records()}, 1),
    "keyed by id": dump({r["id"]: {"dialogue": r["messages"]} for r in records()}),
    "pairs": lines({"id": k, "dialogue": talk} for k, talk in TALK.items()),
    "prefixed strings": lines({"id": k, "utterances": [f"{s}：{t}" for s, t in v]} for k, v in TALK.items()),
    "run together": lines({"id": k, "text": " ".join(map("：".join, v))} for k, v in TALK.items()),
    "keyed by speaker": lines({"id": k, "turns": [{s: t} for s, t in v]} for k, v in TALK.items()),
    "a message a line": lines({"dialogue_id": k, "role": s, "content": t} for k, s, t in ROWS),
    "a message a line, other keys": lines({"会话ID": k, "说话人": s, "消息内容": t} for k, s, t in ROWS),
    "csv": table(["dialogue_id", "speaker", "text"]),
    "tsv": table(["对话ID", "角色", "内容"], separator="\t"),
    "title and gaps": "问诊记录\n\n"
    + table(["会话 id", "说话人", "消息内容"], [ROWS[0], [], *ROWS[1:]], ";"),
    "merged ids": table(["id", "role", "text"], [ROWS[0], ("", *ROWS[1][1:]), ("", *ROWS[2][1:]), ROWS[3]]),
    "interleaved": table(["id", "role", "text"], [ROWS[0], ROWS[3], *ROWS[1:3]]),
    "a transcript a row": table(
        ["ID", "dialogue"], [(k, "\n".join(map("：".join, v))) for k, v in TALK.items()]
    ),
    "transcript": transcript("\nid={}\n", "{}：{}\n"),
    "headings": transcript("## 对话{}\n", "[09:30] {}: {}\n\n"),
    "brackets": transcript("对话ID：{}\n", "【{}】{}\n"),
    "chat export": transcript("=== Dialogue {} ===\n", "{} 2024-03-01 09:30:00\n{}\n"),
    "het": transcript("id\t{}\tdisease\t胸闷\n", "{}\t{}\t0\n") + "SUM1\t头晕\n",
    "meddialog": transcript("id={}\nhttps://example.com\n\nDialogue\n", "{}：\n{}\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_in_each_encoding(form, save, read):
    text = FORMS[form]
    windows_text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    for data in (
        text.encode(),
        windows_text.encode("gbk"),
        text.encode("utf-16"),
        gzip.compress(text.encode("utf-8-sig")),
    ):
        assert read(save(data, "raw.dat"), clean=False, mask=False) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        '[["病人：a", "医生：b"]]',
        '{"author": "x", "content": [{"role": "P", "content": "a"}, {"role": "D", "content": "b"}]}',
        "内容\n患者：a\n医生：b",
        "speaker,text\n患者,a\n医生,b",
    ],
)
def test_a_dialogue_with_no_id(text, save, read):
    assert list(read(save(text)).values()) == [["p:a", "d:b"]]


def test_excel_and_parquet(tmp_path, read):
    workbook = openpyxl.Workbook()
    for row in (["问诊记录"], [], ["对话ID", "角色", "内容"], *ROWS[:3], [8, *ROWS[3][1:]]):
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    pq.write_table(pa.table(list(zip(*ROWS, strict=True)), ["id", "role", "text"]), tmp_path / "rows.parquet")
    pq.write_table(pa.Table.from_pylist(records()), tmp_path / "nested.parquet")
    for name in ("a.xlsx", "rows.parquet", "nested.parquet"):
        assert read(tmp_path / name) == CLEAN


def test_chunyu_api(save, read):
    def message(kind, time, *parts):
        return {"id": time, "type": kind, "content": dump(parts), "created_time_ms": time}

    meta = {"type": "patient_meta", "name": "张三", "age": "40"}
    content = [
        message("d", 3, {"type": "text", "text": "多久了"}),
        message("p", 1, {"type": "text", "text": "胸闷"}, meta),
        message("p", 2, {"type": "image", "file": "a.jpg"}),
    ]
    page = {"problem": {"id": 12, "ask": "胸闷"}, "doctor": {"id": "x", "name": "李四"}, "content": content}
    assert read(save(dump(page, 1))) == {"12": ["p:胸闷", "d:多久了"]}


def test_the_opening_description_comes_first(save, read, record):
    path = save([record("a", "d:多久了") | {"question_description": "胸闷"}, record("b", "d:你好")])
    assert read(path) == {"a": ["p:胸闷", "d:多久了"], "b": ["d:你好"]}
    assert list(read(save("主诉：胸闷\n医生：多久了")).values()) == [["p:胸闷", "d:多久了"]]


def test_meddialog_sections(save, read):
    text = (
        "id=1\nhttps://example.com\n\nDoctor faculty\n某医院\n\nDescription\n疾病： 咳嗽\n病情描述： 三天\n\n"
        "Dialogue\n医生：\n发烧吗\n病人：\n不烧\n医生：还要吃药吗\n\n"
        "Diagnosis and suggestions\n总结建议： 休息\n\n"
        "Dialogue\n医生：\n不用\n\nid=2\nhttps://example.com\n\nDescription\n疾病： 头晕\n\nid=3\n"
    )
    assert read(save(text)) == {
        "1": ["p:疾病： 咳嗽\n病情描述： 三天", "d:发烧吗", "p:不烧\n医生：还要吃药吗", "d:不用"],
        "2": ["p:疾病： 头晕"],
    }


def test_continuation_lines_and_blank_lines(save, read):
    text = "门诊记录\n家属：量了一下\n血压：150/95\nP：72次/分\n\n都在早上\n王医生：好\n\nP: 头晕\nD: 多久\n"
    assert list(read(save(text)).values()) == [
        ["p:量了一下\n血压：150/95\nP：72次/分\n都在早上", "d:好"],
        ["p:头晕", "d:多久"],
    ]


def test_a_double_spaced_transcript_is_not_a_dialogue_a_line(save, read):
    text = "患者：胸闷\n\n医生：多久\n\n患者：三天\n\n\n\n患者：头晕\n\n医生：好\n"
    assert list(map(len, read(save(text)).values())) == [3, 2]


def test_records_that_the_caller_read(tmp_path, record):
    english = {"id": 4, "transcript": "Docotr_2: Hello, Mr. Smith.\nDoctor: Any pain?\nGuest_family: No."}
    first, second = prepare_dialogues([(1, english), (2, record("b", "p:[图片]"))], tmp_path)
    assert first.utterances == (("doctor", "Hello, Mr. [NAME]. Any pain?"), ("patient", "No."))
    assert (first.id, second.id, second.utterances) == ("4", "b", ())
    with pytest.raises(MiedsError, match=r"line 7: .*no known speaker"):
        prepare_dialogues([(7, "hello")], tmp_path)


def test_a_folder_is_read_in_natural_order_with_unique_ids(save, read, record, tmp_path):
    for name in ("10.jsonl", "2.jsonl"):
        save([record(1, f"p:{name}")], f"in/{name}")
    save("说明", "in/README.md")
    save(b"", "in/empty.txt")
    found = read([tmp_path / "in", tmp_path / "in/2.jsonl"])
    assert (found["1"], list(found.values())) == (["p:2.jsonl"], [["p:2.jsonl"], ["p:10.jsonl"]])


@pytest.mark.parametrize(
    "earlier, later",
    [
        ("9", "10"),
        ("2024-03-01 09:30:00", "2024-03-01 10:00:00"),
        ("2024/3/9 9:30", "2024/3/10 8:00"),
        ("2024年3月1日 上午11:30", "2024年3月1日 下午1:05"),
        ("28/02/2024 10:00", "13/03/2024 09:00"),
        ("9:59", "10:00"),
        ("2024.9.30 9:05:07.5", "2024.9.30 9:05:07.51"),
        ("2024年9月30日", "2024年10月1日 0:00"),
        ("2026年3月1日 星期日 中午11:58", "2026年3月1日 星期日 中午12:01"),
    ],
)
def test_a_time_or_sequence_gives_the_order(earlier, later, save, read):
    path = save(
        table(["id", "role", "text", "时间"], [("a", "D", "多久", later), ("a", "P", "胸闷", earlier)])
    )
    assert read(path, clean=False, mask=False) == {"a": ["p:胸闷", "d:多久"]}


TEXTS = (
    st.text(st.sampled_from([*"胸闷aZ1,\"\t\n;：{}[]\\'=", "😀"]), min_size=1, max_size=8)
    .map(str.strip)
    .filter(bool)
)


@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from("pd"), TEXTS), min_size=1, max_size=4), min_size=1, max_size=6
    )
)
def test_any_text_survives_each_reader_across_block_edges(tmp_path_factory, read, talks):
    expected = {f"n{i}": [f"{s}:{t}" for s, t in talk] for i, talk in enumerate(talks)}
    values = [
        {"id": k, "messages": [{"speaker": m[0], "text": m[2:]} for m in v]} for k, v in expected.items()
    ]
    rows = [(k, m[0], m[2:]) for k, v in expected.items() for m in v]
    path = tmp_path_factory.mktemp("forms") / "raw"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "BLOCK_CHARACTERS", 40)
        patch.setattr(json_values, "BLOCK_CHARACTERS", 7)
        for text in (lines(values), dump(values, 1), table(["dialogue_id", "role", "text"], rows)):
            path.write_bytes(text.encode())
            assert read(path, join=False, clean=False, mask=False) == expected
