"""Phone, identity, card and record numbers, as against doses, lab values and dates."""

import re

from mieds.dataset.raw.detectors import DIGIT, detector

_SEPARATORS = r"[\s\x{3000}\x{A0}\-－—–./．／()（）*·_]"
_SEVEN_DIGITS = f"{DIGIT}(?:{_SEPARATORS}{{0,3}}{DIGIT}){{6}}"
_TEN_DIGITS = f"{DIGIT}(?:{_SEPARATORS}{{0,3}}{DIGIT}){{8}}"

_START = r"(?<!\d)(?<!\d\.)"
_UNIT = (
    r"\s?(?:[mun]?(?:g|l|iu|u|mol)\b|copies|cps|[%年月岁元块万个克度]|单位|国际|拷贝|毫[克升米]|微克|左右|以[上下]|多(?![谢少久])"
    r"|/[mu]?l|[x×*]10|\.\d{1,3}(?![\d.]))"
)
_END = rf"(?!\d|{_UNIT})"
_GAP = r"[ \-./*·_]{0,3}"
_COUNTRY = r"(?:\(?(?:\+ ?|00)?86\)?[ -]?)?"
# What may stand between a cue and its number: 号码是, 为：, or a few other words.
LINK = r"(?:号码|[号码是为就的 :=#,。(\[【\"“\n]|如下|no\.?){0,6}"
_LOOSE_LINK = rf"{LINK}[^\da-z]{{0,4}}?{LINK}"

_DAY = r"(?:19|20)\d\d[ ./-]?(?:0[1-9]|1[0-2])[ ./-]?(?:0[1-9]|[12]\d|3[01])"
_DATE = re.compile(rf"{_DAY}(?:(?:[01]\d|2[0-3])[0-5]\d(?:[0-5]\d)?)?|(?:19|20)\d\d[./-]\d\d?[./-]\d\d?.*")
_LAB_TEST = re.compile(
    r"(?:dna|rna|hcg|hbv|载量|定量|病毒|计数|细胞|血小板|准字|批号|文号)[^\d]{0,6}$", re.IGNORECASE
)
_SPOKEN_DIGIT = "[零〇一二三四五六七八九幺壹贰叁肆伍陆柒捌玖]"

_PHONE_CUE = r"电话|手机|座机|固话|热线|联系方式|联系我|致电|拨打|回电|传真|号码|tel|phone|mobile|call"
_ID_CUE = r"身份证|证件号|护照|通行证|军官证|驾驶证"
_CARD_CUE = r"银行卡|储蓄卡|信用卡|借记卡|[账帐][号户]|支付宝"
RECORD_CUE = (
    r"(?:住院|入院|门诊|急诊|病[历案例人理]|就诊|就医|诊疗|登记|档案|患者|检[查验]|化验|体检|影像|放射|超声|标本|样本|条码|处方"
    r"|报告|预约|挂号|流水|订单|医保|社保|医疗|保险|农合|健康|CT|ct|MRI?|ID|id)(?:单|卡|证)?(?:编?号|ID|id)"
    r"|[医社]保卡|就诊卡|诊疗卡|卡号|编号|MRN|mrn|(?i:(?:record|patient|hospital) (?:number|no|id))"
)


def _groups(match: re.Match[str]) -> list[str]:
    return re.findall(r"\d+", match["it"])


def _grouped_like_a_phone(match: re.Match[str]) -> bool:
    """Readings such as 140/90 130/100 also come to eleven digits, but in short groups."""
    lengths = [len(group) for group in _groups(match)]
    if set(match["it"]) & set("./") and max(lengths) > 1:
        return lengths[-3:] == [3, 4, 4]
    return max(lengths) >= 4 or max(lengths) == 1 if len(lengths) == 1 or not _all_round(match) else False


def _all_round(match: re.Match[str]) -> bool:
    return all(group.endswith("00") for group in _groups(match))


def _is_not_date(match: re.Match[str]) -> bool:
    return not _DATE.fullmatch(match["it"])


def _is_number_after_cue(match: re.Match[str]) -> bool:
    readings = re.search(r"\d\d/\d\d\d?\b|\.\d\b", match["it"]) and len(_groups(match)) > 2
    return _is_not_date(match) and not readings


def _is_record(match: re.Match[str]) -> bool:
    digits = len("".join(_groups(match)))
    if re.fullmatch(LINK, match["link"], re.IGNORECASE):
        return digits >= 4 or (digits == 3 and not match["it"].isdigit())
    return digits >= 6 and _is_not_date(match) and not _follows_lab_test(match)


