"""Who the patient is, and which terms are someone else's. A relative often writes for the patient."""

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter

from mieds.schemas.dialogue import PATIENT
from mieds.text.cues import DRUG, PROCEDURE, SUBJECT, Cue, Flag, Scan, people_in
from mieds.text.scope import TermList
from mieds.text.stance import Reading
from mieds.text.words import grammar

SELF, CHILD, BYSTANDER = "self", "child", "bystander"
_PASSING_REMARK = 20  # characters
_LONGEST_LIST, _LONGEST_NAME = 12, 20
_TAKING, _PRESENT, _COMPANY = grammar("<taking>"), grammar("<present>"), grammar("<company>$")
_ONLY_HELPING = grammar("们?(?:也|都|就|当时)?<only-helping>")
_ONLY_AGE = grammar(r"(?:才|刚|现在)?<number>+个?多?(?:<period>|岁)[多半大了]*\W")
_BEFORE_OWNER = grammar("<before-owner>?")
_OWNER = grammar(r"[也都就]?(?:没?有|得的|得过)?的?(?:\W|$|不是我|我)")
_DESCRIBING = grammar("(?:在床|多年)?的[^我]?")
_NO_SUBJECT = grammar("(?:<when>|<filling>|<empty>|<lead-in>|<having>)*+$|.*<no-person>")
_HAS = grammar("<having>$")
_HAVING = {"person", "narrator", "affirmation", "past"}
_NEW_MATTER = {"no", "normal", "unsure", "turnabout", "experience"}  # the family has been dealt with


def read_subjects(found: Scan, subjects: Sequence[Cue], lists: Sequence[TermList]) -> None:
    """Within one utterance, a term is its subject's until another is named."""
    text, number = found.text, 0
    nursing = any(cue.rule.kind == "nursing" for cue in found.cues)
    subject = antecedent = company_end = None
    for place, entries in enumerate(lists):
        while number < len(subjects) and (cue := subjects[number]).start < entries.start:
            number += 1
            who = cue.rule.who
            if (subject and subject.start == cue.start) or text.endswith("不是", 0, cue.start):
                continue
            if who != SELF and (
                cue.start == company_end or _COMPANY.search(text, max(cue.start - 3, 0), cue.start)
            ):
                antecedent, company_end = cue if who else antecedent, cue.end
                continue
            if who == CHILD and place and nursing and _ONLY_AGE.match(text, cue.end):
                continue  # 哺乳期，宝宝5个月了
            if cue.rule.kind == "pronoun":
                subject = antecedent or cue
            elif who == SELF:
                subject = cue if found.clause_at(cue.start) == entries.clause else None
            else:
                subject = None if who and _ONLY_HELPING.match(text, cue.end) else cue
            antecedent = cue if who not in ("", SELF) else antecedent
        if subject and _has_lapsed(found, subject, lists, place):
            subject = None
        owner = subject
        if number < len(subjects) and _is_named_after(text, subjects[number], lists, place):
            owner = subjects[number]
        for reading in entries.readings:
            if owner and not reading.person:
                reading.add(owner)
                if found.sentence[entries.clause] > found.sentence[found.clause_at(owner.start)] + 1:
                    reading.doubts |= Flag.SOMEONE_ELSES
    _mark_strangers(found, lists)


def _mark_strangers(found: Scan, lists: Sequence[TermList]) -> None:
    """老二在发烧，我自己是胸痛: a writer who turns to themself spoke of another, by whatever name."""
    turn = next((cue.start for cue in found.cues if cue.rule.kind == "myself"), 0)
    if not any(entries.start > turn and entries.readings[0].person == SELF for entries in lists):
        return
    clause = -1
    for entries in lists:
        if entries.clause == clause:
            continue  # the subject of 彩超有积液 is no person
        clause = entries.clause
        lead = found.text[max(found.starts[clause], entries.start - _LONGEST_NAME) : entries.start]
        has = _HAS.search(lead) or found.text.startswith("了", entries.end)
        if entries.end <= turn and has and not _NO_SUBJECT.match(lead):
            for reading in entries.readings:
                reading.person = reading.person or BYSTANDER


def _has_lapsed(found: Scan, subject: Cue, lists: Sequence[TermList], place: int) -> bool:
    """A later clause is the patient's if it turns to the present, or follows a stranger with no illness."""
    opening, who = found.starts[lists[place].clause], subject.rule.who
    if who == SELF or subject.end >= opening:
        return False
    unused = not place or lists[place - 1].start <= subject.start
    return bool(_PRESENT.match(found.text, opening)) or (who == BYSTANDER and unused)


