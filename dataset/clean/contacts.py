"""E-mail addresses, links, chat accounts and street addresses."""

import re

from mieds.dataset.clean.numbers import LINK
from mieds.dataset.clean.patterns import DIGIT, LETTER, detector

_URL_TAIL = r"[a-z\d\-._~:/?#@&=+%;]*[a-z\d/=_-]"
_DOMAINS = "com|cn|net|org|edu|gov|top|xyz|info"

INTERNET = [
    detector(
        "email",
        r"[@＠]|艾特|[(\[]at[)\]]",
        r"(?<![\w.+-])[\w.+-]{1,64} ?(?:@|艾特|[(\[]at[)\]]) ?"
        # After a whole address, 。 ends the sentence.
        rf"(?:[a-z\d-]+(?:[.点][a-z\d-]+)*(?:[.点][a-z]{{2,}}|。(?:{_DOMAINS})\b)"
        r"|[a-z\d-]+。[a-z]{2,}|qq|163|126)",
    ),
    detector(
        "link",
        f"[:：][/／]|[.．](?i:{_DOMAINS})|．[ａ-ｚＡ-Ｚ]|(?i:www)",
        rf"(?:(?:https?|ftp)://|www\.){_URL_TAIL}"
        rf"|(?<![a-z\d.-])(?:[a-z\d-]{{1,40}}\.){{1,5}}(?:{_DOMAINS})\b(?:/{_URL_TAIL})?",
    ),
]

WECHAT_CUE = (
    r"[微威薇徽Vv]\s?信|微\s?[xX]|[加+][微Vv]信?|微号|微博|抖音|钉钉|(?i:[vwｖｗ][xｘ]|weixin|wechat)"
)
QQ_CUE = r"[QqＱｑ]\s?[QqＱｑ]|扣扣|企鹅|[Qq]号|加[Qq]"
_HANDLE = r"[a-z_][\w.-]{3,28}\w(?![\w@])"
_MEDICAL_TERM = re.compile(r"(?i)hba1c|covid-?19|pet-?ct|ca-?\d{2,3}(?:-\d)?|.*\d(?:mg|ml|g)|wechat|weixin")
_CLOSE_LINK = re.compile(rf"(?i){LINK}(?:(?:我|[账帐]号|id|[吧吗啊哦]|搜索?){LINK})?")


def _is_handle(match: re.Match[str]) -> bool:
    """A plain English word counts only right after the cue, since it may be a drug."""
    marked = _CLOSE_LINK.fullmatch(match["link"]) or re.search(r"[\d_]", match["it"])
    return bool(marked) and not _MEDICAL_TERM.fullmatch(match["it"])


ACCOUNTS = [
    detector("account", WECHAT_CUE, r"wxid_[\w-]+"),
    detector(
        "account",
        WECHAT_CUE,
        rf"(?:{WECHAT_CUE})(?P<link>(?:id\b|\W){{0,10}}?)(?P<it>{_HANDLE}|\d{{6,12}}[a-z]*(?!\d))",
        _is_handle,
    ),
    detector("account", QQ_CUE, rf"(?:{QQ_CUE})\W{{0,8}}(?P<it>[1-9](?:[ -]?\d){{4,11}})(?![\d@])"),
    detector(
        "account",
        f"{WECHAT_CUE}|{QQ_CUE}",
        rf"(?<![\w-])(?P<it>{_HANDLE}|\d{{5,12}})[ ,。(]*(?:这个?)?就?(?:是我?的?|我的|加我|\()"
        rf"(?:{WECHAT_CUE}|{QQ_CUE})",
    ),
]

