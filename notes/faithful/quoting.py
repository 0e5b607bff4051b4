"""The clauses of a dialogue, what each inherits from those before it, and which of them tell what to do.

The reader flags terms. A quoted clause may hold none, so here its cues are taken for the clause as a whole.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

from mieds.notes.drafts import Span
from mieds.schemas.dialogue import DOCTOR
from mieds.text.clauses import is_chinese, remove_fillers
from mieds.text.cues import Cue, Flag, Rule, Scan
from mieds.text.mentions import Transcript

_LONGEST_CLAUSE = 1000  # a longer run of text without any pause is not read
_STRANGERS = {"relative", "bystander"}
_UNREAL = Flag.ASKED | Flag.SUPPOSED | Flag.PLANNED | Flag.ADVISED
NOW = re.compile("目前|现在|暂时|这次|今天|昨|最近|这[两几]天")
# In an opening account these begin the present illness. Later they may lead anywhere.
_EARLIER = re.compile("[刚一最]开始|之前|原来|[天月岁]多?的时候")
# These are past even in an opening account: 三个月时, 之前因肺炎住院.
_ANOTHER_ILLNESS = re.compile("(?:个月|岁)[多半大]?的?时(?!.{0,3}开始)|之前因")
_ELSEWHERE = re.compile(
    "当时|那时|那次|前一?段时间|出生[时后]|生后|[大二]宝(?![宝贝])|双胞胎|另外?一个|朋友家"
)
# Who says this, and names nobody, speaks of herself.
_NURSING = re.compile("[了是我]在喂奶(?!的?[时前后])|哺乳期|[能以][喂哺](?:奶|母?乳)[吗么不]")
_I_HAVE = re.compile("(?:[之以]前|现在|最近)我(?:就是|也|是)?有")
_OPENS_IF = re.compile("(?:如果|假如|要是)[^就则要可]*$")
_HABIT = re.compile("平[时常]|一般都")
# What a patient asks about an account, which still stands without it.
_WHAT_NOW = re.compile(
    r"(?:请问|[这那]?是|到底|应?该|要|不知道?|需要|可以|能)*"
    r"(?:[怎咋]么?(?:回事|办|治|了|弄|处理)|(?:什么|啥)(?:原因|情况|问题)|[吃用]点?些?(?:什么|啥)药)"
)

# The grammar of a directive: 目前 + 建议 + 给宝宝 + 口服 + …. Whatever does not parse is no advice.
_CHILD = "(?:[男女小]?(?:宝宝|宝贝|孩子|婴儿)|[男女小]孩子?)"
_PREAMBLE = re.compile(
    rf"(?:{_CHILD}|[你您]好?|我们?(?:觉得|认为|个人)?|个人|家长|[嗯哦]|那么?(?!就)|然后|还有(?:就是)?|另外|其次|首先|所以说?"
    r"|但是?|不过|而且|并且|同时|以及|或者|目前|现在|平时|暂时|最近|这[两几]天|这段时间|这[种个样]?(?:情况|时候)?|的情况|的话|的"
    r"|(?:根据|结合|依据)(?:[你您].{0,8}|目前的?|宝宝的?|孩子的?)?(?:情况|描述|症状)看?"
    r"|治疗(?:上|方案)?|(?:饮食|用药|护理)(?:上|方面)|主要是?|还是|就是|也|还|肯定|当然"
    r"|一定|\d[)、.](?!\d)|\s)*+"
)
_URGING = (
    "(?<![不没主只重])"
    "(?:建议是?|推荐|宜|最好是?|需要|可以|可(?!能)|要(?![是么不])|尽量|必须|应[该当]|得(?=[化查去吃做]))"
)
_MANNER = (
    rf"(?:[给带让]着?(?:{_CHILD}|[他她])|{_CHILD}|[你您]们?|首?先|同时|适当[的地]?|直接|考虑|自己|在家里?"
    "|给[你您]|尽快|尽早|尽可能|[今明每]天|晚上|一起|进一步|合理|规范|顺便){0,5}"
)
_FORBIDS = "不[要用](?![客谢担太着紧])|不能|不可以|不需要|不建议|暂不|别(?![的人客])|避免|忌|少[吃喝]|暂?停"
_CARE = (
    rf"{_FORBIDS}|多(?![数见半久长大少发为是])|勤|注意|保持|加强|密切|观察|监测|清淡|备好|少量多次|少食多餐"
)
_GOES_ON = "继续|接着|及时|积极|按时|定期"
_ACTS = (
    "口服|服用|[应使选采外]用|给予|配合|化验|检查|复[查诊测]|完善|进行|抽血|听诊|就[医诊]|住院|雾化|按摩|热敷|[顺逆]时针|物理降温"
    "|给与|选择|试试|增加|减少|买|[让叫找]医生|蓝光|静脉|饮食|调[整理节]|对症|抗感染|加(?!重)|改(?![善变])"
    "|[吃喝喂用服换补贴抹涂擦敷揉拍晒查验测做去到照输行予](?![的得着完奶底])"
)
_DIRECTIVE = re.compile(
    rf"(?P<urged>(?:{_URGING}{_MANNER}){{0,3}}){_MANNER}"
    rf"(?P<verb>(?P<care>{_CARE})|(?P<goes_on>{_GOES_ON})|{_ACTS}|(?<=建议|推荐|最好|必须)(?=\w\w))"
)
_URGED = re.compile(rf"{_URGING}|(?<=[话就再才])|(?<![不没未能])(?=及时)")
_SOFTENED = re.compile(
    "^先|^口服|^加用|[吃喝用加抹涂喂服]一?[点些]|[查拍做验贴]一?个|一下|看看|试试|观察|就[行可]"
)
_FORBIDDING = re.compile(_FORBIDS)
_ENDS_IN_THRESHOLD = re.compile(r"\d度?以[上下]$")  # a full stop after it is a slip
_FORBIDS_NEXT = re.compile("(?:不要|不能|不建议|别|避免)$")  # 先不要，口服药
# With one of these, 吃头孢 is the subject of a remark, or has a condition of its own.
_PREDICATE = re.compile(
    r"[是会能有也都就才再了过后时没很对]|可以|可能|需要|效果|比较|一般|主要|的话|不(?!要)|[高低好]$|[助利]于|属于|提示|显示|说明|正常|[这那]么"
)
_NO_PREDICATE = re.compile("及时|[顺逆]时针|按时|小时|对症|对乙|过敏|功能|备好")
_PURPOSE = re.compile(
    r"(?:来|去|以便)?(?:看看|看一?下|看是|看有|看.{0,8}是否|分析|了解|明确|排除|以免|防止|这样|试试|就[行好可]|即可|可以了$)"
)
_QUESTION = re.compile(
    r"(?:[吗么嘛呢不]|没有?|什么.{0,3}|[几多][天次少久]了?)$|^.{0,4}(?:需不需|要不要|用不用|是否)"
)
_JOINT = re.compile("或者?是?|比如说?|还有|加上|以及")
_ASSENT = re.compile(
    "[嗯哦恩是对好行的啊呀吧了那]+|.{0,2}(?:可以|没事|没关系|担心|客气|放心|问题不大)[的啊呀吧]?"
)
_LONGEST_ENTRY, _LONGEST_BARE_CONDITION = 16, 7

_COUNT = "[\\d一二两三四五六七八九十半]{1,3}"
_AGE = rf"(?:{_COUNT}周?岁[半多]?(?:{_COUNT}个多?月)?|{_COUNT}个[多半]?月多?)"
_LEAD_IN = re.compile(
    rf"""(?:
      (?:{_AGE}|{_COUNT}多?天)[大的]*{_CHILD} | {_CHILD}(?:现在|今年)?{_AGE}了?(?![没不]) | 问题(?=宝|孩|你)
    | 新生儿(?:{_AGE})? | 请问
    | [你您]好 | 医生(?![说开给让诊建听看检也就还没不]) | 我们?家的? | (?:这个?)?{_CHILD}的? | [他她](?!们)
    | 那么?(?![个些种样就]) | 然后 | 还有就是 | 另外 | 所以 | 但是 | 可是 | 而且 | 同时 | 就是 | 主要是 | \s
    )*""",
    re.VERBOSE,
)
_TAIL = re.compile(r"(?:[啊呀哦哈啦吧呢哟嘛奥~～、]|(?<![母父相])亲|看看|试试|一下)+$")
_SMALL_WORDS = re.compile(
    rf"""
      (?<![不没别])[给带让]着?(?:{_CHILD}|[他她])(?!的) | (?<=注意){_CHILD}的?
    | (?<=[吃喝喂用加抹涂买开服])[上一]?[点些]儿?(?![点心滴])
    | (?<=[吃喝用服])(?:[那这]个|上(?![述诉面火呼午]))
    | (?<=[查拍做验])一?个(?![月人]) | 一下(?!子) | 适当[的地]?
    """,
    re.VERBOSE,
)


class Directive(NamedTuple):
    """The part of a doctor's clause that tells what to do, without its purpose."""

    start: int  # in the clause
    end: int
    plain_until: int  # where a remark or a further condition begins
    forbids: bool
    care: bool  # everyday care, which holds whatever happens
    bare: bool  # nothing of weight stands before it in the clause
    urged: bool  # it has a word such as 建议, or a form that only an order takes: 吃点, 查一下, 多喝
    listed: bool = False  # it only adds names to the directive before it


