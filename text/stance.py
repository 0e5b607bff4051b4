"""How a speaker means each term: which cues reach it, whose it is, and what a reply makes of a question."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from mieds.schemas.dialogue import PATIENT
from mieds.text.clauses import HAN
from mieds.text.cues import (
    BACKWARD,
    BOTH,
    DRUG,
    FORWARD,
    ILLNESS,
    MEASURE,
    OTHER,
    PROCEDURE,
    REPLY,
    SEQUEL,
    SUBJECT,
    Cue,
    Flag,
    Scan,
)
from mieds.text.words import grammar, listed

_UNIT = re.compile(rf"[{HAN}]|[^\W{HAN}]+")
# What may stand between two terms of a list, which may also hold short entries that are no terms.
_JOINT = grammar(
    "<entry-tail>?(?:[啊呀啦呢]|也好)?"
    "(?:(?:[、/]|<and>)(?:[^、]{1,6}[、/和及或])*[^、,]{0,4}|,? (?:or|and|nor) |, |<entry-verb>)?"
)
_ENTRY_START = grammar("<and>?<entry-verb>?")
_LIST_START = grammar(r"(?:<and>|<list-lead>|\d[.、])?<entry-verb>?")
_ENTRY_END = grammar("[啊呀吗么嘛呢吧啦]?|也好|(?:<list-end>|的).{0,7}|、.{1,8}")
_LIST_END = grammar("<list-end>")
_CHOICE, _ASKING_VERB = grammar("<choice>"), grammar("<asking-verb>")
_TOGETHER, _THE_ABOVE = grammar("<together>"), grammar("<the-above>")
_ASSERTED_BEFORE = grammar("<asserting-before>")
_ASSERTED_AFTER = grammar(
    r"(?:倒是|是|还|也)?(?:有的?(?!\w)|有一?点点?(?!\w)|<asserting-after>|(?:病?史)?(?:已经|有|好)?<number>+个?多?<period>)"
)
_DENIED_AFTER = re.compile(r"也?没有?(?!\w)")
_CAUSING = grammar("<causing>\\w{0,3}")
_GIVEN, _OWNING, _PRESENT = grammar("<given>"), grammar("<owning>$"), grammar("<present>")
_COMPANY = grammar("<company>$")
_ONLY_HELPING = grammar("们?(?:也|都|就|当时)?<only-helping>")
_ONLY_AGE = grammar(r"(?:才|刚|现在)?<number>+个?多?(?:<period>|岁)[多半大了]*\W")
_OWNER = re.compile(r"(?:也|都)?(?:没?有|得的|得过)?的?(?:\W|$|不是我|我)")  # 高血压是我妈有
_ECHOES, _MEASURES = frozenset(listed("echo")) | {"高", "快"}, frozenset(listed("measure"))
_ALSO_SAID = str.maketrans({words[0]: words for words in listed("also-said")})
_SORTS = {
    DRUG: re.compile("药|drug|medic", re.IGNORECASE),
    PROCEDURE: re.compile("检查|检验|化验|手术|治疗|test|surgery|procedure", re.IGNORECASE),
    ILLNESS: re.compile("症|疾病|诊断|证候|symptom|diagnos|disease", re.IGNORECASE),
}
OVER = "…"  # the words of a term that is only implied, by a remark that it is over
_NONE = Flag(0)
_OPEN = Flag.ASKED | Flag.ANSWERED
_OWN_SENSE = ~Flag.GENERAL
_FARTHEST = 60  # characters; some people never punctuate
_NOT_HAD = Flag.DENIED | Flag.ASKED | Flag.SUPPOSED
_SEQUEL_CLAUSES = 3
_MOST_DIAGNOSES = 4  # in one list; a longer one is of the possible causes
_EMPTY = dict.fromkeys(map(ord, listed("empty")))
_REACHING = {FORWARD, BACKWARD, BOTH, SEQUEL, SUBJECT}
_WAITS = attrgetter("rule.waits")
_FOLLOWING_STATES = {"absent", "needless", "normal", "abnormal"}
_SHORT_ENTRY, _LONGEST_QUALIFIER = 4, 8
_LONGEST_ORDER = 8  # characters of a clause, besides its terms, in a list of things that a doctor advises


@cache
def sort_of(category: str) -> str:
    """What a category's items are, going by its name."""
    return next((sort for sort, name in _SORTS.items() if name.search(category)), OTHER)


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
    sort: str = OTHER

    def add(self, cue: Cue, sure: bool = True) -> None:
        rule = cue.rule
        if (rule.yields and rule.yields & self.flags) or (rule.needs and not rule.needs & self.flags):
            return
        if rule.about and rule.about.isdisjoint(self.words + self.group):
            return
        if self.sort not in rule.sorts:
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

    def shares_a_word(self, said: str) -> bool:
        return not set(said).isdisjoint(self.words.translate(_ALSO_SAID))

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
            sort = sort_of(term.group)
            readings[term] = Reading(
                Flag.RESOLVED if term.words == OVER else _NONE,
                start=term.start,
                words=term.words,
                group=term.group,
                sort=MEASURE if sort == ILLNESS and term.words in _MEASURES else sort,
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
        orders = rule.kind == "advice" and cue.start == term.start and not rule.weak  # 监测血压
        if (orders or not own) and rule.reads not in ("", REPLY, SUBJECT) and rule.kind != "lesson":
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
            inside = at < len(terms) and terms[at].start <= cue.start
            # 青霉素过敏 and 流感疫苗 end in a term that is a cue as well.
            if inside and not (
                cue.rule.kind == "allergy" or (cue.rule.kind == "name" and cue[:2] == terms[at][:2])
            ):
                _read_inside(cue, found.text[cue.start : cue.end], terms[at], readings[at])
                if cue.rule.kind == "whether" and at + 1 < len(terms) and terms[at + 1].start < cue.end:
                    readings[at + 1].add(cue)  # the second 痛 of 痛不痛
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
        for entries in self.lists:
            if len(entries.readings) > 1 and (asking := entries.readings[-1].cue(Flag.ASKED)):
                for reading in entries.readings[:-1]:
                    reading.add(asking)  # 血压血脂高不高

    def _joins(self, earlier: Term, later: Term) -> bool:
        if later.end - later.start > len(later.words) and _ASSERTED_BEFORE.search(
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
        lists, clause_at = self.lists, self.found.clause_at
        starts, subjects = [entries.start for entries in lists], []
        sorts = {reading.sort for entries in lists for reading in entries.readings}
        cues = [c for c in self.cues if c.rule.reads in _REACHING and not sorts.isdisjoint(c.rule.sorts)]
        for cue in sorted(cues, key=_WAITS):
            rule, following = cue.rule, bisect_left(starts, cue.start)
            reads = rule.reads
            if reads == SUBJECT:
                subjects.append(cue)
                continue
            if rule.after and not self._follows(cue):
                continue
            later = lists[following] if following < len(lists) else None
            earlier = lists[following - 1] if following else None
            if rule.kind == "absent" and later and later.start == cue.end:
                reads = reads if earlier and earlier.end >= cue.start - 2 else FORWARD  # 既往史：无高血压
            if reads == SEQUEL:
                if earlier:
                    self._read_sequel(cue, following)
                continue
            # Most cues reach nothing, which is quickly seen.
            clause, far = clause_at(cue.start), rule.commas or rule.covers == "sentence"
            if reads != BACKWARD and later and (far or later.clause == clause or later.start <= cue.end):
                self._read_forward(cue, clause, following)
            if reads != FORWARD and earlier and (far or earlier.clause == clause or earlier.end >= cue.start):
                self._read_backward(cue, clause, following)
        if subjects:
            self._read_subjects(subjects)

    def _follows(self, cue: Cue) -> bool:
        """Whether a cue of a kind that it must come after stands in its clause or the one before."""
        start = self.found.starts[max(self.found.clause_at(cue.start) - 1, 0)]
        return not cue.rule.after.isdisjoint(self.found.kinds(start, cue.start))

    def _read_forward(self, cue: Cue, clause: int, following: int) -> None:
        reached, text = (
            list(self._reached(cue, clause, range(following, len(self.lists)), True)),
            self.found.text,
        )
        if cue.rule.kind == "idiom":
            reached = [
                r
                for r in reached
                if any(c.start >= cue.end - 1 and Flag.DENIED in c.rule.sets for c in r[0].readings[0].cues)
            ]
        elif cue.rule.kind == "whether" and cue.rule.reads == BOTH and not cue.rule.after:
            reached = reached if following and cue.start - self.lists[following - 1].end < 3 else []
        elif reached and cue.rule.kind == "denial":
            last = reached[-1][0]
            if _ASSERTED_AFTER.match(text, last.end):
                if len(last.readings) > 1 and text[last.readings[-1].start - 1] not in "、和及与或/":
                    reached[-1] = replace(last, readings=last.readings[:-1]), reached[-1][1]
                elif (
                    following
                    and self.lists[following - 1].end == cue.start
                    and text[last.end] in "有倒是还做查"
                ):
                    reached = [(self.lists[following - 1], True)]  # 胸痛没有胸闷有
            elif (
                following
                and self.lists[following - 1].end == cue.start
                and _DENIED_AFTER.match(text, last.end)
            ):
                reached = [(self.lists[following - 1], True)]  # 胸痛没有胸闷没有
            elif len(reached) > 2 or (
                len(reached) > 1 and (_LIST_END.match(text, last.end) or text[cue.start] == "否")
            ):
                reached = [(entries, reached[0][1]) for entries, _ in reached]
        elif cue.rule.kind == "lesson":
            reached = reached if self._has_subject(cue, following) else []
        elif cue.rule.kind == "verdict" and sum(len(each.readings) for each, _ in reached) > _MOST_DIAGNOSES:
            reached = []
        elif reached and cue.rule.kind == "verdict" and following + len(reached) < len(self.lists):
            cause, effect = reached[-1][0], self.lists[following + len(reached)]
            if _CAUSING.fullmatch(text, cause.end, effect.start):
                reached.append((effect, False))  # 考虑早搏引起的心肌病
        for entries, sure in reached:
            for reading in entries.readings:
                reading.add(cue, sure)

    def _has_subject(self, cue: Cue, following: int) -> bool:
        """Whether an illness opens the clause and is what the cue speaks of: 咽炎不会有痰."""
        if not following:
            return False
        subject = self.lists[following - 1]
        plain = subject.readings[0].sort == ILLNESS and not subject.readings[0].flags & Flag.DENIED
        return (
            plain and self._opens(subject) and self.found.text[subject.end : cue.start] in ("", "是", "的话")
        )

    def _read_backward(self, cue: Cue, clause: int, following: int) -> None:
        text, later = self.found.text, None
        for entries, sure in self._reached(cue, clause, range(following - 1, -1, -1), False):
            readings = entries.readings
            if later and cue.rule.kind == "question" and _GIVEN.match(text, entries.end, later.start):
                return  # 咳嗽有痰吗 asks only about the phlegm
            if cue.rule.kind == "topic" and _OWNING.search(text, max(entries.start - 3, 0), entries.start):
                return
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
        subject = antecedent = company_end = None
        for place, entries in enumerate(self.lists):
            while number < len(subjects) and (cue := subjects[number]).start < entries.start:
                number += 1
                rule = cue.rule
                if (subject and subject.start == cue.start) or text.endswith("不是", 0, cue.start):
                    continue
                beside = cue.start == company_end or _COMPANY.search(text, max(cue.start - 3, 0), cue.start)
                if rule.who != "self" and beside:
                    antecedent, company_end = cue if rule.who else antecedent, cue.end
                    continue
                if (
                    rule.who == "child"
                    and place
                    and _ONLY_AGE.match(text, cue.end)
                    and "nursing" in found.kinds()
                ):
                    continue  # 哺乳期，宝宝5个月了
                if rule.kind == "pronoun":
                    subject = antecedent or cue
                elif rule.who == "self":
                    subject = cue if found.clause_at(cue.start) == entries.clause else None
                else:
                    subject = None if rule.who and _ONLY_HELPING.match(text, cue.end) else cue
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

    def _reached(self, cue: Cue, clause: int, numbers: range, forward: bool) -> Iterator[tuple[_List, bool]]:
        """The lists in a cue's scope, nearest first, and whether each is so for certain."""
        rule, found, last = cue.rule, self.found, None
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
            joined |= bare and not last and cue.rule.kind == "question"
            if sets & (Flag.HEDGED | Flag.ASKED) and last and self._closes(last):
                joined |= self._opens(entries, _CHOICE)  # 不知道是肛裂，还是痔疮
            if cue.rule.kind == "advice" and entries.readings[0].sort in (PROCEDURE, DRUG):
                return joined or self._goes_on_ordering(near, last.end if last else cue.end, entries)
        elif last is None:
            lead = found.text[found.starts[near] : cue.start]
            whole = (not lead.translate(_EMPTY) or _THE_ABOVE.match(lead) is not None) and (
                Flag.DENIED in sets or found.text[cue.start] == "都"
            )
            tag = Flag.ASKED in sets and not lead and cue.rule.sure < 0  # 吃头孢，行吗
            joined = self._closes(entries) and (tag or (whole and self._heads(entries)))  # 高血压，我都没有
        elif Flag.ASKED in sets:
            if cue.rule.speaker == PATIENT and cue.rule.sure >= 0:
                joined = self._opens(last) and bare
            else:
                parallel = self._opens(last, _ASKING_VERB) and self._opens(entries, _ASKING_VERB)
                joined = (parallel or self._opens(last)) and self._closes(entries)
        else:
            together = _TOGETHER.search(found.text, last.end, cue.end) or last.readings[0].sort == MEASURE
            # 头晕，恶心呕吐都没有: the last clause is a list already.
            complete = (
                len(last.readings) > 1
                and last.clause == found.clause_at(cue.start)
                and len(entries.readings) == 1
            )
            listed = cue.rule.kind == "condition" or (bool(together) and not complete)
            joined = self._opens(last) and self._heads(entries) and self._closes(entries) and listed
        skipped = range(min(near, entries.clause) + 1, max(near, entries.clause))
        return joined and all(
            found.ends[n] - found.starts[n] <= _SHORT_ENTRY
            and not self._between(found.starts[n], found.ends[n])
            for n in skipped
        )

    def _goes_on_ordering(self, clause: int, start: int, entries: _List) -> bool:
        """建议查电解质，肝功，心脏彩超: the clauses up to `entries` are short, and hold only names."""
        found = self.found
        end = max(found.ends[entries.clause], entries.end)
        return not any(
            (cue.rule.sets & _OWN_SENSE and not cue.rule.weak)
            or cue.rule.kind in ("turnabout", "explanation")
            for cue in found.within(start, end)
            if not entries.start <= cue.start < entries.end
        ) and all(
            len(self.rest[max(found.starts[n], start) : found.ends[n]].replace(" ", "")) <= _LONGEST_ORDER
            for n in range(clause, entries.clause + 1)
        )

    def _opens(self, entries: _List, lead: re.Pattern[str] = _ENTRY_START) -> bool:
        return bool(lead.fullmatch(self.found.text, self.found.starts[entries.clause], entries.start))

    def _heads(self, entries: _List) -> bool:
        """Whether they start a list that a later cue speaks of."""
        return self._opens(entries, _LIST_START)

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


def __getattr__(name: str) -> object:
    if name == "read_reply":  # until notes imports it from its new home
        from mieds.text.replies import read_reply

        return read_reply
    raise AttributeError(name)
