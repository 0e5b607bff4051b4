"""The audit's, evaluation's, learning curve's and explanation's pages, as a reader meets them."""

import re
import zlib
from pathlib import Path

import pytest

from mieds.baseline.evaluation.crossval import cross_validate
from mieds.baseline.evaluation.curve import Gain, learning_curve, trend
from mieds.baseline.evaluation.evaluate import evaluate
from mieds.baseline.explanation import explain, shaded
from mieds.core.language import in_language
from mieds.dataset.auditing.audit import audit
from mieds.schemas.dialogue import Label
from mieds.schemas.table import Kind, Table

PAGES = ("audit", "evaluation", "curve", "explanation")
A4 = 718  # pixels between the margins


@pytest.fixture(scope="module")
def pages(project, sample, tmp_path_factory):
    """Each page in Chinese. In the gold, every fifth dialogue has its symptoms denied."""
    folder, ids = tmp_path_factory.mktemp("pages"), [dialogue.id for dialogue in sample.dialogues()][::5]

    def denied(window):
        labels = (Label(*label[:2], "阴性") for label in window.labels)
        return window._replace(labels=tuple(dict.fromkeys(labels)), mentions=None)

    gold = Table.from_windows(
        Kind.LABELLED, [denied(w) if w[0] in ids else w for w in sample.windows], sample.ontology
    )
    with in_language("zh"):
        audit(gold, report=folder / "audit.html")
        evaluate("lexicon", gold, against="lexicon", report=folder / "evaluation.html")
        learning_curve(gold, folder / "curve.html", "lexicon", repeats=2)
        explain(project / "model", project / "splits", folder / "explanation.html", limit=3)
    return folder


@pytest.fixture
def opened(browser, pages):
    with browser.new_page() as page:
        yield lambda name: page.goto((pages / f"{name}.html").as_uri()) and page


def overflow(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") - width


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_all_chinese_and_fits_a_narrow_window(opened, name):
    page = opened(name)
    assert overflow(page, 360) <= 0
    text = page.inner_text("body")
    assert ("患者的原话" in text) == (name != "curve")
    page.evaluate("document.querySelectorAll('code, .signature, footer, h1').forEach(e => e.remove())")
    assert not re.search("[a-z]{2} [a-z]{2}", page.inner_text("body"))


@pytest.mark.parametrize(
    "name, colour",
    [("audit", (255, 229, 138)), ("evaluation", (43, 108, 176)), ("explanation", (255, 150, 0))],
)
def test_highlights_and_matrices_survive_printing(opened, name, colour):
    page = opened(name)
    streams = re.findall(rb"FlateDecode[^>]*>> stream\n(.*?)\nendstream", page.pdf(format="A4"), re.DOTALL)
    fills = re.findall(rb"([\d.]+) ([\d.]+) ([\d.]+) rg", b" ".join(map(zlib.decompress, streams)))
    assert colour in {tuple(round(255 * float(part)) for part in fill) for fill in fills}
    page.emulate_media(media="print")
    assert overflow(page, A4) <= 0
    assert page.evaluate(
        "[...document.querySelectorAll('.matrix')].every(m => m.scrollWidth <= m.clientWidth)"
    )


def test_the_evaluation_leads_with_its_score_and_the_weakest_items_statuses(opened):
    page = opened("evaluation")
    assert re.match(r"窗口级 F1\s+\d\d\.\d\s+95% 置信区间 \d", page.inner_text("h1 + *"))
    assert page.inner_text("h2") == "最薄弱的条目" and "阴性 → 阳性" in page.inner_text("#weakest")


def test_an_explanation_says_when_it_is_cut_short(opened):
    assert "仅显示前 3 个窗口" in opened("explanation").inner_text("body")


@pytest.mark.parametrize(
    "window, dialogue, expected",
    [
        (Gain(0.03, (0.01, 0.05)), Gain(0.01, (-0.02, 0.04)), "rising"),
        (Gain(0.03, (0.01, 0.05)), Gain(-0.01, (-0.04, 0.02)), "unclear"),
        (Gain(0.0, (-0.005, 0.005)), Gain(0.02, (-0.01, 0.05)), "unclear"),
        (Gain(0.0, (-0.005, 0.005)), Gain(0.0, (-0.01, 0.009)), "level"),
        (Gain(0.2, None), Gain(0.2, None), "unclear"),
    ],
)
def test_the_curves_advice_follows_its_intervals(window, dialogue, expected):
    assert trend({"window": window, "dialogue": dialogue}) == expected


def test_a_model_that_learns_nothing_gains_nothing(sample):
    curve = learning_curve(sample, model="lexicon")
    assert (curve.last_doubling, curve.last_doubling_ci, curve.trend) == (0, (0, 0), "level")


def test_results_do_not_depend_on_the_cores(sample, monkeypatch):
    alone = cross_validate(sample, folds=2)
    monkeypatch.setattr("mieds.baseline.evaluation.crossval._WORTH_PROCESSES", 0)
    monkeypatch.setattr("mieds.core.parallel.cores", lambda: 2)
    assert cross_validate(sample, folds=2) == alone


def test_explain_takes_an_ontology(cli):
    Path("talk.txt").write_text("患者：我有胃炎\n医生：多久了\n", encoding="utf-8")
    assert "胃炎" not in cli("explain", "lexicon", "talk.txt", "--json").stdout
    assert "胃炎" in cli("explain", "lexicon", "talk.txt", "--json", "--ontology", "general").stdout


def test_a_long_message_is_explained_in_excerpts(project, shared, tmp_path):
    windows = explain(project / "model", shared / "cases/long-message.jsonl", tmp_path / "long.html")
    assert windows[0].labels and (tmp_path / "long.html").stat().st_size < 300_000
    text = "啊" * 500 + "胸闷" + "啊" * 500
    pieces = shaded(text, [0] * 500 + [1, 1] + [0] * 500)
    assert ("胸闷", 1) in pieces and sum(len(words) for words, _ in pieces) < 100
