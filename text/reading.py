"""Reading one utterance: each cue gives its flags to the terms that it reaches."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from mieds.text.cues import BACKWARD, BOTH, FORWARD, ILLNESS, REPLY, SEQUEL, SUBJECT, Cue, Flag, Scan
from mieds.text.people import read_subjects
from mieds.text.scope import LIST_END, STATES, Reach, Scopes, TermList
from mieds.text.stance import ECHOES, Reading, Term
from mieds.text.words import grammar, listed

_ASSERTED = grammar(
    r"(?:倒是?|是|还|也)?"
    r"(?:有(?:的|一?点点?)?(?!\w)|<asserting-after>|(?:病?史)?(?:已经|有|好)?<number>+个?多?<period>)"
)
_DENIED = grammar(r"也?没有?(?!\w)")
_CAUSING = grammar(r"<causing>\w{0,3}")
_GIVEN, _OWNING = grammar("<given>"), grammar("<owning>$")
_OR_ELSE = grammar("了?[吗呢]?,还是有?")
_EXCEPTING = listed("excepting")
_REACHING = {FORWARD, BACKWARD, BOTH, SEQUEL}
_SUMMING_KINDS = {*STATES, "advice", "question", "hedge"}
_NOT_HAD = Flag.DENIED | Flag.ASKED | Flag.SUPPOSED
_SEQUEL_CLAUSES = 3
_MOST_DIAGNOSES = 4  # in one list; a longer one is of the possible causes


def read_terms(found: Scan, terms: Sequence[Term]) -> list[Reading]:
    """A reading for each term of an utterance. Of terms that overlap, the longest speaks for all."""
    readings: dict[Term, Reading] = {}
    outer: list[Term] = []
    shared: list[Reading] = []
    for term in sorted(terms, key=lambda term: (term.start, -term.end)):
        if not outer or term.start >= outer[-1].end:
            outer.append(term)
            shared.append(Reading.of(term))
        elif term.end > outer[-1].end:
            outer[-1] = outer[-1]._replace(end=term.end)  # 血压高 and 高血脂 in 高血压高血脂
        readings[term] = shared[-1]
    if outer and found.cues:
        _read(found, outer, shared)
    return [readings[term] for term in terms]


def _read(found: Scan, terms: Sequence[Term], readings: Sequence[Reading]) -> None:
    cues = _read_inner_cues(found, terms, readings)
    scopes = Scopes(found, cues, terms, readings)
    for entries in scopes.lists:
        if len(entries.readings) > 1 and (asking := entries.readings[-1].cue(Flag.ASKED)):
            for reading in entries.readings[:-1]:
                reading.add(asking)  # 血压血脂高不高
    starts, sorts = [entries.start for entries in scopes.lists], {reading.sort for reading in readings}
    reaching = [cue for cue in cues if cue.rule.reads in _REACHING and not sorts.isdisjoint(cue.rule.sorts)]
    for cue in sorted(reaching, key=attrgetter("rule.waits")):
        _apply(cue, scopes, bisect_left(starts, cue.start))
    if subjects := [cue for cue in cues if cue.rule.reads == SUBJECT]:
        read_subjects(found, subjects, scopes.lists)


def _read_inner_cues(found: Scan, terms: Sequence[Term], readings: Sequence[Reading]) -> list[Cue]:
    """Apply the cues that start inside a term, and return the others."""
    others, at = [], 0
    for cue in found.cues:
        start, end, rule = cue
        while at < len(terms) and terms[at].end <= start:
            at += 1
        # A cue that starts before a term counts: the 没有 of 没有痰, where 有痰 is the term. And 青霉素过敏
        # and 流感疫苗 end in a term that is a cue as well.
        outside = at == len(terms) or start < terms[at].start
        if outside or rule.kind == "allergy" or (rule.kind == "name" and cue[:2] == terms[at][:2]):
            others.append(cue)
            continue
        if _counts_inside(cue, found.text[start:end], terms[at]):
            readings[at].add(cue)
        if rule.kind == "whether" and at + 1 < len(terms) and terms[at + 1].start < end:
            readings[at + 1].add(cue)  # the second 痛 of 痛不痛
    return others


def _counts_inside(cue: Cue, said: str, term: Term) -> bool:
    """As in 胸口不痛, 头晕不晕 and 监测血压, but not if it is the term's own word, as in 心律不齐."""
    rule, opens = cue.rule, cue.start == term.start
    if cue.end > term.end:
        return rule.kind == "whether" or (
            rule.reads == BACKWARD and rule.kind in ("normal", "abnormal", "manner")
        )
    if rule.reads in ("", REPLY, SUBJECT) or rule.kind == "lesson":
        return False
    own = said in term.words or (said[0] in "没不无" and (opens or said[0] in term.words))  # 鼻子不太通
    return not own or (opens and rule.kind == "advice" and not rule.weak)


