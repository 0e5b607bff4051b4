import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.notes.corpus import read_examples
from mieds.notes.drafts import NoteJob
from mieds.notes.faithful import writer
from mieds.notes.faithful.claims import Role, Stance
from mieds.notes.faithful.composing import Wording, statements
from mieds.notes.faithful.facts import read_case
from mieds.notes.faithful.wording import Ways, claim_of
from mieds.notes.rouge import joined
from mieds.notes.support import SupportCheck

STATED, DENIED, SUSPECTED, CONDITIONAL, PAST, _ = Stance


def find_facts(dialogue, book):
    return read_case(dialogue, book).facts


def test_a_note_follows_the_training_notes_but_not_their_boilerplate(faithful, talk):
    dialogue = talk("宝宝咳嗽五天了", "有没有发热？", "没有", "考虑是支气管炎。可以吃点氨溴索，多喝水")
    (draft,) = faithful.write([dialogue])
    assert draft.note == {
        "来由": "咳嗽五天。",
        "经过": "患儿五天前出现咳嗽，无发热。",
        "旧病": "",
        "判断": "考虑支气管炎。",
        "处理": "口服氨溴索，多喝水。",
    }
    assert [span.quote(dialogue) for span in draft.sections["经过"][1].evidence] == ["有没有发热", "没有"]


@pytest.mark.parametrize(
    ("turns", "term", "stances"),
    [
        (["咳嗽三天了怎么办"], "咳嗽", {STATED}),
        (["没有咳嗽"], "咳嗽", {DENIED}),
        (["没有发热和咳嗽"], "咳嗽", {DENIED}),
        (["没有发热，咳嗽的迹象"], "咳嗽", set()),
        (["不是没有咳嗽"], "咳嗽", {STATED}),
        (["心电图没做"], "心电图", {DENIED}),
        (["没有发热、腹泻、呕吐、鼻塞、皮疹、咳嗽"], "咳嗽", {DENIED}),
        (["咳嗽已经好了"], "咳嗽", set()),
        (["会不会是肺炎"], "肺炎", set()),
        (["肺炎都有什么症状"], "肺炎", set()),
        (["要不要喂水，止咳药？"], "止咳药", set()),
        (["医生让做磁共振"], "磁共振", set()),
        (["我怕肺炎"], "肺炎", set()),
        (["宝宝的哥哥感冒了"], "感冒", set()),
        (["我最近感冒，会传给宝宝"], "感冒", set()),
        (["家里有感冒药"], "感冒", set()),
        (["喝了止咳糖浆"], "咳嗽", set()),
        (["去年得过肺炎"], "肺炎", {PAST}),
        (["你好", "有没有咳嗽？", "有"], "咳嗽", {STATED}),
        (["你好", "有没有咳嗽或者发热？", "有"], "咳嗽", set()),
        (["你好", "有没有咳嗽或者发热？", "没有"], "咳嗽", {DENIED}),
        (["你好", "咳嗽吗？吃药了吗？", "没有"], "咳嗽", set()),
        (["你好", "咳嗽厉害吗？", "没有"], "咳嗽", set()),
        (["你好", "可能是肺炎"], "肺炎", {SUSPECTED}),
        (["你好", "不考虑肺炎"], "肺炎", set()),
        (["你好", "拍个片子排除肺炎"], "肺炎", set()),
        (["你好", "不要吃抗生素"], "抗生素", set()),
        (["你好", "抗生素暂时不能吃"], "抗生素", set()),
        (["你好", "如果发热，就吃布洛芬"], "布洛芬", {CONDITIONAL}),
        (["你好", "如果发热，就吃布洛芬"], "发热", set()),
        (["I have no fever, chills, or cough."], "cough", {DENIED}),
        (["Hello.", "Any fever?", "No."], "fever", {DENIED}),
        (["My mother had asthma."], "asthma", set()),
    ],
)
def test_stances(faithful, talk, turns, term, stances):
    facts = find_facts(talk(*turns), faithful.book)
    assert {fact.stance for fact in facts if fact.mentions and fact.text == term} == stances


