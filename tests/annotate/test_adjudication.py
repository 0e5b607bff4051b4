import csv
import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.annotate.adjudication.vote import vote
from mieds.annotate.agreement.judgements import read_judgements
from mieds.annotate.labelstudio.forms import to_result
from mieds.schemas.dialogue import Label
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Kind, Table

TIED = [("d#0", "li", "胸闷 心慌"), ("d#0", "wang", "胸闷"), ("d#1", "li", "")]


def rulings(source, weigh=True):
    judgements = read_judgements(source)
    return {
        unit: (None if answer is None else judgements.names(answer), decision)
        for unit, (answer, decision) in zip(judgements.units, vote(judgements, weigh).rulings, strict=True)
    }


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill_in(path, **verdicts):
    """Save the sheet as Chinese Excel would, with a verdict on the rows named row0, row1 and so on."""
    rows = [row | {"verdict": verdicts.get(f"row{i}", "")} for i, row in enumerate(read_csv(path))]
    with Path(path).open("w", encoding="gbk", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


@pytest.mark.parametrize(
    ("answers", "labels", "decision"),
    [
        ([""], [], "single"),
        (["胸闷", "胸闷"], ["胸闷/阳性"], "unanimous"),
        (["胸闷", ""], None, "tie"),
        (["胸闷 心慌", "胸闷"], None, "tie"),
        (["胸闷", "", ""], [], "majority"),
        (["胸闷 心慌", "胸闷 头晕", "心慌"], ["心慌/阳性", "胸闷/阳性"], "majority"),
        (["胸闷", "胸闷", "", ""], None, "tie"),
        # No label has a majority, yet nobody said that nothing is there.
        (["胸闷", "心慌", "头晕"], None, "tie"),
        (["心慌 胸闷/阳性", "心慌 胸闷/阴性", "心慌 胸闷/未知"], None, "tie"),
    ],
)
def test_the_vote_on_one_window(annotations, answers, labels, decision):
    table = annotations(*(("d#0", f"annotator{i}", answer) for i, answer in enumerate(answers)))
    assert rulings(table)["d#0"] == (labels and [f"症状/{label}" for label in labels], decision)


def test_a_reviewer_wins_unless_reviewers_are_split(annotations):
    review = {"review": True}
    table = annotations(
        *[("d#0", name, "胸闷") for name in ("li", "wang", "zhao")],
        ("d#0", "li", "", review),
        ("d#1", "li", "胸闷"),
        ("d#1", "doctor", None, review | {"outcome": "skipped"}),
        ("d#2", "doctor", "胸闷", review),
        ("d#2", "professor", "", review),
    )
    assert rulings(table) == {
        "d#0": ([], "review"),
        "d#1": (["症状/胸闷/阳性"], "single"),
        "d#2": (None, "tie"),
    }


def test_ties_and_skips_stay_null_through_to_the_splits(cli, annotations):
    write_table(annotations(("d#2", "li", None, {"outcome": "skipped"}), *TIED), "annotations.parquet")
    result = cli("adjudicate", "--json")
    table = read_table("labelled.parquet", Kind.LABELLED)
    assert table.column("labels") == [None, [], None]
    assert table.column("decision") == ["tie", "single", "unlabelled"]
    assert json.loads(result.stdout)["ties"] == ["d#0"]
    assert "--review REVIEWER" in result.stderr and "--verdicts labelled-disputes.csv" in result.stderr
    cli("build-splits", "--sizes", "1/0/0")
    assert [window.key for window in read_table("splits/train.parquet").labelled().windows] == [("d", 1)]


def test_the_table_keeps_settings_and_agreement_but_no_names(cli, annotations):
    options = {"segment": {"step": 2}, "pull-labelstudio": {"campaign": "ward7", "url": "http://ward7"}}
    rows = [("d#0", "li@ward7.example", "胸闷"), ("d#0", "wang@ward7.example", "心慌")]
    write_table(annotations(*rows, options=options), "annotations.parquet")
    cli("adjudicate")
    table = read_table("labelled.parquet")
    assert table.step == 2 and table.options["adjudicate"]["annotators"] == 2
    assert table.options["adjudicate"]["agreement"]["category"]["kappa"] == pytest.approx(1)
    assert "ward7" not in f"{table.options}{table.rows.to_pylist()}{read_csv('labelled-disputes.csv')}"


def test_verdicts_written_in_the_sheet_settle_ties_and_are_never_overwritten(cli, annotations):
    formula = {"text": "=1+1"}
    table = annotations(*TIED, ("=e#0", "li", "头晕", formula), ("=e#0", "wang", "", formula))
    write_table(table, "annotations.parquet")
    cli("adjudicate")
    first, second = read_csv("labelled-disputes.csv")
    assert (second["unit"], second["text"], second["answer 1"]) == ("'=e#0", "患者：=1+1", "(nothing)")
    fill_in("labelled-disputes.csv", row0=max(first["answer 1"], first["answer 2"], key=len))
    filled = Path("labelled-disputes.csv").read_bytes()

    cli("adjudicate")
    fill_in("labelled-disputes-2.csv", row0="(nothing)")
    cli("adjudicate", "--verdicts", "labelled-disputes.csv", "--verdicts", "labelled-disputes-2.csv")
    table = read_table("labelled.parquet")
    assert [len(window.labels) for window in table.windows] == [2, 0, 0]
    assert table.column("decision") == ["review", "single", "review"]
    assert Path("labelled-disputes.csv").read_bytes() == filled


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("d#9,(nothing)", "line 2: the annotations have no unit 'd#9'"),
        ("d#0,胸闷", "line 2: '胸闷' is not a label"),
        ("d#0,;", "line 2: ';' is not a label"),
        ("d#0,(nothing)\nd#0,症状/胸闷/阳性", "line 3: a second, different verdict"),
        ("d#0,", "the verdict column is empty"),
    ],
)
def test_a_faulty_verdict_is_refused_before_anything_is_written(cli, annotations, rows, message):
    write_table(annotations(*TIED), "annotations.parquet")
    Path("v.csv").write_text(f"unit,verdict\n{rows}\n", encoding="utf-8")
    assert message in cli("adjudicate", "--verdicts", "v.csv", fails=True).stderr
    assert not Path("labelled.parquet").exists()


