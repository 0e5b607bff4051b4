import json
import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.baseline import load_model
from mieds.baseline.extractor import TrainingJob
from mieds.baseline.model import fit
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue, Mention, Utterance
from mieds.schemas.ontology_file import cardiology, load_ontology
from mieds.schemas.table import Table
from mieds.text import clauses
from mieds.text.cues import Flag, scan
from mieds.text.reading import read_terms
from mieds.text.stance import Term
from mieds.text.terms import TermFinder, fold

CASES = list(map(json.loads, Path(__file__).with_name("context.jsonl").read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def lexicon():
    return load_model("lexicon")


@cache
def reading_benchmark():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "reading.py")))


def reading(text, term, speaker=PATIENT):
    start = text.index(term)
    return read_terms(scan(fold(text), speaker), [Term(start, start + len(term), fold(term))])[0]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_short_exchanges_give_the_record_that_any_reader_would(lexicon, case):
    found = {f"{finding.item}/{finding.status}" for finding in lexicon(case["messages"]).findings}
    assert set(case["must"]) <= found
    assert not found & set(case["must_not"])


def test_a_denial_reaches_the_end_of_its_list(lexicon):
    findings = lexicon("没有头晕、胸闷、恶心、呕吐、乏力、心慌").findings
    assert [finding.status for finding in findings] == ["阴性"] * 6


@pytest.mark.parametrize(
    ("speaker", "text", "term", "flag", "cue"),
    [
        (PATIENT, "心电图没做", "心电图", Flag.DENIED, "没做"),
        (PATIENT, "沒有發燒", "發燒", Flag.DENIED, "沒有"),
        (PATIENT, "去年得过肺炎", "肺炎", Flag.PAST, "去年"),
        (PATIENT, "咳嗽好了", "咳嗽", Flag.RESOLVED, "好了"),
        (PATIENT, "打算做造影", "造影", Flag.PLANNED, "打算"),
        (DOCTOR, "头晕不晕", "头晕", Flag.ASKED, "晕不晕"),
        (DOCTOR, "可能是早搏", "早搏", Flag.HEDGED, "可能"),
        (DOCTOR, "如果胸痛就去医院", "胸痛", Flag.SUPPOSED, "如果"),
        (PATIENT, "I have no fever.", "fever", Flag.DENIED, "no"),
    ],
)
def test_a_flag_keeps_the_cue_that_set_it(speaker, text, term, flag, cue):
    start, end, _ = reading(text, term, speaker).cue(flag)
    assert text[start:end] == cue


def test_a_denial_across_a_comma_is_marked_as_doubtful():
    terms = [Term(2, 4, "发热"), Term(5, 7, "咳嗽")]
    first, second = read_terms(scan(fold("没有发热，咳嗽"), PATIENT), terms)
    assert (first.flags, first.doubts, second.flags, second.doubts) == (
        Flag.DENIED,
        0,
        Flag.DENIED,
        Flag.DENIED,
    )


def test_terms_are_found_as_their_list_spells_them_and_not_inside_words():
    found = TermFinder(["flu", "嗓子疼"]).find_all("Flu, fluid, 嗓子痛")
    assert found == [(0, 3, "flu"), (12, 15, "嗓子疼")]


@given(
    st.lists(st.sampled_from([*"没有不吗，。、 ？我妈", "胸闷", "心电图", "如果", "都", "İ", "😀"])).map(
        "".join
    )
)
def test_every_mention_quotes_a_name_of_its_item(lexicon, text):
    result = lexicon([("医生", text), ("患者", text)])
    assert all(result.dialogue.quote(mention) == mention.item for mention in result.mentions)


def test_the_tuning_exchanges_stay_right(lexicon):
    wrong = [
        (case.dialogue.id, false)
        for case, missing, false in reading_benchmark().mistakes(
            lexicon, list(reading_benchmark().exchanges("tuning"))
        )
        if missing or false
    ]
    assert len(wrong) <= 15, wrong


def test_labels_that_call_every_mention_present_do_not_undo_the_rules():
    """A few dialogues, labelled by someone who ticked 阳性 for whatever was named."""
    benchmark, lexicon = reading_benchmark(), load_model("lexicon")
    cases = list(benchmark.exchanges("tuning"))
    dialogues = [lexicon(case.dialogue).dialogue for case in cases[::60]]
    careless = [
        replace(d, mentions=tuple(m._replace(status="阳性", answer=None) for m in d.mentions))
        for d in dialogues
    ]
    windows = Table.from_dialogues(careless, lexicon.ontology).windows
    model = fit(TrainingJob("quick", lexicon.ontology, windows))
    results = [bool(missing or false) for _, missing, false in benchmark.mistakes(model, cases)]
    assert sum(results) < 0.04 * len(cases)


def test_labels_that_keep_a_convention_of_their_own_prevail():
    ontology, words = cardiology(), ["冠心病", "高血压", "糖尿病", "房颤"]
    dialogues = [
        Dialogue(
            str(n), (Utterance(PATIENT, f"家族里有{w}"),), (Mention(0, 4, 4 + len(w), "症状", w, "阳性"),)
        )
        for n, w in enumerate(words * 8)
    ]
    model = fit(TrainingJob("quick", ontology, Table.from_dialogues(dialogues, ontology).windows))
    assert [finding.status for finding in model("家族里有心肌病").findings] == ["阳性"]


def test_a_drug_keeps_its_dosage_form_and_an_illness_does_not():
    general = load_model("lexicon", load_ontology("general"))
    found = {f.item for f in general("在吃阿莫西林胶囊和感冒药，青霉素过敏").findings if f.status == "阳性"}
    assert "阿莫西林" in found
    assert not found & {"感冒", "青霉素"}


@given(st.text("胸闷a1，。！？、, .;\n_", max_size=12))
def test_the_quick_way_of_cutting_clauses_agrees_with_the_careful_one(text):
    careful = clauses._pieces(fold(text), clauses._CLAUSE_BREAK)
    assert [piece[:2] for piece in clauses.clauses(fold(text))] == [piece[:2] for piece in careful]
