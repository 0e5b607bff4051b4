from hypothesis import given
from hypothesis import strategies as st

from mieds.dataset.repeats import find_repeats
from mieds.schemas.dialogue import Dialogue, Utterance

ADVICE = (
    "平时要少吃盐，少吃油，戒烟限酒，每天早晚各量一次血压并记下来，按时吃药，不要自己停药，一个月以后带着记录来门诊复查。"
    * 2
)


def dialogue(id_, *texts):
    return Dialogue(id_, tuple(Utterance(("patient", "doctor")[i % 2], text) for i, text in enumerate(texts)))


def test_different_consultations_are_not_repeats(sample):
    assert find_repeats(sample.dialogues()) == []


def test_edited_shortened_and_repunctuated_copies_join_their_original(sample):
    dialogues = sample.dialogues()
    original = max(dialogues, key=lambda d: len(d.utterances))
    texts = [text for _, text in original.utterances]
    copies = [
        dialogue("edited", *(text[:-1] + "呀" for text in texts)),
        dialogue("shortened", *texts[:6]),
        dialogue("repunctuated", *(text.replace("，", " ") for text in texts)),
    ]
    assert find_repeats(dialogues + copies) == [[original.id, "edited", "shortened", "repunctuated"]]
    assert find_repeats(dialogues + copies, near=False) == [[original.id, "repunctuated"]]


def test_a_doctors_stock_advice_does_not_make_a_repeat():
    patients = ["我爸爸最近早上起来总是头晕，量了几次都偏高", "单位体检说我的低压九十五，需要吃药控制吗"]
    assert find_repeats([dialogue(text, text, ADVICE) for text in patients]) == []


def test_a_greeting_does_not_tie_together_the_dialogues_that_open_with_it():
    opening = ("医生你好在不在", "你好请讲")
    assert (
        find_repeats([dialogue("short", *opening), dialogue("long", *opening, "血压高怎么办", ADVICE)]) == []
    )


def test_hundreds_of_near_copies_form_one_group(sample):
    texts = [text for _, text in sample.dialogues()[0].utterances]
    copies = [dialogue(str(n), f"{texts[0]}{n}号", *texts[1:]) for n in range(600)]
    assert list(map(len, find_repeats(copies))) == [600]


@given(st.lists(st.lists(st.text(), max_size=3), max_size=6))
def test_an_exact_copy_always_joins_its_original(contents):
    groups = find_repeats(
        [dialogue(f"{side}{n}", *texts) for side in "ab" for n, texts in enumerate(contents)]
    )
    assert all(any({f"a{n}", f"b{n}"} <= set(ids) for ids in groups) for n in range(len(contents)))
    assert sum(map(len, groups)) == 2 * len(contents)
