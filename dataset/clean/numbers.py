"""Phone, identity, card, record and plate numbers, as against doses, lab values and dates."""

import re

from mieds.dataset.clean.patterns import DIGIT, LETTER, detector

_SEVEN_DIGITS = rf"{DIGIT}(?:[\s\x{{3000}}\x{{A0}}\-－—–./．／()（）*＊·_,，]{{0,3}}{DIGIT}){{6}}"

_START = r"(?<!\d)(?<!\d\.)"
_UNIT = (
    r"\s?(?:[mun]?(?:g|l|iu|u|mol)\b|copies|cps|[%年月岁元块万个克度]|单位|国际|拷贝|毫[克升米]|微克"
    r"|左右|以[上下]|/[mu]?l|[x×*]10|\.\d{1,3}(?![\d.]))"
)
_END = rf"(?!\d|{_UNIT})"
_GAP = r"[ \-./*·_,]{0,3}"
_COUNTRY = r"(?:\(?(?:\+ ?|00)?86\)?[ -]?)?"
# What may stand between a cue and its number: 号码是 or 为：, and in a loose link a few other words.
LINK = r"(?:[号码是为就的吧 :=#,。(\[【\"“\n]|如下|no\.?){0,7}"
_LOOSE_LINK = rf"{LINK}[^\da-z]{{0,4}}?{LINK}"

_DAY = r"(?:19|20)\d\d[ ./-]?(?:0[1-9]|1[0-2])[ ./-]?(?:0[1-9]|[12]\d|3[01])"
_DATE = re.compile(rf"{_DAY}(?:(?:[01]\d|2[0-3])[0-5]\d(?:[0-5]\d)?)?|(?:19|20)\d\d[./-]\d\d?[./-]\d\d?.*")
_LAB_TEST = re.compile(r"(?i)(?:dna|rna|hcg|hbv|载量|定量|病毒|计数|细胞|血小板|准字|批号|文号)\D{0,6}$")
# A test's name, and the words that lead from it to its results.
_RESULTS_FOLLOW = re.compile(
    r"(?i)(?:血小板|细胞|蛋白|肌酐|尿酸|尿量|血[压糖沉氨]|心率|脉搏|[酶醇酮]|[激红尿泌岛]素|抗[体原]|聚体|钠肽|滴度|载量|定量|计数"
    r"|指标|数值|结果|体重|奶量|(?<![a-z])(?:plt|[wr]bc|h[cg]?[gb]|[dr]na|bnp|afp|cea|al[tp]|ast|ldh|ck|ig[age]|e2))"
    r"(?:[ :,=(]*|[^\d,。;!?\n打话机系号找加信拨留问发]{1,12}(?:,?(?:分别|依次)[是为]?)?[ :]*)$"
)
_OWNED = re.compile(r"[ ,(]*(?:这个?)?就?(?:是|我的).{0,5}(?:电话|手机|号|微信)|[ ,]*(?:找|联系)我")
_SPOKEN_DIGIT = "[零〇一二三四五六七八九幺壹贰叁肆伍陆柒捌玖]"

_PHONE_CUE = r"电话|手机|座机|固话|热线|联系方式|联系我|致电|拨打|回电|传真|号码|tel|phone|mobile|call"
_ID_CUE = r"身份证|证件号|护照|通行证|军官证|驾驶证"
_CARD_CUE = r"银行卡|储蓄卡|信用卡|借记卡|[账帐][号户]|支付宝"
RECORD_CUE = (
    r"(?:住院|入院|门诊|急诊|病[历案例人理]|就诊|就医|诊疗|登记|档案|患者|检[查验]|化验|体检|影像|放射"
    r"|超声|标本|样本|条码|处方|报告|预约|挂号|流水|订单|医保|社保|医疗|保险|农合|健康|(?i:ct|mri?|id))"
    r"[单卡证]?(?:编?号|(?i:id))|[医社]保卡|就诊卡|诊疗卡|卡号|编号"
    r"|(?i:mrn|(?:record|patient|hospital) (?:number|no|id))"
)


def _groups(match: re.Match[str]) -> list[str]:
    return re.findall(r"\d+", match["it"])