class Cued(NamedTuple):
    """What the reader's cues in a clause could do to its words, whichever they reach."""

    kinds: frozenset[str]
    asks: bool
    supposes: bool
    denies: bool
    unreal: bool  # it wonders, supposes, plans or advises
    past: bool


@dataclass(slots=True, eq=False)
class Clause:
    """The least that can be quoted without changing its sense: in English, a whole sentence."""

    span: Span
    speaker: str
    text: str
    sentence: int  # in its utterance
    cued: Cued
    asked: bool
    conditional: bool  # a condition stands in it, or earlier in its sentence
    past: bool  # the utterance has turned to an earlier time, and not come back
    person: str  # the last one whom the utterance has named, up to its end
    directive: Directive | None = None

    @property
    def opening(self) -> bool:
        """Whether it is in the account with which the patient came. The doctor may have spoken first."""
        return self.span.utterance < 2

    def later(self, turns: Sequence[Sequence["Clause"]]) -> list["Clause"]:
        """The rest of its utterance."""
        return [clause for clause in turns[self.span.utterance] if clause.span > self.span]


@lru_cache(maxsize=1 << 13)
def _cued(rules: frozenset[Rule]) -> Cued:
    rules = frozenset(rule for rule in rules if not (rule.needs or rule.after))  # these wait for another cue
    flags, kinds = reduce(or_, (rule.sets for rule in rules), Flag(0)), frozenset(rule.kind for rule in rules)
    # 吧 yields to advice, which ends in it as often as a guess does.
    questions = [r for r in rules if (Flag.ASKED in r.sets or r.kind == "inquiry") and not r.yields & flags]
    asks = any(rule.reach or "verdict" not in kinds for rule in questions)  # 还是感冒 offers no choice
    supposes = any(r.kind == "proviso" or (r.kind == "condition" and r.covers != "list") for r in rules)
    return Cued(kinds, asks, supposes, Flag.DENIED in flags, bool(flags & _UNREAL), Flag.PAST in flags)