# A place's name runs back to the word that introduces it. Ignoring case would make it slow to compile.
_PLACE = r"(?-i:(?![在到是住址于去寄往的了我你您他她们给从离送跟说])[\u4e00-\u9fff])"
_NUMBER = r"(?:[a-z]?\d{1,5}(?:-\d{1,4}){0,3}[a-z]?|[a-z]|[一二三四五六七八九十百零〇]{1,6})"
_PART = rf"(?: ?{_NUMBER} ?(?:号楼|号院|单元|[号弄栋幢座塔楼层室房门组队区期户排巷]))"
_COMPOUND = "小区|花园|家园|公寓|大厦|新村|公馆|苑"
_ESTATE = rf"(?:{_COMPOUND}|广场|社区|中心|[园城府湾庭居里])"
_PHASE = rf"(?:(?:{_NUMBER}|[东西南北中])[区期])"
_DOOR = r"(?:[ -]?\d{1,4}(?:-\d{1,4}){0,2}(?![\d./年月日岁天点个次])室?)?"
_TAIL = rf"{_PART}{{0,8}}(?:{_PLACE}{{1,10}}{_ESTATE}{_PART}{{0,8}})?{_DOOR}"
_ROAD = r"(?:(?<![走尿段思套通回线条赶迷])路|(?<![上逛])街|大道|巷|胡同|弄堂)"
_HINT_NUMBER = f"(?:{DIGIT}|{LETTER}|[一二三四五六七八九十百零〇])"
_DAY_OF_MONTH = re.compile(r"[路街][12]?\d号$")


def _is_street(match: re.Match[str]) -> bool:
    """上坡路3号那天 has a date, not a house number."""
    after = match.string[match.end() : match.end() + 2]
    return not (_DAY_OF_MONTH.search(match[0]) and re.match(r"那天|开始|[早晚上下中][上午]", after))


ADDRESSES = [
    detector(
        "address",
        rf"(?:路|街|大道|巷|胡同|弄堂)[东西南北中甲乙段区 　]*{_HINT_NUMBER}",
        rf"{_PLACE}{{1,30}}{_ROAD}[东西南北中]?(?:{_NUMBER}?[段区巷])?[甲乙]? ?{_NUMBER} ?"
        rf"(?:号[楼院]?|[弄栋幢]){_TAIL}",
        _is_street,
    ),
    detector(
        "address",
        rf"{_HINT_NUMBER} ?(?:[栋幢座]|号楼|单元)"
        rf"|(?:{_COMPOUND}|[园城府湾庭居里区期村路街]) ?{DIGIT}{{1,3}}[-－—#楼]",
        rf"{_PLACE}{{1,30}}{_ESTATE}{_PART}{{0,2}}? ?{_NUMBER} ?(?:[栋幢座]|号楼|单元){_TAIL}"
        rf"|{_PLACE}{{0,30}}{_NUMBER}(?:[栋幢]|号?楼)(?= ?{_NUMBER}(?:单元|室)|(?<=[栋幢])\d{{3}}){_TAIL}"
        rf"|{_PLACE}{{1,30}}(?:{_COMPOUND}|{_ESTATE}{_PHASE}) ?\d{{1,3}}楼\d{{3,4}}(?!\d)室?"
        rf"|{_PLACE}{{1,30}}(?:{_COMPOUND}){_PHASE}? ?\d{{1,3}}[-#](?:\d{{1,2}}-)?\d{{3,4}}(?!\d)室?"
        rf"|{_PLACE}{{1,30}}(?:{_ESTATE}|村|{_ROAD}|\d{{0,4}}{_PHASE}){_PHASE}? ?"
        r"\d{1,3}[-#]\d{1,2}-(?!20[12]\d)\d{3,4}(?!\d)室?",
    ),
    detector(
        "address",
        "[村屯]",
        rf"{_PLACE}{{2,24}}[镇乡县]{_PLACE}{{1,6}}(?<![农乡镇个县])[村屯](?![里医卫]){_TAIL}"
        rf"|{_PLACE}{{2,24}}(?<![农个])[村屯]{_NUMBER}[组号队]{_TAIL}",
    ),
    detector(
        "address",
        "[地住]址|家住|住在|现住",
        rf"(?:[地住]址|家住|住在|现住)[是为在于: ]{{0,3}}"
        rf"(?P<it>{_PLACE}{{2,30}}(?:{_ROAD}|{_COMPOUND}){_TAIL}"
        rf"|(?<![住在]){_PLACE}{{2,12}}[市区县]{_PLACE}{{1,8}}[区县镇乡]{_PLACE}{{0,16}}{_TAIL})",
        lambda match: not re.search(r"(?:[个一同老该本]|隔壁|附近)小区|马路", match["it"]),
    ),
]
