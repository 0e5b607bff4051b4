"""How a speaker means each term: which cues reach it, whose it is, and what a reply makes of a question."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mieds.schemas.dialogue import PATIENT
from mieds.text.clauses import HAN
from mieds.text.cues import BACKWARD, BOTH, EMPTY_WORDS, FORWARD, REPLY, SEQUEL, SUBJECT, Cue, Flag, Scan

_UNIT = re.compile(rf"[{HAN}]|[^\W{HAN}]+")
# What may stand between two terms of a list, which may also hold short entries that are no terms.
_JOINT = re.compile(
    r"(?:的?(?:症状|感觉|情况|病?史))?(?:[啊呀啦呢]|也好)?"
    r"(?:(?:[、/和及与或跟]|以及|或[者是])(?:[^、]{1,6}[、/和及或])*[^、,]{0,4}"
    r"|,? (?:or|and|nor) |, |[、/]|[流打拉出发冒犯])?"
)
_ENTRY_START = re.compile(r"(?:[和及与或]|以及|或者)?[流打拉出发冒]?")
_LIST_START = re.compile(
    r"(?:[和及与或像]|以及|或者|至于|什么|[你您](?:说|问|提到)的|(?:如果|要是)?出现|\d[.、])?[流打拉出发冒]?"
)
_ENTRY_END = re.compile(
    r"[啊呀吗么嘛呢吧啦]?|也好|(?:等|之类|什么的|啥的|这些|的|病史|史|症状).{0,5}|、.{1,8}"
)
_LIST_END = re.compile(r"等|之类|什么的|啥的|这些|病?史|的?症状")
# After a term, this asserts it: 不发烧咳嗽很厉害.
_PREDICATE = re.compile(
    r"(?:倒是|是|还|也)?(?:有的?(?![^\W没]|没)|有一?点点?(?!\w)|还在|[做查][了过]|[很挺]|比较|特别|得?厉害|严重|加重|一直"
    r"|(?:已经|有|好)?[\d一两二三四五六七八九十几半]+个?多?(?:[天周年月]|星期|小时))"
)
_BARE_RESULT = re.compile(
    r"(?:[嗯恩都也还是很挺太]|结果|医生|说|一直|最近|有点|比较|基本|[做查测量][了过]|显示|[这那]个|目前)*"
)
_PRESENT = re.compile("最近|近来|近期|现在|目前|今天|这[两几一段]")
_COMPANY = re.compile("(?:[跟和与被像]|照顾|伺候|传染给)$")  # 跟老公吵架 does not make him the subject
# 同事说正常: a person who only speaks or helps.
_SOURCE = re.compile(r"们?(?:也|都|就|当时)?(?:告诉|建议|推荐|介绍|陪|带我|送我|在场|[让叫说讲]我)")
_GIVEN = re.compile("(?:以?后|时|的时候|[之以]?外)?(?:还|是否|有没)?(?:有|伴|带|会)|以?后|时")
_ASSERTED = re.compile("有[点些]|[很挺也又还]|一直|比较|特别|[总老]是")
_THE_ABOVE = re.compile("以上|上[面述]|前面|[你您](?:说|问|提)|这[类些几]|那些")
_OWNER = re.compile(r"(?:也|都)?(?:没?有|得的|得过)?的?(?:\W|$|不是我|我)")  # 高血压是我妈有
_ECHOES = frozenset("痛晕闷烧咳吐慌肿喘痒胀麻抽喝拉累抖高快")  # 不晕了 speaks only of a term with 晕
_ALSO_SAID = str.maketrans(
    {"热": "热烧", "泻": "泻拉", "昏": "昏晕", "吸": "吸抽喘", "饮": "饮喝", "悸": "悸慌", "气": "气喘"}
)
OVER = "…"  # the words of a term that is only implied, by a remark that it is over
_NONE = Flag(0)
_STATES = Flag.DENIED | Flag.NORMAL | Flag.ABNORMAL | Flag.RESOLVED
_OPEN = Flag.ASKED | Flag.ANSWERED
_OWN_SENSE = ~Flag.GENERAL
_FARTHEST = 60  # characters; some people never punctuate
_NOT_HAD = Flag.DENIED | Flag.ASKED | Flag.SUPPOSED
_SEQUEL_CLAUSES = 3
_EMPTY = dict.fromkeys(map(ord, EMPTY_WORDS))
_REACHING = {FORWARD, BACKWARD, BOTH, SEQUEL, SUBJECT}
_FOLLOWING_STATES = {"absent", "needless", "normal", "abnormal"}
_SHORT_ENTRY, _LONGEST_QUALIFIER = 4, 8
_REPLY_LENGTH = 24


class Term(NamedTuple):
    """A span to read. `words` are the term's own, which are no cues: the 不 of 心律不齐."""

    start: int
    end: int
    words: str
    group: str = ""  # terms of different groups form a list only with a word between them


