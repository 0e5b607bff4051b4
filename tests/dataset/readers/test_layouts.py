"""Subtitles, chat exports and question-and-answer corpora give only what was said."""

import json
import re
import shlex

import openpyxl
import pytest

from mieds.dataset.readers.records import RawOptions
from mieds.dataset.segmenting import segment, stream_windows
from mieds.dataset.sources import carried_beside
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import read_table

Q1, A1, Q2, A2 = "这两天爬楼就胸闷", "有没有胸痛", "没有胸痛，有点心慌", "建议做个心电图"
FOUR = [f"p:{Q1}", f"d:{A1}", f"p:{Q2}", f"d:{A2}"]
SAID = list(zip(["患者", "医生"] * 2, (Q1, A1, Q2, A2), strict=True))
CASES = {
    **dict.fromkeys(["named.srt", "zoom.vtt", "teams.vtt", "huatuo-prefix.txt"], (FOUR,)),
    **dict.fromkeys(["history-plus-last-turn.json", "history-prompt-response.jsonl"], (FOUR,)),
    **dict.fromkeys(["sharegpt.jsonl", "openai-messages.jsonl"], (FOUR,)),
    "wechat-quote.jsonl": ([f"p:{Q1}", "d:建议做个造影", "p:这个要住院吗"],),
    "wecom-quote.txt": ([f"p:{Q1}", "d:以前查出过房颤吗", "p:这个没有", f"d:{A2}"],),
    "wechat-export.txt": ([f"p:{Q1}", "d:有晕厥吗", "p:这个没有", f"d:{A2}"],),
    "wechat-reply.txt": ([f"p:{Q1}", "d:有晕厥吗", "p:这个没有"],),
    "wechatmsg.csv": ([f"p:{Q1}", f"d:有晕厥吗。{A2}"],),
    "ask-answer-gb18030.csv": ([f"p:{Q1}", f"d:{A2}"], ["p:半夜心慌醒了两回", "d:先查甲状腺功能"]),
    "src-tgt-wrapper.json": (["d:what brings you in ?", "p:my chest feels tight on stairs ."],),
    "new-year.csv": (["p:胸闷", "d:多久了", "p:三天", "d:做心电图"],),
    "../identity/two-sheets.xlsx": (["p:胸闷", "d:多久"], ["p:孩子发烧", "d:几度"]),
    "../identity/appended.csv": (
        ["p:我胸闷三天", "d:建议做心电图"],
        ["p:头晕", "d:量血压"],
        ["p:孩子发烧两天", "d:查个血常规"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_reported_files(name, shared, read):
    assert tuple(read(shared / "cases/raw" / name).values()) == CASES[name]


@pytest.mark.parametrize("name", ["feishu-numbered.txt", "whisperx.srt"])
def test_one_refusal_names_every_speaker_with_flags_that_work(name, shared, cli):
    path = shared / "cases/raw" / name
    flags = re.search(r"as in (.*) \(", cli("segment", path, fails=True).stderr)[1]
    cli("segment", path, *shlex.split(flags))
    assert [text for _, text in read_table("windows.parquet").dialogues()[0].utterances] == [Q1, A1, Q2, A2]


def each(template, joint="\n"):
    return joint.join(template.format(n=n, who=who, text=text) for n, (who, text) in enumerate(SAID, 1))


def dump(value):
    return json.dumps(value, ensure_ascii=False)


REPLY = f"<msg><appmsg><title>{Q2}</title><refermsg><content>{A1}</content></refermsg></appmsg></msg>"
OTHERS = {
    "styled vtt": "WEBVTT\nKind: captions\n\nNOTE 医生：不是话\n\n"
    + each("cue-{n}\n00:0{n}.000 --> 00:0{n}.900 align:start\n<v.loud {who}><i>{text}</i>\n"),
    "srt with no blank lines": each("{n}\n00:00:0{n},000 --> 00:00:0{n},900\n- {who}: {text}"),
    "times beside the text": each("[00:0{n}.000 --> 00:0{n}.900] {who}：{text}"),
    "bare times beside the text": each("00:0{n},000 --> 00:0{n},900 {who}：{text}"),
    "sbv": each("0:00:0{n}.000,0:00:0{n}.900\n{who}：{text}\n"),
    "two voices in a cue": "WEBVTT\n\n00:01.000 --> 00:09.000\n" + each("<v {who}>{text}</v>", " "),
    "round brackets": each("（{who}）{text}"),
    "chat with no year": each("{who} 3/2 09:1{n}:00\n{text}\n"),
    "chat, time first": each("3/2/26, 9:1{n} AM - {who}: {text}"),
    "times and notices between messages": each("{who}：{text}")
    .replace(A1, f"{A1}\n昨天 09:15\n“患者”撤回了一条消息")
    .replace(Q2, f'{Q2}\n"患者" 拍了拍 "医生"\n—————  2026-03-03  —————'),
    "calls and transfers": each("{who}：{text}") + "\n患者：[视频通话] 通话时长 01:20\n患者：[转账]",
    "reasoning and tools": dump(
        {"messages": [["tool", "{}"], *([who, f"<think>心绞痛？</think>\n{text}"] for who, text in SAID)]}
    ),
    "parts": dump({"contents": [{"role": who, "parts": [{"text": text}]} for who, text in SAID]}),
    "date and time apart": "id,日期,时间,role,text\n"
    f"1,2026-03-02,09:01,P,{Q2}\n1,,09:02,D,{A2}\n1,2026-03-01,15:58,P,{Q1}\n1,2026-03-01,23:59,D,{A1}",
    "segments": dump({"segments": [{"start": 0.5, "speaker": who, "text": text} for who, text in SAID]}),
    "full-width ids": "id,role,text\n" + each("1,{who},{text}").replace("1", "１", 1),
    "chat, sender first": each("{who} 2026/3/2 9:1{n}:00\n{text}\n"),
    "chat with accounts": each("2026-03-02 09:1{n}:00 {who}(12345{n})\n{text}\n"),
    "traditional speakers": each("{who}：{text}").replace("医生", "醫師").replace("患者", "家屬"),
    "markdown quotation": each("{who}：{text}").replace(Q2, f"\n> 医生：{A1}\n{Q2}"),
    "quotation of several lines": each("{who}：{text}").replace(
        Q2, f"「医生：\n医生：{A1}」\n- - - - -\n{Q2}"
    ),
    "quotation first": dump([[[who, text.replace(Q2, f"引用 医生：{A1}\n{Q2}")] for who, text in SAID]]),
    "quotation in xml": "TalkerId,Type,StrContent,NickName\n" + each("1,1,{text},{who}").replace(Q2, REPLY),
    "flat history": dump({"history": [Q1, A1], "query": Q2, "response": A2}),
    "history of messages": dump(
        {
            "history": [{"role": "user", "content": Q1}, {"role": "assistant", "content": A1}],
            "input": Q2,
            "output": A2,
        }
    ),
    "history alone": dump({"id": 1, "history": [[Q1, A1], [Q2, A2]]}),
    "history in a cell": f"question\tanswer\thistory\n{Q2}\t{A2}\t{dump([[Q1, A1]])}",
    "exchanges": dump(
        {"conversation": [{"system": "你是医生", "input": Q1, "output": A1}, {"input": Q2, "output": A2}]}
    ),
    "named exchanges": dump(
        {"conversation": [{"human": Q1, "assistant": A1}, {"human": Q2, "assistant": A2}]}
    ),
    "a prompt": dump(
        {"instruction": "你是一名医生，请回答", "input": Q2, "output": A2, "history": [[Q1, A1]]}
    ),
    "a transcript as the prompt": dump(
        {"prompt": f"<病人>：{Q1}<医生>：{A1}<病人>：{Q2}<医生>：", "response": A2}
    ),
    "rows of exchanges": f"对话ID,问题,回答\n1,{Q1},{A1}\n1,{Q2},{A2}",
    "a page header": f"id,role,text\n0,P,[图片]\n1,P,{Q1}\n1,D,{A1}\nid,role,text\n1,P,{Q2}\n1,D,{A2}",
    "new year, shuffled": "id,role,text,time\n"
    f"1,P,{Q2},01-01 00:01\n1,P,{Q1},12-31 23:58\n1,D,{A2},01-01 00:03\n1,D,{A1},12-31 23:59",
}


@pytest.mark.parametrize("name", OTHERS)
def test_others_of_those_kinds(name, save, read):
    assert list(read(save(OTHERS[name])).values()) == [FOUR]


@pytest.mark.parametrize(
    "content",
    [
        [{"question": Q1, "answer": A1}, {"question": Q2, "answer": A2}],
        [{"患者": Q1, "医生": A1}, {"患者": Q2, "医生": A2}],
        [{"questions": [[Q1, "胸闷"]], "answers": [A1]}, {"questions": [[Q2]], "answers": [A2]}],
        dump({"data": [{"instruction": Q1, "output": A1}, {"instruction": Q2, "output": A2}]}),
        f"title,ask,answer\n{Q1},无,{A1}\n心慌,{Q2},{A2}",
        f"id,role,text\n1,P,{Q1}\n1,D,{A1}\n\ufeffid,role,text\n1,P,{Q2}\n1,D,{A2}",
        f"id,role,text,seq\n1,P,{Q1},1\n1,D,{A1},2\n2,P,[图片],1\n1,P,{Q2},1\n1,D,{A2},2",
        f"id,role,text,time\n1,P,{Q1},2026-03-01\n1,D,{A1},2026-03-01\n2,P,[图片],2026-03-02\n"
        f"1,P,{Q2},2026-04-01\n1,D,{A2},2026-04-01",
    ],
)
def test_two_patients_stay_two(content, save, read):
    assert list(read(save(content)).values()) == [FOUR[:2], FOUR[2:]]


def test_sheets_with_no_ids_are_a_dialogue_each(tmp_path, read):
    book = openpyxl.Workbook()
    for sheet, rows in (book.active, SAID[:2]), (book.create_sheet(), SAID[2:]):
        for row in [("角色", "内容"), *rows]:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert list(read(tmp_path / "a.xlsx").values()) == [FOUR[:2], FOUR[2:]]


def test_what_is_dropped_is_said(shared, cli):
    assert "system prompt or notice 1" in cli("segment", shared / "cases/raw/openai-messages.jsonl").stderr
    assert sum(segment(shared / "cases/raw/wechatmsg.csv", None).tally.dropped.values()) == 3
    assert "患者ID, 性别, 年龄, 科室" in cli("segment", shared / "cases/raw/his.csv").stderr
    assert "import-spans" in cli("segment", shared / "data/raw/chunyu-mdcfnpc.jsonl", "--preview").stderr


@pytest.mark.parametrize(
    "content",
    [
        "对话ID,性别,角色,内容\nv1,,患者,胸闷\nv1,女士,医生,多久",
        "id,性别,对话\nv1,女士,患者：胸闷",
        [{"id": "v1", "patient": {"性别": "女士"}, "messages": [["患者", "胸闷"]]}] * 1,
        [{"id": "v1", "性别": "女士", "role": "患者", "text": text} for text in ("胸闷", "头晕")],
    ],
)
def test_carried_columns_go_beside_the_table_and_not_in_it(content, save, cli, tmp_path):
    path, wanted = save(content), {"v1": {"性别": "女士"}}
    assert (
        next(stream_windows(path, cardiology(), options=RawOptions(carry=["性别"]))).options["carried"]
        == wanted
    )
    assert "性别" in cli("segment", path, "--carry", "姓别", fails=True).stderr
    cli("segment", path, "--carry", "性别")
    cli("segment", path)
    assert carried_beside(tmp_path / "windows.parquet", ["v1", "v2"]) == wanted
    table = read_table("windows.parquet")
    assert not re.search("性别|女士", f"{table.options}{table.windows}")


def test_a_time_that_is_said_stays(save, read):
    diary = "血压\n3/2 08:00 120/80\n3/3 08:00 130/85\n（妈妈）量的"
    path = save(f"患者：发作时间：\n09:15\n医生 09:16\n10:30\n患者：{diary}")
    assert list(read(path).values()) == [["p:发作时间：\n09:15", "d:10:30", f"p:{diary}"]]


def test_a_column_is_carried_though_a_long_stretch_lacks_it(save, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("mieds.dataset.readers.records.BATCH_MESSAGES", 1)
    lacking, having = ({"id": n, "messages": [["患者", text]]} for n, text in enumerate((Q1, Q2)))
    cli("segment", save([lacking, having | {"性别": "女"}]), "--carry", "性别")
    assert carried_beside(tmp_path / "windows.parquet", "01") == {"0": {"性别": ""}, "1": {"性别": "女"}}