def _apply(cue: Cue, scopes: Scopes, following: int) -> None:
    """`following` is the number of the first list after the cue."""
    rule, reads, found = cue.rule, cue.rule.reads, scopes.found
    clause = found.clause_at(cue.start)
    if rule.after and not _completes_a_frame(cue, clause, found):
        return
    later = scopes.lists[following] if following < len(scopes.lists) else None
    earlier = scopes.lists[following - 1] if following else None
    leads = later is not None and later.start <= cue.end
    if (
        rule.kind == "absent"
        and later
        and later.start == cue.end
        and not (earlier and earlier.end >= cue.start - 2)
    ):
        reads = FORWARD  # 既往史：无高血压
    if reads == SEQUEL:
        if earlier and not leads:
            _apply_sequel(cue, clause, scopes, following)
        return
    # Most cues reach nothing, which is quickly seen.
    far = rule.commas or rule.covers == "sentence"
    if reads != BACKWARD and later and (far or leads or later.clause == clause):
        reached = list(scopes.reached(cue, clause, following, forward=True))
        for entries, sure in _corrected(cue, reached, scopes, following) if reached else ():
            for reading in entries.readings:
                reading.add(cue, sure)
    if reads == FORWARD or not earlier:
        return
    if rule.kind in _SUMMING_KINDS and (run := scopes.summed_up(cue, clause, following - 1)):
        for reading in (reading for entries in run for reading in entries.readings):
            reading.add(cue)
    elif far or earlier.end >= cue.start or earlier.clause == clause:
        _apply_backward(cue, clause, scopes, following - 1)


def _completes_a_frame(cue: Cue, clause: int, found: Scan) -> bool:
    """Whether the first half that it needs stands before it: the 没有 of 没有一躺下就咳嗽的情况."""
    rule = cue.rule
    earlier = found.within(found.starts[max(clause - rule.commas, 0)], cue.start)
    kinds = [other.rule.kind for other in earlier if other.rule.kind in rule.after | rule.stops]
    return bool(kinds) and kinds[-1] in rule.after


def _corrected(cue: Cue, reached: list[Reach], scopes: Scopes, following: int) -> list[Reach]:
    """What a cue reaches forward, once the words around its scope have had their say."""
    rule, text = cue.rule, scopes.text
    earlier = scopes.lists[following - 1] if following else None
    if rule.kind == "denial":
        adjoins = earlier and cue.start - earlier.end < 2 and text[earlier.end : cue.start] in "还也倒并"
        return _denied(cue, reached, text, earlier if adjoins else None)
    if rule.kind == "idiom":  # it takes back only a denial that follows it
        return [
            (entries, sure)
            for entries, sure in reached
            if any(
                cue.end - 1 <= c.start < entries.end and Flag.DENIED in c.rule.sets
                for c in entries.readings[0].cues
            )
        ]
    if rule.kind == "whether" and rule.reads == BOTH and not rule.after:  # 还是 between two terms
        return reached if earlier and cue.start - earlier.end < 3 else []
    if rule.kind == "hedge" and rule.weak and reached[0][0].readings[0].flags & Flag.DENIED:
        return []  # a denial has explained this negation
    if rule.kind == "lesson":
        return reached if earlier and _is_subject(earlier, cue, scopes) else []
    if rule.kind == "verdict":
        if earlier and _is_second_choice(cue, earlier, reached[0][0], text):
            for reading in (*earlier.readings, *reached[0][0].readings):
                reading.flags = reading.flags & ~Flag.DIAGNOSED | Flag.ASKED
            return []
        if sum(len(entries.readings) for entries, _ in reached) > _MOST_DIAGNOSES:
            return []
        for effect in scopes.lists[following + len(reached) : following + len(reached) + 1]:
            if _CAUSING.fullmatch(text, reached[-1][0].end, effect.start):
                return [*reached, (effect, False)]  # 考虑早搏引起的心肌病
    return reached