@dataclass(slots=True)
class Reading:
    """How a term is meant, and the cues that say so."""

    flags: Flag = _NONE
    doubts: Flag = _NONE  # the flags that are only likely
    cues: list[Cue] = field(default_factory=list)
    person: str = ""  # whom the text names as having it
    start: int = 0  # where the term stands
    words: str = ""
    group: str = ""
    complains: bool = False  # its words name a trouble: 失眠 as against 睡眠

    def add(self, cue: Cue, sure: bool = True) -> None:
        rule = cue.rule
        if (rule.yields and rule.yields & self.flags) or (rule.needs and not rule.needs & self.flags):
            return
        if rule.about and rule.about.isdisjoint(self.words + self.group):
            return
        if rule.spares and not rule.spares.isdisjoint(self.group):
            return
        if rule.clears:
            self.flags &= ~rule.clears
        if sets := rule.sets:
            if self.doubts or not sure:
                self.doubts = self.doubts & ~sets if sure else self.doubts | (sets & ~self.flags)
            self.flags |= sets
        self.person = rule.who or self.person
        self.cues.append(cue)

    def is_echoed_by(self, said: str) -> bool:
        """Whether a short remark can be about this term: 不晕 can be about 头晕, and not about 恶心."""
        echoes = _ECHOES.intersection(said)
        return not (echoes and self.words) or not echoes.isdisjoint(self.words.translate(_ALSO_SAID))

    def cue(self, flag: Flag) -> Cue | None:
        """The cue that set a flag."""
        people = flag == Flag.SOMEONE_ELSES and flag in self.flags
        return next((cue for cue in self.cues if (cue.rule.who if people else flag & cue.rule.sets)), None)

    @property
    def kinds(self) -> set[str]:
        return {cue.rule.kind for cue in self.cues}

    @property
    def is_open(self) -> bool:
        """Whether it is a question that a yes or no would settle."""
        return self.flags & _OPEN == Flag.ASKED


@dataclass(slots=True, eq=False)
class _List:
    """Terms that stand together in one clause, and so share their cues."""

    start: int
    end: int
    clause: int
    readings: list[Reading]


def read_terms(found: Scan, terms: Sequence[Term]) -> list[Reading]:
    """A reading for each term of an utterance. Of terms that overlap, the longest speaks for all."""
    readings: dict[Term, Reading] = {}
    outer: list[Term] = []
    for term in sorted(terms, key=lambda term: (term.start, -term.end)):
        if not outer or term.start >= outer[-1].end:
            outer.append(term)
            readings[term] = Reading(
                Flag.RESOLVED if term.words == OVER else _NONE,
                start=term.start,
                words=term.words,
                group=term.group,
            )
        readings[term] = readings[outer[-1]]
    if outer and found.cues:
        _Utterance(found, outer, [readings[term] for term in outer]).read()
    return [readings[term] for term in terms]


def _read_inside(cue: Cue, said: str, term: Term, reading: Reading) -> None:
    """A cue that starts inside a term is no cue if it is the term's own word."""
    rule, own = cue.rule, said in term.words or (cue.start == term.start and said[0] in "没不无")
    if rule.kind == "complaint":
        reading.cues += [cue] * own
        reading.complains |= own
    elif cue.end <= term.end:
        if not own and rule.reads not in ("", REPLY, SUBJECT):
            reading.add(cue)  # 胸口不痛
    elif rule.kind == "whether" or (rule.reads == BACKWARD and rule.kind in ("normal", "abnormal", "manner")):
        reading.add(cue)  # 头晕不晕


