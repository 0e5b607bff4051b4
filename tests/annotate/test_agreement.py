"""What the command counts, leaves out, refuses and shows."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from mieds.annotate.agreement import levels
from mieds.annotate.agreement.measure import measure_agreement
from mieds.annotate.agreement.report import write_agreement_report
from mieds.schemas.parquet import write_table

SHARED = [("d#0", "li", "胸闷"), ("d#0", "wang", "胸闷"), ("e#0", "li", "心慌"), ("e#0", "wang", "心慌/阴性")]


def test_json_has_the_agreed_keys_and_readable_characters(cli, campaign):
    write_table(campaign, "annotations.parquet")
    text = cli("agreement", "--json").stdout
    pair = json.loads(text)["pairs"][0]
    assert list(pair) == ["annotators", "units", "category", "item", "full", "status", "exact"]
    assert pair["annotators"] == ["li", "wang"]
    assert pair["full"]["ci"][0] < pair["full"]["kappa"] < pair["full"]["ci"][1]
    assert "胸闷" in text and "\\u" not in text
    assert text == cli("agreement", "--json").stdout != cli("agreement", "--json", "--seed", 1).stdout


def test_an_item_that_nobody_marks_is_undefined_and_left_out_of_the_mean(annotations):
    result = measure_agreement(annotations(*SHARED))
    items = {item.item: item.levels for item in result.items}
    assert (items["休克"]["full"].kappa, items["休克"]["full"].undefined) == (None, "nobody marked it")
    assert "no two annotators" in items["休克"]["status"].undefined
    assert "every answer is the same" in items["胸闷"]["status"].undefined
    assert (result.item_mean.defined, result.item_mean.undefined) == (2, 69)
    assert result.item_mean.kappa == pytest.approx((1 + items["心慌"]["full"].kappa) / 2)


def test_one_dialogue_gives_a_kappa_but_no_interval(annotations):
    result = measure_agreement(annotations(*SHARED[:2], ("d#1", "li", ""), ("d#1", "wang", "")))
    for figure in (result.overall.levels["full"], result.pairs[0].levels["full"]):
        assert (figure.kappa, figure.ci) == (pytest.approx(1), None)


def test_windows_with_three_two_and_one_annotators(annotations):
    # The first two are both a window 0, of different dialogues.
    result = measure_agreement(annotations(*SHARED, ("d#0", "zhao", "胸闷"), ("d#1", "li", "头晕")))
    assert (result.overall.units, result.unshared) == (2, 1)
    assert [(*pair.annotators, pair.units) for pair in result.pairs] == [
        ("li", "wang", 2),
        ("li", "zhao", 1),
        ("wang", "zhao", 1),
    ]


def test_only_peoples_own_current_answers_count(annotations):
    earlier, later = ({"updated_at": datetime(2025, 1, day, tzinfo=UTC)} for day in (1, 2))
    table = annotations(
        (*SHARED[0], later),
        ("d#0", "li", "头晕", earlier),
        ("d#0", "sun", "头晕", earlier | {"text": "改过的话"}),
        *SHARED[1:],
        ("d#0", "zhao", None, {"outcome": "skipped"}),
        ("e#0", "zhao", None, {"outcome": "invalid"}),
        ("e#0", "doctor", "头晕", {"review": True}),
    )
    result = measure_agreement(table)
    assert result.pairs == measure_agreement(annotations(*SHARED)).pairs
    assert list(result.left_out.values()) == [1] * 5


def test_answers_given_with_a_suggestion_are_reported_apart(cli, annotations):
    shown = {"suggestion_shown": True, "suggestion_changed": False}
    table = annotations(*SHARED, ("f#0", "li", "头晕", shown), ("f#0", "wang", "头晕"))
    result = measure_agreement(table)
    assert result.overall == measure_agreement(annotations(*SHARED)).overall
    assert (result.with_suggestions.units, result.with_suggestions.levels["full"].kappa) == (1, 1)
    assert (result.annotators[0].suggestions, result.annotators[0].suggestions_kept) == (1, 1)
    write_table(table, "annotations.parquet")
    assert "somebody saw a suggestion" in cli("agreement", "--report", "r.html").stdout
    assert "With a suggestion on screen" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("rows", [slice(0), slice(1), slice(1, 2), slice(3)])
def test_with_nothing_shared_agreement_is_undefined_and_the_way_out_is_named(cli, annotations, rows):
    table = annotations(
        ("d#0", "li", "胸闷"), ("d#0", "wang", None, {"outcome": "skipped"}), ("d#1", "wang", "")
    )
    write_table(table.take(range(3)[rows]), "annotations.parquet")
    result = cli("agreement", "--json", "--report", "r.html")
    assert json.loads(result.stdout)["pairs"] == []
    assert json.loads(result.stdout)["overall"]["full"]["kappa"] is None
    assert "--overlap" in result.stderr


def test_annotators_who_mark_nothing_have_no_kappa(cli, annotations, judgements_csv):
    write_table(annotations(("d#0", "li", ""), ("d#0", "wang", "")), "annotations.parquet")
    for source in ("annotations.parquet", judgements_csv([(1, "a", ""), (1, "b", "")])):
        assert "Kappa" in cli("agreement", source, "--report", "r.html").stdout
        pair = json.loads(cli("agreement", source, "--json").stdout)["pairs"][0]
        assert pair["full"]["kappa"] is pair["exact"]["kappa"] is pair["exact"]["ci"] is None


def test_habits_confusions_and_disputes_point_at_the_fault(annotations):
    rows = [(f"{d}#0", name, "胸闷 心慌", {"seconds": d}) for d in range(9) for name in ("li", "wang")]
    rows += [(f"{d}#0", "zhao", "胸闷/未知" if d == 4 else "胸闷") for d in range(9)]
    result = measure_agreement(annotations(*rows))
    li, _, zhao = result.annotators
    assert (zhao.labels_per_unit, zhao.others_labels_per_unit) == (1, 2)
    assert (zhao.added, zhao.missed, li.median_seconds) == pytest.approx((1 / 9, 10 / 18, 4))
    assert [(each.label, each.own, each.others) for each in zhao.underused] == [("症状/心慌/阳性", 0, 9)]
    assert zhao.kappa < li.kappa
    assert [(each.between, each.count) for each in result.confusions] == [(("阳性", "未知"), 2)]
    assert (result.disputed[0].unit, result.disputed[0].differences) == ("4#0", 2)


def test_a_csv_gives_the_same_figures_however_it_was_saved(judgements_csv):
    rows = [
        (1, "李", "胸闷"),
        (1, "李", "NA"),
        (1, "王", "胸闷"),
        (2, "李", ""),
        (2, "王", "NA"),
        (2, "王", "NA"),
    ]
    clean = measure_agreement(judgements_csv(rows))
    assert [item.item for item in clean.items] == ["NA", "胸闷"]
    assert clean.pairs[0].levels["full"].kappa == pytest.approx(0)
    saved = judgements_csv([(), *rows[::-1]], ("Task", " 标注员", "LABEL"), "gbk", delimiter=";")
    assert measure_agreement(saved).pairs[0].levels["full"].kappa == pytest.approx(0)
    assert measure_agreement(saved).disputed == clean.disputed[::-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unit,annotator,label\n", "no judgements"),
        ("unit,label\n1,x\n", "annotator"),
        ("unit,annotator,label\n1,a,x\n,b,x\n", "line 3: no unit"),
        ("unit,annotator,label\n1,,x\n", "line 2: no annotator"),
        ("unit,annotator,label\n1,a,Yes\n1,b,yes\n", "line 3: the label 'yes' is written 'Yes' on line 2"),
        ("unit,annotator,label\n1,a,1\n1,b,1.0\n", "the label '1.0' is written '1'"),
        ("unit,annotator,label\n1,a,x\n1,a,y\n1,b,x; y\n", "line 4: 'x; y' looks like several labels"),
        ("unit,annotator,label\n1,Li,x\n2,li,x\n", "the annotator 'li'"),
        ("unit,annotator,label,dialogue\n0,a,x,d\n0,b,x,e\n", "line 3: unit 0 is in dialogue 'e'"),
    ],
)
def test_a_faulty_csv_gets_one_message(cli, text, message):
    Path("bad.csv").write_text(text, encoding="utf-8")
    error = cli("agreement", "bad.csv", fails=True).stderr
    assert "bad.csv" in error and message in error


def test_other_mistakes_get_one_message(cli, sample, campaign, monkeypatch):
    assert "pull-labelstudio" in cli("agreement", fails=True).stderr
    write_table(sample, "labelled.parquet")
    assert "'annotations' is needed" in cli("agreement", "labelled.parquet", fails=True).stderr
    write_table(campaign, "annotations.parquet")
    assert ".html" in cli("agreement", "--report", "annotations.parquet", fails=True).stderr
    monkeypatch.setattr(levels, "MOST_COMPARISONS", 10)
    assert "the limit is 10" in cli("agreement", fails=True).stderr


def test_the_report_shows_everything_as_text_and_fetches_nothing(browser, annotations, tmp_path):
    script = "<script>alert(1)</script> =1+1 $dialogue"
    table = annotations(
        *SHARED, ("f#0", "<b>zhao", "头晕", {"text": script}), ("f#0", "li", "", {"text": script})
    )
    write_agreement_report(measure_agreement(table), tmp_path / "report.html")
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert len(requests) == 1 and page.locator("script").count() == 0
    assert page.locator("#pairs thead th").all_inner_texts() == ["", "<b>zhao", "li", "wang"]
    assert page.locator("#confusions thead th").all_inner_texts() == ["", "阳性", "阴性"]
    assert script in page.locator(".card").last.inner_text()
    assert page.locator(".card .warn").all_inner_texts() == [
        "症状/心慌/阳性",
        "症状/心慌/阴性",
        "症状/头晕/阳性",
    ]
    assert "休克" in page.inner_text("body")
    page.close()


@pytest.mark.parametrize("cell", ["胸闷#心慌", "胸闷 心慌", "['胸闷', '心慌']", "胸闷/心慌", "胸闷|心慌"])
def test_several_labels_in_a_cell_are_refused_however_they_are_joined(cli, judgements_csv, cell):
    swapped = cell.replace("胸闷", "@").replace("心慌", "胸闷").replace("@", "心慌")
    source = judgements_csv([(1, "li", cell), (1, "wang", swapped), (2, "li", "头晕"), (2, "wang", "头晕")])
    assert "several labels in one cell" in cli("agreement", source, fails=True).stderr


@pytest.mark.parametrize("more", [[], [(1, "a", "other")]])
def test_agreeing_only_on_the_usual_label_is_no_agreement(judgements_csv, more):
    rows = [(unit, name, "y" if (unit, name) == (0, "b") else "n") for unit in range(200) for name in "ab"]
    kappas = measure_agreement(judgements_csv(rows + more)).to_pandas()["kappa"]
    assert kappas.abs().max() < 0.05


def test_the_report_replaces_only_an_earlier_report(cli, annotations):
    write_table(annotations(*SHARED), "annotations.parquet")
    Path("mine.html").write_text("<p>my own page", "utf-8")
    assert "would be lost" in cli("agreement", "--report", "mine.html", fails=True).stderr
    assert Path("mine.html").read_text("utf-8") == "<p>my own page"
    for _ in range(2):
        cli("agreement", "--report", "agreement.html")


def test_the_page_is_chinese_throughout_on_request(cli, campaign):
    write_table(campaign, "annotations.parquet")
    cli("agreement", "--report", "a.html", "--language", "zh", "--resamples", 20)
    body = re.sub(r"<code>.*?</code>|<[^>]+>", " ", Path("a.html").read_text("utf-8").split("<body>")[1])
    assert "患者的原话" in body
    assert not re.findall(r"[a-z]{2,} [a-z]{2,}", body)
