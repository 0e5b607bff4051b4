import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.baseline import load_model
from mieds.schemas.dialogue import DOCTOR, PATIENT
from mieds.text.cues import Flag, scan
from mieds.text.stance import Term, read_terms
from mieds.text.terms import TermFinder, fold

CASES = list(map(json.loads, Path(__file__).with_name("context.jsonl").read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def lexicon():
    return load_model("lexicon")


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