def read_clauses(transcript: Transcript, terms: Sequence[Sequence[tuple[int, int]]]) -> list[list[Clause]]:
    """The clauses of each utterance. Its `terms` hold no cues: the 不 of 消化不良 denies nothing."""
    read: list[list[Clause]] = []
    elsewhere = False  # the talk has turned to an earlier time or another child, and not come back
    for number, (speaker, text) in enumerate(transcript.turns):
        found = transcript.scan(number)
        clauses = list(_clauses(number, speaker, text, found, terms[number]))
        if speaker == DOCTOR and is_chinese(text):
            # The answer to "what if?" is as conditional as the question.
            last = read[-1] if read else []
            what_if = any(c.asked for c in last) and any(c.conditional or "的话" in c.text for c in last)
            # So are the words that finish an "if" into which the patient broke.
            own = read[-2][-1:] if len(read) > 1 else []
            unfinished = any(_OPENS_IF.match(c.text) and not (c.directive or c.asked) for c in own)
            clauses = _with_directives(clauses, text, found.text, what_if or unfinished)
        for clause in clauses if is_chinese(text) else ():
            # A doctor's explanation turns nothing; nor does an opening account, which ends in the present.
            speaks = number > 1 if speaker != DOCTOR else clause.asked
            turns = speaks and (clause.cued.past or _ELSEWHERE.search(clause.text))
            elsewhere = bool(turns) or (elsewhere and not NOW.search(clause.text))
            clause.past |= elsewhere and speaks
        read.append(clauses)
    return read


