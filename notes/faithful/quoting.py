"""The clauses of a dialogue that a note can quote, and quoting one less what a note can do without."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mieds.notes.drafts import Span
from mieds.schemas.dialogue import DOCTOR
from mieds.text.clauses import clauses, is_chinese, remove_fillers, sentences
from mieds.text.cues import Cue, Flag, Scan
from mieds.text.mentions import Transcript
from mieds.text.stance import Term, read_terms

LONGEST_CLAUSE = 1000  # a longer run of text without any pause is not read
_LIST_ENTRY = re.compile(r".{0,4}|..[、和及或].{0,8}|..[等的之].{0,4}")
_UNFINISHED = re.compile(
    r"(?:[以之]后|[以之]前|的时候|时|期间|以外|的话|注意|继续)$|[（(][^）)]*$|^[^（(]{4,}[）)]"
)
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


@dataclass(frozen=True)
class Clause:
    """The least that can be quoted without changing its sense: in English, a whole sentence."""

    span: Span
    speaker: str
    text: str
    asked: bool
    sentence: Span
    kinds: frozenset[str]  # of its cues, and of those just before it


def _asks(cue: Cue, text: str) -> bool:
    """Without its mark, English is not taken for a question, nor is a clause that only ends in 吧."""
    wonders = cue.rule.kind in ("question", "whether", "inquiry") and not cue.rule.yields
    return wonders and is_chinese(text) and text[:1] != "?"


def _parts(found: Scan, first: int, last: int, speaker: str) -> Iterator[tuple[int, int]]:
    sentence = found.text[first:last]
    for start, end, _ in clauses(sentence) if is_chinese(sentence) else [(0, len(sentence), "")]:
        # Advice must not be parted from its condition.
        if speaker == DOCTOR and "condition" in found.kinds(first + start, first + end):
            yield first + start, last
            return
        yield first + start, first + end


def read_clauses(transcript: Transcript) -> list[Clause]:
    read = []
    for number, (speaker, text) in enumerate(transcript.turns):
        found = transcript.scan(number)
        for first, last, mark in sentences(text):
            parts = [
                part for part in _parts(found, first, last, speaker) if part[1] - part[0] <= LONGEST_CLAUSE
            ]
            asked = [
                any(_asks(c, found.text[c.start : c.end]) for c in found.within(*part)) for part in parts
            ]
            if parts and ("?" in mark or "？" in mark):
                asked[-1] = True
            for position, (start, end) in enumerate(parts):
                # A doctor's question takes in the list that leads up to it.
                asks = any(asked[position : position + (4 if speaker == DOCTOR else 1)])
                kinds = frozenset(found.kinds(max(first, start - 12), end))
                whole = Span(number, first, last)
                read.append(Clause(Span(number, start, end), speaker, text[start:end], asks, whole, kinds))
    return read


def stands_alone(clause: Clause, found: Scan) -> bool:
    """Whether the clause keeps its sense when it is quoted without its sentence."""
    if clause.asked or _UNFINISHED.search(clause.text):
        return False
    _, start, end = clause.span
    if start == clause.sentence.start or not _LIST_ENTRY.fullmatch(clause.text):
        return True
    # It may continue "no fever, cough, ...", whose commas hide where the denial ends.
    lead = found.clause_at(start) - 1
    while lead > 0 and found.ends[lead] - found.starts[lead] <= 4 and not found.within(*_bounds(found, lead)):
        lead -= 1
    entries = [
        Term(max(found.starts[lead], found.ends[lead] - 2), found.ends[lead], ""),
        Term(start, end, clause.text),
    ]
    return not read_terms(found, entries)[1].flags & (Flag.DENIED | Flag.SUPPOSED)


def _bounds(found: Scan, clause: int) -> tuple[int, int]:
    return found.starts[clause], found.ends[clause]


def in_third_person(text: str) -> str:
    """Turn "I have" into "the patient has". A sentence with more of the first person stays as it is."""
    match = _FIRST_PERSON.fullmatch(text.replace("’", "'"))
    return f"the patient{_THIRD_PERSON[match[1]]}{match[2]}" if match else text


def quoted(clause: Clause) -> str:
    """The clause without its fillers, forms of address and particles."""
    return _SMALL_WORDS.sub("", _TAIL.sub("", _LEAD_IN.sub("", remove_fillers(clause.text))))
