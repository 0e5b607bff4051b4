"""Everything that a note may say about a dialogue, each with the words that support it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from mieds.notes.drafts import Span, in_chinese
from mieds.notes.faithful.claims import Mention, Role, Stance, names_another, read_mentions, stance_of
from mieds.notes.faithful.phrasebook import DURATION, ENDS_AS_DRUG, ONSET, TREATED, Kind, Phrasebook
from mieds.notes.faithful.quoting import Clause, addressed_as, in_third_person, quoted, stands_alone
from mieds.notes.routes import Route
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue
from mieds.text import quantities
from mieds.text.clauses import is_chinese
from mieds.text.cues import Flag, scan
from mieds.text.mentions import Transcript
from mieds.text.quantities import HOW_LONG, bare_duration, times_of
from mieds.text.stance import Reading, Term, read_reply, read_terms

_LONGEST_QUOTE = 200
_SHORTEST_QUOTE_WITHOUT_TERM = 5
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
_STILL = re.compile("现在|今天|目前|已经|了$")
_OF_SOMETHING_ELSE = re.compile(rf"{TREATED.pattern}|上次|距离")
_HOW_OLD = re.compile(r"多大|几岁|几个月|年龄")
# Where the doctor says this, "I" may be a relative.
_ABOUT_A_THIRD = re.compile(r"\b(?:s?he|his|her|him|your (?:son|daughter|child|baby))\b", re.IGNORECASE)
_READ_BACK = re.compile(r"\b(?:you|s?he|patient)(?: (?:ha[sdv]e?|are|is|was|were)|['’](?:re|ve|s))\b", re.I)
# English with a subject, and with no "it" whose meaning would be left behind.
_WHOLE_SENTENCE = re.compile(
    r"(?!.*\bit\b)(?:\w+,? ){0,2}(?:i|my|he|she|his|her|we|you|your|the|there|they)\b.*", re.IGNORECASE
)
_TEMPERATURE = re.compile(
    r"(?<![\d.])(?<![\d度℃][~到至-])"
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


class Fact(NamedTuple):
    """A term of which one speaker makes one claim or, with no mentions, a quoted or restated clause."""

    text: str
    speaker: str
    stance: Stance
    role: Role
    clause: Clause  # where it first comes up
    evidence: tuple[Span, ...]
    concepts: frozenset[str]
    kind: Kind = Kind.OTHER
    mentions: Sequence[Mention] = ()
    times: Mapping[str, Time] = {}  # by the slot that each can fill
    retraction: Clause | None = None  # where the speaker later denies it
    route: Route | None = None
    agreed: bool = False  # a symptom; or an illness that the patient names, and not only as their own idea


class Case(NamedTuple):
    dialogue: Dialogue
    facts: list[Fact]
    about_child: bool


def read_case(dialogue: Dialogue, book: Phrasebook) -> Case:
    transcript = Transcript.whole(dialogue)
    clauses, mentions, subject = read_mentions(transcript, book)
    inside: defaultdict[Span, list[Mention]] = defaultdict(list)
    by_concept: defaultdict[str, list[Mention]] = defaultdict(list)
    for mention in mentions:
        inside[mention.clause.span].append(mention)
        by_concept[mention.concept].append(mention)
    exchanges = list(_exchanges(clauses))
    times = _find_times(clauses, exchanges, mentions)
    facts = [f for concept, named in by_concept.items() for f in _term_facts(named, times[concept], book)]
    own = [c for turn in clauses for c in turn if c.speaker == PATIENT and not names_another(c, subject)]
    for text, sources in (
        *_highest_temperature(own, transcript),
        *_denied_questions(exchanges, transcript),
        *_general_state(exchanges),
    ):
        concepts = frozenset(mention.concept for mention in inside[sources[0].span] if len(sources) > 1)
        spans = tuple(clause.span for clause in sources)
        facts.append(Fact(text, PATIENT, Stance.STATED, Role.HAS, sources[0], spans, concepts, Kind.SYMPTOM))
    chinese = in_chinese(dialogue)
    accompanied = chinese or any(_ABOUT_A_THIRD.search(t) for who, t in dialogue.utterances if who == DOCTOR)
    sex = "" if accompanied else addressed_as(" ".join(t for who, t in dialogue.utterances if who == DOCTOR))
    for clause in chain.from_iterable(clauses):
        named = inside.get(clause.span, ())
        least = 3 if named else _SHORTEST_QUOTE_WITHOUT_TERM
        if not (least <= len(clause.text) <= _LONGEST_QUOTE and stands_alone(clause)):
            continue
        if not clause.cued.denies and any(m.ruled_out or m.stance is Stance.DENIED for m in named):
            continue  # its denial stands in another clause
        if chinese and clause.speaker == PATIENT and not _is_own_account(clause, named, subject):
            continue
        if not (chinese or named or _WHOLE_SENTENCE.fullmatch(clause.text)):
            continue
        text = quoted(clause) if accompanied else in_third_person(quoted(clause), clause.speaker, sex)
        if (len(text) if chinese else 2 * len(text.split())) >= least:
            concepts, role = (
                frozenset([mention.concept for mention in named]),
                _role_of_quote(clause, text, named),
            )
            if role is Role.REMARK and chinese and not _is_advice_without_cue(clause, named):
                continue
            kinds = (m.kind for m in named if m.stance is Stance.STATED and m.role in (Role.HAS, Role.DONE))
            kind = max((k for k in kinds if k in (Kind.SYMPTOM, Kind.TEST)), default=Kind.OTHER)
            if named and named[0].kind is Kind.TREATMENT and named[0].start < 3:
                kind = Kind.TREATMENT
            facts.append(
                Fact(text, clause.speaker, Stance.STATED, role, clause, (clause.span,), concepts, kind)
            )
    return Case(dialogue, facts, subject == "child")


def _is_own_account(clause: Clause, named: Sequence[Mention], subject: str) -> bool:
    """Whether a patient's clause tells what happened, and to the patient."""
    if clause.conditional or clause.cued.unreal or names_another(clause, subject):
        return False
    if subject != "self" and quoted(clause).startswith("我"):
        return False
    if not named and len(quantities.DURATION.sub("", quoted(clause))) < _SHORTEST_QUOTE_WITHOUT_TERM - 1:
        return False  # only an age, or how long something unnamed has lasted
    if ENDS_AS_DRUG.search(clause.text) and not (named or "in-use" in clause.cued.kinds):
        return False
    # A name on its own may be a drug at home or an illness that is feared.
    unclear = [
        m
        for m in named
        if m.stance is Stance.UNCLEAR and not m.over and (m.kind is not Kind.OTHER or m.someone_elses)
    ]
    return not unclear or (clause.cued.denies and not any(mention.someone_elses for mention in unclear))


