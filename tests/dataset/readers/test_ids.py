"""Ids follow text, and a folder remembers how it was segmented."""

import csv
import json
import os
import random
from pathlib import Path

import pytest

from mieds.dataset.segmenting import read_dialogues, segment, stream_windows
from mieds.schemas.dialogue import Dialogue, Utterance
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Table

CHEST = ["p:这两天爬楼就胸闷，歇一会儿能好", "d:有没有胸痛", "p:没有胸痛，有点心慌", "d:建议做个心电图"]
FEVER = ["p:孩子发烧两天，还有点咳嗽", "d:有没有胸痛", "p:他说不清", "d:建议做个心电图"]


def openings(path="windows.parquet"):
    return {d.id: d.utterances[0].text[:4] for d in read_table(path).dialogues()}


@pytest.mark.parametrize("output", ["windows.parquet", "april.parquet"])
@pytest.mark.parametrize("march_stays", [True, False])
def test_a_new_batch_never_takes_an_old_id(output, march_stays, cli, save, record):
    march = save([record(1, *CHEST)], "raw/march.jsonl")
    cli("segment", "raw")
    save([record(1, *FEVER)], "raw/april.jsonl")
    cli("segment", "raw" if march_stays else "raw/april.jsonl", "-o", output)
    second = openings(output)
    assert second.pop("1", None) == ("这两天爬" if march_stays else None)
    for table in Path().glob("[!.]*.parquet"):
        table.unlink()
    march.rename("raw/z.jsonl")
    cli("segment", "raw", "--forget")
    assert openings() == second | {"1": "这两天爬"}


@pytest.mark.parametrize("name", [7, None])
@pytest.mark.parametrize(
    "later, flags, same",
    [
        ([*CHEST, "p:做了，正常", "d:那先观察"], [], True),
        (CHEST[:3], [], True),
        ([CHEST[0], "p:夜里躺下也会憋醒，坐起来才舒服一些，脚也有点肿", *CHEST[1:]], [], True),
        ([CHEST[0].replace("两", "三"), *CHEST[1:]], [], True),
        ([CHEST[0].replace("两", "三"), *CHEST[1:], "p:做了，说是正常的，还用吃药吗"], [], True),
        ([*CHEST[:2], "p:[图片]", *CHEST[2:]], ["--no-clean", "--no-join"], True),
        (FEVER, [], False),
    ],
)
def test_a_changed_record_keeps_its_id_only_if_it_is_the_same_dialogue(
    name, later, flags, same, cli, save, record
):
    cli("segment", save([record(name, *CHEST)]))
    first = openings().keys()
    cli("segment", save([record(name, *later)]), *flags)
    assert (openings().keys() == first) == same


def test_the_exact_text_has_the_best_claim(cli, save, record):
    cli("segment", save([record(1, *CHEST)]))
    cli("segment", save([record(1, *CHEST, "p:好的"), record(2, *CHEST)]))
    assert [len(d.utterances) for d in read_table("windows.parquet").dialogues() if d.id == "1"] == [4]


def test_a_released_project_keeps_its_ids_and_choices(cli, save):
    texts = {"talk-0": ["我叫[姓名]，胸闷", "那周雨桐要复查"], "talk-1": ["头晕", "量血压"]}
    dialogues = [Dialogue(k, tuple(map(Utterance, ("patient", "doctor"), v))) for k, v in texts.items()]
    options = {"segment": {"size": 3, "step": 1, "join": True, "clean": True, "mask": True, "rules": None}}
    write_table(Table.from_dialogues(dialogues, cardiology(), 3, options=options), "windows.parquet")
    cli(
        "segment",
        save(
            "患者：发烧\n\n患者：头晕\n医生：量血压\n\n患者：我叫周雨桐，胸闷\n医生：那周雨桐要复查",
            "talk.txt",
        ),
    )
    assert list(openings())[1:] == ["talk-1", "talk-0"]
    assert read_table("windows.parquet").options == options


def test_no_name_reaches_a_table_but_its_file_can_be_found(cli, save, record):
    save("患者：胸闷", "raw/周雨桐_13912345670.txt")
    save(
        [record("吴海波", "p:头晕"), record("13800138000", "p:心慌"), record("202603010001", "p:背痛")],
        "raw/b.jsonl",
    )
    save("rules: {}", "周雨桐.yaml")
    cli("segment", "raw", "--rules", "周雨桐.yaml")
    table = read_table("windows.parquet")
    assert not any(word in f"{table.options}{table.windows}" for word in ("雨桐", "海波", "2345", "0013"))
    assert "202603010001" in openings()
    rows = {
        row["id"]: row
        for row in csv.DictReader(Path("windows.sources.csv").read_text("utf-8-sig").splitlines())
    }
    found = {text: (rows[name]["file"], rows[name]["source_id"]) for name, text in openings().items()}
    assert (found["胸闷"], found["头晕"]) == (("raw/周雨桐_13912345670.txt", ""), ("raw/b.jsonl", "吴海波"))
    for private in "windows.sources.csv", ".dialogues.parquet":
        assert os.name == "nt" or Path(private).stat().st_mode & 0o777 == 0o600
    assert json.loads(cli("segment", ".", "--json").stdout)["known"] == 4