class _Utterance:
    def __init__(self, found: Scan, terms: Sequence[Term], readings: Sequence[Reading]) -> None:
        self.found, self.cues, self.lists = found, list[Cue](), list[_List]()
        ends = [term.end for term in terms]
        # The text without its terms and bridges, in which distances are counted.
        rest = list(found.text)
        for cue in found.cues:
            at = bisect_left(ends, cue.start + 1)
            # A cue that starts before a term counts: the 没有 of 没有痰, where 有痰 is the term.
            if at < len(terms) and terms[at].start <= cue.start and cue.rule.kind != "allergy":
                _read_inside(cue, found.text[cue.start : cue.end], terms[at], readings[at])
            elif cue.rule.kind == "bridge":
                rest[cue.start : cue.end] = " " * (cue.end - cue.start)
            else:
                self.cues.append(cue)
        self.starts = [cue.start for cue in self.cues]
        for number, (term, reading) in enumerate(zip(terms, readings, strict=True)):
            rest[term.start : term.end] = " " * (term.end - term.start)
            if number and self._joins(terms[number - 1], term):
                self.lists[-1].end = term.end
                self.lists[-1].readings.append(reading)
            else:
                self.lists.append(_List(term.start, term.end, found.clause_at(term.start), [reading]))
        self.rest = "".join(rest)

    def _joins(self, earlier: Term, later: Term) -> bool:
        if later.end - later.start > len(later.words) and _ASSERTED.search(
            self.found.text, later.start, later.end
        ):
            return False  # 没有发烧头有点痛
        if earlier.end == later.start:
            return earlier.group == later.group
        return (
            later.start - earlier.end < 30
            and self.found.clause_at(earlier.start) == self.found.clause_at(later.start)
            and _JOINT.fullmatch(self.found.text, earlier.end, later.start) is not None
            and not any(
                cue.rule.sets & _OWN_SENSE
                or cue.rule.who
                or cue.rule.kind in ("affirmation", "turnabout", "experience")
                for cue in self._between(earlier.end, later.start)
            )
        )

    def _between(self, start: int, end: int) -> list[Cue]:
        near = self.cues[bisect_left(self.starts, start) : bisect_left(self.starts, end)]
        return [cue for cue in near if cue.end <= end and not cue.rule.weak]

    def read(self) -> None:
        starts, subjects = [entries.start for entries in self.lists], []
        # A cue that takes back what a later one does has to wait for it.
        cues = [cue for cue in self.cues if cue.rule.reads in _REACHING]
        for cue in sorted(cues, key=lambda cue: cue.rule.reads == FORWARD and cue.rule.needs != 0):
            reads = cue.rule.reads
            following = bisect_left(starts, cue.start)
            leads = cue.rule.kind == "absent" and following < len(starts) and starts[following] == cue.end
            if leads and not (following and self.lists[following - 1].end >= cue.start - 2):
                reads = FORWARD  # 既往史：无高血压
            if reads in (FORWARD, BOTH) and following < len(starts):
                self._read_forward(cue, following)
            if reads in (BACKWARD, BOTH) and following:
                self._read_backward(cue, following)
            elif reads == SEQUEL and following:
                self._read_sequel(cue, following)
            elif reads == SUBJECT:
                subjects.append(cue)
        if subjects:
            self._read_subjects(subjects)

    def _read_forward(self, cue: Cue, following: int) -> None:
        reached, text = list(self._reached(cue, range(following, len(self.lists)), True)), self.found.text
        if cue.rule.kind == "idiom":
            reached = [
                r
                for r in reached
                if any(c.start >= cue.end - 1 and Flag.DENIED in c.rule.sets for c in r[0].readings[0].cues)
            ]
        elif cue.rule.kind == "whether" and cue.rule.reads == BOTH:
            reached = reached if following and cue.start - self.lists[following - 1].end < 3 else []
        elif reached and cue.rule.kind == "denial":
            last = reached[-1][0]
            if _PREDICATE.match(text, last.end):
                if len(last.readings) > 1 and text[last.readings[-1].start - 1] not in "、和及与或/":
                    reached[-1] = replace(last, readings=last.readings[:-1]), reached[-1][1]
                elif (
                    following
                    and self.lists[following - 1].end == cue.start
                    and text[last.end] in "有倒是还做查"
                ):
                    reached = [(self.lists[following - 1], True)]  # 胸痛没有胸闷有
            elif len(reached) > 2 or (
                len(reached) > 1 and (_LIST_END.match(text, last.end) or text[cue.start] == "否")
            ):
                reached = [(entries, reached[0][1]) for entries, _ in reached]
        for entries, sure in reached:
            for reading in entries.readings:
                reading.add(cue, sure)

    def _read_backward(self, cue: Cue, following: int) -> None:
        text, later = self.found.text, None
        for entries, sure in self._reached(cue, range(following - 1, -1, -1), False):
            readings = entries.readings
            if later and cue.rule.kind == "question" and _GIVEN.match(text, entries.end, later.start):
                return  # 咳嗽有痰吗 asks only about the phlegm
            later = entries
            if cue.rule.kind in _FOLLOWING_STATES and text.endswith(
                ("除了", "除了有", "除了有点", "除"), 0, entries.start
            ):
                return
            if cue.rule.kind == "absent" and text[entries.start - 1 : entries.start] == "有":
                readings = (
                    readings if "都" in text[entries.end : cue.end] else readings[-1:]
                )  # 有胸闷胸痛没有
            for reading in readings:
                reading.add(cue, sure)

    def _read_sequel(self, cue: Cue, following: int) -> None:
        found, said = self.found, self.found.text[cue.start : cue.end]
        clause, nearest = found.clause_at(cue.start), self.lists[following - 1]
        if clause - nearest.clause > (1 if Flag.ANSWERED in cue.rule.sets else _SEQUEL_CLAUSES):
            return
        if following < len(self.lists) and self.lists[following].start <= cue.end:
            return
        near = self.lists[max(following - _SEQUEL_CLAUSES, 0) : following]
        # 都 and an echo say which terms they mean.
        chosen = (
            near
            if "都" in said or _ECHOES.intersection(said) or Flag.DIAGNOSED in cue.rule.sets
            else [nearest]
        )
        for reading in (reading for entries in chosen for reading in entries.readings):
            if reading.is_echoed_by(said) and not (
                Flag.RESOLVED in cue.rule.sets and reading.flags & _NOT_HAD
            ):
                reading.add(cue, clause - nearest.clause < _SEQUEL_CLAUSES)

    def _read_subjects(self, subjects: list[Cue]) -> None:
        """A term is its subject's until another is named."""
        found, text, number = self.found, self.found.text, 0
        subject = antecedent = None
        for place, entries in enumerate(self.lists):
            while number < len(subjects) and (cue := subjects[number]).start < entries.start:
                number += 1
                rule = cue.rule
                if subject and subject.start == cue.start:
                    continue
                if text.endswith("不是", 0, cue.start):
                    continue
                if rule.who != "self" and _COMPANY.search(text, max(cue.start - 3, 0), cue.start):
                    antecedent = cue if rule.who else antecedent
                    continue
                if rule.kind == "pronoun":
                    subject = antecedent or cue
                elif rule.who == "self":
                    subject = cue if found.clause_at(cue.start) == entries.clause else None
                else:
                    subject = None if rule.who and _SOURCE.match(text, cue.end) else cue
                antecedent = cue if rule.who not in ("", "self") else antecedent
            opening = found.starts[entries.clause]
            if (
                subject
                and subject.rule.who != "self"
                and subject.end < opening
                and _PRESENT.match(text, opening)
            ):
                subject = None
            if subject and subject.rule.who == "bystander" and subject.end < opening:
                subject = subject if place and self.lists[place - 1].start > subject.start else None
            owner = subject
            if number < len(subjects) and (cue := subjects[number]).rule.who not in ("", "self"):
                last = place + 1 == len(self.lists) or self.lists[place + 1].clause > entries.clause
                if (
                    last
                    and text[entries.end : cue.start] in ("", "是", "的是")
                    and _OWNER.match(text, cue.end)
                ):
                    owner = cue
            for reading in entries.readings if owner else ():
                if owner and not reading.person:
                    reading.add(owner)
                    if found.sentence[entries.clause] > found.sentence[found.clause_at(owner.start)] + 1:
                        reading.doubts |= Flag.SOMEONE_ELSES

    def _reached(self, cue: Cue, numbers: range, forward: bool) -> Iterator[tuple[_List, bool]]:
        """The lists in a cue's scope, nearest first, and whether each is so for certain."""
        rule, found = cue.rule, self.found
        clause, last = found.clause_at(cue.start), None
        for entries in map(self.lists.__getitem__, numbers):
            start, end = (cue.end, entries.start) if forward else (entries.end, cue.start)
            if found.sentence[entries.clause] != found.sentence[clause] or end - start > 2 * _FARTHEST:
                return
            if entries.clause != clause and rule.covers != "sentence" and start < end:
                if not (rule.commas and self._goes_on(cue, last, entries, forward)):
                    return
                # 没有发烧，咳嗽 can be read both ways; 都没有 cannot.
                yield entries, not (forward and Flag.DENIED in rule.sets)
            else:
                if end - start > _FARTHEST or (last and rule.covers == "list"):
                    return
                distance = 0
                if start < end:
                    if rule.stops and any(
                        other.rule.kind in rule.stops for other in self._between(start, end)
                    ):
                        return
                    # The entries before a 、 are part of the list, though they are no terms.
                    gap = (
                        self.rest[start:end]
                        if forward
                        else self.rest[start:end].removeprefix("病").removeprefix("史")
                    )
                    if rule.barriers and not rule.barriers.isdisjoint(gap.rpartition("、")[2]):
                        return
                    if not forward and rule.reach and rule.kind in _FOLLOWING_STATES:
                        gap = gap.replace("目前", "").translate(_EMPTY)
                    distance = len(_UNIT.findall(gap.partition("、")[0] if forward else gap))
                    if rule.kind == "denial" and distance:
                        distance = self._denied_across(start, end, distance, rule.reach)
                if distance > rule.reach and not (last and rule.covers == "sentence"):
                    return
                yield entries, distance <= rule.sure or (rule.sure >= 0 and "、" in self.rest[start:end])
            last = entries

    def _denied_across(self, start: int, end: int, distance: int, reach: int) -> int:
        """A denial reaches over words that only qualify its term, and over a verb with 过."""
        text = self.found.text
        if text[end - 1] == "过" and distance < 3:
            return 0
        qualifies = text[end - 1] in "的性部样" or "、" in text[start:end]
        return min(distance, reach) if qualifies and reach and distance <= _LONGEST_QUALIFIER else distance

    def _goes_on(self, cue: Cue, last: _List | None, entries: _List, forward: bool) -> bool:
        """Whether `entries` continue, across commas, the list that the cue has reached so far."""
        found, sets = self.found, cue.rule.sets
        near = last.clause if last else found.clause_at(cue.start)
        bare = self._opens(entries) and self._closes(entries)
        if forward:
            # 没有 头晕 恶心: only a space parts the cue from its list.
            joined = bare and (
                self._closes(last)
                if last
                else found.text[cue.end : entries.start] == " "
                and cue.start == found.starts[near]
                and self._leads(entries)
            )
            # 没有三高，冠心病等: the list's first entry is no term.
            opened = not last and 0 < found.ends[near] - cue.end <= _SHORT_ENTRY and cue.rule.kind == "denial"
            joined |= opened and bare and self._ends_as_list(entries)
        elif last is None:
            lead = found.text[found.starts[near] : cue.start]
            whole = (not lead.translate(_EMPTY) or _THE_ABOVE.match(lead) is not None) and (
                Flag.DENIED in sets or found.text[cue.start] == "都"
            )
            joined = self._heads(entries) and self._closes(entries) and whole  # 高血压，我都没有
        elif Flag.ASKED in sets:
            joined = self._opens(last) and (bare if cue.rule.speaker == PATIENT else self._closes(entries))
        else:
            together = "都" in found.text[last.end : cue.end] or not set("均统概").isdisjoint(
                found.text[last.end : cue.end]
            )
            # 头晕，恶心呕吐都没有: the last clause is a list already.
            complete = (
                len(last.readings) > 1
                and last.clause == found.clause_at(cue.start)
                and len(entries.readings) == 1
            )
            listed = cue.rule.kind == "condition" or (together and not complete)
            joined = self._opens(last) and self._heads(entries) and self._closes(entries) and listed
        skipped = range(min(near, entries.clause) + 1, max(near, entries.clause))
        return joined and all(
            found.ends[n] - found.starts[n] <= _SHORT_ENTRY
            and not self._between(found.starts[n], found.ends[n])
            for n in skipped
        )

    def _opens(self, entries: _List) -> bool:
        return bool(_ENTRY_START.fullmatch(self.found.text, self.found.starts[entries.clause], entries.start))

    def _heads(self, entries: _List) -> bool:
        """Whether they start a list that a later cue speaks of."""
        return bool(_LIST_START.fullmatch(self.found.text, self.found.starts[entries.clause], entries.start))

    def _ends_as_list(self, entries: _List) -> bool:
        following = self.lists[
            (at := bisect_left(self.lists, entries.start, key=lambda each: each.start)) : at + _SHORT_ENTRY
        ]
        return any(_LIST_END.match(self.found.text, other.end) for other in following)

    def _leads(self, entries: _List) -> bool:
        return entries is self.lists[0]

    def _closes(self, entries: _List) -> bool:
        end = max(self.found.ends[entries.clause], entries.end)
        return bool(_ENTRY_END.fullmatch(self.found.text, entries.end, end))


