"""E-mail addresses, links, chat accounts and street addresses."""

import re

from mieds.dataset.raw.detectors import DIGIT, LETTER, detector
from mieds.dataset.raw.number_details import LINK

_URL_TAIL = r"[a-z\d\-._~:/?#@&=+%;]*[a-z\d/=_-]"
_DOMAINS = "com|cn|net|org|edu|gov|top|xyz|info"

EMAILS = [
    detector(
        "email",
        "[@＠]|艾特|[(\\[]at[)\\]]",
        r"(?<![\w.+-])[\w.+-]{1,64} ?(?:@|艾特|[(\[]at[)\]]) ?(?:[a-z\d-]+(?:(?:\.|点)[a-z\d-]+)*(?:\.|点|。)[a-z]{2,}|qq|163|126)",
    )
]
LINKS = [
    detector(
        "link",
        f"[:：][/／]|[.．](?i:{_DOMAINS})|[ｃＣ][ｏｎＯＮ]|(?i:www|ｗｗｗ)",
        rf"(?:(?:https?|ftp)://|www\.){_URL_TAIL}|(?<![a-z\d.-])(?:[a-z\d-]{{1,40}}\.){{1,5}}(?:{_DOMAINS})\b(?:/{_URL_TAIL})?",
    )
]

WECHAT_CUE = r"[微威薇徽Vv]\s?信|微\s?[xX]|[加+][微Vv]|微号|微博|抖音|钉钉|(?i:[vwｖｗ][xｘ]|weixin|wechat)"
QQ_CUE = r"[QqＱｑ]\s?[QqＱｑ]|扣扣|企鹅|[Qq]号|加[Qq]"
_HANDLE = r"[a-z_][\w-]{4,29}(?![\w@])"
_IN_REACH = r"(?s:.){0,20}"
_MEDICAL_TERM = re.compile(
    r"hba1c|covid-?19|pet-?ct|ca-?\d+(?:-\d)?|.*\d(?:mg|ml|g)|wechat|weixin", re.IGNORECASE
)


def _is_handle(match: re.Match[str]) -> bool:
    if _MEDICAL_TERM.fullmatch(match["it"]):
        return False
    return bool(
        re.fullmatch(rf"(?:我|[账帐]号|id|{LINK}){{0,3}}", match["link"], re.I)
        or re.search(r"[\d_]", match["it"])
    )


ACCOUNTS = [
    detector("account", "wxid|ｗｘｉｄ", r"wxid_[\w-]+"),
    detector(
        "account",
        f"(?:{WECHAT_CUE}){_IN_REACH}(?:{LETTER}|{DIGIT})",
        rf"(?:{WECHAT_CUE})(?P<link>(?:id\b|[^\w]){{0,10}}?)(?P<it>{_HANDLE}|\d{{6,12}}[a-z]*(?!\d))",
        _is_handle,
    ),
    detector(
        "account",
        f"(?:{QQ_CUE}){_IN_REACH}{DIGIT}",
        rf"(?:{QQ_CUE})[^\w]{{0,8}}(?P<it>[1-9](?:[ -]?\d){{4,11}})(?![\d@])",
    ),
    detector(
        "account",
        f"(?:{LETTER}|{DIGIT}){_IN_REACH}(?:{WECHAT_CUE}|{QQ_CUE})",
        rf"(?<![\w-])(?P<it>{_HANDLE}|\d{{5,12}})[ ,。(]*(?:这个?)?就?(?:是我?的?|我的|加我|\()(?:{WECHAT_CUE}|{QQ_CUE})",
    ),
]

# A place's name runs back to the word that introduces it.
_PLACE = r"(?:(?![在到是住址于去寄往的了我你您他她们给从离送和跟说])[\u4e00-\u9fff])"
_NUMBER = r"(?:[a-z]?\d{1,5}(?:-\d{1,4}){0,3}[a-z]?|[a-z]|[一二三四五六七八九十百零〇]{1,6})"
_PART = rf"(?: ?{_NUMBER} ?(?:号楼|号院|单元|[号弄栋幢座楼层室房门组队区期户排巷]))"
_ESTATE = r"(?:小区|花园|家园|公寓|大厦|广场|新村|社区|中心|公馆|[苑园城府湾庭居里])"
_DOOR = r"(?:[ -]?\d{1,4}(?:-\d{1,4}){0,2}(?![\d./年月日岁天点个次])室?)?"
_TAIL = rf"{_PART}*(?:{_PLACE}{{1,10}}{_ESTATE}{_PART}*)?{_DOOR}"
_ROAD = r"(?:(?<![走尿段思套通回线条赶迷])路|(?<![上逛])街|大道|巷|胡同|弄堂)"
_HINT_NUMBER = f"(?:{DIGIT}|{LETTER}|[一二三四五六七八九十百零〇－-])"
_DAY_OF_MONTH = re.compile(r"[路街][12]?\d号$")


def _is_street(match: re.Match[str]) -> bool:
    """上坡路3号那天 has a date, not a house number."""
    after = match.string[match.end() : match.end() + 2]
    return not (_DAY_OF_MONTH.search(match[0]) and re.match(r"那天|开始|[早晚上下中][上午]", after))


ADDRESSES = [
    detector(
        "address",
        rf"(?:路|街|大道|巷|胡同|弄堂)[东西南北中甲乙 ]?{_HINT_NUMBER}+ ?[号弄段区巷栋幢]",
        rf"{_PLACE}{{1,30}}{_ROAD}[东西南北中]?(?:{_NUMBER}?[段区巷])?[甲乙]? ?{_NUMBER} ?(?:号[楼院]?|[弄栋幢]){_TAIL}",
        _is_street,
    ),
    detector(
        "address",
        rf"{_HINT_NUMBER} ?(?:[栋幢座]|号楼|单元)",
        rf"{_PLACE}{{1,30}}{_ESTATE}(?:{_NUMBER}[期区])? ?{_NUMBER} ?(?:[栋幢座]|号楼|单元){_TAIL}"
        rf"|{_PLACE}{{0,30}}{_NUMBER}(?:[栋幢]|号楼)(?= ?{_NUMBER}(?:单元|室)|\d{{3}}){_TAIL}",
    ),
    detector(
        "address",
        r"[镇乡县].{1,8}[村屯]|[村屯]" + _HINT_NUMBER + "+[组号队]",
        rf"{_PLACE}{{2,24}}(?:镇|乡|县){_PLACE}{{1,6}}(?<![农乡镇个县])[村屯](?![里医卫]){_TAIL}"
        rf"|{_PLACE}{{2,24}}(?<![农个])[村屯]{_NUMBER}[组号队]{_TAIL}",
    ),
    detector(
        "address",
        "[地住]址|家住|住在|现住",
        rf"(?:[地住]址|家住|住在|现住)[是为在于: ]{{0,3}}(?P<it>{_PLACE}{{2,30}}(?:{_ROAD}|小区|花园|家园|公寓|大厦|新村|苑){_TAIL})",
        lambda match: not re.search(r"(?:[个一同老该本]|隔壁|附近)小区|马路", match["it"]),
    ),
]
