"""The clauses of a dialogue that a note can quote, and quoting one less what a note can do without."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

from mieds.notes.drafts import Span
from mieds.schemas.dialogue import DOCTOR
from mieds.text.clauses import is_chinese, remove_fillers
from mieds.text.cues import BACKWARD, Cue, Flag, Rule, Scan
from mieds.text.mentions import Transcript
from mieds.text.terms import Match, listed_terms

LONGEST_CLAUSE = 1000  # a longer run of text without any pause is not read
_CONDITIONS = frozenset({"condition", "proviso"})
_QUESTIONS = frozenset({"question", "whether", "inquiry"})
_LIST_ENTRY = re.compile(
    r".{0,4}|..[、和及或].{0,8}|..[等的之].{0,4}|[^吃喝多]*(?:食物|食品|东西|之类|等)的?"
)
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
    | 我(?:觉得|认为) | 主要是 | [也就再还](?=可以|需要|要) | 额(?![头外]) | 或者
    | 这个(?![月星礼]) | 的(?!确) | \s | \d[）)、]
    | (?:well|okay|ok|so|sure|actually|also|alright|all\ right|great|good|doctor),\s
    | (?:and|but|yes|yeah),?\s
    )*""",
    re.VERBOSE | re.IGNORECASE,
)
_TAIL = re.compile(
    r"""(?:
      [啊呀哦哈啦吧呢哟嘛奥~～、] | (?<=[液粒药散疗查囊浆菌素剂物])的 | 亲 | 就[行好]了? | 就可以了? | 即可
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


class Cued(NamedTuple):
    """What the reader's cues in a clause could do to its words, whichever they reach."""

    kinds: frozenset[str]
    asks: bool
    guesses: bool  # it ends in 吧, as advice does too
    advises: bool
    denies: bool
    unreal: bool  # it wonders, supposes, plans or advises
    past: bool
    denies_earlier: bool


@lru_cache(maxsize=1 << 13)
def _cued(rules: frozenset[Rule]) -> Cued:
    flags = reduce(or_, (rule.sets for rule in rules), Flag(0))
    questions = [rule for rule in rules if rule.kind in _QUESTIONS]
    return Cued(
        frozenset(rule.kind for rule in rules),
        any(not rule.yields for rule in questions),
        bool(questions),
        Flag.ADVISED in flags,
        Flag.DENIED in flags,
        bool(flags & (Flag.ASKED | Flag.SUPPOSED | Flag.PLANNED | Flag.ADVISED)),
        Flag.PAST in flags,
        any(Flag.DENIED in rule.sets and rule.reads == BACKWARD for rule in rules),
    )


class Clause(NamedTuple):
    """The least that can be quoted without changing its sense: in English, a whole sentence."""

    span: Span
    speaker: str
    text: str
    cued: Cued
    asked: bool
    conditional: bool  # a condition stands in it, or earlier in its sentence
    person: str  # the last one whom the utterance has named, up to its end
    listed: bool  # it may belong to a list that another clause denies
    after_advice: bool  # in its utterance


def read_clauses(transcript: Transcript, matches: Mapping[int, Sequence[Match]]) -> list[list[Clause]]:
    """The clauses of each utterance. Its listed terms hold no cues: the 不 of 消化不良 denies nothing."""
    return [_clauses(n, *turn, transcript.scan(n), matches[n]) for n, turn in enumerate(transcript.turns)]


def _clauses(number: int, speaker: str, text: str, found: Scan, terms: Sequence[Match]) -> list[Clause]:
    own: list[list[Cue]] = [[] for _ in found.starts]
    hidden = {
        at for term in terms if term.phrase.text in listed_terms() for at in range(term.start, term.end)
    }
    for cue in found.cues:
        if cue.start not in hidden or cue.end - 1 not in hidden:
            own[found.clause_at(cue.start)].append(cue)
    cued = [_cued(frozenset([cue.rule for cue in cues])) for cues in own]
    chinese, doctor, count = is_chinese(text), speaker == DOCTOR, len(own)
    marks = [found.text[end:start] for end, start in zip(found.ends, [*found.starts[1:], None], strict=True)]
    # Without its mark, English is not taken for a question.
    asks = [
        "?" in mark or (chinese and (c.asks or (c.guesses and not c.advises)))
        for mark, c in zip(marks, cued, strict=True)
    ]
    read, person, at, sentence_end, conditional, denied = [], "", 0, 0, False, False
    advised = False
    while at < count:
        if at == sentence_end:
            sentence_end = next(
                (n for n in range(at, count) if found.sentence[n] != found.sentence[at]), count
            )
            conditional = denied = False
        here, stop = cued[at], at + 1
        conditional = conditional or not _CONDITIONS.isdisjoint(here.kinds)
        if conditional and doctor:  # advice must not be parted from its condition
            stop = sentence_end
            here = _cued(frozenset([cue.rule for cues in own[at:stop] for cue in cues]))
        for cue in own[at]:
            person = cue.rule.who or person
        start, end = found.starts[at], found.ends[stop - 1]
        words = text[start:end]
        later = stop < sentence_end and cued[stop].denies_earlier and not own[at]
        listed = chinese and (later or (denied and bool(_LIST_ENTRY.fullmatch(words))))
        denied = listed or here.denies or "general" in here.kinds
        # A doctor's question takes in the list that leads up to it.
        asked = True in asks[at : min(stop + 3, sentence_end) if doctor and not here.advises else stop]
        if end - start <= LONGEST_CLAUSE:
            read.append(
                Clause(
                    Span(number, start, end),
                    speaker,
                    words,
                    here,
                    asked,
                    conditional,
                    person,
                    listed,
                    advised,
                )
            )
        advised = advised or here.advises
        at = stop
    return read


def stands_alone(clause: Clause) -> bool:
    """Whether the clause keeps its sense when it is quoted without its sentence."""
    return not (clause.asked or clause.listed or _UNFINISHED.search(clause.text))


def in_third_person(text: str) -> str:
    """Turn "I have" into "the patient has". A sentence with more of the first person stays as it is."""
    match = _FIRST_PERSON.fullmatch(text.replace("’", "'"))
    return f"the patient{_THIRD_PERSON[match[1]]}{match[2]}" if match else text


def quoted(clause: Clause) -> str:
    """The clause without its fillers, forms of address and particles."""
    return _SMALL_WORDS.sub("", _TAIL.sub("", _LEAD_IN.sub("", remove_fillers(clause.text), 1)))