def read_reply(
    question: Reading, reply: Scan, terms: Sequence[Term], clauses: Container[int] | None = None
) -> Reading | None:
    """What a reply that does not repeat the term says of it, if it is a plain answer.

    `terms` are the reply's own, whose clauses answer for themselves alone. Only `clauses` are read.
    """
    kinds = question.kinds
    if not question.is_open and "manner" not in kinds:
        return None
    answers = _answers(question, reply, terms[:_REPLY_LENGTH], clauses)
    if any(cue.rule.kind == "unsure" for cue in answers):
        return None
    if "manner" in kinds:
        answers = [cue for cue in answers if cue.rule.sets & (Flag.NORMAL | Flag.ABNORMAL)]
    elif kinds & {"inquiry", "degree"}:
        return None
    elif Flag.NORMAL not in question.flags:
        answers = [
            cue for cue in answers if cue.rule.reads != REPLY or cue.rule.kind != "normal"
        ]  # a bare 好
    if not answers:
        return None
    # 对，没有 and 不，有的: the later word is the answer. A result outranks the 没 that it starts with.
    agreed = {cue.start for cue in answers if cue.rule.kind == "agreement"}
    plain = [cue for cue in answers if cue.start not in agreed and (cue.rule.sure >= 0 or not agreed)]
    if Flag.DENIED in question.flags and any(c.rule.kind == "yes" and c.rule.sure >= 0 for c in plain):
        plain = [cue for cue in plain if cue.rule.kind == "yes"]
    cue = min(plain or answers, key=lambda cue: (cue.rule.sure < 0, cue.start, -cue.end))
    said = reply.text[cue.start : cue.end]
    kept = question.flags & (Flag.SOMEONE_ELSES | Flag.PAST | Flag.SUPPOSED | Flag.ADVISED | Flag.NAMING)
    answer = Reading(kept | Flag.ANSWERED | _meaning(question, cue, said, bool(plain)), cues=[cue])
    if cue.rule.sure < 0 or reply.clause_at(min(agreed, default=cue.start)) > 1:
        answer.doubts |= Flag.ANSWERED
    return answer