def _is_advice_without_cue(clause: Clause, named: Sequence[Mention]) -> bool:
    """A doctor's 多晒太阳 is advice. A drug's bare name may only repeat what the patient takes."""
    if "explanation" in clause.cued.kinds or any(m.kind in (Kind.SYMPTOM, Kind.DISEASE) for m in named):
        return False
    return clause.after_advice or all(mention.kind is Kind.OTHER for mention in named)


def _role_of_quote(clause: Clause, text: str, named: Sequence[Mention]) -> Role:
    if clause.speaker == PATIENT or _READ_BACK.search(clause.text):
        return Role.HAS
    if "explanation" in clause.cued.kinds and not clause.cued.kinds & {"order", "needless"}:
        return Role.REMARK
    roles = {mention.role for mention in named if mention.stance is not Stance.UNCLEAR}
    if clause.cued.advises or Role.ADVICE in roles:
        return Role.ADVICE
    return Role.VERDICT if Role.VERDICT in roles else Role.DONE if Role.DONE in roles else Role.REMARK


def _term_facts(named: Sequence[Mention], times: Mapping[str, Time], book: Phrasebook) -> Iterator[Fact]:
    """A fact for each claim that a speaker makes of one concept, unless it is overturned."""
    claims: dict[tuple[str, Stance, Role], list[Mention]] = {}
    for mention in named:
        if mention.stance is not Stance.UNCLEAR:
            claims.setdefault((mention.speaker, mention.stance, mention.role), []).append(mention)
    own = [m for m in named if m.speaker == PATIENT and m.stance <= Stance.DENIED]
    last = max(own, key=lambda mention: (mention.answer or mention.clause).span, default=None)
    denial = last if last and last.stance is Stance.DENIED else None
    stated = any(mention.stance is Stance.STATED for mention in own)
    for (speaker, stance, role), same in claims.items():
        if (stance is Stance.DENIED and stated) or (role is Role.VERDICT and denial and not stated):
            continue
        # "Such infections show as fever" diagnoses nobody.
        unconfirmed = role is Role.VERDICT and same[0].kind is Kind.SYMPTOM and not (stance or stated)
        if unconfirmed and not any("particular" in m.clause.cued.kinds or m.is_most_of_clause for m in same):
            continue
        if speaker == DOCTOR and any(m.ruled_out and m.clause.span > same[-1].clause.span for m in named):
            continue
        if stance is Stance.CONDITIONAL and (speaker, Stance.STATED, role) in claims:
            continue
        # Of the dialogue's own words for it, the one that notes prefer. One character is too few.
        first = max(same, key=lambda m: (len(m.term) > 1, book.terms[m.term], m.route is Route.ORAL))
        text = first.clause.text[first.start : first.end] if len(first.term) > 1 else first.concept
        evidence = tuple(sorted({c.span for c in (first.clause, first.answer) if c} | {*first.context}))
        dated = times if first.is_complaint else {}
        taken_back = denial and role is Role.HAS and stance is Stance.STATED and not denial.answer
        retraction = denial.clause if denial and taken_back and _takes_back(denial.clause) else None
        if denial and taken_back and not retraction and denial.clause.span[0] == same[-1].clause.span[0]:
            continue  # said and unsaid in one breath
        concepts, text = frozenset([first.concept]), book.renamed.get(text, text)
        agreed = first.kind is Kind.SYMPTOM or (first.kind is Kind.DISEASE and _is_agreed(same, named))
        if (
            first.kind is Kind.DISEASE
            and first.is_complaint
            and not (agreed or first.answer or first.lasting or not is_chinese(text))
        ):
            continue
        details = first.kind, same, dated, retraction, first.route, agreed
        yield Fact(text, speaker, stance, role, same[0].clause, evidence, concepts, *details)


