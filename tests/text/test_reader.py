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
from mieds.core.errors import MiedsError
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue, Mention, Utterance
from mieds.schemas.ontology_file import cardiology, load_ontology
from mieds.schemas.table import Table
from mieds.text import clauses
from mieds.text.cues import Flag, scan
from mieds.text.quantities import temperatures
from mieds.text.reading import read_terms
from mieds.text.stance import Term
from mieds.text.terms import TermFinder, fold
from mieds.text.words import grammar, spelt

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


@pytest.mark.parametrize(("name", "ontology"), [("tuning", "cardiology"), ("general-tuning", "general")])
def test_the_tuning_exchanges_stay_right(name, ontology):
    benchmark, model = reading_benchmark(), load_model("lexicon", load_ontology(ontology))
    solved = [case for case in benchmark.exchanges(name) if case.kind != "unsolved"]
    results = benchmark.mistakes(model, solved)
    assert [(case.dialogue.id, missing, false) for case, missing, false in results if missing or false] == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("烧到39", [39.0]),
        ("38度5，晚上37.2℃", [38.5, 37.2]),
        ("三十八度二", [38.2]),
        ("超过38.5再吃，39周", []),
    ],
)
def test_a_temperature_is_read_but_a_threshold_is_not(text, found):
    assert [degrees for degrees, _, _ in temperatures(fold(text))] == found


def test_a_pattern_is_spelt_out_with_its_lists():
    assert sorted(spelt("(不|没有?)[高低]_?")) == sorted(
        no + level + end for no in ("不", "没", "没有") for level in "高低" for end in (" ", "")
    )
    assert spelt("太<level>") == ["太高", "太低", "太快", "太慢"]
    assert grammar("<measure><level>").fullmatch("血压高")
    with pytest.raises(MiedsError, match="has no list levels"):
        spelt("<levels>")


def test_a_question_about_an_illness_takes_it_as_given_only_until_it_is_in_doubt(lexicon):
    def statuses(*turns):
        return [f.status for f in lexicon(list(turns)).findings if f.item == "心肌炎"]

    question = "患者", "心肌炎怎么治"
    assert statuses(question) == ["阳性"]
    assert statuses(("医生", "要警惕心肌炎"), question) == ["未知"]


def test_advice_on_how_to_live_is_no_mention(lexicon):
    assert lexicon([("医生", "清淡饮食，保证睡眠")]).mentions == ()


def test_labels_that_call_every_mention_present_do_not_undo_the_rules():
    """A few dialogues, labelled by someone who ticked 阳性 for whatever was named."""
    benchmark, lexicon = reading_benchmark(), load_model("lexicon")
    cases = [case for case in benchmark.exchanges("tuning") if case.kind != "unsolved"]
    dialogues = [lexicon(case.dialogue).dialogue for case in cases[::60]]
    careless = [
        replace(d, mentions=tuple(m._replace(status="阳性", answer=None) for m in d.mentions))
        for d in dialogues
    ]
    windows = Table.from_dialogues(careless, lexicon.ontology).windows
    model = fit(TrainingJob("quick", lexicon.ontology, windows))
    results = [bool(missing or false) for _, missing, false in benchmark.mistakes(model, cases)]
    assert sum(results) < 0.03 * len(cases)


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