def _is_series(match: re.Match[str]) -> bool:
    """Whether the digits are readings, such as 140/90 130/100 or 1500 1800 2000."""
    groups = _groups(match)
    return len(groups) > 1 and (1 < max(map(len, groups)) < 4 or all(g.endswith("00") for g in groups))


def _is_results(match: re.Match[str]) -> bool:
    """Whether groups that could be dialled are a test's results, as in 血小板 135 1280 1420."""
    groups, text = _groups(match), match.string
    if len(groups) < 3 or any(len(group) > 5 or group[0] == "0" for group in groups):
        return False
    follows_test = _RESULTS_FOLLOW.search(text, max(0, match.start("it") - 24), match.start("it"))
    return bool(follows_test) and not _OWNED.match(text, match.end("it"))


def _is_mobile(match: re.Match[str]) -> bool:
    if _is_results(match) or (match["it"].endswith("00000") and _follows_lab_test(match)):
        return False
    lengths = list(map(len, _groups(match)))
    if set(match["it"]) & set("./,") and max(lengths) > 1 and lengths[-3:] != [3, 4, 4]:
        return False
    if 1 < max(lengths) < 4:
        # In short groups, it is a phone only if it stands alone and some group is no pulse or blood pressure.
        beside = match.string[: match.start("it")][-2:] + match.string[match.end("it") :][:2]
        return not re.search(r"\d", beside) and not all(30 <= int(group) <= 300 for group in _groups(match))
    return not _is_series(match)


def _is_not_date(match: re.Match[str]) -> bool:
    return not _DATE.fullmatch(match["it"])


def _is_closely_linked(match: re.Match[str]) -> bool:
    return bool(re.fullmatch(LINK, match["link"], re.IGNORECASE))


def _is_phone_after_cue(match: re.Match[str]) -> bool:
    return _is_not_date(match) and (_is_closely_linked(match) or not _is_series(match))


def _is_record(match: re.Match[str]) -> bool:
    digits = len("".join(_groups(match)))
    if _is_closely_linked(match):
        return digits >= 4 or (digits == 3 and match["it"][0].isalpha())
    return digits >= 6 and _is_not_date(match) and not _is_series(match) and not _follows_lab_test(match)


def _follows_lab_test(match: re.Match[str]) -> bool:
    first_digit = match.start("it") + len(re.split(r"\d", match["it"])[0])
    return bool(_LAB_TEST.search(match.string, max(0, first_digit - 12), first_digit))


def _is_unexplained(match: re.Match[str]) -> bool:
    return _is_not_date(match) and not match["it"].endswith("0000") and not _follows_lab_test(match)


_ID_NUMBER = (
    rf"{_START}[1-8]\d\d ?\d{{3}}[ -]?{_DAY}[ -]?\d{{3}}[ -]?[\dx](?!\d)"
    rf"|{_START}[1-8]\d{{5}}(?:\*{{3,11}}\d{{1,7}}[\dx]|\d{{11}}x|\d\d[01]\d[0-3]\d{{4}}(?!\d))"
)
_MOBILE = rf"(?<!\d)(?P<it>{_COUNTRY}1{_GAP}[3-9](?:{_GAP}\d){{9}})(?!\d)"
_STARRED_MOBILE = rf"{_START}{_COUNTRY}1[3-9]\d[ -]?\*{{4}}[ -]?\d{{4}}(?!\d)"
_LANDLINE = r"(?:\+86[ -]?\(?0?|\(?0)(?:10|2\d|[3-9]\d\d)\)?[ -]{0,3}[2-9]\d{2,3}[ -]?\d{4}(?:[-转]\d{1,4})?"
_HOTLINE = r"[48]00[ -]?(?:\d{3}[ -]?\d{4}|\d{4}[ -]\d{3})"
_ABROAD = r"(?<![\w+])\+[1-9]\d{0,2}[ -]\(?\d(?:[ )-]{0,2}\d){7,11}|(?:\(\d{3}\) ?|\d{3}-)\d{3}-\d{4}"