def _takes_back(clause: Clause) -> bool:
    now = not (clause.cued.past or "occasion" in clause.cued.kinds or "前" in clause.text)
    return now and stands_alone(clause) and bool(_STILL.search(clause.text) or not is_chinese(clause.text))


def _is_agreed(own: Sequence[Mention], named: Sequence[Mention]) -> bool:
    doctors = [m for m in named if m.speaker == DOCTOR and not m.someone_elses]
    taken_up = any(not m.clause.cued.unreal and not m.clause.conditional for m in doctors)
    return not any(m.ruled_out for m in doctors) and (taken_up or any(m.diagnosed for m in own))


_Exchange = tuple[list[Clause], Sequence[Clause]]


def _exchanges(clauses: Sequence[Sequence[Clause]]) -> Iterator[_Exchange]:
    """The questions of each of the doctor's utterances, with the patient's reply."""
    for turn, reply in pairwise(clauses):
        questions = [clause for clause in turn if clause.asked and clause.speaker == DOCTOR]
        if questions and reply and reply[0].speaker == PATIENT:
            yield questions, reply


def _find_times(
    clauses: Sequence[Sequence[Clause]], exchanges: Sequence[_Exchange], mentions: Sequence[Mention]
) -> defaultdict[str, dict[str, Time]]:
    """Per concept, the first time given for each slot. A time is tied to a term only by the words."""
    times: defaultdict[str, dict[str, Time]] = defaultdict(dict)
    following = {a.span: b for turn in clauses for a, b in pairwise(turn)}
    complaints = [mention for mention in mentions if mention.is_complaint and not mention.answer]
    for mention in complaints:
        clause, own = mention.clause, times[mention.concept]
        for text, is_onset in times_of(clause.text, mention.start, mention.end):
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


def _general_state(exchanges: Sequence[_Exchange]) -> Iterator[tuple[str, tuple[Clause, ...]]]:
    """So does 还可以, after 精神怎么样."""
    for questions, (reply, *_) in exchanges:
        if len(questions) == 1 and len(reply.text) <= 5 and (asked := _HOW_IS.fullmatch(questions[0].text)):
            answer = reply.text.removeprefix("都").rstrip("的啊呀吧")
            found = scan(answer)
            if any(cue.rule.kind == "normal" and cue.end - cue.start == len(answer) for cue in found.cues):
                yield asked[1] + answer, (questions[0], reply)


def _denied_questions(
    exchanges: Sequence[_Exchange], transcript: Transcript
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