def test_disputes_go_to_a_reviewer_whose_pulled_decision_is_final(cli, annotations):
    majority = [("d#2", "li", "头晕"), ("d#2", "wang", "头晕"), ("d#2", "zhao", "")]
    write_table(annotations(*majority, *TIED), "annotations.parquet")

    def send(*flags):
        result = cli("adjudicate", "--review", "doctor", "--review-files", "review", "--json", *flags)
        return json.loads(result.stdout)["review"]

    sent = send("--ties-only")
    assert (sent["new"], send()["new"], send()["new"]) == (1, 1, 0)
    (task,) = json.loads(Path(sent["place"]).read_text(encoding="utf-8"))
    assert "心慌" in task["data"]["answers"] and "wang" not in str(task)
    decided = Label("症状", "心慌", "阴性")
    task |= {"id": 1, "annotations": [{"id": 1, "completed_by": 1, "result": to_result([decided])}]}
    Path("export.json").write_text(json.dumps([task]), encoding="utf-8")
    cli("pull-labelstudio", "export.json")
    cli("adjudicate")
    table = read_table("labelled.parquet")
    assert (table.windows[0].labels, table.column("decision")) == (
        (decided,),
        ["review", "single", "majority"],
    )


def test_reviews_correct_an_imported_table_and_nothing_else_replaces_it(cli, sample):
    write_table(sample, "labelled.parquet")
    fixed, skipped = [window for window in sample.windows if window.labels][:2]
    windows = [fixed._replace(labels=()), skipped._replace(labels=None)]
    for review in (False, True):
        columns = {"annotator": ["doctor"] * 2, "review": [review] * 2}
        write_table(
            Table.from_windows(Kind.ANNOTATIONS, windows, sample.ontology, **columns), "annotations.parquet"
        )
        for _ in range(2):
            assert ("applied to" if review else "would be lost") in cli("adjudicate", fails=not review).stderr
    table = read_table("labelled.parquet")
    assert table.windows == [windows[0] if window == fixed else window for window in sample.windows]
    assert table.column("decision").count("review") == table.options["adjudicate"]["decisions"]["review"] == 1


def test_a_csv_gives_a_csv_in_which_a_tie_has_no_row(cli, judgements_csv):
    rows = [("01", "a", "胸闷"), ("01", "a", "=1+1"), ("02", "a", ""), ("03", "a", "胸闷"), ("03", "b", "")]
    source = judgements_csv(rows)
    assert "(03)" in cli("adjudicate", source).stderr
    assert [tuple(row.values()) for row in read_csv("labelled.csv")] == [
        ("01", "'=1+1"),
        ("01", "胸闷"),
        ("02", ""),
    ]
    assert [(row["unit"], row["decision"]) for row in read_csv("labelled-disputes.csv")] == [("03", "tie")]
    assert "verdict column" in cli("adjudicate", source, "--review", "doctor", fails=True).stderr