@pytest.mark.parametrize(
    ("turns", "duration"),
    [
        (["咳嗽已经三天了"], "三天"),
        (["一直咳嗽", "多久了？", "差不多一周"], "一周"),
        (["宝宝28天，咳嗽"], None),
        (["咳嗽一天三次"], None),
        (["咳嗽吃了三天药"], None),
        (["咳嗽流鼻涕俩天了"], "俩天"),
        (["反复咳嗽第三天"], "三天"),
        (["咳嗽十几天了。这两天咳嗽得特别凶"], "十几天"),
        (["一直咳嗽", "多长时间又咳起来了", "五小时"], None),
        (["宝宝咳嗽，这两天咳嗽少点了"], None),
        (["宝宝咳嗽，昨天咳嗽厉害"], None),
        (["一直咳嗽", "药吃了几天？", "三天"], None),
    ],
)
def test_a_duration_belongs_only_to_the_term_that_it_is_said_of(faithful, talk, turns, duration):
    cough = next(
        fact for fact in find_facts(talk(*turns), faithful.book) if fact.mentions and fact.text == "咳嗽"
    )
    assert {time.text for time in cough.times.values()} == ({duration} - {None})


@pytest.mark.parametrize(
    ("turns", "complaint"),
    [
        (["宝宝昨天下午开始咳嗽"], "咳嗽1天。"),
        (["宝宝咳嗽", "咳嗽几天了", "前天晚上开始的"], "咳嗽2天。"),
        (["宝宝六天前出现咳嗽"], "咳嗽六天。"),
        (["宝宝昨天开始咳嗽", "几天了", "两天了"], "咳嗽两天。"),
    ],
)
def test_an_onset_is_counted_in_days_unless_they_were_said(faithful, talk, turns, complaint):
    assert faithful.write([talk(*turns)])[0].note["来由"] == complaint


def test_what_the_patient_takes_back_is_kept(faithful, talk):
    (draft,) = faithful.write([talk("宝宝发热两天了", "现在呢", "今天不发热了")])
    assert draft.note["经过"].endswith("发热，今天不发热了。")


def test_a_date_does_not_reach_the_next_complaint(faithful, talk):
    (draft,) = faithful.write([talk("宝宝咳嗽五天了，还有发热")])
    assert draft.note["经过"] == "患儿五天前出现咳嗽，伴发热。"


def test_a_doctors_explanation_is_not_the_patients_history(faithful, talk):
    (draft,) = faithful.write([talk("宝宝咳嗽两天了", "感冒的孩子一般有发热")])
    assert "发热" not in draft.note["来由"] + draft.note["经过"]


@pytest.mark.parametrize(("said", "is_advice"), [("建议查个血常规", True), ("血常规提示病毒感染", False)])
def test_an_advised_test_is_told_from_one_that_was_done(faithful, talk, said, is_advice):
    facts = find_facts(talk("你好", said), faithful.book)
    assert {fact.role is Role.ADVICE for fact in facts if "血常规" in fact.text} == {is_advice}


@pytest.mark.parametrize(
    ("turns", "statement"),
    [
        (["Hi.", "Tobacco?", "I smoke ten a day."], "the patient smokes ten a day"),
        (["Hi.", "How is she?", "I smoke ten a day."], "I smoke ten a day"),
        (["Hi.", "Do you drink wine?", "No."], "does not drink wine"),
        (["你好", "如果还发热，就吃点布洛芬吧"], "如果还发热，就吃布洛芬"),
    ],
)
def test_quotes_keep_their_person_and_condition(faithful, talk, turns, statement):
    assert statement in [fact.text for fact in find_facts(talk(*turns), faithful.book)]


def everything(faithful, dialogue):
    """Each section's every possible wording, so that no test depends on what the trees choose."""
    case, names, ways = read_case(dialogue, faithful.book), list(faithful.book.styles), Ways(faithful.book)
    return {
        f"{names[section]}:{Wording(fact, way).around(fact.text)}"
        for fact in case.facts
        for section in ways.sections(claim_of(fact, case))
        for way in ways.of(fact, case, section)
    }


