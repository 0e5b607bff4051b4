"""What makes sense only when it is restated: how long, how hot, and the bare answer to a question."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from mieds.notes.drafts import Span
from mieds.notes.faithful import english
from mieds.notes.faithful.claims import Mention, Role, Stance, stance_of
from mieds.notes.faithful.phrasebook import BROADER, DURATION, ONSET, TREATED, Kind
from mieds.notes.faithful.quoting import Clause
from mieds.schemas.dialogue import DOCTOR, PATIENT
from mieds.text import quantities
from mieds.text.clauses import is_chinese
from mieds.text.cues import Flag, scan
from mieds.text.mentions import Transcript
from mieds.text.quantities import (
    HOW_LONG,
    Number,
    bare_duration,
    find_numbers,
    temperatures,
    time_since,
    times_of,
)
from mieds.text.reading import read_terms
from mieds.text.replies import read_reply
from mieds.text.stance import Reading, Term
from mieds.text.terms import fold

NONE_YET = "暂无"  # of tests
_VAGUE_HOW_LONG = re.compile(
    r"(?:请问|宝宝|宝贝|孩子|目前|像?这一?[种个样些次]?|发病|上述|以上|情况|症状|现象|出现|持续|已经|大[概约]|一共|总共|具体|时间|生?病|[有的])*"
    r"(?:几天|多久|多长时间|多少天)(?:时间)?[了啦呢啊呀]*"
)
_FOR_SO_LONG = re.compile(
    r"(?:今天|已经|断断续续|[连持]续|[最将]?近|好像|应该|大[约概]|差不多|[这是才得有快就都也])*"
    rf"({quantities.DURATION.pattern})(?:左右|的?时间|的样子)?(?:了|[吧啊的]?$)"
)
_SINCE = re.compile(rf"[就是从]*({quantities.ONSET.pattern})(?:.{{0,4}}点.{{0,2}})?[才刚]*(?:开始|发现)的?$")
_SINCE_WHEN = re.compile("从?什么时候(?:开始|出现)")
_AGAIN_OR_WORSE = re.compile("[又再还也]|厉害|严重|加重")
_LATELY = re.compile(
    rf"(?:最?近这?|这)({quantities.DURATION.pattern})来?(?:宝宝|孩子|开始|一直|总是?|老是?|有[点些]|[,，])*$"
)
_CHANGED = re.compile("[的得]?(?:[少好轻多]|减轻|加重|更|特别|厉害|严重|频繁)")
_HOW_IS = re.compile(
    r"(?:请问|宝宝|宝贝|孩子|[现目][在前]|最近|平时|[那的])*((?:(?:精神|食欲|吃奶|吃饭|睡眠|大?小便|大便|胃口)(?:状态|情况)?[、和]?)+)"
    r"[都还]*(?:怎么?样|如何|好不好|(?:好|正常|可以)[吗么不吧])[呢啊呀]?"
)
_OF_TESTS = re.compile("检查|化验|查过|听诊|医院|医生")
_EXAMINED = (
    r"(?:[去到在]过?医院|[让找]医生|就医)?(?:给?(?:宝宝|宝贝|孩子))?"
    r"(?:(?:做|进行)[过了]?(?:什么|哪些|啥|相关|任何)?的?(?:检查|化验)|(?:检查|化验|就诊)看?过?|看过?医生|(?<=医院)(?:看过?)?)"
)
_ANY_TESTS = re.compile(
    rf"(?:请问|[给带]?(?:宝宝|宝贝|孩子)|[现目][在前]|这次|期间|有没有?|[那有都])*+{_EXAMINED}[了吗么呢没有啊]*"
)
_NO_TESTS = re.compile(
    rf"(?=.*[医诊做])(?:宝宝|孩子|[现目][在前]|暂时|[还也都])*没有?(?:带[他她]?)?{_EXAMINED}[呢啊]?"
)
_OF_AGE = re.compile("宝宝|孩子|出生|现在")  # a length of time after these, or in months, may be a baby's age
_LASTING = re.compile("[持连]续")
_HOW_MANY_DAYS_OLD = re.compile("(?:宝宝|宝贝|孩子)(?:现在|已经|有)*(?:几|多少)天")
_NOT_SINCE = re.compile(
    rf"{TREATED.pattern}|生后|出生|第几|上次|距离|间隔|(?:{HOW_LONG.pattern})(?:[前后又再就才能会]|有.|的时候|出现|开始|[一拉大])"
)
_HOW_OLD = re.compile(r"多大|几岁|几个月|年龄")
_BARE_DEGREES = re.compile("^(?:3[89]|4[01])(?=多|左右|$)")  # a reply that may well be a temperature
_SPEAKS_OF_FEVER = re.compile(r"体温|温度|[烧热度℃°]")


class Time(NamedTuple):
    text: str
    evidence: tuple[Span, ...]


class Exchange(NamedTuple):
    """One of the doctor's utterances, the questions in it, and the patient's reply."""

    turn: Sequence[Clause]
    questions: list[Clause]
    reply: Sequence[Clause]


class Restatement(NamedTuple):
    text: str
    sources: tuple[Clause, ...]
    kind: Kind = Kind.SYMPTOM


def read_exchanges(clauses: Sequence[Sequence[Clause]]) -> Iterator[Exchange]:
    for turn, reply in pairwise(clauses):
        questions = [clause for clause in turn if clause.asked and clause.speaker == DOCTOR]
        if questions and reply and reply[0].speaker == PATIENT:
            yield Exchange(turn, questions, reply)


def _how_long(exchange: Exchange) -> tuple[Clause, Clause, str] | None:
    """The one question of how long, the one clause that answers it, and the length of time or the onset."""
    turn, questions, reply = exchange
    asking = [q for q in questions if HOW_LONG.search(q.text) or _SINCE_WHEN.search(q.text)]
    if (
        len(asking) != 1
        or asking[0].past
        or any(_NOT_SINCE.search(c.text) for c in turn if c.sentence == asking[0].sentence)
    ):
        return None
    echo = "".join(set(asking[0].text) & set("咳嗽发烧拉吐")) + "了"  # 咳了三天, to a question about a cough
    answers = [(c, duration) for c in reply[:3] if (duration := _for_so_long(c.text.lstrip(echo)))]
    answers = answers or [(c, since[1]) for c in reply[:3] if (since := _SINCE.match(c.text))]
    if len(answers) != 1 or ("月" in answers[0][1] and any(_HOW_OLD.search(q.text) for q in questions)):
        return None
    return asking[0], *answers[0]


def _for_so_long(answer: str) -> str | None:
    return match[1] if (match := _FOR_SO_LONG.match(answer.replace("第", ""))) else bare_duration(answer)


def presupposed(exchanges: Sequence[Exchange], mentions: Sequence[Mention]) -> Iterator[Mention]:
    """Whoever answers 腹泻几天了 with 五天 has diarrhoea."""
    for question, answer, _ in filter(None, map(_how_long, exchanges)):
        named = [m for m in mentions if m.clause is question and not m.nested]
        plain = len(named) == 1 and not (question.cued.denies or named[0].someone_elses)
        if plain and named[0].kind is Kind.SYMPTOM:
            yield replace(named[0], speaker=PATIENT, stance=Stance.STATED, role=Role.HAS, answer=answer)


def find_times(
    clauses: Sequence[Sequence[Clause]], exchanges: Sequence[Exchange], mentions: Sequence[Mention]
) -> defaultdict[str, dict[str, Time]]:
    """Per concept, a time for each slot, if all that the words tie to it agree."""
    found: defaultdict[tuple[str, str], list[Time]] = defaultdict(list)
    complaints = [mention for mention in mentions if mention.is_complaint and not mention.answer]
    for question, answer, duration in filter(None, map(_how_long, exchanges)):
        sentence = question.span.utterance, question.sentence
        named = [m for m in mentions if (m.clause.span.utterance, m.clause.sentence) == sentence]
        if _VAGUE_HOW_LONG.fullmatch(question.text) and not _HOW_MANY_DAYS_OLD.search(question.text):
            # "How long has it been?" is about the complaint with which the patient came.
            meant = [m for m in complaints[:1] if m.clause.span < question.span and not named]
        else:
            meant = [m for m in named if m.clause is question]
            # 头晕乏力多久了？头晕一周
            meant = [m for m in meant if m.term[0] in answer.text] or meant
        for mention in meant:
            slot = ONSET if quantities.ONSET.match(duration) else DURATION
            found[mention.concept, slot].append(Time(duration, (question.span, answer.span)))
    first_told = {m.concept: m for m in reversed(mentions) if m.speaker == PATIENT and not m.answer}
    for mention in complaints:
        clause, concepts = mention.clause, {mention.concept, BROADER.get(mention.concept, mention.concept)}
        alike = [(m.start, m.end) for m in complaints if m.clause is clause]
        # Once it has been told of, 昨晚发烧 is one more bout.
        new = all(first_told.get(concept, mention).clause.span >= clause.span for concept in concepts)
        begins = "开始" in clause.text or (clause.opening and new)
        for slot, time in _own_times(mention, clause.later(clauses), alike):
            if slot == DURATION or (begins and not _AGAIN_OR_WORSE.search(clause.text, 0, mention.end + 3)):
                for concept in concepts:
                    found[concept, slot].append(time)
    times: defaultdict[str, dict[str, Time]] = defaultdict(dict)
    for (concept, slot), (first, *others) in found.items():
        numbers = list(find_numbers(first.text))
        if all(
            o.text == first.text
            or (slot == ONSET and o.text[0] == first.text[0])
            or any(map(Number.agrees_with, numbers, find_numbers(o.text)))
            for o in others
        ):
            times[concept][slot] = first
    for concept, slots in times.items():
        if (concept, DURATION) not in found and (since := time_since(slots[ONSET].text)):
            slots[DURATION] = slots[ONSET]._replace(text=since)
    return times


def _own_times(
    mention: Mention, later: Sequence[Clause], alike: Sequence[tuple[int, int]]
) -> Iterator[tuple[str, Time]]:
    clause = mention.clause
    for text, is_onset in times_of(clause.text, mention.start, mention.end, alike):
        bout = "小时" in text and mention.concept != "发热"  # a cough of an hour
        age = "月" in text and f"{text}了" not in clause.text  # 发烧七个半月男孩
        if not (bout or age):
            yield ONSET if is_onset else DURATION, Time(text, (clause.span,))
    lately = _LATELY.search(clause.text, max(mention.start - 16, 0), mention.start)
    if lately and not _CHANGED.match(clause.text, mention.end):
        yield DURATION, Time(lately[1], (clause.span,))
    after = next((c for c in later[:2] if not c.asked), None)
    # Later than the opening, a bare length of time may answer another question.
    if (
        clause.opening
        and after
        and after.text.endswith("了")
        and not TREATED.search(clause.text, mention.end)
    ):
        duration = _for_so_long(after.text)
        age = "月" in (duration or "") and not _LASTING.search(after.text)
        if duration and not (age or _OF_AGE.search(clause.text, mention.end)):
            yield DURATION, Time(duration, (clause.span, after.span))


def restatements(
    own: Sequence[Clause], exchanges: Sequence[Exchange], transcript: Transcript
) -> Iterator[Restatement]:
    """`own` are the clauses in which the patient speaks of themselves."""
    yield from _no_tests(own)
    yield from _highest_temperature(own, transcript)
    yield from _bare_answers(exchanges, transcript)


def _no_tests(clauses: Sequence[Clause]) -> Iterator[Restatement]:
    """The patient's own 还没去医院."""
    for clause in clauses:
        if not (clause.asked or clause.conditional or clause.past) and _NO_TESTS.fullmatch(clause.text):
            yield Restatement(NONE_YET, (clause,), Kind.TEST)


