"""Who the patient is, and which terms are someone else's. A relative often writes for the patient."""

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter

from mieds.schemas.dialogue import PATIENT
from mieds.text.cues import DRUG, PROCEDURE, SUBJECT, Cue, Flag, Scan
from mieds.text.stance import Reading
from mieds.text.words import grammar

SELF, CHILD, BYSTANDER = "self", "child", "bystander"
_PASSING_REMARK = (
    20  # characters: 我爸有冠心病, said with nothing else, may be history or the reason for writing
)
_LONGEST_LIST = 12
_TAKING = grammar("<taking>")
_HAVING = {"person", "narrator", "affirmation", "bridge", "past", "complaint"}


def _is_asked_of(found: Scan, person: Cue) -> bool:
    """Whether the doctor asks about this person, and does not just speak of them: 比大人高."""
    clause = found.clause_at(person.start)
    last = found.ends[min(clause + 1, len(found.ends) - 1)]
    asks = any(
        cue.rule.sets & (Flag.ASKED | Flag.QUERIED) for cue in found.within(found.starts[clause], last + 1)
    )
    return asks or "家" in found.text[person.start : person.end]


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
        others = [c.rule.who for c in found.cues if c.rule.reads == SUBJECT and c.rule.who not in ("", SELF)]
        for reading in readings:
            if not reading.person and reading.cues and "pronoun" in reading.kinds:
                reading.person = self._latest if self.patient == SELF else ""
        if speaker == PATIENT and "myself" in found.kinds():
            self.patient, self._settled = SELF, True
        if speaker != PATIENT:
            self._family_asked = any(
                cue.rule.who not in ("", SELF, CHILD, self.patient or self._named)
                and _is_asked_of(found, cue)
                for cue in found.cues
            )
            if CHILD in others and self._named == CHILD:
                self.patient, self._settled = CHILD, True
        else:
            if not self._settled:
                self._choose(found, others, readings)
            self._latest = others[-1] if others else self._latest
            if others and self.patient == SELF:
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
                if self.patient or speaker == PATIENT or person == BYSTANDER:
                    reading.flags |= Flag.SOMEONE_ELSES
            elif self._family_asked and speaker == PATIENT and self._is_about_family(found, reading):
                reading.flags |= Flag.SOMEONE_ELSES
        self._family_asked &= speaker != PATIENT

    def _only_gives(self, found: Scan, reading: Reading) -> bool:
        """我中午给了点妈咪爱: a parent who is not ill speaks of the child's drugs and tests."""
        self._writer_ill |= reading.sort not in (DRUG, PROCEDURE)
        taken = _TAKING.search(found.text, max(reading.start - 6, 0), reading.start)
        return not (self._writer_ill or taken)

    def pass_over(self) -> None:
        """The next utterance names no person and no term."""
        self._family_asked = False

    def _choose(self, found: Scan, others: Sequence[str], readings: Sequence[Reading]) -> None:
        if not (others or readings):
            return
        kinds, persons = found.kinds(), [reading.person for reading in readings]
        proxy = "proxy" in kinds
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
        known, self._named = self._named, self._named or next(iter(candidates), "")
        if proxy and self._named:
            self.patient, self._settled = self._named, True
        elif self.patient == SELF and candidates and SELF not in persons and _introduces(found, readings):
            self.patient, self._settled = candidates[0], True  # 多大年纪？我婆婆，72岁
        elif not readings:
            return
        elif self.patient:
            # The first guess had little to go by.
            if SELF in persons and (self.patient == SELF or not others):
                self.patient, self._settled = SELF, True
            elif CHILD in persons or self.patient in persons:
                self.patient, self._settled = CHILD if CHILD in persons else self.patient, True
        elif persons[0] == SELF and known != CHILD:
            self.patient, self._settled = SELF, True
        elif self._named == CHILD:
            self.patient, self._settled = CHILD, True
        elif not self._named or (not persons[0] and not known and self._comes_later(found, readings[0])):
            self.patient, self._settled = SELF, bool(others)
        elif self._is_current(found):
            self.patient, self._settled = self._named, True
        elif SELF in persons:
            self.patient, self._settled = SELF, True
        elif (
            known
            or len(found.text) > _PASSING_REMARK
            or kinds - _HAVING
            or kinds.isdisjoint(("affirmation", "past"))
        ):
            self.patient = self._named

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

    @staticmethod
    def _take_over(found: Scan, readings: Sequence[Reading]) -> None:
        """我妈有高血压，我没有: the term speaks for the writer too."""
        for cue in found.cues:
            if cue.rule.kind == "likewise":
                earlier = readings[: bisect_left(readings, cue.start, key=attrgetter("start"))][
                    -_LONGEST_LIST:
                ]
                for reading in earlier:
                    same_clause = found.clause_at(reading.start) == found.clause_at(earlier[-1].start)
                    if same_clause and reading.person not in ("", SELF):
                        reading.person, reading.flags, reading.doubts = SELF, cue.rule.sets, Flag(0)
                        reading.cues = [cue]

    @staticmethod
    def _is_about_family(found: Scan, reading: Reading) -> bool:
        """家里人身体怎么样？都有高血压。"""
        return (
            not reading.person
            and "narrator" not in reading.kinds
            and found.clause_at(reading.start) <= found.text.startswith("有")
        )