def _clauses(
    number: int, speaker: str, text: str, found: Scan, terms: Sequence[tuple[int, int]]
) -> Iterator[Clause]:
    own: list[list[Cue]] = [[] for _ in found.starts]
    hidden = {at for span in terms for at in range(*span)}
    for cue in found.cues:
        if cue.start not in hidden or cue.end - 1 not in hidden:
            own[found.clause_at(cue.start)].append(cue)
    chinese, person, past, supposing, asked = is_chinese(text), "", False, -1, False
    nursing = "mother" if speaker != DOCTOR and _NURSING.search(found.text) else ""
    following = [*found.starts[1:], len(text)]
    for start, end, stop, sentence, cues in zip(
        found.starts, found.ends, following, found.sentence, own, strict=True
    ):
        cued = _cued(frozenset([cue.rule for cue in cues]))
        other_choice = asked and found.text.startswith("还是", start)
        # Without its mark, English is not taken for a question.
        asked = "?" in found.text[end:stop] or (chinese and cued.asks) or other_choice
        if asked and speaker != DOCTOR and (cut := _WHAT_NOW.search(found.text, start + 2, end)):
            head = _cued(frozenset([cue.rule for cue in cues if cue.end <= cut.start()]))
            if not head.asks:
                cued, end, asked = head, cut.start(), False
        if cued.supposes and _PREAMBLE.fullmatch(found.text, start, end):  # 治疗的话 only sets the topic
            cued = cued._replace(supposes=False)
        supposing = sentence if cued.supposes else supposing
        since = _EARLIER if number > 1 else _ANOTHER_ILLNESS
        earlier = cued.past or (speaker != DOCTOR and since.search(found.text, start, end))
        past = bool(earlier) or (past and chinese and not NOW.search(found.text, start, end))
        person = "mother" if found.text.startswith("宝妈", start) else _last_person(person, cues, text)
        person = "self" if speaker != DOCTOR and _I_HAVE.match(found.text, start) else person or nursing
        if end - start <= _LONGEST_CLAUSE:
            span, conditional = Span(number, start, end), supposing == sentence
            not_now = past or (speaker != DOCTOR and bool(_HABIT.search(found.text, start, end)))
            yield Clause(span, speaker, text[start:end], sentence, cued, asked, conditional, not_now, person)


def _last_person(person: str, cues: Iterable[Cue], text: str) -> str:
    stranger = ""
    for cue in cues:
        who = cue.rule.who
        if who == "child":
            person = stranger or who  # 朋友说他的孩子 is no child of the writer's
        elif who and not text.endswith(("跟", "听"), 0, cue.start):
            person, stranger = who, who if who in _STRANGERS else stranger
        elif person == "self" and cue.rule.kind == "pronoun":
            person = ""  # after "I", "he" is the patient again
    return person


