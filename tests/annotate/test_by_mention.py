"""Agreement and adjudication where people marked whole dialogues."""

import csv
import json
import random
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.annotate.adjudication.adjudicate import adjudicate
from mieds.annotate.agreement.measure import measure_agreement
from mieds.annotate.agreement.mentions import find_places
from mieds.schemas.dialogue import Dialogue, Mention, Utterance
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Kind, Table

TEXTS = ["最近总是胸闷，还头晕", "有心慌吗", "没有", "多久了", "三天", "好的", "还有点咳嗽", "多喝水"]
TURNS = tuple(Utterance(("patient", "doctor")[n % 2], text) for n, text in enumerate(TEXTS))
TIGHT = Mention(0, 4, 6, "症状", "胸闷", "阳性")
DIZZY = Mention(0, 8, 10, "症状", "头晕", "阳性")
ASKED = Mention(1, 1, 3, "症状", "心慌", "阴性", answer=2)
COUGH = Mention(6, 3, 5, "症状", "咳嗽", "阳性")
NO_COUGH = COUGH._replace(status="阴性")


def marked(*readings, by_window=()):
    """An annotations table from (dialogue id, annotator, mentions). `doctor` is a reviewer."""
    windows, names = [], []
    for id_, name, mentions in readings:
        own = Table.from_dialogues([Dialogue(id_, TURNS, tuple(mentions))], cardiology()).windows
        windows += [w._replace(mentions=None) for w in own] if name in by_window else own
        names += [name] * len(own)
    flags = {"review": [name == "doctor" for name in names], "suggestion_shown": [False] * len(names)}
    outcome = ["labelled"] * len(names)
    return Table.from_windows(
        Kind.ANNOTATIONS, windows, cardiology(), annotator=names, outcome=outcome, **flags
    )


def assert_labels_follow_mentions(table):
    known = {dialogue.id: dialogue.mentions for dialogue in table.dialogues()}
    for window in table.labelled().windows:
        derived = window.showing(known[window.dialogue_id], table.ontology)
        assert (set(derived.labels), derived.mentions) == (set(window.labels), window.mentions)


def test_each_mention_has_its_own_majority_and_the_commonest_span():
    wide = TIGHT._replace(start=2)
    readings = (
        ("li", [wide, ASKED, COUGH]),
        ("wang", [TIGHT, DIZZY, COUGH]),
        ("zhao", [TIGHT, ASKED, NO_COUGH]),
    )
    result = adjudicate(marked(*(("d", *reading) for reading in readings)))
    assert result.table.dialogues()[0].mentions == (TIGHT, ASKED, COUGH)
    assert result.mentions == {"unanimous": 1, "majority": 3}
    assert_labels_follow_mentions(result.table)


