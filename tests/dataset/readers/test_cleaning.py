import pytest

from mieds.core.errors import MiedsError

CHANGED = {
    "图片因隐私问题无法显示": None,
    "[语音]": None,
    "IMG_0012.jpg": None,
    "[自动回复]您好，我在开会，稍后回复。": None,
    "请给个好评，谢谢！": None,
    "麻烦对我的服务做出评价，祝您愉快": None,
    "这是报告[图片]": "这是报告",
    "[自动回复]您好，现在比较忙。如果胸痛加重，不要耽误，请去急诊。": "如果胸痛加重，不要耽误，请去急诊。",
    "继续吃阿司匹林。满意请给五星好评，谢谢": "继续吃阿司匹林。",
    "多晒太阳，麻烦给个好评": "多晒太阳",
    "可以，记得给我好评哦": "可以",
    "一周后复查心电图满意请给好评": "一周后复查心电图",
}
KEPT = [
    "做个彩超评价一下。",
    "建议做个焦虑评分，看看",
    "为了更好评估，请回答",
    "血压控制得满意吗？",
    "图片看不清",
    "？？",
    " 好 ",
]


def test_boilerplate_goes_and_all_else_stays_as_typed(save, read, record):
    expected = CHANGED | {text: text for text in KEPT}
    found = read(save([record(text + "#", f"d:{text}") for text in expected]), mask=False)
    assert found == {(text + "#").strip(): [f"d:{left}"] for text, left in expected.items() if left}


def test_a_patients_praise_is_no_request(save, read, record):
    assert read(save([record("a", "p:一定给好评")])) == {"a": ["p:一定给好评"]}


def test_the_messages_around_a_dropped_one_join(save, read, record):
    path = save([record("a", "p:胸闷", "d:[自动回复]请稍等", "p:三天了")])
    assert read(path) == {"a": ["p:胸闷。三天了"]}
    assert len(read(path, clean=False)["a"]) == 3


def test_repeated_dialogues_are_kept(save, read, record):
    first, second, third = read(save([record("a", "p:胸闷")] * 3))
    assert (first, second[:2], third) == ("a", "a-", f"{second}-2")


def test_a_users_rules_add_to_the_built_in_ones(save, read, record):
    rules = save(
        "clinical: [艾灸]\nrules:\n  advert:\n    speaker: 医生\n    clauses: [公众号]\n", "rules.yaml", "gbk"
    )
    path = save([record("a", "d:别熬夜，请看公众号[图片]", "p:好", "d:艾灸见公众号")])
    assert read(path, rules=rules) == {"a": ["d:别熬夜", "p:好", "d:艾灸见公众号"]}


@pytest.mark.parametrize(
    "rules, message",
    [
        ("rules: {a: {remove: '('}}", "not an RE2 pattern"),
        ("rules: {a: {drop: x}}", "takes only the keys"),
        ("rules: {a: {when: x}}", "needs sentences, clauses or remove"),
        ("- x", "takes only the keys"),
    ],
)
def test_bad_rules(rules, message, save, read, record):
    with pytest.raises(MiedsError, match=message):
        read(save([record("a", "p:胸闷")]), rules=save(rules, "rules.yaml"))