def _with_directives(clauses: Sequence[Clause], text: str, folded: str, in_doubt: bool) -> list[Clause]:
    """A directive is joined to its condition. How far a condition reaches beyond that, the words do not tell.

    So later directives are left out, but for everyday care, until the doctor comes back to the present.
    """
    read: list[Clause] = []
    for clause in clauses if in_doubt else ():
        clause.conditional |= not clause.sentence
    waiting = None  # the place in `read` of a condition that has had no directive yet
    for clause in clauses:
        _, start, end = clause.span
        same_sentence = bool(read) and read[-1].sentence == clause.sentence
        if not (same_sentence or (read and _ENDS_IN_THRESHOLD.search(read[-1].text))):
            waiting = None
        if clause.cued.supposes and waiting is None:
            waiting, in_doubt = len(read), in_doubt or "condition" in clause.cued.kinds
        elif waiting is None and NOW.search(folded, start, min(start + 6, end)):
            in_doubt = False
        directive = None if "?" in folded[end : end + 1] else _directive(folded[start:end])
        before = read[-1] if same_sentence else None
        if before and _FORBIDS_NEXT.search(before.text):
            directive = None
        follows = directive and not (directive.care or clause.text.startswith(("所以", "因此")))
        if follows and waiting is None and before and _may_be_condition(before):
            waiting = len(read) - 1
        elif directive and waiting is None and not (before and before.directive):
            # 化验血常规 may as well tell what was done, and 不用退烧药 be a part of a longer thought.
            directive = directive if directive.urged and not (before and directive.forbids) else None
        if directive and waiting is not None:
            first = read[waiting].span.start if waiting < len(read) else start
            shift = start - first
            del read[waiting:]
            begins, ends, plain_until = (at + shift for at in directive[:3])
            directive = Directive(
                begins, ends, plain_until, directive.forbids, care=False, bare=False, urged=True
            )
            clause = replace(clause, span=clause.span._replace(start=first), text=text[first:end])
            clause.directive, waiting = directive, None
        elif directive and (directive.care or not (in_doubt or clause.conditional)):
            clause.directive, clause.conditional = directive, False
        elif read and (last := read[-1].directive) and _goes_on_listing(last, clause, same_sentence):
            size = len(clause.text)
            clause.directive = last._replace(start=0, end=size, plain_until=size, listed=True)
            clause.conditional = read[-1].conditional
        clause.asked = clause.asked and not clause.directive
        read.append(clause)
    return read


def _may_be_condition(clause: Clause) -> bool:
    """咳嗽厉害，可以雾化: a condition needs no "if"."""
    brief = len(clause.text) <= _LONGEST_BARE_CONDITION and not (clause.directive or clause.asked)
    said_of_patient = clause.cued.kinds & {"particular", "verdict", "person"}
    return brief and not (
        said_of_patient or _PREAMBLE.fullmatch(clause.text) or _ASSENT.fullmatch(clause.text)
    )


@lru_cache(maxsize=1 << 14)
def _directive(text: str) -> Directive | None:
    preamble = _PREAMBLE.match(text)
    match = _DIRECTIVE.match(text, preamble.end() if preamble else 0)
    bare = match is not None
    if not match:
        match = next(filter(None, (_DIRECTIVE.match(text, m.start()) for m in _URGED.finditer(text))), None)
    if not match or _QUESTION.search(text):
        return None
    start, purpose = match.start("verb"), _PURPOSE.search(text, match.end())
    end = purpose.start() if purpose else len(text.rstrip("的了啊呀哦哈啦吧奥亲"))
    predicate = _PREDICATE.search(_NO_PREDICATE.sub(lambda m: "_" * len(m[0]), text), match.end(), end)
    urged = bool(match["urged"] or match["care"] or match["goes_on"] or not bare)
    if predicate and not urged:
        return None
    urged = urged or bool(_SOFTENED.search(text, match.start(), end + 2))
    forbids, plain_until = bool(_FORBIDDING.match(text, start)), predicate.start() if predicate else end
    return Directive(start, end, plain_until, forbids, bool(match["care"]), bare, urged)


def _goes_on_listing(last: Directive, clause: Clause, same_sentence: bool) -> bool:
    """可以吃头孢，蒲地蓝。或者是阿奇。"""
    joint = _JOINT.match(clause.text)
    if (
        last.plain_until < last.end
        or last.forbids
        or last.care
        or clause.asked
        or not (joint or same_sentence)
    ):
        return False
    return len(clause.text) <= _LONGEST_ENTRY and not _PREDICATE.search(
        clause.text, joint.end() if joint else 0
    )


def quoted(text: str) -> str:
    """Chinese words without their fillers, forms of address and particles."""
    text = remove_fillers(text)
    lead_in = _LEAD_IN.match(text)
    return _SMALL_WORDS.sub("", _TAIL.sub("", text[lead_in.end() if lead_in else 0 :]))