def test_no_output_replaces_annotations(cli, annotations, judgements_csv):
    source = judgements_csv([(1, "a", "x")])
    write_table(annotations(*TIED), "annotations.parquet")
    assert "would be lost" in cli("adjudicate", source, "-o", source, fails=True).stderr
    assert "would be lost" in cli("adjudicate", "-o", "annotations.parquet", fails=True).stderr
    assert ".parquet" in cli("adjudicate", "-o", "out.csv", fails=True).stderr
    write_table(annotations(("d#0", "li", None, {"outcome": "skipped"})), "annotations.parquet")
    assert "no window is labelled" in cli("adjudicate", fails=True).stderr


def crowd(accuracies, units):
    """Simulated annotators on single labels. Unit n's truth is n % 3."""
    rng = random.Random(0)
    return [
        (unit, name, (unit + (rng.random() > accuracy) * rng.choice((1, 2))) % 3)
        for unit in range(units)
        for name, accuracy in accuracies.items()
    ]


def test_a_proven_annotator_overrules_careless_ones_but_not_an_equal(judgements_csv):
    accuracies = {"good": 0.97, "equal": 0.97, "poor": 0.4, "poor2": 0.4}
    rows = [("outvoted", "good", 0), ("outvoted", "poor", 1), ("outvoted", "poor2", 1)]
    rows += [("uneven", "good", 0), ("uneven", "poor", 1), ("even", "good", 0), ("even", "equal", 1)]
    rows += [("unknown", "good", 0), ("unknown", "newcomer", 1)]
    path = judgements_csv(crowd(accuracies, 200) + rows)
    weighed, counted = rulings(path), rulings(path, weigh=False)
    assert weighed["outvoted"] == weighed["uneven"] == (["0"], "weighted")
    assert weighed["even"] == weighed["unknown"] == counted["uneven"] == (None, "tie")
    assert counted["outvoted"] == rulings(judgements_csv(crowd(accuracies, 20) + rows))["outvoted"]
    assert counted["outvoted"] == (["1"], "majority")


def test_noise_in_the_estimates_does_not_break_ties_between_equals(judgements_csv):
    path = judgements_csv(crowd(dict.fromkeys("abc", 0.7), 600))
    ties = [unit for unit, (labels, _) in rulings(path, weigh=False).items() if labels is None]
    weighed = rulings(path)
    assert len(ties) > 30 and all(weighed[unit] == (None, "tie") for unit in ties)


def test_weighing_gets_more_label_sets_right(campaign, sample):
    truth = {f"{w.dialogue_id}#{w.window_index}": sorted(map(str, w.labels)) for w in sample.windows}

    def right(weigh):
        return sum(
            x is not None and sorted(x) == truth[unit] for unit, (x, _) in rulings(campaign, weigh).items()
        )

    assert right(weigh=True) > right(weigh=False)


def test_the_default_is_as_good_as_plain_dawid_skene_on_the_dogs(cli, shared):
    truth = {tuple(row.values()) for row in read_csv(shared / "data/judgements/dogs-truth.csv")}
    cli("adjudicate", shared / "data/judgements/dogs.csv")
    assert len(truth & {tuple(row.values()) for row in read_csv("labelled.csv")}) >= 0.84 * len(truth)


def test_the_default_reaches_89_percent_on_the_ducks(cli, shared):
    truth = read_csv(shared / "data/judgements/ducks-truth.csv")
    for flags, right in (((), 97), (["--majority"], 82)):
        cli("adjudicate", shared / "data/judgements/ducks.csv", *flags)
        rows = read_csv("labelled.csv")
        assert (len(rows), sum(row in truth for row in rows)) == (108, right)


ANSWERS = st.frozensets(st.sampled_from("xyz"), max_size=1) | st.frozensets(st.sampled_from("xyz"))


@given(st.lists(st.lists(ANSWERS, min_size=1, max_size=4), min_size=1, max_size=4), st.randoms())
def test_a_ruling_invents_nothing_and_ignores_the_order_of_rows(judgements_csv, units, rng):
    units = units * 30
    rows = [
        (u, a, x) for u, given in enumerate(units) for a, xs in enumerate(given) for x in sorted(xs) or [""]
    ]
    found = rulings(judgements_csv(rows))
    for unit, answers in enumerate(units):
        labels, decision = found[str(unit)]
        assert (labels is None) == (decision == "tie")
        if labels is not None:
            assert frozenset.intersection(*answers) <= set(labels) <= frozenset.union(*answers)
            assert labels or frozenset() in answers
    assert rulings(judgements_csv(random.Random(rng.random()).sample(rows, len(rows)))) == found