NUMBERS = [
    detector("national id", f"{_SEVEN_DIGITS}|{DIGIT}[*＊]{{3}}", _ID_NUMBER),
    detector(
        "national id",
        _ID_CUE,
        rf"(?:{_ID_CUE}){_LOOSE_LINK}(?P<it>[a-z]{{0,2}}\d(?:[ *-]?\d){{5,19}}(?: ?x)?){_END}",
        _is_not_date,
    ),
    detector(
        "card",
        _SEVEN_DIGITS,
        rf"{_START}(?P<it>[3-69]\d{{3}}(?:[ -]{{0,2}}\d{{4}}){{3}}(?:[ -]?\d{{1,3}})?){_END}",
        lambda match: not _is_series(match) and not _is_results(match),
    ),
    detector("card", _SEVEN_DIGITS, rf"(?:{_CARD_CUE}){_LOOSE_LINK}(?P<it>\d(?:[ *-]?\d){{8,21}}){_END}"),
    detector(
        "record number",
        RECORD_CUE,
        rf"(?:{RECORD_CUE})(?P<link>{_LOOSE_LINK})(?P<it>(?:[a-z]{{1,6}}[ -]?)?\d"
        rf"(?:[a-z\d]|[-/](?=[a-z\d])|(?<=\d{{3}}) (?=\d{{4}}))*+)(?!{_UNIT})",
        _is_record,
    ),
    # A failed check must not use up digits that begin a number, so the search looks ahead from each digit.
    detector("phone", _SEVEN_DIGITS, f"(?={_MOBILE})", _is_mobile),
    detector("phone", f"{DIGIT}[ -]?[*＊]{{4}}", _STARRED_MOBILE),
    detector(
        "phone",
        _SEVEN_DIGITS,
        f"{_START}(?P<it>{_LANDLINE}|{_HOTLINE}|{_ABROAD}){_END}",
        lambda match: not _is_results(match),
    ),
    detector(
        "phone",
        f"{_SPOKEN_DIGIT}(?:[ -]?{_SPOKEN_DIGIT}){{6}}",
        rf"[一幺壹零〇](?:[ -]?{_SPOKEN_DIGIT}){{10,11}}",
    ),
    detector(
        "phone",
        _SEVEN_DIGITS,
        rf"(?:{_PHONE_CUE})(?P<link>{_LOOSE_LINK})(?P<it>\+?\d(?:[ ()-]{{0,2}}\d){{6,14}}){_END}",
        _is_phone_after_cue,
    ),
]
_PROVINCE = "[京津沪渝冀豫云辽黑湘皖鲁新苏浙赣鄂桂甘晋蒙陕吉闽贵粤青藏川宁琼]"
_LAB_CODE = re.compile(
    r"(?i)[最重更]新.*|..?(?:hcg|bnp|afp|ca\d|e2|t[34]|b12|plt|al[tp]|ast|ig[age]|ck|[wr]bc).*"
)


def _is_plate(match: re.Match[str]) -> bool:
    """最新HCG12000 is a result, and 国药准字 numbers are longer."""
    around = match.string[max(0, match.start() - 1) : match.end()]
    by_car = "车" in match.string[max(0, match.start() - 8) : match.end() + 4]
    return by_car or not (match[0][0] in "新贵青宁黑" and _LAB_CODE.fullmatch(around))


PLATE = detector(
    "plate",
    f"{_PROVINCE} ?{LETTER}",
    rf"{_PROVINCE} ?[a-hj-z][ ·•.-]?(?=[a-z]{{0,3}}\d[a-z]{{0,2}}\d)"
    rf"(?:[a-z\d]{{5,6}}|[a-z\d]{{4}}[挂学警港澳])"
    rf"(?![a-z\d]|{_UNIT})(?<!mg|ml|iu)",
    _is_plate,
)
# Nothing clinical takes nine digits in a row, apart from a viral load or a date with its time.
LONG_NUMBER = detector(
    "number",
    _SEVEN_DIGITS,
    rf"(?<![a-z\d])(?<!\d\.)(?P<it>(?!qq)[a-z]{{0,4}}\d{{9,}}){_END}",
    _is_unexplained,
)