@pytest.mark.parametrize(
    ("turns", "never"),
    [
        (["家里有红霉素眼膏"], "红霉素"),
        (["宝宝在输阿奇霉素"], "口服"),
        (["宝宝咳嗽", "可以用布洛芬"], "口服"),
        (["宝宝咳嗽", "吃点氨溴索，雾化布地奈德"], "口服布地奈德"),
        (["宝宝发热", "建议多喝温水，布洛芬"], "口服"),
        (["宝宝咳嗽", "不及时治疗，会加重的"], "治疗"),
        (["宝宝便秘", "很可能是上次感冒引起的"], "感冒"),
        (["宝宝腹泻。是肺炎的话需要去医院嘛", "需要查血常规"], "血常规"),
        (["宝宝咳嗽两天了。昨天我发烧，吃了布洛芬"], "发[烧热]|布洛芬"),
        (
            ["宝宝咳嗽", "家里有人感冒吗", "我这两天发烧。吃了布洛芬", "几天了", "布洛芬吃了两次"],
            "发[烧热]|布洛芬",
        ),
        (["宝宝咳嗽", "嗯", "朋友说他认识的一个婴儿后来发热"], "发热"),
        (["这两种退烧药哪个好"], "退烧药"),
        (["宝宝咳嗽", "嗯", "我实在不想给娃吃头孢"], "[用服]头孢"),
        (["宝宝咳嗽", "嗯", "隔天去打针，雾化，可以吗"], "雾化"),
        (["宝宝咳嗽，现在可以吃药么，感冒药"], "感冒"),
        (["宝宝咳嗽，医院开了头孢"], "[用服]头孢"),
        (["宝宝腹泻", "益生菌没效果就别用了"], "益生菌$"),
        (["宝宝腹泻", "不能吃太油腻的东西"], "(?<!不能)吃太油腻"),
        (["宝宝腹泻", "生冷辛辣的食物，都不能吃"], ":生冷辛辣的食物$"),
        (["宝宝咳嗽", "不建议先吃头孢"], ":(口服)?头孢"),
        (["宝宝黄疸", "大便黑应该与口服茵栀黄有关"], "处理:.*茵栀黄"),
        (["宝宝发热", "体温超过38.5，吃布洛芬"], "处理:(口服|吃)?布洛芬"),
        (["宝宝咳嗽", "再听诊看看，排除支气管炎"], "判断:.*支气管炎"),
        (["宝宝咳嗽", "建议查血常规"], "(来由|经过):.*血常规"),
        (["宝宝黄疸", "是溶血引起的发热吗", "不是"], "无发热"),
        (["宝宝发热", "距离上次用药，多久了", "三个小时"], "发热三个小时|三个小时前"),
        (["我发热了", "是宝宝不舒服吗", "不是。是我"], "患儿"),
        (["宝宝发热，体温不到38度"], "体温(最高)?38"),
        (["心电图没做"], "(?<![无])心电图$"),
        (["高血压，糖尿病，我都没有"], "(?<!无)(高血压|糖尿病)$"),
        (["水肿(-)"], "(?<!无)水肿$"),
        # Advice without its condition
        (["宝宝咳嗽", "如果三天不好就去医院。查个血常规"], ":查?血常规"),
        (["宝宝咳嗽", "咳得厉害，可以吃点氨溴索"], ":(口服)?氨溴索"),
        (["宝宝咳嗽", "痰多可以吃氨溴索"], ":(口服)?氨溴索"),
        (["宝宝发热", "嗯", "如果晚上烧起来能吃什么？", "可以吃布洛芬"], ":(口服)?布洛芬"),
        (["宝宝发热", "超过38.5度吃布洛芬", "好的", "可以吃布洛芬"], ":(口服)?布洛芬"),
        (["宝宝咳嗽", "治疗的话，可以吃氨溴索"], "必要时"),
        (["宝宝咳嗽", "暂时先不要，口服氨溴索"], "处理:"),
        (["宝宝咳嗽", "如果方便，建议查血常规"], "必要时"),
        # Words that tell nothing alone
        (["宝宝咳嗽", "最好还是先吃3天看看"], "处理:"),
        (["宝宝咳嗽", "那就多喝水"], "那就"),
        (["宝宝三天没拉大便"], "出现没"),
        # A remark is no advice, and no diagnosis
        (["宝宝黄疸", "占了其中两条就属于病理性黄疸"], "判断:.*病理性"),
        (["宝宝黄疸", "就算是母乳性黄疸，照常喂也行"], "判断:.*母乳性"),
        (["宝宝咳嗽", "是支气管炎，可能性大"], "判断:(?!考虑).*炎"),
        (["宝宝发热", "化验血常规正常"], "处理:"),
        (["宝宝发热", "口服这么多药物啊"], "处理:"),
        (["宝宝发热", "吃布洛芬可以退热"], "处理:"),
        (["宝宝咳嗽", "那边确诊是喉炎，还是肺炎"], "判断:.*炎"),
        (["宝宝咳嗽", "这个季节感冒比较多"], "判断:.*感冒"),
        (["宝宝咳嗽", "要注意继发肺炎可能"], "判断:.*肺炎"),
        (["宝宝咳嗽", "这是感冒或者支气管炎"], "判断:(?!考虑).*(感冒|炎)"),
        (["宝宝鼻塞", "算是感冒吗，还是有鼻炎呢"], "判断:.*(感冒|炎)"),
        (["宝宝咳嗽", "喉炎同样属于上呼吸道感染的范围"], "判断:.*感染"),
        (["宝宝咳嗽", "孩子有细菌感染的指征才需要吃"], "判断:.*感染"),
        (["宝宝腹泻", "确诊痢疾得靠培养"], "判断:.*痢疾"),
        (["宝宝腹泻", "还需要考虑的就是肠炎"], "判断:(?!考虑).*肠炎"),
        (["宝宝咳嗽", "验过血常规，照过片子吗", "嗯？"], "血常规"),
        (["宝宝发热，心肺功能也正常"], ":查?肺功能"),
        (["宝宝发热", "发热38.5以上。可以吃布洛芬"], "处理:(口服|吃)?布洛芬"),
        # A diagnosis that no doctor made, or made of an earlier illness
        (["宝宝感冒了", "感冒要多喝水"], "判断:.*感冒"),
        (["宝宝咳嗽", "喷的是什么药", "就说是支气管炎"], "判断:.*支气管炎"),
        # The past as the present
        (["宝宝半月前发烧住院后好了，现在鼻塞"], "(来由|判断):.*发[烧热]"),
        (["宝宝咳嗽。五个月时着了凉，拍片是肺炎"], "(经过|判断):(?!既往).*肺炎"),
        (["宝宝咳嗽", "嗯", "二十多天的时候没奶，吐了几次"], "吐"),
        (["宝宝咳嗽", "以前得过什么病？", "腹泻"], "腹泻"),
        (["宝宝咳嗽", "嗯", "我平时给宝宝吃的氨溴索"], "氨溴索"),
        (["宝宝发热好了，还咳嗽"], "判断:.*发热"),
        (["宝宝咳嗽", "还发热吗", "不发热了"], "无发热"),
        # Advised or at hand, as done
        (["宝宝腹泻", "可以吃蒙脱石散", "那就给他吃蒙脱石散"], "经过:.*蒙脱石散"),
        (["宝宝咳嗽", "嗯", "家里有氨溴索，还有小孩吃的头孢"], "经过:.*[用服]头孢"),
        (["宝宝咳嗽", "嗯", "没有听说小区里有手足口病"], ":(患儿)?手足口病"),
        (["宝宝咳嗽", "可以吃氨溴索", "好", "那就不用吃氨溴索了"], ":(口服)?氨溴索"),
        (["宝宝发热", "要持续两天，不用退烧药，才叫退烧"], "处理:不用退烧药"),
        (["宝宝咳嗽", "仍有咳嗽，建议查血常规"], "必要时"),
        (["宝宝腹泻", "宝妈注意休息，多喝水"], "处理:多喝水"),
        # Another time or another child, over several turns
        (["宝宝咳嗽", "当时做了什么检查", "做了心电图", "还有呢", "做了血常规"], "心电图|血常规"),
        (["宝宝便秘", "出生后黄疸是哪天退的？", "有黄疸"], "黄疸"),
        (["宝宝腹泻", "以前喝羊奶，大便正常吗？", "正常"], "大便正常"),
        (["宝宝咳嗽", "嗯", "我家大宝十二岁了，发热"], "发热"),
        (["宝宝咳嗽", "是这样吗", "从出生到六个月一直是生理性腹泻"], "腹泻"),
        # Words that speak against each other
        (["宝宝发热", "有咳嗽流鼻涕吗", "嗯", "有咳嗽吗", "没有"], "(?<!无)咳嗽"),
        (["宝宝发热", "还有呢", "有些腹泻其它的没有"], "无腹泻"),
        (["宝宝发热", "今天有没有大便", "有"], "没有大便"),
        (["宝宝鼻塞", "咳嗽吗", "现在不咳嗽，就是想咳嗽的样子"], ":(患儿)?(出现)?咳嗽"),
        (["大便带有粘液是怎么回事呢？之前二十多天没有粘液"], "无粘液"),
        (["医生判断可能是肺炎，说要五条才能确定是肺炎"], ":(患儿)?肺炎"),
        (["宝宝咳嗽两天了", "咳嗽几天了", "一个星期"], "两天|一个星期"),
        # A length of time that is another thing's
        (["孩子发热七个半月男孩"], "发热七个半月$|半月前"),
        (["宝宝发热，咳嗽", "发热几天了", "咳嗽三四天了"], "发热三四天|三四天前出现发热"),
        (["宝宝发热", "请问大便次数增多，有几天了", "三天"], "三天"),
        # Another's, another time's, or only an explanation
        (["宝宝腹泻", "嗯", "最近感冒了吃了头孢，给医生说了在喂奶"], "头孢"),
        (["宝宝发热", "嗯", "上一次没用药，结果输了阿奇霉素"], "经过:.*阿奇"),
        (["前段时娃得肺炎住过院。现在发热"], "(经过|判断):.*肺炎"),
        (["宝宝发热", "验这一项只能提示细菌感染与否"], "感染"),
        (["宝宝发热", "可以查查网络上的说法"], "网络"),
        (["宝宝咳嗽", "可是肺炎不一定咳得凶"], "肺炎"),
        (["宝宝咳嗽", "早产儿呛奶，肺炎的可能比较大，但孩子是足月的"], "肺炎"),
        (["宝宝低烧37.8", "体温最高多少", "38左右", "现在呢", "现在体温37.6"], "最高37"),
        (["宝宝干呕", "父母有病吗", "最近我就是有些便秘", "你现在还便秘吗", "还有一点"], "便秘"),
        (["宝宝腹泻", "是着凉以后拉的吗？还是因为感冒"], "感冒"),
        (["宝宝咳嗽", "是支原体感染引起的就换红霉素"], "判断:.*支原体"),
        (["宝宝咳嗽", "有呕吐吗", "嗯，家里有"], "呕吐"),
        (["宝宝之前因肺炎住院一个月。现在咳嗽"], "(经过|判断):.*肺炎"),
        (["宝宝咳嗽", "嗯", "嗓子不痛", "有什么不舒服", "感冒会嗓子痛"], "(?<!无)嗓子痛"),
        (["宝宝咳嗽", "如果听到喘", "好的", "很大可能就是肺炎了"], "肺炎"),
        (["宝宝发热", "经常感冒吗", "是的"], "感冒"),
        (["宝宝咳嗽", "这是肺炎的原理"], "肺炎"),
        (["宝宝咳嗽", "再就是肺炎也可以出现发热"], "肺炎"),
        (["宝宝咳嗽", "口疮多是病毒感染闹的"], "感染"),
        (["宝宝咳嗽", "现在确定不了，是肺炎的"], "肺炎"),
        (["宝宝咳嗽", "是感冒还是肺炎"], "感冒|肺炎"),
        (["宝宝咳嗽", "嗯", "医生说还会发热"], "(来由|经过):(患儿)?(出现)?发热"),
        (["宝宝咳嗽", "可以减少血常规的次数"], "处理:(查)?血常规$"),
        (["宝宝2岁半两天前发热"], "半两"),
        (["孩子2个月，受点凉就腹泻", "孩子胃肠不好", "这些症状是我"], "患儿"),
        (["宝宝咳嗽", "消炎药，考虑是肺炎，才用的"], "肺炎"),
        (["宝宝咳嗽", "嗯", "腹泻的话给他吃奶粉"], ":(患儿)?(出现)?腹泻$"),
        (["宝宝咳嗽", "宝贝查过血常规", "怎么办", "建议查个血常规"], "经过:.*血常规"),
    ],
)
def test_no_wording_says_what_is_false(faithful, talk, turns, never):
    assert not [text for text in everything(faithful, talk(*turns)) if re.search(never, text)]


