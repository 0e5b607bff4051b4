import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from mieds.dataset.clean import mask as masking
from mieds.dataset.clean.mask import mask_texts
from mieds.dataset.clean.scanning import PLACEHOLDERS, detect, merged
from mieds.dataset.identity import same_text
from mieds.schemas.dialogue import Dialogue, Mention, Utterance
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.table import Table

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
    "住院號0087654，電話：87654321，王醫生": "住院號[病历号]，電話：[电话]，[姓名]醫生",
    "中山路12號3樓": "[地址]",
    "我妈妈刘桂芳最近胸闷": "我妈妈[姓名]最近胸闷",
    "我爸王军头晕": "我爸[姓名]头晕",
    "我姓欧阳，叫欧阳娜": "我姓[姓名]，叫[姓名]",
    "我老公的名字吴海波": "我老公的名字[姓名]",
    "上周住院的宋佳琪": "上周住院的[姓名]",
    "帮李秀英问的": "帮[姓名]问的",
    "周雨桐的报告": "[姓名]的报告",
    "翠苑一区15-2-301": "[地址]",
    "望京西园四区410楼1203": "[地址]",
    "我儿子，李浩然，5岁": "我儿子，[姓名]，5岁",
    "我妈（刘桂芳）": "我妈（[姓名]）",
    "赵梓涵妈妈你好": "[姓名]妈妈你好",
    "我的名字叫做买买提·艾力": "我的名字叫做[姓名]",
    "发到zhou@qq.com。CT也发了": "发到[邮箱]。CT也发了",
    "发到zhou@sina。com": "发到[邮箱]",
    "浙A8K52D": "[车牌]",
    "血压高，打135 1280 1420": "血压高，打[电话]",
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
    "血小板 135 1280 1420",
    "血小板三次分别是135 1280 1420",
    "尿量 400 350 4200",
    "最新HCG12000",
    "乙肝DNA 13500000000",
    "高血压，30岁",
    "我妈妈高血压",
    "宝宝安静时肚子软吗",
    "孩子麦迪霉素吃得下",
    "Thank you Doctor. Is it bad?",
]


def test_only_the_detail_is_replaced():
    assert mask_texts(list(MASKED)) == list(MASKED.values())


def test_planted_details_get_their_own_placeholder():
    masked = mask_texts([context.replace("@", value) for _, context, value in CASES])
    assert masked == [context.replace("@", PLACEHOLDERS[kind]) for kind, context, _ in CASES]
    assert mask_texts(masked) == masked


def test_clinical_text_survives():
    assert mask_texts(CLINICAL) == list(CLINICAL)


def test_full_width_digits_are_masked():
    assert mask_texts(["胸闷", "打１３８００１３８０００"]) == ["胸闷", f"打{PLACEHOLDERS['phone']}"]
    assert mask_texts([]) == []


def test_an_earlier_message_can_mark_a_detail(save, read, record):
    talk = record(
        "a", "d:孩子叫什么名字？", "p:陈小雨", "p:我的微信", "p:happyfish", "d:住院号是多少？", "p:345678"
    )
    assert read(save([talk, record("b", "d:您贵姓？"), record("c", "p:高烧三天")])) == {
        "a": ["d:孩子叫什么名字？", "p:[姓名]。我的微信。[账号]", "d:住院号是多少？", "p:[病历号]"],
        "b": ["d:您贵姓？"],
        "c": ["p:高烧三天"],
    }


@pytest.mark.parametrize(
    "said, masked",
    [
        ("请留下姓名和电话|赵梓涵", "请留下姓名和电话|[姓名]"),
        ("请留下姓名和电话|好的，赵梓涵 87654321", "请留下姓名和电话|好的，[姓名] [电话]"),
        ("請問您貴姓|陳", "請問您貴姓|[姓名]"),
        ("那周雨桐要复查|我叫周雨桐|雨桐别急", "那[姓名]要复查|我叫[姓名]|[姓名]别急"),
        ("張偉要複查|我叫张伟", "[姓名]要複查|我叫[姓名]"),
        ("住院号是2345678|2345678对吧，不是23456789", "住院号是[病历号]|[病历号]对吧，不是23456789"),
        ("请留下姓名和电话|不方便", None),
        ("请留下姓名|胸闷", None),
        ("我叫[姓名]|高兴", None),
        ("这个药叫什么名字|金水宝", None),
        ("王医生在吗|王老吉能喝吗", "[姓名]医生在吗|王老吉能喝吗"),
    ],
)
def test_a_dialogue_is_masked_as_a_whole(said, masked, save, read, record):
    def talk(text):
        return [f"{'dp'[number % 2]}:{part}" for number, part in enumerate(text.split("|"))]

    found = read(save([record("a", *talk(said)), record("b", "p:雨桐路很堵")]))
    assert found == {"a": talk(masked or said), "b": ["p:雨桐路很堵"]}


def test_names_of_files_and_speakers_are_masked_in_the_text(save, read):
    assert [*read(save("医生：那周雨桐要复查", "周雨桐_1.txt")).values()] == [["d:那[姓名]要复查"]]
    named = read(save("医生：那周雨桐要复查\n周雨桐：好"), speakers={"周雨桐": "patient"})
    assert [*named.values()] == [["d:那[姓名]要复查", "p:好"]]


