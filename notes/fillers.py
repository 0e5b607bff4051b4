"""Spoken fillers, which carry no content."""

import re

_FILLER = re.compile(
    r"""
    (?: [嗯哦噢喔唉]+ | 呃+(?!逆) | 恩恩+ | 奥奥+ | [哈呵嘿]{2,} | 哎[呀哟]? | 怎么说呢
      | (?<!\w) (?:[恩奥额啊]+ | 这个 | 就是 | 然后呢) (?!\w)  # these are fillers only when they stand alone
      | (?<!\w) (?:那个 | 就是说)
      | \b (?:u+m+ | u+h+m* | e+rm | h+m+ | m+h?m+(?<!\bmm) | a+h+ | o+h+) \b
      | (?: ^ | (?<=[,.!?]\s) ) (?:you\ know | i\ mean | well | like | so) (?=,)
    ) [，,、~～]* \ ?
    """,
    re.VERBOSE | re.IGNORECASE,
)


def remove_fillers(text: str) -> str:
    return _FILLER.sub("", text)
