"""Telling a Chinese personal name from the words around it, and the words that mark one."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mieds.core.reading import parse_yaml
from mieds.dataset.clean.patterns import Detector, Span, strings
from mieds.text.clauses import jieba_dictionary
from mieds.text.terms import fold

_FILE = Path(__file__).with_suffix(".yaml")
_DATA = parse_yaml(_FILE.read_text("utf-8"), _FILE)


def _characters(text: str) -> frozenset[str]:
    return frozenset("".join(text.split()))


_PLAIN, _WORDS, _NOT_ALONE = (
    _characters(_DATA["surnames"][k]) for k in ("plain", "common_words", "not_alone")
)
_SINGLE = _PLAIN | _WORDS
_DOUBLE = frozenset(_DATA["surnames"]["double"].split())
_INITIALS = (_SINGLE | {name[0] for name in _DOUBLE}) - _NOT_ALONE
_NEVER = _characters(_DATA["never"])
_REMARKS, _FOREIGN = _characters(_DATA["surnames"]["remarks"]), _characters(_DATA["foreign"])
_GIVEN = _characters(_DATA["given"]) - _NEVER

SURNAME = f"(?:{'|'.join(sorted(_DOUBLE))}|[{''.join(sorted(_SINGLE))}])"
FOREIGN = f"[{''.join(sorted(_FOREIGN))}]"
HAN = "\u3400-\u9fff"

_FOREIGN_END = re.compile(rf"{FOREIGN}+\Z")
_COUNT = re.compile(r"[\d一二两三四五六七八九十几半每下上本]")
_DRUG_ENDING = re.compile(".?(?:[霉菌]素|颗粒|胶囊|口服液|糖浆|滴剂|冲剂|软膏)|[片散丸酮唑]")
_RUN = re.compile(f"[{HAN}]*")
_HAN_WORDS = re.compile(f"[{HAN}]+")
_LEAD_IN = re.compile(
    rf"(?:^|[^{HAN}\d]|[谢找是挂的问听给跟和请烦好叫位在让老小科了过啊吧呀院诊]|[昨今前明]天|[去今前]年|上回|值班|主治|主管|辛苦|预约|咨询|上次|之前)\Z"
)
_FOLLOW_ON = re.compile(rf"$|[^{HAN}]|[的今是在有我想男女性年电手住来请身因说问咨挂预]")
# jieba's dictionary tags these everyday words as names.
_MISTAGGED = """谢谢 高烧 高热 黄痰 白痰 白天 黄疸 白带 黄水 马上 明白 高血压 白细胞
    张嘴 张开 黄色 白色 周岁 周末 高度 毛病 安心 黄连 黄芪
    安静 安宁 安康 宁静 平安 温和 康宁 文静 金银花 白开水 黄绿"""


@cache
def _ordinary_words() -> frozenset[str]:
    """The words in jieba's dictionary that are not names."""
    words = jieba_dictionary()
    is_name = pc.is_in(words["tag"], pa.array(["nr", "nrfg", "nrt"]))
    wanted = pc.and_(pc.invert(is_name), pc.greater(words["count"], 3))
    return frozenset([*strings(words["word"].filter(wanted)), *_MISTAGGED.split()])


def simplified(text: str) -> str:
    """One character for one, so that positions hold in the text as typed."""
    return _HAN_WORDS.sub(lambda run: fold(run[0]), text)


def _is_word(text: str) -> bool:
    return len(text) > 1 and text in _ordinary_words()


def _split(name: str) -> tuple[str, str]:
    """The surname, which is empty if the text starts with none, and the rest."""
    length = 2 if name[:2] in _DOUBLE else int(name[:1] in _SINGLE)
    return name[:length], name[length:]


def is_name(text: str) -> bool:
    """Whether a word is a full name even with nothing to mark it."""
    surname, given = _split(text)
    if not surname or not 1 <= len(given) <= 2 or not _GIVEN.issuperset(given):
        return False
    return not _is_word(text) and surname not in _NOT_ALONE


@lru_cache(10_000)
def _is_plausible(text: str) -> bool:
    """Whether a word that its context marks as a full name could be one."""
    surname, given = _split(text)
    if not surname or not 1 <= len(given) <= 2 or _RUN.fullmatch(given) is None or _NEVER.intersection(given):
        return False
    return _GIVEN.issuperset(given) or not any(map(_is_word, (text, text[:2], given)))


