"""What makes sense only when it is restated: how long, how hot, and the bare answer to a question."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from mieds.notes.drafts import Span
from mieds.notes.faithful.claims import Mention, Stance, stance_of
from mieds.notes.faithful.phrasebook import DURATION, ONSET, TREATED
from mieds.notes.faithful.quoting import Clause, quoted
from mieds.schemas.dialogue import DOCTOR, PATIENT
from mieds.text import quantities
from mieds.text.clauses import is_chinese
from mieds.text.cues import Flag, scan
from mieds.text.mentions import Transcript
from mieds.text.quantities import HOW_LONG, bare_duration, times_of
from mieds.text.stance import Reading, Term, read_reply, read_terms

_VAGUE_HOW_LONG = re.compile(
    r"(?:请问|宝宝|宝贝|孩子|这[种个样些次]?|上述|以上|情况|症状|现象|出现|持续|已经|大[概约]|一共|总共|具体|时间|生?病|[有的])*"
    r"(?:几天|多久|多长时间|多少天)(?:时间)?[了啦呢啊呀]*"
)
_ABOUT = re.compile(r"^(?:今天|得|断断续续|连续|最?近|这|是|才|好像|应该|大约)+")
_LATELY = re.compile(
    rf"(?:最?近这?|这)({quantities.DURATION.pattern})来?(?:宝宝|孩子|开始|一直|总是?|老是?|有[点些]|[,，又])*$"
)
_HOW_IS = re.compile(
    r"(?:请问|宝宝|宝贝|孩子|[现目][在前]|最近|平时|[那的])*((?:(?:精神|食欲|吃奶|吃饭|睡眠|大?小便|大便|胃口)(?:状态|情况)?[、和]?)+)"
    r"[都还]*(?:怎么?样|如何|好不好|(?:好|正常|可以)[吗么不吧])[呢啊呀]?"
)
_OF_AGE = re.compile("宝宝|孩子|出生|现在")  # a length of time after these, or in months, may be a baby's age
_HOW_MANY_DAYS_OLD = re.compile("(?:宝宝|宝贝|孩子)(?:现在|已经|有)*(?:几|多少)天")
_NOT_SINCE = re.compile(
    rf"{TREATED.pattern}|生后|出生|第几|(?:{HOW_LONG.pattern})(?:[前后]|的时候|出现|开始|[一拉大])"
)
_OF_SOMETHING_ELSE = re.compile(rf"{TREATED.pattern}|上次|距离")
_HOW_OLD = re.compile(r"多大|几岁|几个月|年龄")
_TEMPERATURE = re.compile(
    r"(?<![\d.])(?<!不到)(?<![低高]于)(?<![\d度℃][~到至-])"
    r"(3[5-9]|4[01])(?:\.(\d)[度℃]?|度(\d)(?![\d天次个小])|度|℃)多?(?![\d度℃天周斤克~到至以kcm-]|\.\d|不到)"
)
_SPEAKS_OF_FEVER = re.compile(r"体温|温度|[烧热度℃量]")
# The opening of an English question, and what takes its place if the answer is no.
_DENIALS = {
    r"(?:(?:do|did) you have|have you (?:ever )?(?:had|noticed)|is there|are there) (?:any |a |an )?": "no ",
    r"any ": "no ",
    r"do you ": "does not ",
    r"are you ": "not ",
    r"have you ever ": "has never ",
}


class Time(NamedTuple):
    text: str
    evidence: tuple[Span, ...]


Exchange = tuple[list[Clause], Sequence[Clause]]


def read_exchanges(clauses: Sequence[Sequence[Clause]]) -> Iterator[Exchange]:
    """The questions of each of the doctor's utterances, with the patient's reply."""
    for turn, reply in pairwise(clauses):
        questions = [clause for clause in turn if clause.asked and clause.speaker == DOCTOR]
        if questions and reply and reply[0].speaker == PATIENT:
            yield questions, reply


def find_times(
    clauses: Sequence[Sequence[Clause]], exchanges: Sequence[Exchange], mentions: Sequence[Mention]
) -> defaultdict[str, dict[str, Time]]:
    """Per concept, the first time given for each slot. A time is tied to a term only by the words."""
    times: defaultdict[str, dict[str, Time]] = defaultdict(dict)
    following = {a.span: b for turn in clauses for a, b in pairwise(turn)}
    complaints = [mention for mention in mentions if mention.is_complaint and not mention.answer]
    for mention in complaints:
        clause, own = mention.clause, times[mention.concept]
        for text, is_onset in times_of(clause.text, mention.start, mention.end):
            if "小时" not in text or mention.concept == "发热":  # a cough of an hour is one bout
                own.setdefault(ONSET if is_onset else DURATION, Time(text, (clause.span,)))
        if lately := _LATELY.search(clause.text, max(mention.start - 16, 0), mention.start):
            own.setdefault(DURATION, Time(lately[1], (clause.span,)))
        after = following.get(clause.span)
        after = following.get(after.span) if after and after.asked else after
        if after and after.text.endswith("了") and not TREATED.search(clause.text, mention.end):
            duration = bare_duration(after.text.removeprefix("连续"))
            if duration and "月" not in duration and not _OF_AGE.search(clause.text, mention.end):
                own.setdefault(DURATION, Time(duration, (clause.span, after.span)))
    for questions, reply in exchanges:
        asking = [q for q in questions if HOW_LONG.search(q.text) and not _NOT_SINCE.search(q.text)]
        answers = [
            (duration, clause)
            for clause in reply[:3]
            if (duration := bare_duration(_ABOUT.sub("", clause.text)))
        ]
        ambiguous = any(_HOW_OLD.search(question.text) for question in questions)
        if len(asking) == len(answers) == 1 and not (ambiguous and "月" in answers[0][0]):
            (question,), ((duration, answer),) = asking, answers
            # "How long has it been?" is about the complaint with which the patient came.
            vague = (
                not any(_OF_SOMETHING_ELSE.search(q.text) for q in questions if q.span < question.span)
                and _VAGUE_HOW_LONG.fullmatch(question.text)
                and not _HOW_MANY_DAYS_OLD.search(question.text)
            )
            for mention in complaints[:1] if vague else [m for m in mentions if m.clause is question]:
                times[mention.concept].setdefault(DURATION, Time(duration, (question.span, answer.span)))
    return times


def restatements(
    own: Sequence[Clause], exchanges: Sequence[Exchange], transcript: Transcript
) -> Iterator[tuple[str, tuple[Clause, ...]]]:
    """Each with the clauses that it rests on. `own` are those in which the patient speaks of themselves."""
    yield from _highest_temperature(own, transcript)
    yield from _denied_questions(exchanges, transcript)
    yield from _general_state(exchanges)


def _highest_temperature(
    clauses: Sequence[Clause], transcript: Transcript
) -> Iterator[tuple[str, tuple[Clause, ...]]]:
    """A thermometer's reading makes sense only when it is restated."""
    readings = []
    for clause in clauses:
        if not clause.conditional and _SPEAKS_OF_FEVER.search(clause.text):
            turn, offset, _ = clause.span
            for match in _TEMPERATURE.finditer(clause.text):
                term = Term(offset + match.start(), offset + match.end(), match[0])
                if stance_of(read_terms(transcript.scan(turn), [term])[0], PATIENT) == Stance.STATED:
                    readings.append((float(f"{match[1]}.{match[2] or match[3] or 0}"), match[0], clause))
    if readings:
        _, text, clause = max(readings, key=lambda reading: reading[0])
        highest = "最高" in clause.text or len({reading[0] for reading in readings}) > 1
        yield f"体温{'最高' * highest}{text}", (clause,)