def _answers(
    question: Reading, reply: Scan, terms: Sequence[Term], clauses: Container[int] | None
) -> list[Cue]:
    found = []
    for cue in reply.within(0, _REPLY_LENGTH):
        rule = cue.rule
        if rule.reads != REPLY and not (rule.sets & (Flag.NORMAL | Flag.ABNORMAL) and not rule.about):
            continue
        clause = reply.clause_at(cue.start)
        first, last = reply.starts[clause], reply.ends[clause]
        # 没有就是头晕 answers before it goes on to its own term.
        if any(first <= t.start < last and "turnabout" not in reply.kinds(cue.end, t.start) for t in terms):
            continue
        bare = _BARE_RESULT.fullmatch(reply.text, first, cue.start) and last - cue.end < 3
        if rule.reads != REPLY and not (rule.reach and bare):
            continue
        if (
            (clauses is None or clause in clauses)
            and (rule.sure >= 0 or not clause or cue.start > reply.starts[-1])
            and (not rule.about or not rule.about.isdisjoint(question.words))
            and question.is_echoed_by(reply.text[cue.start : cue.end])
        ):
            found.append(cue)
    return found


def _meaning(question: Reading, cue: Cue, said: str, plain: bool) -> Flag:
    """A yes or no takes its sense from the question: 没有 after 好了吗 is not 没有 after 有吗."""
    asked, sets = question.flags & _STATES, cue.rule.sets
    if not plain:
        return asked
    if sets != Flag.DENIED:
        return sets or asked & Flag.ABNORMAL
    if Flag.RESOLVED in asked:
        return _NONE
    if Flag.ABNORMAL in asked or (Flag.NORMAL in asked and said[0] == "没"):
        return Flag.NORMAL  # 有问题吗, 没问题吧
    return Flag.ABNORMAL if Flag.NORMAL in asked and not _ECHOES.intersection(said) else sets
