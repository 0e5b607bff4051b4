"""The clauses of a dialogue that a note can quote, and quoting one less what a note can do without."""

import re
from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import chain, repeat
from operator import or_
from typing import NamedTuple

from mieds.notes.drafts import Span
from mieds.schemas.dialogue import DOCTOR
from mieds.text.clauses import is_chinese, remove_fillers
from mieds.text.cues import BACKWARD, Cue, Flag, Rule, Scan
from mieds.text.mentions import Transcript

LONGEST_CLAUSE = 1000  # a longer run of text without any pause is not read
_CONDITIONS = frozenset({"condition", "proviso"})
_RETURNS = {("pronoun", "self")}  # after "I", "he" is the patient again
_STRANGERS = {"relative", "bystander"}
_QUESTIONS = frozenset({"question", "whether", "inquiry"})
_LIST_ENTRY = re.compile(r".{0,4}|..[、和及或].{0,8}|..[等的之].{0,4}|[^吃喝多]*(?:之类|等)的?")
_FOODS = re.compile("[^吃喝食用忌免意以]*(?:食物|食品|零食|东西)[^吃喝]{0,3}")
_TAG = re.compile("[^，]{0,2}(?:可以|行|好|对|能)[吗不么嘛吧]?")
_UNFINISHED = re.compile(
    r"(?:[以之]后|[以之]前|的时候|时|期间|以外|的话|注意|继续)$|[（(][^）)]*$|^[^（(]{4,}[）)]"
)
# What a patient asks about an account, which still stands without it.
_WHAT_NOW = re.compile(
    r"(?:请问|[这那]?是|到底|应?该|要|不知道?|需要|可以|能)*(?:[怎咋]么?(?:回事|办|治|了|弄|处理)|(?:什么|啥)(?:原因|情况|问题)|[吃用]点?些?(?:什么|啥)药)"
)
_COUNT = "[\\d一二两三四五六七八九十半]{1,3}"
_CHILD = "(?:[男女小]?(?:宝宝|宝贝|孩子|婴儿)|小孩子?)"
_AGE = rf"(?:{_COUNT}周?岁[半多]?(?:{_COUNT}个多?月)?|{_COUNT}个[多半]?月多?)"
_LEAD_IN = re.compile(
    rf"""^(?:
      (?:{_AGE}|{_COUNT}多?天)[大的]*{_CHILD} | {_CHILD}(?:现在|今年)?{_AGE}了?(?![没不]) | 问题(?=宝|孩|你)
    | 你好 | 您好 | 医生(?![说开给让诊建听看检也就还没不]) | 我们?家的?
    | [给带让]?(?:宝宝|宝贝|孩子) | 这个?孩子 | 小孩子? | [你您](?![的家们])
    | 那么?(?![个些种样就]) | 然后 | 还有就是 | 另外 | 所以 | 但是 | 而且 | 同时 | 就是 | 以及 | 还是
    | 我?建议[你您]? | 可以(?![了的]) | 一定要 | 需要 | 要(?![是么不紧]) | 最好 | 尽量 | 先(?!天)
    | 目前 | 现在(?!.{{0,3}}[不没]) | 平时 | 这[种个]情况 | 这样的话
    | (?<=最好)是 | 但(?=[你您可]) | 比如说? | 可是 | [他她]那个 | [就再](?=[吃喝用加])
    | (?:应该|我觉得|我认为)(?=可以|需要|[要多先去到])
    | 主要是 | [也就再还](?=可以|需要|要) | 额(?![头外]) | 或者
    | 这个(?![月星礼]) | 的(?!确) | \s | \d[）)、]
    | (?:well|okay|ok|so|sure|actually|also|alright|all\ right|great|good|doctor),\s
    | (?:and|but|yes|yeah|okay),?\s
    )*""",
    re.VERBOSE | re.IGNORECASE,
)
_TAIL = re.compile(
    r"""(?:
      [啊呀哦哈啦吧呢哟嘛奥~～、] | (?<=[液粒药散疗查囊浆菌素剂物部水黄])的 | (?<![母父相])亲
    | 就[行好]了? | 就可以了? | 即可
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
_REGULAR = "take live work smoke drink feel get think need use keep know want walk see eat"
# A verb after "I" or "you", and its form for the patient. Past tenses and modal verbs need no change.
_THIRD_PERSON = {
    "'m": " is",
    "'re": " is",
    "'ve": " has",
    "'ll": " will",
    " am": " is",
    " are": " is",
    " were": " was",
}
_THIRD_PERSON |= {
    " have": " has",
    " haven't": " hasn't",
    " do": " does",
    " don't": " doesn't",
    " go": " goes",
}
_THIRD_PERSON |= {f" {verb}": f" {verb}s" for verb in _REGULAR.split()}
_UNCHANGED = (
    r" (?:had|was|\w{2,}ed(?<!eed)|did|got|went|took|fell|felt|came|saw|broke|lost|began|woke|thought|told"
    r"|can|could|will|would|should|may|might|must)(?:n?'t)?"
)
_ADVERB = "(?: (?:also|just|still|never|only|usually|sometimes|really))?"
_SUBJECT_AND_VERB = rf"({_ADVERB})({'|'.join(_THIRD_PERSON)}|{_UNCHANGED})(?![\w'])"
_ADDRESS = re.compile(
    r"\b(?:(sir|mr|mister)|ma['’]am|madam|mrs|miss(?=[ ,.?]+(?-i:[A-Z])|[.?,]))\b", re.IGNORECASE
)
_PRONOUNS = {"": ("the patient", "their", "them"), "m": ("he", "his", "him"), "f": ("she", "her", "her")}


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


def read_clauses(transcript: Transcript, terms: Sequence[Sequence[tuple[int, int]]]) -> list[list[Clause]]:
    """The clauses of each utterance. Its `terms` hold no cues: the 不 of 消化不良 denies nothing."""
    return [_clauses(n, *turn, transcript.scan(n), terms[n]) for n, turn in enumerate(transcript.turns)]


def _clauses(
    number: int, speaker: str, text: str, found: Scan, terms: Sequence[tuple[int, int]]
) -> list[Clause]:
    own: list[list[Cue]] = [[] for _ in found.starts]
    hidden = {at for span in terms for at in range(*span)}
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
            companion = cue.rule.who != "child" and text.endswith(("跟", "听"), 0, cue.start)
            if (cue.rule.who and not companion) or (cue.rule.kind, person) in _RETURNS:
                person = cue.rule.who
        if person == "child":  # 朋友说他的孩子 is no child of the writer's
            person = next((c.rule.who for c in own[at] if c.rule.who in _STRANGERS), person)
        start, end = found.starts[at], found.ends[stop - 1]
        cut = _WHAT_NOW.search(found.text, start, end) if asks[at] and not doctor else None
        if cut and cut.start() - start > 1:
            head = _cued(frozenset([cue.rule for cue in own[at] if cue.end <= cut.start()]))
            if not head.guesses:
                here, end, asks[at] = head, cut.start(), False
        words = text[start:end]
        closing = (
            None if own[at] else next((n for n in range(stop, min(stop + 5, sentence_end)) if own[n]), None)
        )
        later = closing is not None and cued[closing].denies_earlier
        listed = chinese and (
            later or (denied and bool(_LIST_ENTRY.fullmatch(words))) or bool(_FOODS.fullmatch(words))
        )
        denied = listed or here.denies or "general" in here.kinds
        # A doctor's question takes in the list that leads up to it.
        asked = True in asks[at : min(stop + 3, sentence_end) if doctor and not here.advises else stop]
        if not (doctor or asked) and stop < count and asks[stop]:  # as does a patient's 可以吗
            asked = bool(_TAG.fullmatch(found.text, found.starts[stop], found.ends[stop]))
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
    if clause.conditional and clause.text.startswith(("就", "那就")):
        return False
    return not (clause.asked or clause.listed or _UNFINISHED.search(clause.text))


def addressed_as(text: str) -> str:
    """`m` or `f` if the doctor's forms of address agree on one."""
    found = {"m" if match[1] else "f" for match in _ADDRESS.finditer(text)}
    return found.pop() if len(found) == 1 else ""


def in_third_person(text: str, speaker: str, sex: str) -> str:
    """Turn the patient's "I have" or the doctor's "you have" into "the patient has", wholly or not at all."""
    subject, owner = ("you", "your") if speaker == DOCTOR else ("i", "my")
    # With someone else in the sentence, "he" could be either.
    he, his, him = _PRONOUNS["" if re.search(r"\b(?:s?he|his|her|him)\b", text, re.IGNORECASE) else sex]
    names = chain(["the patient"], repeat(he))
    turned = re.sub(
        rf"(?i)\b{subject}{_SUBJECT_AND_VERB}",
        lambda match: next(names) + match[1] + _THIRD_PERSON.get(match[2].lower(), match[2]),
        text.replace("’", "'"),
    )
    owners = chain(["the patient's"] * ("the patient" not in turned), repeat(his))
    turned = re.sub(rf"(?i)\b{owner}\b", lambda _: next(owners), turned)
    turned = turned if speaker == DOCTOR else re.sub(r"\bme\b", him, turned)
    return text if re.search(rf"(?i)\b(?:{subject}|myself|yourself|mine|yours|we|our)\b", turned) else turned


def quoted(clause: Clause) -> str:
    """The clause without its fillers, forms of address and particles."""
    return _SMALL_WORDS.sub("", _TAIL.sub("", _LEAD_IN.sub("", remove_fillers(clause.text), 1)))
