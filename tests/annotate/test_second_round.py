"""Adjudicating again, after the project has grown or with another table."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from mieds.annotate.adjudication.adjudicate import adjudicate
from mieds.dataset.split_folder import read_corpus
from mieds.schemas.dialogue import Dialogue, Mention, Utterance
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Kind, Table

SHEET = Path("labelled-disputes.csv")


@pytest.fixture
def pulled(cli, annotations):
    """Save a dispute for each symptom: li marks it in a text that names it, and wang marks nothing."""

    def save(*symptoms, text="最近{}😀"):
        rows = [
            (f"raw-{n}#0", name, labels, {"text": text.format(symptom)})
            for n, symptom in enumerate(symptoms)
            for name, labels in (("li", symptom), ("wang", ""))
        ]
        write_table(annotations(*rows), "annotations.parquet")

    return save


def fill_in(target=SHEET, verdict="{answer 2}", without=None):
    """As Chinese Excel saves it."""
    rows = list(csv.DictReader(SHEET.read_bytes().decode("utf-8-sig").splitlines(keepends=True)))
    rows = [
        {k: v for k, v in row.items() if k != without} | {"verdict": verdict.format_map(row)} for row in rows
    ]
    with Path(target).open("w", encoding="gbk", errors="replace", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


def settled():
    return {
        w.utterances[-1][2:4]: [x.item for x in w.labels]
        for w in read_table("labelled.parquet").labelled().windows
    }


def test_verdicts_follow_their_text_when_ids_shift(cli, pulled):
    pulled("胸闷", "头晕", "咳嗽")
    cli("adjudicate")
    fill_in()
    pulled("心慌", "胸闷", "头晕")
    assert "no longer have (1)" in cli("adjudicate", "--verdicts", SHEET).stderr
    assert settled() == {"胸闷": ["胸闷"], "头晕": ["头晕"]}
    pulled("咳嗽")
    cli("adjudicate")
    assert settled() == {name: [name] for name in ("胸闷", "头晕", "咳嗽")}


@pytest.mark.parametrize("without", [None, "text"])
def test_a_verdict_outlives_its_flag_its_sheet_and_the_labelled_table(cli, pulled, without):
    pulled("胸闷", "头晕")
    cli("adjudicate")
    fill_in("from-doctor.csv", without=without)
    cli("adjudicate", "--verdicts", "from-doctor.csv")
    pulled("心慌", "胸闷", "头晕")
    for lost in (None, "from-doctor.csv", "labelled.parquet"):
        if lost:
            Path(lost).unlink()
        cli("adjudicate")
        assert settled() == {"胸闷": ["胸闷"], "头晕": ["头晕"]}


def test_a_verdict_can_be_overruled_and_cleared(cli, pulled):
    pulled("胸闷")
    cli("adjudicate")
    blank = SHEET.read_bytes()
    fill_in("second-opinion.csv", "(nothing)")
    fill_in()
    cli("adjudicate")
    SHEET.write_bytes(blank)
    cli("adjudicate")
    assert settled() == {}
    fill_in()
    for flags in (["--verdicts", "second-opinion.csv"], []):
        cli("adjudicate", *flags)
        assert settled() == {"胸闷": []}


def test_a_verdict_holds_when_its_text_is_masked(cli, pulled):
    pulled("胸闷", text="最近{}，电话13800138000")
    cli("adjudicate")
    fill_in()
    pulled("胸闷", text="最近{}，电话[电话]")
    cli("adjudicate")
    assert settled() == {"胸闷": ["胸闷"]}


def test_a_second_table_adds_to_the_first_even_where_ids_clash(cli, annotations):
    def table(*rows):
        return annotations(*((unit, name, x, {"text": f"最近{x}"}) for unit, name, x in rows))

    write_table(table(("1#0", "li", "胸闷"), ("1#0", "wang", "胸闷"), ("2#0", "li", "头晕")), "march.parquet")
    write_table(table(("2#0", "li", "咳嗽"), ("1#0", "li", "胸闷")), "april.parquet")
    for source in ("march", "april", "april", "march", "april"):
        cli("adjudicate", f"{source}.parquet")
    assert settled() == {name: [name] for name in ("胸闷", "头晕", "咳嗽")}
    table = read_table("labelled.parquet")
    assert table.column("decision") == ["unanimous", "single", "single"]
    assert [(w.dialogue_id, w.labels[0].item) for w in table.windows[1:]] == [("2", "头晕"), ("2~", "咳嗽")]


@pytest.mark.parametrize(("campaign", "ids"), [("march", ["d", "d"]), ("april", ["d", "d~"])])
def test_parts_that_share_no_text_are_one_dialogue_only_within_a_campaign(cli, sample, campaign, ids):
    longest = max(sample.dialogues(), key=lambda dialogue: len(dialogue.utterances))
    windows = Table.from_dialogues([Dialogue("d", longest.utterances, ())], cardiology(), size=2).windows
    for name, window in ("march", windows[0]), (campaign, windows[-1]):
        options = {"pull-labelstudio": {"campaign": name}, "segment": {"size": 2, "step": 1}}
        table = Table.from_windows(Kind.ANNOTATIONS, [window], cardiology(), options, annotator=["li"])
        write_table(table, "annotations.parquet")
        cli("adjudicate")
    assert read_table("labelled.parquet").column("dialogue_id") == ids


def test_a_second_annotator_still_turns_a_single_answer_into_a_tie(cli, annotations):
    for rows in [("d#0", "li", "胸闷")], [("d#0", "li", "胸闷"), ("d#0", "wang", "")]:
        adjudicate(annotations(*rows), "labelled.parquet")
    assert read_table("labelled.parquet").column("decision") == ["tie"]


def test_runs_at_once_lose_nothing(cli, annotations):
    tables = [annotations((f"d{n}#0", "li", "胸闷", {"text": f"第{n}位"})) for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda table: adjudicate(table, "labelled.parquet"), tables))
    assert len(read_table("labelled.parquet")) == 4


def test_counting_heads_is_remembered(cli, campaign):
    write_table(campaign, "annotations.parquet")
    runs = (cli("adjudicate", "--json", *flags) for flags in (["--majority"], [], ["--weigh"]))
    assert [bool(json.loads(run.stdout)["reliability"]) for run in runs] == [False, False, True]


def test_a_review_drawn_from_the_splits_corrects_the_labelled_table(cli):
    def dialogue(name, text):
        return Dialogue(name, (Utterance("patient", text),), ())

    texts = ["电话13800138000，最近胸闷", "你好", "你好"]
    table = Table.from_dialogues([dialogue(f"raw-{n}", text) for n, text in enumerate(texts)], cardiology())
    write_table(replace(table, options={"segment": {"size": 5, "step": 1}}), "labelled.parquet")
    cli("build-splits")
    key = {e["source_id"]: e["id"] for e in json.loads(Path("splits.key.json").read_bytes())["dialogues"]}
    published = {d.id: d for d in read_corpus("splits")[0].dialogues()}
    masked = published[key["raw-0"]]
    start = masked.utterances[0].text.index("胸闷")
    reviews = [
        replace(masked, mentions=(Mention(0, start, start + 2, "症状", "胸闷", "阳性"),)),
        published[key["raw-2"]],
    ]
    windows = Table.from_dialogues(reviews, cardiology()).windows
    columns = {"annotator": ["doctor"] * 2, "review": [True] * 2}
    write_table(Table.from_windows(Kind.ANNOTATIONS, windows, cardiology(), **columns), "annotations.parquet")
    cli("adjudicate")
    table = read_table("labelled.parquet")
    first = table.dialogues()[0]
    assert (first.utterances[0].text, first.quote(first.mentions[0])) == (texts[0], "胸闷")
    assert table.column("decision") == ["review", None, "review"]


def test_another_csv_replaces_no_labels_and_takes_no_verdicts(cli, judgements_csv):
    first = judgements_csv([(1, "a", "x"), (1, "b", "y"), (2, "a", "x")])
    cli("adjudicate", first)
    fill_in()
    assert "--verdicts" in cli("adjudicate", first, fails=True).stderr
    for flags in (["--verdicts", SHEET], []):
        cli("adjudicate", first, *flags)
        assert Path("labelled.csv").read_text("utf-8").split() == ["unit,label", "1,y", "2,x"]
    cli("adjudicate", judgements_csv([(1, "a", "x"), (1, "b", "y")]))
    assert Path("labelled.csv").read_text("utf-8").split() == ["unit,label"]
    assert "2,x" in Path("labelled-earlier-1.csv").read_text("utf-8")