def _is_foreign(text: str) -> bool:
    return len(text) >= 3 and _FOREIGN.issuperset(text) and not _is_word(text)


def name_before(text: str, end: int) -> int | None:
    """Where the name starts that ends at a title such as 医生, if there is one."""
    if end > 2 and (foreign := _FOREIGN_END.search(text, max(0, end - 7), end)) and _is_foreign(foreign[0]):
        return foreign.start()
    for start in range(max(0, end - 4), end):
        if text[start] not in _INITIALS:
            continue
        name = text[start:end]
        surname, given = _split(name)
        if not surname or (given and not _is_plausible(name)):
            continue
        introduced = bool(_LEAD_IN.search(text, max(0, start - 2), start)) and not _in_thanks(text, start)
        plain = surname not in _WORDS
        if not introduced and (_ends_a_word(text, start) or not (plain or _stands_alone(text, start, end))):
            continue
        if given and (_is_word(name) or (_is_word(name[:2]) and not (plain or introduced))):
            continue
        if _GIVEN.issuperset(given) or (plain and introduced):
            return start
    return None


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Whether a name that begins with an everyday word needs nothing to introduce it."""
    if end - start > 1:
        return is_name(text[start:end])
    if _COUNT.match(text, start - 1) or text[start] == "于":
        return False
    return text[start] not in _REMARKS or not text.startswith(("医生", "大夫"), end)


def _holds_up(text: str, start: int, end: int, closed: bool) -> bool:
    """Whether a name after a weak cue is more than everyday words that happen to look like one."""
    if _DRUG_ENDING.match(text, end):
        return False
    if end - start == 3 and _is_word(text[start : start + 2]) and _is_word(text[end - 1 : end + 1]):
        return False
    if text[start] not in _WORDS:
        return (
            closed
            or end - start > 2
            or (_is_word(text[end : end + 2]) and not _is_word(text[end - 1 : end + 1]))
        )
    if end - start == 2 or _is_word(text[start : start + 2]):
        return closed and not _is_word(text[start : start + 2])
    return closed or not (text[start] in _REMARKS and _is_word(text[end - 1 : end + 1]))


def _in_thanks(text: str, at: int) -> bool:
    """Whether a 谢 is "thanks", as it is in 谢谢医生 and in a closing 谢医生."""
    return text[at] == "谢" and (text[at + 1] == "谢" or text[at - 1 : at] == "谢" or len(text) - at <= 4)


def _ends_a_word(text: str, at: int) -> bool:
    return any(_is_word(text[start : at + 1]) for start in range(max(0, at - 2), at)) or text[at] == "谢"


def name_after(text: str, start: int, certain: bool) -> int | None:
    """Where the name ends that starts after a cue. A `certain` cue is one like 我叫, as against 我是."""
    run = _RUN.match(text, start, start + 8)
    surname, rest = _split(run[0] if run else "")
    if _is_foreign(foreign := "".join(takewhile(_FOREIGN.__contains__, surname + rest))):
        return start + len(foreign)
    for length in (2, 1):
        name, end = surname + rest[:length], start + len(surname) + length
        if not surname or len(rest) < length or not _is_plausible(name):
            continue
        closed = bool(_FOLLOW_ON.match(text, end))
        if not certain:
            if is_name(name) and _holds_up(text, start, end, closed):
                return end
            continue
        # In 我叫李明心脏不好, the 心 begins the next word.
        runs_on = length == 2 and rest[0] not in "小晓" and _is_word(text[end - 1 : end + 1])
        usual = _GIVEN.issuperset(rest[:length])
        if (closed and usual) or (not _is_word(name) and (closed or (usual and not runs_on))):
            return end
    # A pet name or a name from another language, which only its end gives away.
    word = surname + rest
    if certain and 2 <= len(word) <= 5 and not _NEVER.intersection(word):
        pairs = (word[at : at + 2] for at in range(len(word) - 1))
        if word[0] == word[1] in _GIVEN or not any(map(_is_word, (word, *pairs))):
            return start + len(word)
    return None


_TITLE = (
    "副?主任|医生|大夫|医师|主治|副?教授|副?院长|护士|药师|博士|老师|专家"
    "|先生|女士|小姐|太太|同学|师傅|阿姨|叔叔|大爷|大妈|大哥|大姐|奶奶|爷爷|小朋友"
)
_SUBJECT = "患者|病人|患儿|本人|家属|儿子|女儿|父亲|母亲|爱人|老公|老婆"
_PERSON = (
    f"{_SUBJECT}|我|他|她|孩子|小孩|宝宝|爸爸?|妈妈?|丈夫|妻子|老伴|哥哥?|姐姐?|弟弟?|妹妹?"
    "|爷爷|奶奶|外婆|外公|婆婆|公公|孙子|孙女|朋友|医生|大夫|主任"
)
# Who else a name may follow: 我妈妈刘桂芳, 我同事陈建国.
_RELATIVE = (
    "[我他她俺家的老][妈爸爹娘哥姐弟妹姨舅姑叔]|妈妈|爸爸|哥哥|姐姐|弟弟|妹妹|丈夫|妻子|老伴|媳妇|闺女"
    "|孩子|小孩|宝宝|爷爷|奶奶|外婆|外公|姥姥|姥爷|婆婆|公公|岳[父母]|[孙侄甥][子女]|外[孙甥]"
    "|[表堂][哥姐弟妹]|[舅姑姨][舅姑妈父]|叔叔|伯[伯父母]|阿姨|嫂子|女婿|儿媳|朋友|同[事学]|邻居|[室病]友|对象"
)
# What is said of a patient, or done for one, around a bare name: 上周住院的宋佳琪, 帮周雨桐挂号.
_VISITED = (
    "(?:[住出入]院|[就复门急会]诊|看病|看过|来过?|挂号|手术|复查|检查|咨询|预约|化疗|病房|床)的(?:那[个位])?"
    "|[0-9]床|那[个位]叫"
)
_BELONGING = (
    "[,，]?[你您]好|在吗|本人|妈妈|爸爸|家[长属]|的(?:家属|家长|[妈爸父母儿女爱老妻丈][妈爸亲子儿人公婆夫]|病[历例情]|报告|化验|检查"
    "|片子|结果|住院|[电手][话机])"
)
_FIELD = "姓 ?名|[全大小]名|联系人|收[件货]人|就诊人|户[名主]|签名|署名"
_STAFF = "(?:预约|主治|主管|接诊|主诊|报告|审核)(?:医[生师]|大夫)"
# After these, a name is the likely thing; after the weak ones, only a possible one.
_STRONG = (
    f"(?:{_PERSON})(?:[就是]?叫做?|的?名字?[就是]?(?:[是为]|叫做?)|的名字)|(?:{_FIELD})[是为叫]?"
    f"|(?:名字|{_STAFF}) ?[:：]"
)
_WEAK = (
    f"我是|这是|名字?[是为叫]|名字|[,，]叫|{_SUBJECT}|{_RELATIVE}|{_VISITED}|{_STAFF}|(?:医生|大夫|主任)是"
)
_ENGLISH_TITLE = "Mrs?|Ms|Miss|Mister|Dr|Doctor|Nurse"

_NOT_A_NAME = re.compile("不|无|未|没|保密|匿名|性别|年龄")
_MEDICINE = re.compile(r"[药膏片液]\w{0,3}$")

_NOT_THE_NAME = re.compile(
    f"^(?:{_SUBJECT})|(?:{_TITLE}|{_SUBJECT}|的?(?:[问门复初就]诊|病[历例]|对话|咨询|聊天|录音|记录)).*"
)
_GIVEN_HINT = f"[{''.join(sorted(_GIVEN))}]"
_NAME_HINT = f"{SURNAME}{_GIVEN_HINT}"
# Every text in which a name can be found holds one of these.
NAME_CUE = (
    f"(?:[^\\n，。？！的了谢你您我他她问看找去到请那]|(?:^|[^谢感多])谢)(?:{_TITLE})"
    f"|{_FIELD}|(?:{_WEAK})[是叫:：(（ 　]*(?:{SURNAME}|{FOREIGN})|[叫姓·•]|名字|的名"
    f"|[,，(（ 　、](?:[男女]|性别)|{_GIVEN_HINT}[,，(（ 　、]+[0-9]+岁"
    f"|{_ENGLISH_TITLE}|[Nn]ame|{_GIVEN_HINT}(?:{_BELONGING})|[帮替]{SURNAME}"
)


def names_in(label: str) -> list[str]:
    """The names in an id, a file's name or a speaker's, where no sentence marks them."""
    names = []
    for run in (_NOT_THE_NAME.sub("", run) for run in re.findall(f"[{HAN}·]{{2,}}", label)):
        if (_is_plausible(run) and not _is_word(run)) or _is_foreign(run.replace("·", "")):
            names.append(run)
        else:
            ends = (end for size in (4, 3) for end in (run[:size], run[-size:]) if len(end) == size)
            names += [end for end in ends if is_name(end) and not _is_word(end[:2])][:1]
    return names


def spellings(name: str) -> list[str]:
    """What stands for a known name in a dialogue: itself and its given name, unless they are words."""
    given = _split(name)[1]
    return [text for text in dict.fromkeys((name, given)) if len(text) > 1 and not _is_word(text)]


def _before_belonging(match: re.Match[str]) -> Span | None:
    text, end = match.string, match.start()
    for start in range(max(0, end - 4), end - 1):
        name = text[start:end]
        if not is_name(name) or _is_word(name[:2]) or _is_word(name[1:]) or re.search(_TITLE, name):
            continue
        if _LEAD_IN.search(text, max(0, start - 2), start) or (
            len(name) > 2 and not _ends_a_word(text, start)
        ):
            return start, end
    return None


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
    return Detector("name", hint, pattern, locate)


# 谢谢医生 and 那医生 are too common to be worth a closer look.
_SURNAME_HINT = f"(?:{re.sub('[谢那都和时来查]', '', SURNAME)}|(?:^|[^谢感多])谢)"

NAMES = [
    _name(
        f"(?:{_SURNAME_HINT}[^，。？！的了谢]{{0,2}}|{FOREIGN}{{3}})[ 　]?(?:{_TITLE})",
        f"[ 姓]?(?:{_TITLE})",
        _before_title,
    ),
    _name(_STRONG, f'(?:{_STRONG})[ :"“「【]*', _after_cue(True)),
    _name(
        f"(?:{_WEAK})[是叫:：(（ 　]*(?:{_NAME_HINT}|{FOREIGN}{{3}})",
        f"(?:{_WEAK})[是叫:( ]*(?={SURNAME}|{FOREIGN})",
        _after_cue(False),
    ),
    _name(f"{_NAME_HINT}.?(?:{_BELONGING})", _BELONGING, _before_belonging),
    _name(f"[帮替]{_NAME_HINT}", "[帮替](?=...?.?(?:问|咨询|挂|预?约|开|看|买|取))", _after_cue(False)),
    _name(
        r"\p{Han}[,，(（ 　、]+(?:[男女]|性别|[0-9]+岁)",
        rf"(?<![{HAN}])(?=[{HAN}]{{2,4}}[,( 、]+(?:[男女](?![{HAN}])|[男女]性|性别|\d+岁))",
        _after_cue(False),
    ),
    _name(
        "姓 ?名|[·•]",
        rf"(?:姓 ?名 ?: ?|(?:我叫|名字[是叫]做?)(?=[{HAN}]+[·•]))"
        rf"(?P<it>[{HAN}]{{1,6}}(?:[·•][{HAN}]{{1,6}})+|[{HAN}]{{2,4}}?(?![{HAN}:])|[{HAN}]{{2,4}}(?=性别|年龄))",
    ),
    _name("姓", rf"(?:{_PERSON}|免贵|鄙人|的)姓(?P<it>{SURNAME})"),
    _name(
        rf"(?:{_ENGLISH_TITLE})\.? ?[A-Z]|[Nn]ame(?: is|'s|:)|(?:我叫|姓名)[:： ]*[A-Z]",
        rf"(?:\b(?:{_ENGLISH_TITLE}) |\b(?:Dr|Mrs?|Ms)\. ?|\b(?:[Mm]y|[Hh]is|[Hh]er) name(?: is|'s) "
        r"|\bName: ?|(?:我叫|姓名)[: ]*)(?P<it>[A-Z][a-z]+(?:[ '-]?[A-Z][a-z]+){0,2})",
    ),
]