@pytest.mark.parametrize(
    ("turns", "wording"),
    [
        (["宝宝咳嗽", "吃点氨溴索"], "处理:口服氨溴索"),
        (["宝宝咳嗽", "这是感冒的症状"], "判断:感冒"),
        (["宝宝今天早上咳嗽", "有气喘吗", "睡觉不咳嗽"], "来由:咳嗽"),
        (["闺女早上不咳嗽夜里咳嗽是咋回事"], "来由:咳嗽"),
        (["宝宝咳嗽", "炎症在早期，所以建议查血常规"], "处理:查血常规"),
        (["宝宝发热", "嗯", "平时感冒不发热"], "来由:发热"),
        (["宝宝在输阿奇霉素"], "经过:用阿奇霉素"),
        (["宝宝涂了红霉素眼膏"], "经过:用红霉素眼膏"),
        (["宝宝咳嗽", "吃的什么药", "头孢"], "经过:用头孢"),
        (["我家宝宝拉绿色的水怎么回事"], "经过:拉绿色的水"),
        (["宝宝咳嗽", "精神怎么样", "还可以"], "经过:精神还可以"),
        (["宝宝不舒服", "腹泻几天了", "五天了"], "来由:腹泻五天"),
        (["宝宝咳嗽", "如果发热就去医院。多喝水"], "处理:多喝水"),
        (["宝宝咳嗽", "如果发热就去医院。目前可以吃氨溴索"], "处理:口服氨溴索"),
        (["宝宝咳嗽", "可以吃布洛芬，氨溴索"], "处理:口服氨溴索"),
        (["宝宝咳嗽", "建议查个血常规看看是不是细菌感染"], "处理:查血常规"),
        (["宝宝咳嗽，医生说是支气管炎"], "判断:支气管炎"),
        (["宝宝咳嗽", "吃的什么药", "头孢", "还有吗", "阿奇霉素"], "经过:用阿奇霉素"),
    ],
)
def test_what_is_true_can_be_said(faithful, talk, turns, wording):
    assert wording in everything(faithful, talk(*turns))


