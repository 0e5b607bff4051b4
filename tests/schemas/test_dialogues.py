import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.schemas import (
    Dialogue,
    Kind,
    Label,
    Mention,
    Table,
    Utterance,
    load_ontology,
    read_table,
    write_table,
)

ONTOLOGY = load_ontology()


def talk(*texts, mentions=None):
    turns = (Utterance(("doctor", "patient")[n % 2], text) for n, text in enumerate(texts))
    return Dialogue("a", tuple(turns), mentions)


@pytest.mark.parametrize("dropped", [[], ["position", "mentions"]], ids=["format 2", "format 1"])
@pytest.mark.parametrize(("turns", "step"), [(12, 2), (11, 2), (13, 5), (7, 1)])
def test_a_table_that_pandas_saved_again_gives_its_whole_dialogue(tmp_path, turns, step, dropped):
    dialogue = talk(*(f"第{n}句" for n in range(turns)))
    write_table(Table.from_dialogues([dialogue], ONTOLOGY, step=step), tmp_path / "a.parquet")
    pandas.read_parquet(tmp_path / "a.parquet").drop(columns=dropped).to_parquet(tmp_path / "b.parquet")
    table = read_table(tmp_path / "b.parquet")
    assert (table.dialogues(), table.step) == ([dialogue], step)


@given(st.lists(st.sampled_from(["嗯", "好", ""]), min_size=1, max_size=15), st.integers(1, 6), st.data())
def test_windows_give_back_their_dialogue_and_its_mentions(texts, size, data):
    mentions = tuple(Mention(n, 0, 1, "症状", "胸闷", "阳性") for n, text in enumerate(texts) if text)
    dialogue = talk(*texts, mentions=mentions)
    table = Table.from_dialogues([dialogue], ONTOLOGY, size, data.draw(st.integers(1, size)))
    assert table.dialogues() == read_table(table.to_pandas()).dialogues() == [dialogue]


def test_a_question_is_unknown_until_a_window_shows_its_answer():
    dialogue = talk(
        "胸闷吗", "没有", "好", "嗯", mentions=(Mention(0, 0, 2, "症状", "胸闷", "阴性", answer=1),)
    )
    table = Table.from_dialogues([dialogue], ONTOLOGY, size=3)
    unknown, denied = ((Label("症状", "胸闷", status),) for status in ("未知", "阴性"))
    assert (table.kind, [w.labels for w in table.windows]) == (Kind.LABELLED, [unknown, denied, denied, ()])
    (finding,) = table.findings()["a"]
    assert (finding.status, finding.text[finding.start : finding.end], finding.answer) == ("阴性", "胸闷", 1)


def test_mentions_follow_their_utterances_when_windows_are_missing():
    dialogue = talk("一", "二", "三", "胸闷", mentions=(Mention(3, 0, 2, "症状", "胸闷", "阳性"),))
    (part,) = Table.from_dialogues([dialogue], ONTOLOGY, size=1).take([0, 3]).dialogues()
    assert list(map(part.quote, part.mentions)) == ["胸闷"]
