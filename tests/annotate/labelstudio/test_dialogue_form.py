"""Mentions to the dialogue form's result and back."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.annotate.labelstudio.campaign import Campaign
from mieds.annotate.labelstudio.dialogue_form import (
    dialogue_settings,
    read_dialogue,
    read_mentions,
    review_form,
    task_data,
    to_result,
)
from mieds.schemas.dialogue import Dialogue, Mention, Utterance
from mieds.schemas.ontology import Category, Item, Ontology
from mieds.schemas.ontology_file import cardiology

ONTOLOGY = cardiology()
SAID = Dialogue("d", (Utterance("doctor", "有胸痛吗"), Utterance("patient", "没有，就是心慌")))
PAIN, FLUTTER = Mention(0, 1, 3, "症状", "胸痛", "阴性"), Mention(1, 5, 7, "症状", "心慌", "阳性")


@st.composite
def marked_dialogues(draw):
    texts = st.text("心慌吗？没有😊\n\r\0\u2028 <$患者：", max_size=8)
    turns = draw(st.lists(st.builds(Utterance, st.sampled_from(["patient", "doctor"]), texts), min_size=1))
    mentions = set()
    for position, (_, text) in enumerate(turns):
        for _ in range(draw(st.integers(0, 2)) if text else 0):
            start = draw(st.integers(0, len(text) - 1))
            end = draw(st.integers(start + 1, len(text)))
            mentions.add(Mention(position, start, end, *draw(st.sampled_from(ONTOLOGY.labels))))
    return Dialogue("d", tuple(turns), tuple(sorted(mentions)))


@given(marked_dialogues(), st.booleans())
def test_any_text_and_marks_come_back_as_they_went(dialogue, flat):
    data, result = task_data(dialogue), to_result(dialogue, dialogue.mentions, ONTOLOGY)
    assert read_dialogue(data) == replace(dialogue, mentions=None)
    for value in (entry["value"] for entry in result if "start" in entry["value"]):
        shown = data["text"][value["start"] : value["end"]]
        assert all(a in (b, " ") for a, b in zip(shown, value["text"], strict=True))
    if flat:
        result = sorted(({**entry, "id": None} for entry in result), key=lambda entry: entry["from_name"])
    answer = read_mentions(result, dialogue, ONTOLOGY)
    assert (answer.problem, [m[:6] for m in answer.mentions]) == (None, [m[:6] for m in dialogue.mentions])


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"taxonomy": []}, "'心慌' has no item"),
        ({"taxonomy": [["症状"]]}, "has no item"),
        ({"taxonomy": [["症状", "心慌", "·"], ["症状", "头晕", "·"]]}, "several items"),
        ({"labels": []}, "has no status"),
        ({"start": 9, "end": 12}, "outside what was said"),  # the speaker's name
        ({"start": "x"}, "outside what was said"),
    ],
)
def test_an_unfinished_mark_is_a_problem_and_no_label(change, problem):
    result = to_result(SAID, [PAIN, FLUTTER], ONTOLOGY)
    for entry in result[2:]:
        entry["value"] |= change
    answer = read_mentions(result, SAID, ONTOLOGY)
    assert problem in answer.problem and answer.mentions == (PAIN._replace(answer=1),)


def test_a_drag_that_overshoots_is_cut_and_an_empty_result_is_a_problem():
    result = to_result(SAID, [FLUTTER], ONTOLOGY)
    for entry in result:
        entry["value"] |= {"start": 7, "end": 99}
    assert read_mentions(result, SAID, ONTOLOGY).mentions == (FLUTTER._replace(start=0),)
    assert "nothing is marked" in read_mentions([], SAID, ONTOLOGY).problem


@pytest.mark.parametrize(
    ("verdict", "statuses", "problem"),
    [
        ("回答Q", ["阳性"], ""),
        ("回答W", [], ""),
        ("阴性", ["阴性"], ""),
        ("回答E", [], "nobody"),
        ("待定", [], "no status"),
    ],
)
def test_a_verdict_is_a_side_or_the_reviewers_own(verdict, statuses, problem):
    data, result = review_form(SAID, [], [[None, FLUTTER, FLUTTER]], "", ONTOLOGY)
    assert (data, result) == review_form(SAID, [], [[FLUTTER, None]], "", ONTOLOGY)
    result[0]["value"]["labels"] = [verdict]
    answer = read_mentions(result, SAID, ONTOLOGY, data)
    assert [m.status for m in answer.mentions] == statuses
    assert problem in answer.problem if problem else answer.problem is None


def test_odd_names_stay_text_in_the_form():
    odd = "$text<img src=x>&\"'"
    ontology = Ontology("odd", (Category(odd, (Item(odd, synonyms=(odd * 2,)),), {odd: odd, "无": odd}),), {})
    form = ElementTree.fromstring(dialogue_settings(Campaign("c", ontology), review=True)["label_config"])
    labels = form.findall(".//Label")[:2]
    assert [label.get("alias") for label in labels] == [odd, "无"]
    assert len({label.get("value") for label in labels}) == 2
    assert not any("<img" in label.get("html") or "$" in label.get("html") for label in labels)
    assert not any("$" in choice.get("value") for choice in form.iter("Choice"))
