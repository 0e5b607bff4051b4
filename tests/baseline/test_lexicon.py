import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.baseline.lexicon import Lexicon
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.scores import to_label_sets
from mieds.text.terms import Phrase, PhraseBook, fold
from mieds.text.transcript import Transcript


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["P:我最近胸口疼"], "胸痛阳性"),
        (["P:没有胸闷，就是心悸"], "胸闷阴性 心慌阳性"),
        (["P:没什么不舒服就是头晕"], "头晕阳性"),
        (["P:咳嗽倒是没有"], "咳嗽阴性"),
        (["P:浑身无力"], "乏力阳性"),
        (["P:会不会是冠心病"], "冠心病未知"),
        (["D:有没有高血压，糖尿病"], "高血压未知 糖尿病未知"),
        (["D:胸闷吗？", "P:有点胸闷"], "胸闷阳性"),
        (["D:考虑是早搏，不像房颤"], "早搏医生阳性 房颤医生阴性"),
        (["P:ＥＣＧ正常", "D:建议做个CT，不用做造影"], "心电图阳性 ct医生阳性 造影医生阴性"),
        (["P:睡眠还可以，食欲差"], "睡眠阳性 饮食阴性"),
        (["P:做了冠脉CTA"], "cta阳性"),
        (["P:thank you doctor"], ""),
        (["P:首先心里要有数"], ""),
    ],
)
def test_the_lexicon_reads_items_and_statuses(cut, turns, expected):
    chosen = Lexicon(cardiology()).score(cut(*turns)).chosen
    labels = to_label_sets(chosen, cardiology())[-1]
    assert {label.item + label.status for label in labels} == set(expected.split())


def test_a_phrase_stretches_within_a_clause_only():
    book = PhraseBook([Phrase("胸痛", 0)])
    [match] = book.find("我胸口有时会痛")
    assert (match.start, match.end, match.certain) == (1, 7, False)
    assert book.find("胸闷,头痛") == []


@given(st.text())
def test_folding_keeps_positions(text):
    assert len(fold(text)) == len(text)


@given(
    st.lists(st.sampled_from(["P:嗯", "D:嗯", "P:", "D:好"]), min_size=1, max_size=12),
    st.integers(1, 6),
    st.integers(1, 7),
    st.randoms(),
)
def test_stitching_shows_each_window_whatever_is_missing_or_out_of_order(cut, turns, size, step, random):
    windows = cut(*turns, size=size, step=step) + cut(*turns[::-1], size=size, step=step, name="b")
    windows = random.sample(windows, random.randint(0, len(windows)))
    transcript = Transcript.of(windows)
    for window, start, end in zip(windows, transcript.start, transcript.end, strict=True):
        assert tuple(transcript.turns[start:end]) == window.turns


@pytest.mark.parametrize("step", [1, 2, 5])
def test_a_shared_turn_is_kept_once(cut, step):
    turns = [f"{'PD'[number % 2]}:{number}" for number in range(13)]
    assert Transcript.of(cut(*turns, step=step)).texts == [str(number) for number in range(13)]