@pytest.mark.parametrize(
    ("turns", "said"),
    [
        (["宝宝咳嗽", "做过什么检查吗", "没有"], {"暂无"}),
        (["宝宝咳嗽，还没去医院"], {"暂无"}),
        (["宝宝咳嗽"], set()),
        (["宝宝咳嗽，查了血常规", "做过检查吗", "没有"], {"血常规"}),
        (["宝宝咳嗽，做过两次心电图", "嗯", "心电图没做"], {"心电图"}),
    ],
)
def test_no_tests_are_noted_only_where_that_was_said(faithful, talk, turns, said):
    facts = find_facts(talk(*turns), faithful.book)
    assert {fact.text for fact in facts if fact.role is Role.DONE} == said


def test_drugs_that_were_taken_alike_share_a_statement(faithful, talk):
    case = read_case(talk("宝宝吃了布洛芬和氨溴索，涂了红霉素眼膏"), faithful.book)
    ways = Ways(faithful.book)
    chosen = [Wording(fact, ways.of(fact, case, 1)[0]) for fact in case.facts if fact.route]
    assert [s.text for s in statements({"": chosen})[""]] == ["用布洛芬、氨溴索", "用红霉素眼膏"]


def test_notes_do_not_depend_on_the_number_of_cores(corpora, monkeypatch, tmp_path):
    examples = read_examples(corpora / "train.jsonl")
    monkeypatch.setattr("mieds.notes.drafts._DIALOGUES_AT_ONCE", 20)
    results = []
    for utterances in 0, 10**9:
        monkeypatch.setattr("mieds.notes.drafts._WORTH_PROCESSES", utterances)
        trained = writer.train(NoteJob(examples))
        trained.save(tmp_path)
        results.append(
            (
                [p.read_bytes() for p in sorted(tmp_path.iterdir())],
                trained.write([e.dialogue for e in examples]),
            )
        )
    assert results[0] == results[1]


