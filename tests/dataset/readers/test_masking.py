from pathlib import Path

import yaml
from hypothesis import given
from hypothesis import strategies as st

from mieds.dataset.clean import mask as masking
from mieds.dataset.clean.mask import PLACEHOLDERS, find_details, mask_texts

PLANTED = yaml.safe_load((Path(__file__).parents[3] / "benchmarks/planted/tuning.yaml").read_text("utf-8"))
CASES = [(g["kind"], c, v) for g in PLANTED["planted"] for c in g["contexts"] for v in g["values"]]

MASKED = {
    "电话13800138000请回电": "电话[电话]请回电",
    "血压120 13800138000，心率80": "血压120 [电话]，心率80",
    "我叫李明心脏不好": "我叫[姓名]心脏不好",
    "姓名：阿依·买买提，女": "姓名：[姓名]，女",
    "谢谢王医生，谢谢医生": "谢谢[姓名]医生，谢谢医生",
    "我住在幸福小区3-2-501，胸闷": "我住在[地址]，胸闷",
    "单子上写着580213377412": "单子上写着[号码]",
    "My name is John Smith, call 415-555-0134.": "My name is [NAME], call [PHONE].",
}
CLINICAL = [
    *PLANTED["clinical"],
    "血压140/90 130/100",
    "血压 135 140 138 98",
    "尿量1500-2000-1800-1600",
    "HBV-DNA 123456789",
    "手机测的心率 88 92 101",
    "医生叫马上手术",
    "药名叫金水宝",
    "国药准字H20051408",
    "Thank you Doctor. Is it bad?",
]


def test_only_the_detail_is_replaced():
    assert mask_texts(list(MASKED)) == list(MASKED.values())


def test_planted_details_get_their_own_placeholder():
    masked = mask_texts([context.replace("@", value) for _, context, value in CASES])
    assert masked == [context.replace("@", PLACEHOLDERS[kind]) for kind, context, _ in CASES]
    assert find_details(masked) == []


def test_clinical_text_survives():
    assert find_details(CLINICAL) == []


def test_find_details_gives_the_text_as_typed():
    assert find_details(["胸闷", "打１３８００１３８０００"]) == [(1, "phone", "１３８００１３８０００")]
    assert find_details([]) == []


def test_an_earlier_message_can_mark_a_detail(save, read, record):
    talk = record(
        "a", "d:孩子叫什么名字？", "p:陈小雨", "p:我的微信", "p:happyfish", "d:住院号是多少？", "p:345678"
    )
    assert read(save([talk, record("b", "d:您贵姓？"), record("c", "p:高烧三天")])) == {
        "a": ["d:孩子叫什么名字？", "p:[姓名]。我的微信。[账号]", "d:住院号是多少？", "p:[病历号]"],
        "b": ["d:您贵姓？"],
        "c": ["p:高烧三天"],
    }


def test_the_prefilter_hides_nothing_from_the_detectors(chunyu):
    texts = [c.replace("@", v) for _, c, v in CASES] + [window.utterances[-1] for window in chunyu.windows]
    everything = range(len(masking.DETECTORS))
    assert mask_texts(texts) == [
        masking._masked(t, masking._merged(masking._detect(t, everything))) for t in texts
    ]


PIECES = [
    "我叫",
    "王",
    "欧阳",
    "谢",
    "医生",
    "姓名：",
    "住院号",
    "微信",
    "路",
    "8号",
    "138",
    "0013",
    " ",
    "@",
    "a.cn",
    "，男",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), min_size=20, max_size=20))
def test_masking_changes_exactly_what_is_found(texts):
    details = find_details(texts)
    for position, (text, masked) in enumerate(zip(texts, mask_texts(texts), strict=True)):
        own = [detail for detail in details if detail.position == position]
        assert all(detail.text and detail.text in text for detail in own)
        assert masked.count("[") == len(own)
        assert own or masked == text