def _follows_lab_test(match: re.Match[str]) -> bool:
    first_digit = match.start("it") + len(re.split(r"\d", match["it"])[0])
    return bool(_LAB_TEST.search(match.string, max(0, first_digit - 12), first_digit))


def _is_unexplained(match: re.Match[str]) -> bool:
    return _is_not_date(match) and not match["it"].endswith("0000") and not _follows_lab_test(match)


NATIONAL_IDS = [
    detector(
        "national id", _TEN_DIGITS, rf"{_START}[1-8]\d\d ?\d{{3}}[ -]?{_DAY}[ -]?\d{{3}}[ -]?[\dx](?!\d)"
    ),
    detector(
        "national id",
        _TEN_DIGITS,
        rf"{_START}[1-8]\d{{5}}(?:\*{{4,10}}\d{{1,7}}[\dx]|\d{{11}}x|\d\d[01]\d[0-3]\d{{4}}(?!\d))",
    ),
    detector(
        "national id",
        f"(?:{_ID_CUE})(?s:.){{0,16}}{DIGIT}",
        rf"(?:{_ID_CUE}){_LOOSE_LINK}(?P<it>[a-z]{{0,2}}\d(?:[ *-]?\d){{5,19}}(?: ?x)?){_END}",
        _is_not_date,
    ),
]
PHONES = [
    detector(
        "phone",
        _TEN_DIGITS,
        rf"{_START}(?P<it>{_COUNTRY}1{_GAP}[3-9](?:{_GAP}\d){{9}})(?!\d)",
        _grouped_like_a_phone,
    ),
    detector("phone", _SEVEN_DIGITS, rf"{_START}{_COUNTRY}1[3-9]\d[ -]?[*x]{{4}}[ -]?\d{{4}}(?!\d)"),
    detector(
        "phone",
        _TEN_DIGITS,
        rf"{_START}(?:\+86[ -]?\(?0?|\(?0)(?:10|2\d|[3-9]\d\d)\)?[ -]{{0,3}}[2-9]\d{{2,3}}[ -]?\d{{4}}(?:(?:-|转)\d{{1,4}})?{_END}"
        rf"|{_START}[48]00[ -]?(?:\d{{3}}[ -]?\d{{4}}|\d{{4}}[ -]\d{{3}}){_END}"
        rf"|(?<![\w+])\+[1-9]\d{{0,2}}[ -]\(?\d(?:[ )-]{{0,2}}\d){{7,11}}{_END}"
        rf"|{_START}(?:\(\d{{3}}\) ?|\d{{3}}-)\d{{3}}-\d{{4}}{_END}",
    ),
    detector(
        "phone",
        f"{_SPOKEN_DIGIT}(?:[ -]?{_SPOKEN_DIGIT}){{9}}",
        rf"[一幺壹零〇](?:[ -]?{_SPOKEN_DIGIT}){{10,11}}",
    ),
    detector(
        "phone",
        _SEVEN_DIGITS,
        rf"(?:{_PHONE_CUE}){_LOOSE_LINK}(?P<it>\+?\d(?:[ ()./-]{{0,2}}\d){{6,14}}){_END}",
        _is_number_after_cue,
    ),
]
CARDS = [
    detector(
        "card",
        _TEN_DIGITS,
        rf"{_START}(?P<it>[3-69]\d{{3}}(?:[ -]{{0,2}}\d{{4}}){{3}}(?:[ -]?\d{{1,3}})?){_END}",
        lambda match: len(_groups(match)) == 1 or not _all_round(match),
    ),
    detector("card", _SEVEN_DIGITS, rf"(?:{_CARD_CUE}){_LOOSE_LINK}(?P<it>\d(?:[ *-]?\d){{8,21}}){_END}"),
]
RECORDS = [
    detector(
        "record number",
        f"(?:{RECORD_CUE})(?s:.){{0,22}}{DIGIT}",
        rf"(?:{RECORD_CUE})(?P<link>{_LOOSE_LINK})(?P<it>(?:[a-z]{{1,6}}[ -]?)?\d(?:[a-z\d]|[-/](?=[a-z\d])|(?<=\d{{3}}) (?=\d{{4}}))*+)(?!{_UNIT})",
        _is_record,
    )
]
# Nothing clinical takes nine digits in a row, apart from a viral load or a date with its time.
OTHER_NUMBERS = [
    detector(
        "number",
        f"{DIGIT}{{9}}",
        rf"(?<![a-z\d])(?<!\d\.)(?P<it>[a-z]{{0,4}}\d{{9,}}){_END}",
        _is_unexplained,
    )
]
