"""How an utterance's terms form lists, and which lists a cue reaches."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from mieds.schemas.dialogue import PATIENT
from mieds.text.clauses import HAN
from mieds.text.cues import DRUG, MEASURE, PROCEDURE, Cue, Flag, Scan
from mieds.text.stance import Reading, Term
from mieds.text.terms import Matcher
from mieds.text.words import grammar, listed

STATES = {"absent", "needless", "normal", "abnormal"}  # the kinds that follow a term and say how it is

# What may stand between two terms of a list, which may also hold short entries that are no terms.
_TAIL = r"(?:<entry-tail>|\w<predicate>(?=、))?(?:[啊呀啦呢]|也[好罢])?"  # 头晕眼花、胸闷
_OTHER_ENTRIES, _QUALIFIER = "(?:[^、]{1,6}[、/和及或])*", "(?:[^、,]{0,4}|[^、,]{4,7}[的性部样])"
_JOINT = grammar(
    rf"{_TAIL}(?:(?:[、/+·\\]|<and>){_OTHER_ENTRIES}{_QUALIFIER}"
    r"|,? (?:or|and|nor) |, |<entry-verb>|\w<ailing>)?"
)
_RECITING = re.compile(r"([啊呀啦])\w{0,2}\1")
_ENTRY_START = grammar("<and>?<entry-verb>?")
_ENTRY_END = grammar("[啊呀吗么嘛呢吧啦]?|也[好罢]|(?:[啊呀啦]?<list-end>|的).{0,7}|、.{1,8}")
_LIST_START = grammar(r"(?:<and>|<list-lead>|\d[.、])?<entry-verb>?")
LIST_END = grammar("<list-end>")
_CHOICE, _ASKING_VERB = grammar("<choice>"), grammar("<asking-verb>")
_TOGETHER, _THE_ABOVE = grammar("<together>"), grammar("<the-above>")
_SUMMING_UP = grammar("(?:<when>|<the-above>|<together>|<summing-up>|<empty>){0,12}+")
_THE_REST = re.compile("(?<![和及与或跟、者等])(?:其[他它余]|别的|剩下)")  # 有点咳嗽其他没有
_ASSERTED = grammar("<asserting-before>")
_BRIDGES = Matcher(dict.fromkeys(listed("bridge")))
_WITHOUT_EMPTY = dict.fromkeys(map(ord, listed("empty")))
_UNIT = re.compile(rf"[{HAN}]|[^\W{HAN}]+")  # of distance: a character, or an English word
_TELLING = ~Flag.GENERAL  # a cue that sets any other flag starts a new statement
# In characters. Some people never punctuate.
_FARTHEST, _LONGEST_JOINT, _SHORT_ENTRY, _LONGEST_QUALIFIER, _LONGEST_ORDER = 60, 30, 4, 8, 8


@dataclass(slots=True, eq=False)
class TermList:
    """Terms that stand together in one clause, and so share their cues."""

    start: int
    end: int
    clause: int
    readings: list[Reading]


Reach = tuple[TermList, bool]  # and whether it is reached for certain


class Scopes:
    """Of one utterance. `cues` are those that lie outside its terms."""

    def __init__(
        self, found: Scan, cues: list[Cue], terms: Sequence[Term], readings: Sequence[Reading]
    ) -> None:
        self.found, self.text, self._terms, self._bare = found, found.text, terms, ""
        self._stoppers = [cue for cue in cues if not cue.rule.weak]
        self.lists: list[TermList] = []
        for number, (term, reading) in enumerate(zip(terms, readings, strict=True)):
            if number and self._joins(terms[number - 1], term):
                self.lists[-1].end = term.end
                self.lists[-1].readings.append(reading)
            else:
                self.lists.append(TermList(term.start, term.end, found.clause_at(term.start), [reading]))

    def reached(self, cue: Cue, clause: int, nearest: int, forward: bool) -> Iterator[Reach]:
        """The lists in the scope of a cue in `clause`, from the number of the nearest one outwards."""
        rule, sentence, last = cue.rule, self.found.sentence, None
        for number in range(nearest, len(self.lists)) if forward else range(nearest, -1, -1):
            entries = self.lists[number]
            start, end = (cue.end, entries.start) if forward else (entries.end, cue.start)
            if sentence[entries.clause] != sentence[clause] or end - start > 2 * _FARTHEST:
                return
            if entries.clause != clause and rule.covers != "sentence" and start < end:
                if not (rule.commas and self._goes_on(cue, clause, last, entries, forward)):
                    return
                # 没有发烧，咳嗽 can be read both ways; 都没有 cannot.
                yield entries, not (forward and Flag.DENIED in rule.sets)
            else:
                if end - start > _FARTHEST or (last and rule.covers == "list"):
                    return
                distance = self._distance(cue, start, end, forward) if start < end else 0
                if distance is None or (distance > rule.reach and not (last and rule.covers == "sentence")):
                    return
                yield entries, distance <= rule.sure or (rule.sure >= 0 and "、" in self.text[start:end])
            last = entries

    def summed_up(self, cue: Cue, clause: int, nearest: int) -> list[TermList]:
        """The bare entries, however parted, that a clause with no term speaks of: 头晕 恶心 通通没有."""
        opening = self.found.starts[clause]
        if not (
            _TOGETHER.search(self.text, opening, cue.end)
            and _SUMMING_UP.fullmatch(self.text, opening, cue.start)
        ):
            return []
        run: list[TermList] = []
        for entries in map(self.lists.__getitem__, range(nearest, -1, -1)):
            adjoins = entries.clause == clause - len(run) - 1
            if not (adjoins and self.opens(entries, _LIST_START) and self._closes(entries)):
                break
            run.append(entries)
        return run if sum(len(entries.readings) for entries in run) > 1 else []

    def opens(self, entries: TermList, lead: re.Pattern[str] = _ENTRY_START) -> bool:
        """Whether nothing but `lead` stands before them in their clause."""
        return bool(lead.fullmatch(self.text, self.found.starts[entries.clause], entries.start))

    def _closes(self, entries: TermList) -> bool:
        end = max(self.found.ends[entries.clause], entries.end)
        return bool(_ENTRY_END.fullmatch(self.text, entries.end, end))

    def _joins(self, earlier: Term, later: Term) -> bool:
        stretched = later.end - later.start > len(later.words)
        if stretched and _ASSERTED.search(self.text, later.start, later.end):
            return False  # 没有发烧头有点痛
        if earlier.end == later.start:
            return earlier.group == later.group or self.text.startswith("过敏", later.start)  # 没有青霉素过敏
        if _RECITING.fullmatch(self.text[earlier.end : later.start] + self.text[later.end : later.end + 1]):
            return True  # 抽搐啊嘴唇发紫啊
        return (
            later.start - earlier.end < _LONGEST_JOINT
            and self.found.clause_at(earlier.start) == self.found.clause_at(later.start)
            and _JOINT.fullmatch(self.text, earlier.end, later.start) is not None
            and not any(
                rule.sets & _TELLING or rule.who or rule.kind in ("affirmation", "turnabout", "experience")
                for _, _, rule in self._between(earlier.end, later.start)
            )
        )

    def _between(self, start: int, end: int) -> list[Cue]:
        """The cues there that may end a scope."""
        first = bisect_left(self._stoppers, (start,))
        near = self._stoppers[first : bisect_left(self._stoppers, (end,), first)]
        return [cue for cue in near if cue.end <= end]

    def _without_terms(self, start: int, end: int) -> str:
        """A stretch of the text, with spaces for its terms and bridges."""
        if not self._bare:
            left = list(self.text)
            for first, last, *_ in self._terms:
                left[first:last] = [""] * (last - first)
            for first, last, _ in [bridge for bridge in _BRIDGES.find(self.text) if left[bridge[0]]]:
                left[first:last] = [""] * (last - first)
            self._bare = "".join([character or " " for character in left])
        return self._bare[start:end]

    def _distance(self, cue: Cue, start: int, end: int, forward: bool) -> int | None:
        """How far a cue has to reach across a gap, unless something in it ends the scope."""
        rule = cue.rule
        if rule.stops and any(other.rule.kind in rule.stops for other in self._between(start, end)):
            return None
        if not forward and rule.kind in STATES and _THE_REST.search(self.text, start, end):
            return None
        if not rule.barriers and end - start <= min(rule.reach, rule.sure):
            return end - start  # near enough, however it is counted
        gap = self._without_terms(start, end)
        gap = gap if forward else gap.lstrip().removeprefix("病").removeprefix("史")
        # The entries before a 、 are part of the list, though they are no terms.
        if not rule.barriers.isdisjoint(gap.rpartition("、")[2]):
            return None
        if not forward and rule.reach and rule.kind in STATES:
            gap = gap.replace("目前", "").translate(_WITHOUT_EMPTY)
        distance = len(_UNIT.findall(gap.partition("、")[0] if forward else gap))
        if rule.kind != "denial":
            return distance
        # A denial reaches over a verb with 过, and over words that only qualify its term.
        if self.text[end - 1] == "过" and distance < 3:
            return 0
        qualifies = self.text[end - 1] in "的性部样" or "、" in self.text[start:end]
        return (
            min(distance, rule.reach)
            if qualifies and rule.reach and distance <= _LONGEST_QUALIFIER
            else distance
        )

    def _goes_on(
        self, cue: Cue, clause: int, last: TermList | None, entries: TermList, forward: bool
    ) -> bool:
        """Whether `entries` continue, across commas, the list that the cue has reached as far as `last`."""
        near = last.clause if last else clause
        if not forward:
            joined = (
                self._lists_before(cue, clause, last, entries)
                if last
                else self._is_followed(cue, clause, entries)
            )
        else:
            joined = self._lists_after(cue, last, entries) if last else self._is_led(cue, clause, entries)
            if cue.rule.kind == "advice" and entries.readings[0].sort in (PROCEDURE, DRUG):
                return joined or self._is_ordered(near, last.end if last else cue.end, entries)
        starts, ends = self.found.starts, self.found.ends
        skipped = range(min(near, entries.clause) + 1, max(near, entries.clause))
        return joined and all(
            ends[n] - starts[n] <= _SHORT_ENTRY and not self._between(starts[n], ends[n]) for n in skipped
        )

    def _is_led(self, cue: Cue, clause: int, entries: TermList) -> bool:
        """Whether a cue with no term in its own clause leads a list in the next."""
        if not (self.opens(entries) and self._closes(entries)):
            return False
        if cue.rule.kind == "question":
            return True  # 做过手术吗，支架或者搭桥
        if cue.rule.kind == "verdict":
            return (
                cue.start - self.found.starts[clause] < 3 and cue.end + 1 == entries.start
            )  # 诊断明确，冠心病
        alone = cue.start == self.found.starts[clause] and self.text[cue.end : entries.start] == " "
        if alone and entries is self.lists[0]:
            return True  # 没有 头晕 恶心
        # 没有三高，冠心病等: the list's first entry is no term.
        if cue.rule.kind != "denial" or not 0 < self.found.ends[clause] - cue.end <= _SHORT_ENTRY:
            return False
        number = bisect_left(self.lists, entries.start, key=attrgetter("start"))
        return any(LIST_END.match(self.text, each.end) for each in self.lists[number : number + _SHORT_ENTRY])

    def _lists_after(self, cue: Cue, last: TermList, entries: TermList) -> bool:
        if not self._closes(last):
            return False
        if Flag.DENIED in cue.rule.sets and _ASSERTED.search(self.text, entries.start, entries.end):
            return False  # 没有头晕，嗓子有点发炎
        if cue.rule.sets & (Flag.HEDGED | Flag.ASKED) and self.opens(entries, _CHOICE):
            return True  # 不知道是肛裂，还是痔疮
        return self.opens(entries) and self._closes(entries)

    def _is_ordered(self, clause: int, start: int, entries: TermList) -> bool:
        """建议查电解质，肝功，心脏彩超: the clauses up to `entries` are short, and hold only names."""
        found = self.found
        return not any(
            (rule.sets & _TELLING and not rule.weak) or rule.kind in ("turnabout", "explanation")
            for at, _, rule in found.within(start, max(found.ends[entries.clause], entries.end))
            if not entries.start <= at < entries.end
        ) and all(
            len(self._without_terms(max(found.starts[n], start), found.ends[n]).replace(" ", ""))
            <= _LONGEST_ORDER
            for n in range(clause, entries.clause + 1)
        )

    def _is_followed(self, cue: Cue, clause: int, entries: TermList) -> bool:
        """Whether a cue with no term in its own clause speaks of the clause before."""
        rule, lead = cue.rule, self.text[self.found.starts[clause] : cue.start]
        if not self._closes(entries):
            return False
        if Flag.ASKED in rule.sets and rule.sure < 0 and not lead:
            return True  # 吃头孢，行吗
        # 高血压，我都没有
        refers_back = not lead.translate(_WITHOUT_EMPTY) or _THE_ABOVE.match(lead) is not None
        of_all = Flag.DENIED in rule.sets or self.text[cue.start] == "都"
        return refers_back and of_all and self.opens(entries, _LIST_START)

    def _lists_before(self, cue: Cue, clause: int, last: TermList, entries: TermList) -> bool:
        rule = cue.rule
        if not self._closes(entries):
            return False
        if Flag.ASKED in rule.sets:
            if rule.speaker == PATIENT and rule.sure >= 0:
                return self.opens(last) and self.opens(entries)
            # 查过心电图，做过彩超吗
            return self.opens(last) or (self.opens(last, _ASKING_VERB) and self.opens(entries, _ASKING_VERB))
        together = bool(_TOGETHER.search(self.text, last.end, cue.end)) or last.readings[0].sort == MEASURE
        # 头晕，恶心呕吐都没有: the last clause is a list already.
        complete = len(last.readings) > 1 and last.clause == clause and len(entries.readings) == 1
        one_list = rule.kind == "condition" or (together and not complete)
        return one_list and self.opens(last) and self.opens(entries, _LIST_START)
