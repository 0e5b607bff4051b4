import json
import shutil
from pathlib import Path

import pytest

from mieds.core.errors import MiedsError
from mieds.notes import evaluate_notes, train_notes, write_notes
from mieds.notes.corpus import read_examples
from mieds.schemas.parquet import write_table


def lines(path="notes.jsonl"):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def write(path, text, encoding="utf-8"):
    Path(path).write_text(text, encoding=encoding)
    return path


@pytest.mark.parametrize(("model", "suffix"), [("faithful", "jsonl"), ("rules", "jsonl"), ("rules", "csv")])
def test_train_write_and_evaluate(cli, corpora, model, suffix):
    train, dev = corpora / f"train.{suffix}", corpora / f"dev.{suffix}"
    cli("train-notes", train, "--model", model)
    assert (
        json.loads(cli("write-notes", "note-model", dev, "--json").stdout)["statements_without_evidence"] == 0
    )
    assert [line["id"] for line in lines()] == [example.dialogue.id for example in read_examples(dev)]
    assert all("clinician" in line["draft"] for line in lines())
    assert "\\u" not in Path("notes.jsonl").read_text(encoding="utf-8")
    result = json.loads(cli("evaluate-notes", "notes.jsonl", dev, "--json").stdout)
    score = result["whole"]["rougeL"]
    assert 0.3 < score["ci"][0] <= score["f1"] <= score["ci"][1]
    assert result["unsupported"]["share"] == 0
    assert json.loads(cli("evaluate-notes", "note-model", dev, "--json").stdout) == result
    assert "whole note" in cli("evaluate-notes", "notes.jsonl", dev).stdout


def write_lines(path, records):
    return write(path, "".join(json.dumps(record) + "\n" for record in records))


def test_training_dialogues_are_no_test_whatever_their_ids(cli, corpora, note_model):
    trained, tuned = lines(corpora / "train.jsonl"), lines(corpora / "dev.jsonl")
    write_lines("mixed.jsonl", (record | {"id": n} for n, record in enumerate(trained[:4] + tuned)))
    cli("write-notes", note_model, "mixed.jsonl")
    for notes in note_model, "notes.jsonl":
        assert "trained on 4 of its 16" in cli("evaluate-notes", notes, "mixed.jsonl", fails=True).stderr
        said = cli("evaluate-notes", notes, "mixed.jsonl", "--seen", "include").stderr
        assert "4 dialogues were trained on" in said
        assert "12 dialogues are from the writer's dev set" in said
        skipped = evaluate_notes(notes, "mixed.jsonl", seen="skip")
        assert (skipped.whole.dialogues, skipped.training_dialogues_left_out) == (12, 4)
        assert skipped.unmatched_notes == 0


def test_notes_are_matched_by_their_text(cli, corpora, note_model):
    records = lines(corpora / "dev.jsonl")
    cli("write-notes", note_model, corpora / "dev.jsonl")
    whole = evaluate_notes("notes.jsonl", corpora / "dev.jsonl").whole
    write_lines("swapped.jsonl", (a | {"id": b["id"]} for a, b in zip(records, records[::-1], strict=True)))
    assert evaluate_notes("notes.jsonl", "swapped.jsonl").whole == whole
    other = [{"speaker": "patient", "text": "我头晕"}]
    write_lines("other.jsonl", (record | {"messages": other} for record in records))
    write_lines("0.1.jsonl", ({k: v for k, v in line.items() if k != "digest"} for line in lines()))
    assert evaluate_notes("0.1.jsonl", corpora / "dev.jsonl").whole == whole
    for notes in "notes.jsonl", "0.1.jsonl":
        assert "other text" in cli("evaluate-notes", notes, "other.jsonl", fails=True).stderr


def test_a_files_name_is_no_part_of_an_id(corpora, tmp_path):
    records = [{"messages": r["messages"], "notes": r["notes"]} for r in lines(corpora / "dev.jsonl")[:2]]
    examples = read_examples(write_lines(tmp_path / "周雨桐_13912345670.jsonl", records))
    assert [example.dialogue.id for example in examples] == ["note-1", "note-2"]