def test_an_adult_is_not_called_a_child(faithful, talk):
    (draft,) = faithful.write([talk("我咳嗽两天了")])
    assert "咳嗽" in joined(draft.note)
    assert "患儿" not in joined(draft.note)


def test_the_highest_temperature_is_the_one_reported(faithful, talk):
    facts = find_facts(talk("早上体温37.8，晚上烧到39度2", "超过40度就去医院"), faithful.book)
    assert "体温最高39度2" in [fact.text for fact in facts]


@pytest.mark.parametrize("turns", [["你好", "你好", "谢谢"], [""], [], ["咳" * 50_000]])
def test_nothing_is_invented_for_a_dialogue_without_content(faithful, talk, turns):
    assert joined(faithful.write([talk(*turns)])[0].note) == ""


@pytest.mark.parametrize("words", ["还有就是", "有没有", "可以给宝宝", "如果，", "吃头孢，", "精神"])
def test_words_that_repeat_without_end_are_read_to_the_end(faithful, talk, words):
    (draft,) = faithful.write([talk("宝宝咳嗽", words * 150 + "呵的话吗", words * 150)])
    assert draft.note["来由"] == "咳嗽。"


def test_a_directive_after_endless_filler_is_read_to_the_end(faithful, talk):
    (draft,) = faithful.write([talk("宝宝咳嗽", "那就是" * 60 + "呵建议多喝水")])
    assert draft.note["来由"] == "咳嗽。"


CHECK = SupportCheck()
PIECES = [
    "宝宝",
    "咳嗽",
    "腹泻",
    "发烧",
    "没有",
    "不",
    "3天",
    "吗",
    "，",
    "。",
    "考虑",
    "湿疹",
    "布洛芬",
    "如果",
    " ",
    "İ",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=10).map("".join), max_size=5))
def test_every_statement_is_supported_by_its_evidence_alone(faithful, talk, turns):
    (draft,) = faithful.write([talk(*turns)])
    for statement in (statement for section in draft.sections.values() for statement in section):
        evidence = talk(*(span.quote(draft.dialogue) for span in statement.evidence))
        assert evidence.utterances
        assert not {claim.fault for claim in CHECK.claims(statement.text, evidence)} & {"absent", "route"}


def test_english_notes_get_only_the_section_that_the_dialogue_is_about(corpora, talk):
    trained = writer.train(NoteJob(read_examples(corpora / "train.csv")))
    (draft,) = trained.write([talk("Hello.", "What is wrong?", "I have a cough.", "Any fever?", "No.")])
    assert draft.note == {"HISTORY": "The patient has a cough. No fever.", "ALLERGY": ""}