def _is_named_after(text: str, person: Cue, lists: Sequence[TermList], place: int) -> bool:
    """高血压是我妈有, 瘫痪在床的婆婆"""
    entries = lists[place]
    last = place + 1 == len(lists) or lists[place + 1].clause > entries.clause
    if not last or person.rule.who in ("", SELF):
        return False
    if _DESCRIBING.fullmatch(text, entries.end, person.start + 1):
        return True
    return bool(_BEFORE_OWNER.fullmatch(text, entries.end, person.start) and _OWNER.match(text, person.end))


def _is_asked_of(found: Scan, person: Cue) -> bool:
    """Whether the doctor asks about this person, and does not just speak of them: 比大人高."""
    clause = found.clause_at(person.start)
    last = found.ends[min(clause + 1, len(found.ends) - 1)]
    asks = any(
        cue.rule.sets & (Flag.ASKED | Flag.QUERIED) for cue in found.within(found.starts[clause], last + 1)
    )
    return asks or "家" in found.text[person.start : person.end]


def _says_plainly(found: Scan, kind: str) -> bool:
    return any(cue.rule.kind == kind and cue.rule.sure >= 0 for cue in found.cues)


def _turns_to_self(found: Scan, persons: Sequence[str]) -> bool:
    """Whether the writer turns to their own trouble, and does not come back to the other's."""
    turn = next((cue.start for cue in found.cues if cue.rule.kind == "myself"), None)
    if turn is None or "pronoun" in found.kinds(turn):
        return False
    return SELF in persons or (found.text.startswith("我自己", turn) and "heredity" in found.kinds())


def _introduces(found: Scan, readings: Sequence[Reading]) -> bool:
    """Whether a relative is named with an age, or alone at the start, as when the doctor asks who it is."""
    alone = any(cue.rule.who and cue.end == found.ends[0] for cue in found.within(0, found.ends[0]))
    return "age" in found.kinds() or (alone and all(reading.start > found.ends[0] for reading in readings))