def test_everything_can_stay_in_memory(corpora, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dev = read_examples(corpora / "dev.jsonl")
    training = train_notes(read_examples(corpora / "train.jsonl"), model="rules")
    drafting = write_notes(training, [example.dialogue for example in dev])
    by_id = {draft.dialogue.id: draft.note for draft in drafting.drafts}
    forms = drafting, drafting.drafts, drafting.to_pandas(), by_id
    assert [evaluate_notes(form, dev) for form in forms] == [evaluate_notes(training, dev)] * 4
    assert not list(tmp_path.iterdir())
    with pytest.raises(MiedsError, match="no drafts"):
        evaluate_notes([], dev)


def test_references_need_no_dialogues_for_rouge(cli):
    write("notes.jsonl", '{"id": "1", "note": {"主诉": "我最近胸闷"}}')
    for reference, score in ("我最近胸闷", 1), ("发热咳嗽", 0):
        write("references.jsonl", json.dumps({"id": 1, "note": {"主诉": reference}}))
        result = json.loads(cli("evaluate-notes", "notes.jsonl", "references.jsonl", "--json").stdout)
        assert (result["whole"]["rougeL"]["f1"], result["unsupported"]["share"]) == (score, None)


def test_record_needs_no_notes(cli, sample):
    write("visit.txt", "患者：我胸闷，没有胸痛，电话13800138000\n医生：建议做心电图\n")
    cli("write-notes", "lexicon", "visit.txt")
    (line,) = lines()
    assert line["note"]["症状"] == "患者有：胸闷。患者没有：胸痛。"
    assert line["evidence"]["检查"][0]["quotes"] == ["建议做心电图"]
    assert "13800138000" not in json.dumps(line)
    write_table(sample, "table.parquet")
    cli("write-notes", "lexicon", "table.parquet")
    assert len(lines()) == len(sample.dialogues())


def test_a_writer_reads_a_windows_table(cli, note_model, corpora):
    cli("segment", corpora / "dev.jsonl")
    cli("write-notes", note_model, "windows.parquet")
    cli("write-notes", note_model, corpora / "dev.jsonl", "-o", "raw.jsonl")
    assert lines() == lines("raw.jsonl")


def test_a_table_as_excel_saves_it(tmp_path):
    rows = '病历导出\n\n编号;栏目;病历;对话\n7;主诉;胸闷;"患者：胸闷\n医生：多久了"\n'
    rows += "7;建议;电话13800138000;\n7;主诉;胸口闷;\n"
    (example,) = read_examples(write(tmp_path / "notes.csv", rows, "gbk"))
    assert len(example.dialogue.utterances) == 2
    assert example.notes == ({"主诉": "胸闷", "建议": "电话[电话]"}, {"主诉": "胸口闷"})


def test_a_section_has_one_spelling(tmp_path):
    rows = "id,section,note,dialogue\n1,PLAN,Rest,Doctor: Rest\n2,Plan.,Sleep,Doctor: Sleep\n"
    examples = read_examples(write(tmp_path / "notes.csv", rows))
    assert [example.notes for example in examples] == [({"PLAN": "Rest"},), ({"PLAN": "Sleep"},)]


RECORD = '{"id": 1, "messages": [{"speaker": "患者", "text": "胸闷"}], "note": %s}\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RECORD % '"胸闷"' + '{"id": 2}', "line 2: this record has no note"),
        (RECORD % '"胸闷"' * 2, "line 2: the id 1 is also on line 1"),
        (RECORD % '{"主诉": 3}', "line 1: a note must be text"),
        (RECORD % '{"主诉": ""}', "no dialogue has both"),
        (RECORD % '"胸闷"', "Too few"),
        (RECORD % json.dumps({str(n): "x" for n in range(101)}), "the limit is 100"),
        ('{"id": 1, "note"', "not valid JSON"),
        ("id,dialogue\n1,Doctor: Hello", "section_text"),
        ("id,note\n1,Cough", "no dialogue"),
        ("", "empty"),
    ],
)
def test_bad_corpora(cli, content, message):
    assert message in cli("train-notes", write("train.txt", content), fails=True).stderr
    assert [path.name for path in Path().iterdir()] == ["train.txt"]


def test_mistakes(cli, corpora, note_model):
    dev = shutil.copy(corpora / "dev.jsonl", "dev.jsonl")
    assert "write-notes" in cli("train-notes", dev, "--model", "record", fails=True).stderr
    assert "pointer-generator" in cli("train-notes", dev, "--keep-fillers", fails=True).stderr
    assert "train-notes" in cli("write-notes", "nowhere", dev, fails=True).stderr
    assert "not in Chinese" in cli("write-notes", note_model, corpora / "dev.csv", fails=True).stderr
    assert "will not be replaced" in cli("write-notes", note_model, dev, "-o", dev, fails=True).stderr
    assert "drafts first" in cli("evaluate-notes", dev, dev, fails=True).stderr
    assert ".jsonl" in cli("write-notes", note_model, dev, "-o", "notes.csv", fails=True).stderr
    cli("write-notes", note_model, dev)
    assert "none of its ids" in cli("evaluate-notes", "notes.jsonl", corpora / "dev.csv", fails=True).stderr
    shutil.copytree(note_model, "copy")
    write("copy/writer.json", "{")
    assert "damaged" in cli("write-notes", "copy", dev, fails=True).stderr


def test_real_corpora_are_read_whole(shared):
    imcs, mts = (read_examples(shared / f"data/notes/{name}") for name in ("imcs-dev.jsonl", "mts-dev.csv"))
    assert (len(imcs), len(mts)) == (524, 100)
    assert {(len(e.notes), len(e.notes[0])) for e in imcs} == {(2, 6)}
    assert all(example.dialogue.utterances for example in imcs + mts)
