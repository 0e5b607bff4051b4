"""How a drug is given, as far as the words around its name say so."""

import re
from enum import StrEnum

from mieds.text.cues import Scan


class Route(StrEnum):
    ORAL = "oral"
    INJECTED = "injected"
    INHALED = "inhaled"
    LOCAL = "local"
    UNSAID = "unsaid"  # it is used, and nobody says how


_VERBS = {
    Route.ORAL: r"[口内]服(?![液溶补])|(?<![舒衣克口])服(?!务)|吃(?![奶饭不东]|母乳)"
    r"|[喝喂](?![奶养]|母乳|[点些]?[温热白]?开?水)|\boral(?:ly)?\b|\bby mouth\b",
    Route.INJECTED: r"输|静[滴点脉]|点滴|[挂吊]|肌注|注射(?![液用])"
    r"|打(?![喷嗝呼算电开扰])|\biv\b|\bintravenous(?:ly)?\b|\binject\w*",
    Route.INHALED: r"雾化|吸入|\binhal\w*|\bnebuli[sz]\w*",
    Route.LOCAL: r"外[用敷涂]|[涂抹擦敷]|(?<![热烧脐咳泻])贴|(?<!点)滴(?![剂眼鼻耳])"
    r"|(?<!打)喷(?![嚏雾剂])|(?<![鼻开堵])塞(?!米)|\btopical(?:ly)?\b",
    Route.UNSAID: r"(?<![作费没管不备常])用(?![处量法])|照(?=[了过])"
    r"|\b(?:tak(?:e|es|ing)|took|us(?:e|es|ing))\b",
}
_VERB = re.compile("|".join(f"(?P<{route}>{verbs})" for route, verbs in _VERBS.items()))
# What may stand between a verb and a drug's name: particles, the rest of the name, and other drugs.
_LEADS_TO_NAME = re.compile(
    r"[^有买开配备带拿后还但就又也再说给让要想能没不好可先建议]*(?:(?:还有|加上?|配合?着?)[^买开备]{0,9})?"
)
_FARTHEST = 40
ORAL_FORM = re.compile("(?:颗粒|干?混悬(?:滴?[液剂])|口服溶?液|糖浆|胶囊|冲剂|合剂|滴剂|[片散丸粉])")
_TO_VERB = re.compile(rf"{ORAL_FORM.pattern}?(?:[也都还就是再先在]|已经|一直|继续|可以|需要)*| ")
_AFTER_VERB = re.compile(
    r"(?:用|液|治疗|[了过着的上点])*(?:[\d一两二三四五六七八九十半几].{0,5}|看看|试试)?[啊呀吧哦]?"
)
# These are not swallowed, whatever verb leads their list.
OTHER_FORM = re.compile(
    r"[眼软乳药]膏|凝胶|栓剂?|滴[眼鼻耳][液剂]|眼药水|喷雾?剂|气雾剂|洗[剂液]|注射液|雾化[液剂]?|贴(?![的了着])"
)
_LONGEST_ENTRY = 14
_MOST_ENTRIES = 5


def route_of(found: Scan, start: int, end: int) -> Route | None:
    """The route of the drug named at `start` to `end`. None if no verb says that it is given at all."""
    clause, text = found.clause_at(start), found.text
    stop = max(found.ends[clause], end)
    after = _VERB.search(text, end, stop)
    if (
        after
        and _TO_VERB.fullmatch(text, end, after.start())
        and _AFTER_VERB.fullmatch(text, after.end(), stop)
    ):
        route: Route | None = _named(after)
    else:
        route = _leading(found, clause, start)
    if route == Route.ORAL and OTHER_FORM.search(text, start, min(end + 3, stop)):
        return Route.UNSAID
    return route


def _leading(found: Scan, clause: int, start: int) -> Route | None:
    """The verb before the name, in its clause or at the head of a list that is typed with commas."""
    text, end = found.text, start
    for at in range(clause, max(clause - _MOST_ENTRIES, -1), -1):
        first = max(found.starts[at], end - _FARTHEST)
        verbs = [verb for verb in _VERB.finditer(text, first, end + 2) if verb.end() <= end]
        if not _LEADS_TO_NAME.fullmatch(text, verbs[-1].end() if verbs else first, end):
            return None
        if verbs:
            # In 口服用 and 雾化用, the first verb is the one that tells.
            route = _named(verbs[-2 if len(verbs) > 1 and verbs[-2].end() == verbs[-1].start() else -1])
            return route if at == clause or route == Route.ORAL else Route.UNSAID
        if found.ends[at] - found.starts[at] > _LONGEST_ENTRY or found.sentence[at] != found.sentence[at - 1]:
            return None
        end = found.ends[at - 1]
    return None


def is_bare_name(before: str) -> bool:
    """Whether the words before a drug's name say nothing of it, such as that it was only bought."""
    return _LEADS_TO_NAME.fullmatch(before) is not None


def _named(verb: re.Match[str]) -> Route:
    return Route(verb.lastgroup or Route.UNSAID)


def routes_in(text: str) -> set[Route]:
    """The routes that a few words, such as a frame or a question, name."""
    return set(map(_named, _VERB.finditer(text)))