@pytest.mark.parametrize(
    "content",
    [
        "就诊号,患者姓名,角色,内容\n1,周雨桐,医生,雨桐别急",
        [{"id": 1, "patient_name": "周雨桐", "messages": [{"speaker": "医生", "text": "雨桐别急"}]}],
        [{"id": 1, "patient": {"name": "周雨桐"}, "messages": [["医生", "雨桐别急"]]}],
        [{"id": 1, "姓名": "周雨桐", "speaker": "医生", "text": "雨桐别急"}],
    ],
)
def test_the_name_in_a_patients_column_is_masked_in_the_text(content, save, read):
    assert read(save(content)) == {"1": ["d:[姓名]别急"]}


def test_a_table_is_masked_with_its_labels_and_spans_kept():
    texts = ["那周雨桐有胸闷吗", "嗯", "好", "我叫周雨桐，电话13912345670，头晕。别的没有"]
    turns = tuple(Utterance(("doctor", "patient")[n % 2], text) for n, text in enumerate(texts))
    mentions = (Mention(0, 5, 7, "症状", "胸闷", "阳性", 1), Mention(3, 20, 22, "症状", "头晕", "阳性"))
    table = Table.from_dialogues([Dialogue("王小明-0", turns, mentions)], cardiology(), size=2)
    masked = masking.mask_table(table)
    (dialogue,) = masked.dialogues()
    assert dialogue.utterances[0].text == "那[姓名]有胸闷吗"
    assert list(map(dialogue.quote, dialogue.mentions)) == ["胸闷", "头晕"]
    assert [w[4:6] for w in masked.windows] == [w[4:6] for w in table.windows]
    assert all(same_text(list(zip(masked.windows, table.windows, strict=True))))
    details = masking.find_personal_details(table)
    assert [(d.text, d.window_index, d.in_id) for d in details] == [
        ("王小明", 0, True),
        ("周雨桐", 0, False),
        ("周雨桐", 3, False),
        ("13912345670", 3, False),
    ]
    assert details[-1].sentence == "我叫周雨桐，电话13912345670，头晕。"


def test_the_prefilter_hides_nothing_from_the_detectors(chunyu):
    texts = [c.replace("@", v) for _, c, v in CASES] + [window.utterances[-1] for window in chunyu.windows]
    assert mask_texts(texts) == [masking._masked(t, merged(detect(t))) for t in texts]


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
def test_masking_only_swaps_words_for_placeholders(texts):
    placeholder = "|".join(map(re.escape, PLACEHOLDERS.values()))
    for text, masked in zip(texts, mask_texts(texts), strict=True):
        assert re.fullmatch(".+".join(map(re.escape, re.split(placeholder, masked))), text, re.DOTALL)


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), min_size=50, max_size=50))
def test_masking_twice_is_masking_once(texts):
    masked = mask_texts(texts)
    assert mask_texts(masked) == masked


def digits(count):
    return st.text("0123456789", min_size=count, max_size=count)


def joined(*parts):
    return st.tuples(*(st.sampled_from(p.split("|")) if isinstance(p, str) else p for p in parts)).map(
        "".join
    )


MOBILE = joined("138|159|177|186|199", "|-", digits(4), "|-", st.integers(1001, 9899).map(str))
NAME = joined("周|陈|吴|赵|欧阳|林", "雨桐|海波|桂芳|梓涵|佳琪|志强")
# Each kind's cues, and its values.
DETAILS = st.one_of(
    st.tuples(st.just(kind), st.sampled_from(cues.split("|")), values)
    for kind, cues, values in [
        ("phone", "|电话|打|手機號碼：", MOBILE),
        ("phone", "电话|座机是|電話：", joined("|010-|0571", "2|6|8", digits(7))),
        ("national id", "|身份证", joined("330106|110105", "1958|1990|2012", "0302|1130", digits(3), "1|X")),
        ("record number", "住院号|门诊号是|病歷號：", joined("|ZY", digits(7))),
        ("email", "|邮箱|发到", joined("zhou|li.na|wu_88", "@", "qq.com|163.com|mail.example.cn")),
        ("account", "微信|我的微信是|vx：", joined("abc_|Happy|wxid_", digits(4))),
        ("plate", "|车牌", joined("浙|京|粤", "A|B", "|·", digits(2), "K|5", digits(2))),
        ("address", "住在|地址：", joined("中山路12号|翠苑一区15-2-301|阳光花园3栋")),
        ("name", "我叫|姓名：|我妈妈|上周住院的|我老公的名字", NAME),
    ]
)
SPEECH = st.sampled_from(
    ["胸闷三天了", "血压140/90", "吃了2片阿司匹林", "请问要紧吗", "體溫38.5度", "OK", "😀"]
)
PAUSE = st.sampled_from(["，", "。", "！", "\n", "；"])
WIDE = {code: code + 0xFEE0 for code in range(ord("0"), ord("9") + 1)}


@settings(max_examples=150)
@given(st.lists(st.tuples(SPEECH, PAUSE, DETAILS, PAUSE, st.booleans()), min_size=1, max_size=4), SPEECH)
def test_planted_details_leave_nothing_behind_and_take_nothing_else(planted, ending):
    text = expected = "你好，"
    for speech, pause, (kind, cue, value), stop, full_width in planted:
        text += speech + pause + cue + (value.translate(WIDE) if full_width else value) + stop
        expected += speech + pause + cue + PLACEHOLDERS[kind] + stop
    assert mask_texts([text + ending, expected + ending]) == [expected + ending] * 2
