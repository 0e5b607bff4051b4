import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.notes.drafts import Example
from mieds.notes.evaluation import score_notes
from mieds.notes.rouge import rouge
from mieds.notes.support import SupportCheck
from mieds.schemas.ontology_file import cardiology
from mieds.text.quantities import find_numbers


def test_chinese_is_scored_by_character():
    assert rouge("我最近胸闷", ["我最近胸闷"]) == (1, 1, 1)
    assert rouge("我最近胸闷", ["发热咳嗽"]) == (0, 0, 0)
    assert rouge("我最近胸闷", ["我最近胸闷", "发热咳嗽"]) == (0.5, 0.5, 0.5)
    assert rouge("胸闷 心慌", ["心慌胸闷"]) == pytest.approx((1, 2 / 3, 0.5))


def test_english_is_scored_by_word():
    assert rouge("No FEVER, no cough.", ["no cough or fever"]) == pytest.approx((3 / 4, 1 / 3, 2 / 4))


@given(*[st.lists(st.sampled_from(["a", "bb", "c"]), min_size=1, max_size=8)] * 2)
def test_rouge_l_matches_the_textbook_recurrence(ours, theirs):
    row = [0] * (len(theirs) + 1)
    for word in ours:
        above, row = row, [0]
        for at, other in enumerate(theirs):
            row.append(above[at] + 1 if word == other else max(above[at + 1], row[at]))
    assert rouge(" ".join(ours), [" ".join(theirs)])[2] == pytest.approx(2 * row[-1] / len(ours + theirs))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("十五天", 15),
        ("两周", 2),
        ("一百零五斤", 105),
        ("38度5", 38.5),
        ("三十八度五", 38.5),
        ("３天", 3),
        ("1,200 mg", 1200),
        ("seventy six", 76),
        ("one hundred and eighty three", 183),
        ("nineteen sixty eight", 1968),
        ("two thousand seven", 2007),
        ("one hundred and one point four", 101.4),
        ("the thirty first", 31),
    ],
)
def test_numbers(text, value):
    (number,) = find_numbers(text)
    assert value in number.values


@given(
    st.lists(
        st.sampled_from(["one", "point", "and", "hundred", "o", "first", "十", "五", "度", "3", "٣", "-"])
    )
)
def test_any_run_of_number_words_can_be_read(parts):
    assert all(number.values for glue in ("", " ") for number in find_numbers(glue.join(parts)))


@pytest.mark.parametrize(
    ("note", "said", "unsupported"),
    [
        ("发热3天", "发烧三天了", []),
        ("发热3天，腹泻", "发烧，一天吐3次", ["腹泻", "3天"]),
        ("体温39.5度", "体温38.5", ["39.5度"]),
        ("上呼吸道感染", "有点感染", ["上呼吸道感染"]),
        ("口服清宣颗粒，考虑某某炎", "吃点别的颗粒", ["清宣", "某炎"]),
        ("1. A 76-year-old with hypertension.", "I'm seventy six and have high blood pressure.", []),
        ("Flu and sinusitis, on lisinopril.", "Drink fluids.", ["flu", "sinusitis", "lisinopril"]),
    ],
)
def test_planted_errors_are_found(talk, note, said, unsupported):
    assert [c.text for c in SupportCheck().claims(note, talk(said)) if not c.supported] == unsupported


@pytest.mark.parametrize(
    ("note", "turns", "fault"),
    [
        ("口服红霉素", ["家里有红霉素眼膏"], "route"),
        ("口服阿奇霉素", ["在输阿奇霉素"], "route"),
        ("静滴头孢", ["吃了头孢"], "route"),
        ("口服头孢", ["吃了蒲地蓝，头孢"], ""),
        ("口服头孢", ["你好", "吃的什么药？", "头孢"], ""),
        ("查血常规", ["血常规正常"], ""),
        ("患儿发热", ["宝宝咳嗽。他爸爸发烧了"], "person"),
        ("父亲有冠心病", ["我胸闷，我爸有冠心病"], ""),
        ("高血压", ["高血压，糖尿病，我都没有"], "negation"),
        ("无咳嗽", ["一直咳嗽"], "negation"),
        ("咳嗽", ["你好", "咳嗽吗？", "没有"], "negation"),
        ("无咳嗽", ["你好", "咳嗽吗？", "没有"], ""),
        ("建议益生菌", ["你好", "不要吃益生菌"], "negation"),
        ("He has a fever.", ["I have no fever."], "negation"),
    ],
)
def test_negation_person_and_route_are_checked(talk, note, turns, fault):
    assert [claim.fault for claim in SupportCheck().claims(note, talk(*turns))] == [fault]


def test_an_ontology_adds_terms_and_synonyms(talk):
    claims = SupportCheck(cardiology()).claims("行动不便", talk("走不动"))
    assert [tuple(claim) for claim in claims] == [("行动不便", "", False)]


def test_headings_earn_nothing_and_missing_notes_count_as_empty(talk):
    examples = [Example(talk("胸闷"), ({"主诉": "胸闷", "既往史": ""},))]
    assert score_notes({"d": {"主诉": "发热", "既往史": ""}}, examples).whole.rougeL.f1 == 0
    result = score_notes({"other": {"主诉": "胸闷"}}, examples)
    assert (result.whole.rougeL.f1, result.missing_notes, result.unmatched_notes) == (0, 1, 1)
    assert list(result.sections) == ["主诉"]
    assert result.unsupported.share is None


def test_sections_are_joined_in_the_references_order(talk):
    examples = [Example(talk("胸闷"), ({"主诉": "胸闷", "建议": "休息"},))]
    assert score_notes({"d": {"建议": "休息", "主诉": "胸闷"}}, examples).whole.rougeL.f1 == 1