def test_forgetting_a_flag_changes_nothing(cli, save, record):
    path = save("批次,谁,说\n1,甲,电话13800138000\n1,甲,广告\n1,乙,多久\n1,甲,三天\n")
    save("rules: {advert: {remove: [广告]}}", "rules.yaml")
    columns = ["--id-column", "批次", "--speaker-column", "谁", "--text-column", "说"]
    others = [
        "--size",
        3,
        "--step",
        2,
        "--no-mask",
        "--no-join",
        "--ontology",
        "general",
        "--rules",
        "rules.yaml",
    ]
    cli("segment", path, *columns, "--speaker", "甲=patient", "--speaker", "乙=doctor", *others)
    first = read_table("windows.parquet")
    assert "--no-mask" in cli("segment", path).stderr
    segment(path)
    again = read_table("windows.parquet")
    assert (again.windows, again.ontology, again.options) == (first.windows, first.ontology, first.options)

    cli("segment", save([record(5, *CHEST)], "plain.jsonl"), "-o", "new.parquet")
    new = read_table("new.parquet")
    assert (new.ontology, new.options["segment"]) == (
        first.ontology,
        first.options["segment"] | {"mask": True},
    )
    cli("segment", path, "--mask", "--size", 4, "--ontology", "cardiology")
    assert read_table("windows.parquet").windows[0].utterances == ("", "", "电话[电话]", "多久")
    cli("segment", "plain.jsonl", "--forget")
    assert read_table("windows.parquet").options["segment"]["size"] == 5


def test_a_remembered_lack_of_ids_joins_no_new_patients(cli, save):
    cli("segment", save("id,role,text\n1,P,胸闷\n2,D,多久\n1,P,三天\n", "raw/a.csv"), "--id-column", "none")
    save("id,role,text\n1,P,头晕\n1,D,多久\n2,P,发烧\n", "raw/b.csv")
    cli("segment", "raw")
    assert list(openings().values()) == ["胸闷", "头晕", "发烧"]


def test_random_rounds_never_move_an_id(cli, save, record):
    chance, patients, owners, names = random.Random(0), {}, {}, {}

    def words():
        return "".join(chance.choices("胸闷头晕心慌背痛发烧咳嗽恶呕吐腹泻乏力失眠", k=20))

    for number in range(12):
        patients |= {f"{number}{new}": [f"p:{words()}", "d:多久了"] for new in "ab"}
        patients[chance.choice(list(patients))] += [f"p:{words()}", "d:嗯"]
        shown = chance.sample(list(patients), len(patients) - 1)
        gone = [key for key in patients if key not in shown]
        path = save(
            [record(chance.choice([None, 1, 2]), *patients[key]) for key in shown], f"{number % 3}.jsonl"
        )
        table = segment(path, chance.choice(["windows.parquet", "other.parquet"])).table
        for key, dialogue in zip(shown, table.dialogues(), strict=True):
            assert owners.setdefault(dialogue.id, key) == key
            assert names.setdefault((key, len(patients[key])), dialogue.id) == dialogue.id
        assert not {owners[d.id] for d in table.dialogues()} & set(gone)


def test_other_commands_read_raw_files_as_the_folder_last_did(cli, save, tmp_path):
    header = "批次,谁,说,性别\n"
    save("rules: {advert: {remove: [广告]}}", "rules.yaml")
    flags = "--id-column 批次 --speaker-column 谁 --text-column 说 --speaker 甲=patient --rules rules.yaml"
    cli("segment", save(header + "1,甲,胸闷,女\n"), *flags.split(), "--carry", "性别", "--no-mask")
    later = save(header + "2,甲,广告电话13800138000,男\n", "later.csv")
    (table,) = stream_windows(later, cardiology(), offered=True, folder=tmp_path)
    assert (table.windows[0].utterances[-1], table.options["carried"]) == (
        "电话[电话]",
        {"2": {"性别": "男"}},
    )
    assert list(read_dialogues(later, folder=tmp_path)) == table.dialogues()
    # A file that lacks the remembered columns is read as it would be anywhere.
    assert len(list(stream_windows(save("患者：头晕"), cardiology(), offered=True, folder=tmp_path))) == 1


def test_a_projects_own_records_are_not_read_as_consultations(cli, save, record):
    save([record(1, *CHEST)], "raw.jsonl")
    for name in "splits.key.json", "selections.json":
        save([{"dialogues": [record(2, *FEVER)]}], name)
    cli("segment", ".")
    assert list(openings()) == ["1"]


def test_no_cell_of_the_list_of_sources_runs_as_a_formula(cli, save, record):
    cli("segment", save([record("=1+1", *CHEST) | {"余额": "-5", "备注": "+A1"}]), "--carry", "余额,备注")
    _, row = csv.reader(Path("windows.sources.csv").read_text("utf-8-sig").splitlines())
    assert row == ["'=1+1", "raw.txt", "1", "'=1+1", "-5", "'+A1"]


def test_predict_carries_what_the_folder_carried(cli, save):
    cli("segment", save("id,role,text,性别\n1,甲,头晕,女\n"), "--speaker", "甲=patient", "--carry", "性别")
    cli(
        "predict", "lexicon", save("id,role,text,性别\n2,甲,胸闷,男\n", "new.csv"), "--records", "found.jsonl"
    )
    record = json.loads(Path("found.jsonl").read_bytes())
    assert (record["carried"], record["findings"][0]["item"]) == ({"性别": "男"}, "胸闷")
