"""Personal names, where the words around them mark them."""

import re
from collections.abc import Callable

from mieds.dataset.raw.detectors import Detector, Span
from mieds.dataset.raw.person_names import FOREIGN, HAN, SURNAME, name_after, name_before

_TITLE = (
    "副?主任|医生|大夫|医师|主治|副?教授|副?院长|护士|药师|博士|老师|专家"
    "|先生|女士|小姐|太太|同学|师傅|阿姨|叔叔|大爷|大妈|大哥|大姐|奶奶|爷爷|小朋友"
)
_SUBJECT = "患者|病人|患儿|本人|家属|儿子|女儿|父亲|母亲|爱人|老公|老婆"
_PERSON = (
    f"{_SUBJECT}|我|他|她|孩子|小孩|宝宝|爸爸?|妈妈?|丈夫|妻子|老伴|哥哥?|姐姐?|弟弟?|妹妹?"
    "|爷爷|奶奶|外婆|外公|婆婆|公公|孙子|孙女|朋友|医生|大夫|主任"
)
_FIELD = "姓 ?名|[全大小]名|联系人|收[件货]人|就诊人|户[名主]|签名|署名"
_STAFF = "(?:预约|主治|主管|接诊|主诊|报告|审核)(?:医[生师]|大夫)"
# After these, a name is the likely thing; after the weak ones, only a possible one.
_STRONG = (
    f"(?:{_PERSON})(?:[就是]?叫做?|的?名字?[就是]?[是为叫])|(?:{_FIELD})[是为叫]?|(?:名字|{_STAFF}) ?[:：]"
)
_WEAK = f"我是|这是|名字?[是为叫]|{_SUBJECT}|{_STAFF}|(?:医生|大夫|主任)是"
_ENGLISH_TITLE = "Mrs?|Ms|Miss|Mister|Dr|Doctor|Nurse"

_NOT_A_NAME = re.compile("不|无|未|没|保密|匿名|性别|年龄")
_MEDICINE = re.compile(r"[药膏片液]\w{0,3}$")

# Every text in which a name can be found holds one of these.
NAME_CUE = f"{_TITLE}|{_FIELD}|{_WEAK}|[叫姓·•]|名字|[,，(（ 　、](?:[男女]|性别)|{_ENGLISH_TITLE}|[Nn]ame"


def _before_title(match: re.Match[str]) -> Span | None:
    start = name_before(match.string, match.start())
    return None if start is None else (start, match.start())


def _after_cue(certain: bool) -> Callable[[re.Match[str]], Span | None]:
    def locate(match: re.Match[str]) -> Span | None:
        if match[0].startswith("名") and _MEDICINE.search(match.string[: match.start()][-5:]):
            return None
        end = name_after(match.string, match.end(), certain)
        return None if end is None else (match.end(), end)

    return locate


def _group(match: re.Match[str]) -> Span | None:
    return None if _NOT_A_NAME.match(match["it"]) else match.span("it")


def _name(hint: str, pattern: str, locate: Callable[[re.Match[str]], Span | None] = _group) -> Detector:
    return Detector("name", hint, re.compile(pattern), locate)


# 谢谢医生 and 那医生 are too common to be worth a closer look.
_SURNAME_HINT = f"(?:{re.sub('[谢那都和时来查]', '', SURNAME)}|(?:^|[^谢感多])谢)"

NAMES = [
    _name(
        f"(?:{_SURNAME_HINT}[^，。？！的了谢]{{0,2}}|{FOREIGN}{{3}})[ 　]?(?:{_TITLE})",
        f"[ 姓]?(?:{_TITLE})",
        _before_title,
    ),
    _name(_STRONG, f'(?:{_STRONG})[ :"“「【]*', _after_cue(True)),
    _name(f"(?:{_WEAK})[是:： 　]*(?:{SURNAME}|{FOREIGN})", f"(?:{_WEAK})[是: ]*", _after_cue(False)),
    _name(
        r"\p{Han}[,，(（ 　、]+(?:[男女]|性别)",
        rf"(?<![{HAN}])(?=[{HAN}]{{2,4}}[,( 、]+(?:[男女](?![{HAN}])|[男女]性|性别))",
        _after_cue(False),
    ),
    _name(
        "姓 ?名|[·•]",
        rf"(?:姓 ?名 ?: ?|我叫(?=[{HAN}]+[·•]))"
        rf"(?P<it>[{HAN}]{{1,6}}(?:[·•][{HAN}]{{1,6}})+|[{HAN}]{{2,4}}?(?![{HAN}:])|[{HAN}]{{2,4}}(?=性别|年龄))",
    ),
    _name("姓", rf"(?:{_PERSON}|免贵|鄙人|的)姓(?P<it>{SURNAME})"),
    _name(
        rf"(?:{_ENGLISH_TITLE})\.? ?[A-Z]|[Nn]ame(?: is|'s|:)|(?:我叫|姓名)[:： ]*[A-Z]",
        rf"(?:\b(?:{_ENGLISH_TITLE}) |\b(?:Dr|Mrs?|Ms)\. ?|\b(?:[Mm]y|[Hh]is|[Hh]er) name(?: is|'s) "
        r"|\bName: ?|(?:我叫|姓名)[: ]*)(?P<it>[A-Z][a-z]+(?:[ '-]?[A-Z][a-z]+){0,2})",
    ),
]