def test_a_tied_mention_leaves_only_its_own_windows_open_until_a_verdict(cli):
    write_table(marked(("d", "li", [TIGHT, COUGH]), ("d", "wang", [TIGHT, NO_COUGH])), "annotations.parquet")
    cli("adjudicate")
    assert read_table("labelled.parquet").column("decision") == ["unanimous"] * 6 + ["tie"] * 2
    with Path("labelled-disputes.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert "还有点【咳嗽】" in row["text"] and row["votes"] == "1 to 1"
    with Path("labelled-disputes.csv").open("w", encoding="gbk", newline="") as file:
        csv.writer(file).writerows([row, (row | {"verdict": "症状/咳嗽/阴性"}).values()])
    # The dialogue has another id by now, and a third span.
    later = ("e", "li", [TIGHT, COUGH._replace(start=1)]), ("e", "wang", [TIGHT, NO_COUGH._replace(start=1)])
    write_table(marked(*later), "annotations.parquet")
    cli("adjudicate")
    table = read_table("labelled.parquet")
    assert [d.mentions for d in table.dialogues()] == [(TIGHT, NO_COUGH._replace(start=1))]
    assert table.column("decision")[5:] == ["unanimous", "review", "review"]
    assert_labels_follow_mentions(table)


def test_scattered_statuses_are_no_vote_for_nothing():
    sides = [[], [], [COUGH], [NO_COUGH], [COUGH._replace(status="未知")]]
    assert adjudicate(marked(*(("d", f"a{n}", side) for n, side in enumerate(sides)))).mentions == {"tie": 1}


def test_a_reviewers_reading_is_final():
    result = adjudicate(marked(("d", "li", [TIGHT, COUGH]), ("d", "wang", [TIGHT]), ("d", "doctor", [DIZZY])))
    assert result.table.dialogues()[0].mentions == (DIZZY,)
    assert (set(result.table.column("decision")), result.ties) == ({"review"}, [])


def test_both_units_in_one_table_keep_mentions_only_where_the_labels_bear_them_out():
    table = marked(
        *[("agree", name, [TIGHT]) for name in ("li", "old")],
        *[("outvoted", name, [COUGH] * (name != "li")) for name in ("li", "old", "older")],
        ("windows", "old", [DIZZY]),
        by_window=("old", "older"),
    )
    result = adjudicate(table).table
    assert [dialogue.mentions for dialogue in result.dialogues()] == [(TIGHT,), None, None]
    assert [[f.item for f in found] for found in result.findings().values()] == [["胸闷"], ["咳嗽"], ["头晕"]]


def test_the_reviewer_gets_the_dialogue_with_only_the_disputed_mentions_open(cli):
    readings = ("d", "li", [TIGHT, COUGH]), ("d", "wang", [TIGHT, NO_COUGH]), ("e", "li", [DIZZY])
    write_table(marked(*readings), "annotations.parquet")
    sent = json.loads(cli("adjudicate", "--review", "doctor", "--review-files", "out", "--json").stdout)
    (task,) = json.loads(Path(sent["review"]["place"]).read_text("utf-8"))
    assert [[Mention(*side) for side in sides] for sides in task["data"]["disputes"]] == [[COUGH, NO_COUGH]]
    assert "胸闷" in str(task["predictions"]) and "wang" not in str(task)


def test_span_f1_and_status_kappa_match_a_count_by_hand_and_scikit_learn(cli):
    from sklearn.metrics import cohen_kappa_score

    rng, readings, statuses = random.Random(0), [], {"li": [], "wang": []}
    for number in range(30):
        for name, more in (("li", [TIGHT, DIZZY]), ("wang", [TIGHT._replace(start=2)])):
            cough = rng.choice([COUGH, NO_COUGH])
            statuses[name] += [TIGHT.status, cough.status]
            readings.append((f"d{number}", name, [*more, cough]))
    table = marked(*readings, ("alone", "li", [TIGHT]), ("d0", "doctor", []))
    found = measure_agreement(table).mentions
    assert (found.dialogues, found.mentions, found.matched) == (30, 150, 60)
    assert (found.span_f1.value, found.exact_span_f1.value) == pytest.approx((4 / 5, 2 / 5))
    assert found.status_kappa.value == pytest.approx(cohen_kappa_score(*statuses.values()))
    assert found.status_kappa.ci[0] < found.status_kappa.value < found.status_kappa.ci[1]
    write_table(table, "annotations.parquet")
    assert "span F1, overlapping" in cli("agreement", "--language", "zh", "--report", "a.html").stdout
    assert "范围 F1" in Path("a.html").read_text("utf-8")


def test_dialogues_in_which_nobody_marked_anything_have_undefined_figures():
    table = marked(("d", "li", []), ("d", "wang", []))
    assert measure_agreement(table).mentions.span_f1.value is None
    assert adjudicate(table).table.dialogues()[0].mentions == ()


def test_mentions_reach_the_card_and_croissant(cli):
    import mlcroissant

    table = marked(*((f"d{n}", name, [TIGHT, ASKED]) for n in range(3) for name in ("li", "wang")))
    write_table(replace(table, options={"segment": {"size": 5, "step": 1}}), "annotations.parquet")
    cli("adjudicate")
    cli("build-splits")
    assert "| span F1 | 1.000 |" in Path("splits/README.md").read_text("utf-8")
    record = list(mlcroissant.Dataset("splits/croissant.json").records("train"))[1]
    assert record["train/position"] == 1
    assert [mention["train/mentions/end"] for mention in record["train/mentions"]] == [6, 3]


POOL = [TIGHT, TIGHT._replace(start=3, status="未知"), DIZZY, DIZZY._replace(start=5), ASKED, COUGH, NO_COUGH]


@given(st.lists(st.lists(st.sampled_from(POOL), unique=True), min_size=1, max_size=4))
def test_every_mention_has_one_place_and_a_ruling_invents_nothing(sides):
    places = find_places(sides, same_item_apart=True)
    assert [sorted(filter(None, (p[n] for p in places))) for n in range(len(sides))] == list(
        map(sorted, sides)
    )
    table = adjudicate(marked(*(("d", f"a{n}", side) for n, side in enumerate(sides)))).table
    assert set(table.dialogues()[0].mentions) <= set().union(*sides)
    assert_labels_follow_mentions(table)