def _is_second_choice(cue: Cue, first: TermList, second: TermList, text: str) -> bool:
    """确诊是胃炎，还是胃溃疡 asks without a mark. 有鼻塞，还是感冒 names unlike things, and does not."""
    alike = first.readings[-1].group == second.readings[0].group != ""
    return alike and cue.start > first.end and bool(_OR_ELSE.fullmatch(text, first.end, second.start))


def _denied(cue: Cue, reached: list[Reach], text: str, just_before: TermList | None) -> list[Reach]:
    last, sure = reached[-1]
    if _ASSERTED.match(text, last.end):
        if len(last.readings) > 1 and text[last.readings[-1].start - 1] not in "、和及与或/":
            return [*reached[:-1], (replace(last, readings=last.readings[:-1]), sure)]  # 不发烧咳嗽很厉害
        if len(reached) > 1 and len(last.readings) == 1:
            return reached[:-1]  # 否认高血压，糖尿病史5年
        if just_before and text[last.end] in "有倒是还做查":
            return [(just_before, True)]  # 胸痛没有胸闷有
    elif just_before and _DENIED.match(text, last.end):
        return [(just_before, True)]  # 胸痛没有胸闷没有
    elif len(reached) > 2 or (
        len(reached) > 1 and (LIST_END.match(text, last.end) or text[cue.start] == "否")
    ):
        return [(entries, reached[0][1]) for entries, _ in reached]  # plainly one list, commas or not
    return reached


def _is_subject(entries: TermList, cue: Cue, scopes: Scopes) -> bool:
    """Whether an illness opens the clause and is what the cue speaks of: 咽炎不会有痰."""
    first = entries.readings[0]
    adjoins = scopes.text[entries.end : cue.start] in ("", "是", "的话")
    return adjoins and first.sort == ILLNESS and Flag.DENIED not in first.flags and scopes.opens(entries)


def _apply_backward(cue: Cue, clause: int, scopes: Scopes, nearest: int) -> None:
    kind, text, later = cue.rule.kind, scopes.text, None
    for entries, sure in scopes.reached(cue, clause, nearest, forward=False):
        if kind == "question" and later and _GIVEN.match(text, entries.end, later.start):
            return  # 咳嗽有痰吗 asks only about the phlegm
        if kind == "topic" and _OWNING.search(text, max(entries.start - 3, 0), entries.start):
            return
        if (kind in STATES or kind == "hedge") and text.endswith(_EXCEPTING, 0, entries.start):
            return
        readings, later = entries.readings, entries
        if (
            kind == "absent"
            and text.endswith("有", 0, entries.start)
            and "都" not in text[entries.end : cue.end]
        ):
            readings = readings[-1:]  # 有胸闷胸痛没有
        for reading in readings:
            reading.add(cue, sure)


def _apply_sequel(cue: Cue, clause: int, scopes: Scopes, following: int) -> None:
    sets, said = cue.rule.sets, scopes.text[cue.start : cue.end]
    near = scopes.lists[max(following - _SEQUEL_CLAUSES, 0) : following]
    if len(near) > 1 and near[-1].clause == clause and near[-1].readings[0].sort not in cue.rule.sorts:
        near = near[:-1]  # 以前没有高血压，体检查出来了
    distance = clause - near[-1].clause
    if distance > (1 if Flag.ANSWERED in sets else _SEQUEL_CLAUSES):
        return
    # 都 and an echo say which terms they mean.
    chooses = "都" in said or not ECHOES.isdisjoint(said) or Flag.DIAGNOSED in sets
    for entries in near if chooses else near[-1:]:
        for reading in entries.readings:
            if reading.is_echoed_by(said) and not (Flag.RESOLVED in sets and reading.flags & _NOT_HAD):
                reading.add(cue, distance < _SEQUEL_CLAUSES)