def _general_state(exchanges: Sequence[Exchange]) -> Iterator[tuple[str, tuple[Clause, ...]]]:
    """So does 还可以, after 精神怎么样."""
    for questions, (reply, *_) in exchanges:
        if len(questions) == 1 and len(reply.text) <= 5 and (asked := _HOW_IS.fullmatch(questions[0].text)):
            answer = reply.text.removeprefix("都").rstrip("的啊呀吧")
            found = scan(answer)
            if any(cue.rule.kind == "normal" and cue.end - cue.start == len(answer) for cue in found.cues):
                yield asked[1] + answer, (questions[0], reply)


def _denied_questions(
    exchanges: Sequence[Exchange], transcript: Transcript
) -> Iterator[tuple[str, tuple[Clause, ...]]]:
    """So does a bare no to an English question."""
    for questions, reply in exchanges:
        if len(questions) > 1 or is_chinese(questions[0].text) or questions[0].cued.denies:
            continue
        question = quoted(questions[0])
        answer = read_reply(Reading(Flag.ASKED), transcript.scan(reply[0].span.utterance), ())
        if (
            answer
            and Flag.DENIED in answer.flags
            and not any("turnabout" in clause.cued.kinds for clause in reply)
        ):
            for opening, denial in _DENIALS.items():
                if match := re.match(opening, question, re.IGNORECASE):
                    yield denial + question[match.end() :], (questions[0], reply[0])
                    break