def _highest_temperature(clauses: Sequence[Clause], transcript: Transcript) -> Iterator[Restatement]:
    readings = [
        (degrees, clause, start, end)
        for clause in clauses
        for degrees, start, end in temperatures(fold(clause.text))
    ]
    for degrees, clause, start, end in sorted(readings, key=lambda reading: -reading[0]):
        turn, offset, _ = clause.span
        of_fever = _SPEAKS_OF_FEVER.search(transcript.text_before(turn) + transcript.texts[turn])
        (meant,) = read_terms(
            transcript.scan(turn), [Term(offset + start, offset + end, clause.text[start:end])]
        )
        if (
            of_fever
            and not (clause.conditional or clause.past)
            and stance_of(meant, PATIENT) is Stance.STATED
        ):
            known = {reading[0] for reading in readings}
            bare = (int(number) for c in clauses for number in _BARE_DEGREES.findall(c.text))
            highest = degrees == max([*known, *bare]) and (len(known) > 1 or "最高" in clause.text)
            yield Restatement(f"体温{'最高' * highest}{clause.text[start:end]}", (clause,))
            return


def _bare_answers(exchanges: Sequence[Exchange], transcript: Transcript) -> Iterator[Restatement]:
    """What 还可以 or "no" says, after a lone question."""
    for _, (question, *others), reply in exchanges:
        sources = question, reply[0]
        if question.past:
            continue
        if _ANY_TESTS.fullmatch(question.text) and all(_OF_TESTS.search(other.text) for other in others):
            if _is_plain_no(reply, transcript):
                yield Restatement(NONE_YET, sources, Kind.TEST)
        elif others or question.cued.denies:
            continue
        elif not is_chinese(question.text):
            if (denial := english.denial(question)) and _is_plain_no(reply, transcript):
                yield Restatement(denial, sources)
        elif asked := _HOW_IS.fullmatch(question.text):
            answer = reply[0].text.removeprefix("都").rstrip("的啊呀吧")
            if any(c.rule.kind == "normal" and c.end - c.start == len(answer) for c in scan(answer).cues):
                yield Restatement(asked[1] + answer, sources)


def _is_plain_no(reply: Sequence[Clause], transcript: Transcript) -> bool:
    answer = read_reply(Reading(Flag.ASKED), transcript.scan(reply[0].span.utterance), ())
    return bool(answer and Flag.DENIED in answer.flags) and not any(
        "turnabout" in c.cued.kinds for c in reply
    )
