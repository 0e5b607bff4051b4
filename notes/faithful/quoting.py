"""Quoting a clause in a note, less what a note can do without."""

import re

from mieds.notes.faithful.stance import Clause
from mieds.text.clauses import remove_fillers

_LEAD_IN = re.compile(
    r"""^(?:
      你好 | 您好 | 医生(?![说开给让诊建听看检也就还没不]) | 我家的?
    | [给带让]?(?:宝宝|宝贝|孩子) | 这个?孩子 | 小孩子? | [你您](?![的家们])
    | 那么?(?![个些种样就]) | 然后 | 还有就是 | 另外 | 所以 | 但是 | 而且 | 同时 | 就是 | 以及 | 还是
    | 我?建议[你您]? | 可以(?![了的]) | 一定要 | 需要 | 要(?![是么不紧]) | 最好 | 尽量 | 先(?!天)
    | 目前 | 现在(?!.{0,3}[不没]) | 平时 | 这[种个]情况 | 这样的话
    | 这个(?![月星礼]) | 的(?!确) | \s | \d[）)、]
    | (?:well|okay|ok|so|sure|actually|also|alright|all\ right|great|good|doctor),\s
    | (?:and|but|yes|yeah),?\s
    )*""",
    re.VERBOSE | re.IGNORECASE,
)
_TAIL = re.compile(
    r"""(?:
      [啊呀哦哈啦吧呢哟嘛奥~～、] | (?<=[液粒药散疗查囊浆])的 | 就[行好]了? | 就可以了? | 即可
    | 看看 | 试试 | 一下 | ,\ (?:doctor|sir|ma['’]am)
    )*$""",
    re.VERBOSE | re.IGNORECASE,
)
_SMALL_WORDS = re.compile(
    r"""
      (?<![不没别])[给带让](?:宝宝|宝贝|孩子|[他她])(?!的) | (?<=注意)(?:宝宝|宝贝|孩子)的?
    | (?<=[吃喝喂用加抹涂买开])[上一]?[点些]儿?(?![点心滴]) | (?<=[吃喝用])(?:[那这]个|上(?![述面火呼午]))
    | (?<=[查拍做验])一?个(?![月人]) | 一下(?!子) | 适当[的地]?
    """,
    re.VERBOSE,
)
_THIRD_PERSON = {
    "'m": " is",
    "'ve": " has",
    " am": " is",
    " have": " has",
    " haven't": " hasn't",
    " do": " does",
}
_THIRD_PERSON |= {" don't": " doesn't", " had": " had", " was": " was", " used to": " used to"}
_THIRD_PERSON |= {
    f" {verb}": f" {verb}s" for verb in ("take", "live", "work", "smoke", "drink", "feel", "get")
}
_FIRST_PERSON = re.compile(rf"I({'|'.join(_THIRD_PERSON)})( (?!.*\b(?:I|[Mm]y|me|myself|we|our)\b).*)")


def in_third_person(text: str) -> str:
    """Turn "I have" into "the patient has". A sentence with more of the first person stays as it is."""
    match = _FIRST_PERSON.fullmatch(text.replace("’", "'"))
    return f"the patient{_THIRD_PERSON[match[1]]}{match[2]}" if match else text


def quoted(clause: Clause) -> str:
    """The clause without its fillers, forms of address and particles."""
    return _SMALL_WORDS.sub("", _TAIL.sub("", _LEAD_IN.sub("", remove_fillers(clause.text))))
