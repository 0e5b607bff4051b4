"""Findings as people want them: whose each is, whether it is present, past or over, and what was said of it.

Labels follow the annotation scheme, in which a fever that has come down is absent, and a relative's illness
or a textbook's is merely unknown. The reader's flags tell these apart.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue, Finding, Label, Mention
from mieds.schemas.ontology import Ontology, Role
from mieds.text.amounts import Amount, Amounts
from mieds.text.cues import DRUG, Flag
from mieds.text.mentions import Said, read_matches
from mieds.text.stance import Reading, sort_of
from mieds.text.statuses import Statuses, category_kind
from mieds.text.terms import Match, Phrase, fold
from mieds.text.transcript import Transcript
from mieds.text.words import grammar

PRESENT, PAST, OVER = "present", "past", "over"
GENERAL_TALK, SUPPOSED, IN_PASSING = "general talk", "only supposed or asked about", "named in passing"
ALSO_DENIED, TENTATIVE = "also denied", "tentative"

_POSITIVE = (Role.PATIENT_POSITIVE, Role.DOCTOR_POSITIVE)
_PATIENTS = (Role.PATIENT_POSITIVE, Role.PATIENT_NEGATIVE)
_NOW = grammar("<no-longer>|了$|^[没不].{0,2}了")
_CORRECTION = re.compile("[说打写记]错")
_TEST = re.compile("检查|检验|化验|体征|test", re.IGNORECASE)
_LIST = 3  # so many illnesses in a doctor's list are the possible causes, not a diagnosis
_LIST_GAP = 5  # characters between two of its entries
_BRIEF_QUESTION = 6  # characters: 现在呢
_AROUND = 40  # characters of a quotation on either side of its term


@dataclass(frozen=True, slots=True)
class Entry:
    """What a dialogue says of one item, for one person, from the patient's side or the doctor's."""

    category: str
    item: str
    status: str
    whose: str = PATIENT  # or a `who` of cues.yaml, where self is the one who writes for the patient
    time: str = ""  # present, past or over; empty unless it is affirmed
    duration: str = ""
    amount: str = ""  # a dose or a value
    probability: float | None = None
    words: str = ""  # that named it
    speaker: str = ""
    quotation: str = ""  # further lines give the duration, the amount or the end
    reply: str = ""  # if the quotation is a question
    utterance: int = 0
    remark: str = ""


class _Statement(NamedTuple):
    mention: Mention
    said: Said
    status: str
    role: Role | None
    whose: str
    time: str


class _Account(NamedTuple):
    """Statements that agree, and so make one entry."""

    own: Sequence[_Statement]
    time: str = ""
    remark: str = ""
    asked: Sequence[_Statement] = ()  # questions that take it as given: 咳嗽多久了
    ending: _Statement | None = None  # which says that it is over


class Chart:
    """Makes entries from dialogues, and counts the mentions that give none."""

    def __init__(self, ontology: Ontology, calibrated: bool = False) -> None:
        self.ontology, self.left_out = ontology, Counter[str]()
        self.calibrated, self._statuses = calibrated, Statuses(ontology)
        self._by_role = {c.name: {ontology.roles.get(s): s for s in c.statuses} for c in ontology.categories}
        self._numbers = {name: number for number, name in enumerate(ontology.items)}
        self._kinds = {c.name: category_kind(c, ontology) for c in ontology.categories}

    def entries(self, dialogue: Dialogue, findings: Sequence[Finding]) -> list[Entry]:
        """`findings` give the calibrated probabilities, and the items of a model that marks no words."""
        transcript = Transcript.whole(dialogue)
        mentions = [m for m in dialogue.mentions or () if m.label in self.ontology.label_index]
        matches: dict[int, list[Match]] = {turn: [] for turn in range(len(dialogue.utterances))}
        for m in mentions:
            phrase = Phrase(transcript.texts[m.utterance][m.start : m.end], self._numbers[m.label[:2]])
            matches[m.utterance].append(Match(m.start, m.end, phrase))
        terms = read_matches(transcript, matches, self._statuses.groups)
        illnesses = [m for m in mentions if self._kinds[m.category] == "illness"]
        listed = _in_lists(illnesses)
        groups: dict[tuple[str, str, str], list[_Statement]] = {}
        for mention, said in zip(mentions, terms, strict=True):
            statement = self._statement(mention, said, transcript)
            if reason := self._why_not(statement, transcript, mention in listed):
                self.left_out[reason] += 1
            else:
                groups.setdefault((mention.category, mention.item, statement.whose), []).append(statement)
        amounts, sure = Amounts(transcript, terms), {f.label: f.probability for f in findings}
        entries = [
            self._entry(a, amounts) for group in groups.values() for a in self._settled(group, transcript)
        ]
        affirmed = [entry for entry in entries if entry.time]
        vague = [entry for entry in entries if entry.time != PRESENT and _is_vaguer(entry, affirmed)]
        self.left_out += Counter({IN_PASSING: len(vague)})
        entries = [
            replace(e, probability=sure.get(Label(e.category, e.item, e.status), e.probability))
            if self.calibrated and e.whose == PATIENT and e.time != OVER
            else e
            for e in entries
            if e not in vague
        ]
        marked = {mention.label[:2] for mention in mentions}
        return entries + [
            Entry(
                *f.label,
                probability=f.probability,
                speaker=f.speaker,
                quotation=f.text,
                utterance=f.utterance,
            )
            for f in findings
            if f.label[:2] not in marked
        ]

    def is_illness(self, entry: Entry) -> bool:
        return self._kinds[entry.category] == "illness"

    def decisive(self, sides: Mapping[Role | None, Entry]) -> Entry:
        """The one entry that speaks for an item: what is affirmed, unless the doctor then rules it out."""
        claimed, excluded = sides.get(Role.PATIENT_POSITIVE), sides.get(Role.DOCTOR_NEGATIVE)
        if claimed and excluded and self.is_illness(claimed):
            return excluded if excluded.utterance > claimed.utterance else claimed
        ranked = (*_POSITIVE, Role.PATIENT_NEGATIVE, Role.DOCTOR_NEGATIVE, None, Role.UNKNOWN)
        return next(sides[role] for role in ranked if role in sides)

    def _statement(self, mention: Mention, said: Said, transcript: Transcript) -> _Statement:
        flags = said.reading.flags | (said.answer.flags if said.answer else 0)
        status, whose = mention.status, PATIENT
        if Flag.SOMEONE_ELSES in flags:
            whose = said.reading.person or (said.answer and said.answer.person) or "bystander"
            # The label says only that it is not the patient's.
            own = said._replace(reading=_as_own(said.reading), answer=said.answer and _as_own(said.answer))
            status = self._statuses.answered(own, transcript)
        role, illness = self.ontology.roles.get(status), self._kinds[mention.category] == "illness"
        past = Flag.PAST in flags and Flag.PAST not in said.reading.doubts
        time = PAST if past else PRESENT if illness else ""
        ended = (said.answer or said.reading).flags & (Flag.RESOLVED | Flag.DENIED) == Flag.RESOLVED
        had = self._by_role[mention.category].get(Role.PATIENT_POSITIVE)
        if ended and had and illness and role in _PATIENTS:
            status, role, time = had, Role.PATIENT_POSITIVE, PAST if time == PAST else OVER
        return _Statement(mention, said, status, role, whose, time if role in _POSITIVE else "")

    def _why_not(self, statement: _Statement, transcript: Transcript, listed: bool) -> str:
        """Why the mention is no finding, if it is none."""
        said, flags = statement.said, statement.said.reading.flags
        unsettled = statement.role == Role.UNKNOWN
        procedure = self._kinds[statement.mention.category] == "procedure"
        if said.answer and not unsettled:
            return ""
        if unsettled and Flag.NAMING in flags:
            return IN_PASSING
        if transcript.turns[said.turn].speaker != DOCTOR:
            suspected = flags & (Flag.HEDGED | Flag.SUPPOSED) == Flag.HEDGED and not procedure
            return SUPPOSED if unsettled and not suspected else ""
        found = transcript.scan(said.turn)
        clause = found.clause_at(said.match.start)
        if procedure:
            # Most drugs' names hold a cue of general talk themselves.
            cues = (cue for cue in said.reading.cues if cue.rule.sets & Flag.GENERAL)
            general = any(found.text[cue.start : cue.end] not in ("药", "治疗") for cue in cues)
            if general and not flags & (Flag.ADVISED | Flag.DONE):
                return GENERAL_TALK
            # That something was not done is for the patient to say.
            vague = statement.role in (Role.UNKNOWN, Role.PATIENT_NEGATIVE)
            return IN_PASSING if vague and not said.reading.is_open else ""
        if Flag.SUPPOSED in flags:
            return GENERAL_TALK if Flag.GENERAL in flags else SUPPOSED
        if said.reading.is_open:
            return ""
        # Only a trained model takes a doctor's words for what the patient has said.
        diagnosed = Flag.DIAGNOSED in flags or statement.role in _PATIENTS
        particular = diagnosed and "particular" in found.kinds(found.starts[clause], found.ends[clause])
        if not particular and (listed or (Flag.GENERAL in flags and not diagnosed)):
            return GENERAL_TALK
        # 和肺气肿没关系 rules out a cause, not the illness.
        ruled_out = diagnosed and not any(
            "关" in found.text[cue.start : cue.end] for cue in said.reading.cues
        )
        if statement.whose != PATIENT or (statement.role == Role.DOCTOR_NEGATIVE and not ruled_out):
            return IN_PASSING
        return IN_PASSING if unsettled and not flags & (Flag.HEDGED | Flag.QUERIED) else ""

    def _settled(self, group: Sequence[_Statement], transcript: Transcript) -> Iterator[_Account]:
        """The patient's side and the doctor's, or else that it is unsettled."""
        if patient := [s for s in group if s.role in _PATIENTS]:
            asked = [s for s in group if s.role == Role.UNKNOWN and Flag.QUERIED in s.said.reading.flags]
            yield self._patients_side(patient, asked, transcript)
        if doctor := [s for s in group if s.role in (Role.DOCTOR_POSITIVE, Role.DOCTOR_NEGATIVE)]:
            agreeing = [s for s in doctor if s.status == doctor[-1].status]
            hedged = all(Flag.HEDGED in (s.said.answer or s.said.reading).flags for s in agreeing)
            yield _Account(agreeing, agreeing[0].time, TENTATIVE if hedged else "")
        yield from (_Account([s]) for s in {s.status: s for s in reversed(group) if s.role is None}.values())
        if all(s.role == Role.UNKNOWN for s in group):
            yield _Account(group)

    def _patients_side(
        self, own: Sequence[_Statement], asked: Sequence[_Statement], transcript: Transcript
    ) -> _Account:
        """What was once affirmed stays: a later denial is mostly of now, of the daytime or of a degree."""
        kind, last = self._kinds[own[0].mention.category], own[-1]
        trouble = Role.PATIENT_NEGATIVE if kind == "function" else Role.PATIENT_POSITIVE
        affirmed, denied = [s for s in own if s.role == trouble], last.role != trouble
        if not affirmed or (denied and _CORRECTION.search(transcript.texts[_answering(last)])):
            return _Account([s for s in own if s.role == last.role])
        time = PAST if all(s.time == PAST for s in affirmed) else PRESENT if kind == "illness" else ""
        if time == PRESENT and (affirmed[-1].time == OVER or (denied and _is_of_now(last, transcript))):
            return _Account(affirmed, OVER, asked=asked, ending=last if denied else affirmed[-1])
        return _Account(affirmed, time, ALSO_DENIED if len(affirmed) < len(own) else "", asked)

    def _entry(self, account: _Account, amounts: Amounts) -> Entry:
        transcript = amounts.transcript
        best = min(account.own, key=_unclarity)
        mention, said, turn = best.mention, best.said, transcript.turns[best.said.turn]
        duration, amount = self._amounts(account, amounts)
        reply, answer = int(transcript.reply[said.turn]), ""
        if said.reading.is_open and reply < len(transcript.turns):
            answer = _shortened(transcript.turns[reply].text, 0, 2 * _AROUND)
        quoted = [_quotation(transcript, said.turn, mention.start, mention.end)]
        ending = account.ending and account.ending.mention
        for span in filter(None, (duration, amount, ending and ending[:3])):
            words = transcript.turns[span[0]].text[span[1] : span[2]]
            further = _quotation(transcript, *span)
            if further not in quoted and (span not in (duration, amount) or words not in quoted[0] + answer):
                quoted.append(further)
        if ending and ending.answer and ending is not mention:
            answer = _shortened(transcript.turns[ending.answer].text, 0, 2 * _AROUND)
        how_long, how_much = [
            transcript.turns[a.turn].text[a.start : a.end] if a else "" for a in (duration, amount)
        ]
        return Entry(
            mention.category,
            mention.item,
            best.status,
            best.whose,
            account.time,
            how_long,
            how_much,
            probability=mention.probability,
            words=turn.text[mention.start : mention.end],
            speaker=turn.speaker,
            quotation="\n".join(quoted),
            reply=answer,
            utterance=said.turn,
            remark=account.remark,
        )

    def _amounts(self, account: _Account, amounts: Amounts) -> tuple[Amount | None, Amount | None]:
        """The first duration, and the first dose or value, said of something that is affirmed."""
        first, terms = account.own[0], [s.said for s in (*account.own, *account.asked)]
        category = self.ontology.category(first.mention.category)
        kind, names = self._kinds[category.name], f"{category.name} {category.gloss}"
        if first.role not in _POSITIVE and kind != "function":
            return None, None
        is_drug, is_test = sort_of(names) == DRUG, bool(_TEST.search(names))
        durations = [amounts.duration(said) for said in terms if is_drug or kind != "procedure"]
        if first.time == PRESENT and first.role == Role.PATIENT_POSITIVE and not first.said.answer:
            durations.append(amounts.duration_of_complaint(first.said))
        measured = kind == "illness" or (is_test and first.role == Role.PATIENT_POSITIVE)
        sizes = (
            amounts.dose(s) if is_drug else amounts.value(s, is_test) for s in terms if is_drug or measured
        )
        return next(filter(None, durations), None), next(filter(None, sizes), None)


def _in_lists(mentions: Sequence[Mention]) -> set[Mention]:
    runs: list[list[Mention]] = []
    for mention in mentions:
        last = runs[-1][-1] if runs else None
        if last and last.utterance == mention.utterance and mention.start - last.end <= _LIST_GAP:
            runs[-1].append(mention)
        else:
            runs.append([mention])
    return {mention for run in runs if len({m.item for m in run}) >= _LIST for mention in run}


def _unclarity(statement: _Statement) -> tuple[bool, ...]:
    reading = statement.said.reading
    return bool(reading.doubts), bool(statement.said.answer), Flag.QUERIED in reading.flags


def _as_own(reading: Reading) -> Reading:
    return replace(reading, flags=reading.flags & ~Flag.SOMEONE_ELSES)


def _answering(statement: _Statement) -> int:
    """The turn that gave it its status."""
    return statement.mention.answer or statement.said.turn


def _is_of_now(denial: _Statement, transcript: Transcript) -> bool:
    """Whether it says "no longer", as 现在没有发烧 and 不咳了 do."""
    found, match = transcript.scan(denial.said.turn), denial.said.match
    start = max(found.starts[found.clause_at(match.start)], match.start - 8)
    answer = transcript.texts[_answering(denial)][:6] if denial.mention.answer else ""
    asked = transcript.text_before(denial.said.turn)
    around = found.text[start : match.end + 1], answer, asked if len(asked) <= _BRIEF_QUESTION else ""
    return any(map(_NOW.search, around))


def _is_vaguer(entry: Entry, affirmed: Sequence[Entry]) -> bool:
    """Whether it is only the end of another finding's name, as 不疼 is beside 腹痛."""
    words = fold(entry.words)
    others = (e for e in affirmed if e.item != entry.item and e.category == entry.category)
    return len(words) == 1 and any(other.item.endswith(words) for other in others)


def _sentence(transcript: Transcript, turn: int, position: int) -> int:
    found = transcript.scan(turn)
    return found.sentence[found.clause_at(position)]


def _quotation(transcript: Transcript, turn: int, start: int, end: int) -> str:
    """The sentence around some words, as typed."""
    found, own = transcript.scan(turn), _sentence(transcript, turn, start)
    first = min(found.starts[bisect_left(found.sentence, own)], start)
    last = max(found.ends[bisect_right(found.sentence, own) - 1] + 1, end)
    sentence = transcript.turns[turn].text[first:last]
    return _shortened(sentence, start - first - _AROUND, end - first + _AROUND)


def _shortened(text: str, start: int, end: int) -> str:
    return "…" * (start > 0) + " ".join(text[max(start, 0) : end].split()) + "…" * (end < len(text))