class People:
    """Follows one dialogue. What it says of an utterance rests on that one and those before it."""

    def __init__(self) -> None:
        self.patient = ""
        self._settled = False  # nothing that is said later can change who the patient is
        self._named = ""  # the first person whom the writer brought up, and may be writing for
        self._latest = ""  # the last one, whom 他 or 她 means
        self._family_asked = self._nursing = self._writer_ill = False

    def attribute(self, found: Scan, speaker: str, readings: Sequence[Reading]) -> None:
        """Flag the next utterance's terms that are someone else's. Readings are in the text's order."""
        named = [cue for cue in found.cues if cue.rule.who and cue.rule.who != SELF]
        others = [cue.rule.who for cue in named if cue.rule.reads == SUBJECT]
        for reading in readings if self.patient == SELF and self._latest else ():
            if not reading.person and "pronoun" in reading.kinds:
                reading.person = self._latest
        if speaker == PATIENT and _says_plainly(found, "myself"):
            self.patient, self._settled = SELF, True
        if speaker != PATIENT:
            if others and not self.patient and _says_plainly(found, "proxy"):  # 您父亲哪里不舒服
                self.patient, self._settled = others[0], True
            known = CHILD, self.patient or self._named
            self._family_asked = any(c.rule.who not in known and _is_asked_of(found, c) for c in named)
            if CHILD in others and self._named == CHILD:
                self.patient, self._settled = CHILD, True
        else:
            if not self._settled:
                self._choose(found, others, readings)
            self._latest = others[-1] if others else self._latest
            if self.patient and (others or self.patient != SELF):
                self._take_over(found, readings)
        for reading in readings:
            if self.patient and Flag.SOMEONE_ELSES in reading.doubts:
                # Named sentences ago: the talk has gone back to the patient.
                reading.person = ""
            elif reading.person == SELF and self.patient == CHILD and self._only_gives(found, reading):
                reading.person = ""
            person = reading.person
            # A doctor speaks of "the child" also when nobody has yet said that the patient is one.
            if person not in ("", self.patient) and (speaker == PATIENT or person != CHILD):
                if self.patient or speaker == PATIENT or person != self._named:
                    reading.flags |= Flag.SOMEONE_ELSES
            elif self._family_asked and speaker == PATIENT and self._is_about_family(found, reading):
                reading.flags |= Flag.SOMEONE_ELSES
        self._family_asked &= speaker != PATIENT

    def _only_gives(self, found: Scan, reading: Reading) -> bool:
        """我中午给了点妈咪爱: a parent who is not ill speaks of the child's drugs and tests."""
        self._writer_ill |= reading.sort not in (DRUG, PROCEDURE)
        taken = _TAKING.search(found.text, max(reading.start - 6, 0), reading.start)
        return not (self._writer_ill or taken)

    def passes_over(self, text: str) -> bool:
        """Skip an utterance without terms, if a quick test shows that it names nobody new."""
        known = {CHILD} if self._settled and self.patient == CHILD else set()
        if people_in(text) - known:
            return False
        self._family_asked = False
        return True

    def _choose(self, found: Scan, others: Sequence[str], readings: Sequence[Reading]) -> None:
        if not (others or readings):
            return
        kinds, persons = found.kinds(), [reading.person for reading in readings]
        # 替我爸问 holds even if the writer goes on to an illness of their own, but 陪我爸 does not.
        plainly = _says_plainly(found, "proxy")
        proxy = "proxy" in kinds and SELF not in (persons[:1] if plainly else persons)
        history = not proxy and (self._family_asked or not kinds.isdisjoint(("heredity", "likewise")))
        first = next((cue.rule.who for cue in found.cues if cue.rule.who), "")
        history |= first == SELF and not proxy and "age" not in kinds
        # 耳朵流脓，哺乳期，宝宝5个月: a nursing mother writes of herself.
        nursing = self._nursing = self._nursing or (
            bool(readings) and persons[0] != CHILD and "nursing" in kinds
        )
        candidates = [
            who for who in others if (not nursing if who == CHILD else not (history or who == BYSTANDER))
        ]
        if proxy and not candidates:
            candidates = [who for who in others if who == BYSTANDER]  # 帮同事问
        known, self._named = self._named, self._named or next(iter(candidates), "")
        if proxy and self._named:
            self.patient, self._settled = self._named, True
        elif self.patient == SELF and candidates and SELF not in persons and _introduces(found, readings):
            self.patient, self._settled = candidates[0], True  # 多大年纪？我婆婆，72岁
        elif not readings:
            return
        elif _turns_to_self(found, persons):
            self.patient, self._settled = SELF, True  # 孩子把我传染了，我现在咳嗽
        elif self.patient:
            # The first guess had little to go by.
            if SELF in persons and (self.patient == SELF or not others):
                self.patient, self._settled = SELF, True
            elif CHILD in persons or self.patient in persons:
                self.patient, self._settled = CHILD if CHILD in persons else self.patient, True
        elif persons[0] == SELF and known != CHILD:
            self.patient, self._settled = SELF, True
        elif self._named == CHILD or (CHILD in persons and CHILD in candidates):
            self.patient, self._settled = CHILD, True
        elif not self._named or (not persons[0] and not known and self._comes_later(found, readings[0])):
            self.patient, self._settled = SELF, bool(others)
        elif self._is_current(found):
            self.patient, self._settled = self._named, True
        elif SELF in persons:
            self.patient, self._settled = SELF, True
        elif known or not self._is_passing_remark(found, readings[-1]):
            self.patient = self._named

    @staticmethod
    def _is_passing_remark(found: Scan, last: Reading) -> bool:
        """我爸有冠心病, said with nothing else, may be history. So it is if the writer turns to themself."""
        if len(found.text) > _PASSING_REMARK:
            return False
        kinds = found.kinds()
        if any(cue.rule.who == SELF for cue in found.within(last.start, len(found.text))):
            return kinds.isdisjoint(("question", "inquiry", "request"))
        return kinds <= _HAVING and not kinds.isdisjoint(("affirmation", "past"))

    @staticmethod
    def _comes_later(found: Scan, first: Reading) -> bool:
        """最近胸闷，我爸有冠心病: the relative is named after the complaint, and not with an age."""
        return "age" not in found.kinds(first.start) and "person" not in found.kinds(0, first.start)

    @staticmethod
    def _is_current(found: Scan) -> bool:
        """Whether the relative has an age or a present trouble, and the writer has no such trouble."""
        own = next((cue.start for cue in found.cues if cue.rule.who == SELF), len(found.text))
        ours = {cue.rule.kind for cue in found.within(own, len(found.text)) if not cue.rule.weak}
        return bool(found.kinds(0, own) & {"age", "experience"}) and "experience" not in ours

    def _take_over(self, found: Scan, readings: Sequence[Reading]) -> None:
        """我妈有高血压，我没有 and 她爸有高血压，她本人没有: the term speaks for the patient too."""
        for cue in found.cues:
            if cue.rule.kind == "likewise" and (found.text[cue.start] == "我") == (self.patient == SELF):
                earlier = readings[: bisect_left(readings, cue.start, key=attrgetter("start"))][
                    -_LONGEST_LIST:
                ]
                for reading in earlier:
                    same_clause = found.clause_at(reading.start) == found.clause_at(earlier[-1].start)
                    if same_clause and reading.person not in ("", self.patient):
                        reading.person, reading.flags, reading.doubts = self.patient, cue.rule.sets, Flag(0)
                        reading.cues = [cue]

    @staticmethod
    def _is_about_family(found: Scan, reading: Reading) -> bool:
        """家里人身体怎么样？都有高血压。"""
        if reading.person or "narrator" in reading.kinds:
            return False
        clause = found.clause_at(reading.start)
        goes_on = not found.sentence[clause] and found.kinds(0, reading.start).isdisjoint(_NEW_MATTER)
        return not clause or goes_on
