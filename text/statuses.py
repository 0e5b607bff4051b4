"""The extractors' policy: which of a category's statuses a reading suggests."""

import re
from collections.abc import Iterable
from typing import Literal

from mieds.schemas.dialogue import DOCTOR
from mieds.schemas.ontology import Category, Ontology, Role
from mieds.text.cues import DRUG, Flag
from mieds.text.mentions import Said
from mieds.text.replies import ABSENT
from mieds.text.stance import Reading, sort_of
from mieds.text.transcript import Transcript

# Marks a category whose items are advised and done, not diagnosed and had.
_PROCEDURE = re.compile("建议|检查|检验|化验|手术|治疗|药")


class Statuses:
    """The policy for one ontology."""

    def __init__(self, ontology: Ontology, names: Iterable[tuple[str, str]] = ()) -> None:
        """`names` are the items' categories and names, where they are not the ontology's own."""
        known = {category.name: category for category in ontology.categories}
        self._categories = [known.get(name, ontology.categories[0]) for name, _ in names or ontology.items]
        self._ontology = ontology
        self._known: dict[tuple[object, ...], str] = {}
        self.groups = [category.name for category in self._categories]

    def of(self, item: int, speaker: str, reading: Reading) -> str:
        key = self.groups[item], speaker, reading.flags, reading.complains
        if key not in self._known:
            self._known[key] = self._status(self._categories[item], *key[1:])
        return self._known[key]

    def answered(self, said: Said, transcript: Transcript) -> str:
        """The status once the other speaker has replied."""
        turn = transcript.reply[said.turn] if said.answer else said.turn
        reading = said.answer or said.reading
        if said.answer and Flag.ANSWERED in said.answer.flags:
            reading = Reading(said.answer.flags, complains=said.reading.complains)
        return self.of(said.item, transcript.turns[turn].speaker, reading)

    def _status(self, category: Category, speaker: str, flags: Flag, complaint: bool) -> str:
        """Without a role to go by, the category's first status."""
        by_role = {self._ontology.roles.get(status): status for status in reversed(list(category.statuses))}
        unsaid = Flag.SOMEONE_ELSES | Flag.NAMING | Flag.PARTIAL
        if flags & unsaid or flags & (Flag.ASKED | Flag.ANSWERED) == Flag.ASKED:
            fitting = [Role.UNKNOWN]
        elif (kind := category_kind(category, self._ontology)) == "function":
            fitting = _function_roles(speaker, flags, complaint)
        elif sort_of(category.name) == DRUG and speaker == DOCTOR and not flags & ~Flag.GENERAL:
            fitting = [Role.DOCTOR_POSITIVE]  # a doctor who only names a drug prescribes it
        else:
            fitting = (_procedure_roles if kind == "procedure" else _illness_roles)(speaker, flags)
        return next((by_role[role] for role in fitting if role in by_role), next(iter(category.statuses)))


def category_kind(category: Category, ontology: Ontology) -> Literal["illness", "procedure", "function"]:
    """Whether its items are had and diagnosed, are done and advised, or are normal or not, as sleep is."""
    meanings = {
        ontology.roles.get(status): meaning for status, meaning in reversed(list(category.statuses.items()))
    }
    if meanings.get(Role.PATIENT_POSITIVE) == "正常":
        return "function"
    return (
        "procedure"
        if _PROCEDURE.search(category.name + meanings.get(Role.DOCTOR_POSITIVE, ""))
        else "illness"
    )


def _illness_roles(speaker: str, flags: Flag) -> list[Role]:
    absent = flags & ABSENT
    if flags & (Flag.SUPPOSED | Flag.UNDONE) or (Flag.DENIED | Flag.ADVISED) in flags:
        return [Role.UNKNOWN]
    if speaker != DOCTOR:
        if flags & Flag.HEDGED and not flags & (Flag.DIAGNOSED | Flag.DENIED | Flag.ANSWERED):
            return [Role.UNKNOWN]
        return [Role.PATIENT_NEGATIVE if absent else Role.PATIENT_POSITIVE]
    if flags & Flag.QUERIED or (flags & Flag.HEDGED and not flags & Flag.DIAGNOSED):
        return [Role.UNKNOWN]
    if absent == Flag.RESOLVED and not flags & Flag.ANSWERED:
        return [Role.UNKNOWN]  # to be over is not to be ruled out, and a doctor mostly says it of the future
    if absent:
        return [Role.DOCTOR_NEGATIVE, Role.PATIENT_NEGATIVE]
    diagnosed = flags & Flag.DIAGNOSED or flags & (Flag.ANSWERED | Flag.ADVISED) == Flag.ANSWERED
    return [Role.DOCTOR_POSITIVE, Role.PATIENT_POSITIVE] if diagnosed else [Role.UNKNOWN]


def _procedure_roles(speaker: str, flags: Flag) -> list[Role]:
    result = flags & (Flag.NORMAL | Flag.ABNORMAL)
    done = result or flags & Flag.DONE
    if speaker != DOCTOR:
        if flags & (Flag.SUPPOSED | Flag.PLANNED) or (
            flags & (Flag.ADVISED | Flag.QUERIED | Flag.HEDGED) and not done
        ):
            return [Role.PATIENT_NEGATIVE if Flag.UNDONE in flags else Role.UNKNOWN]
        return [Role.PATIENT_NEGATIVE if flags & Flag.DENIED and not result else Role.PATIENT_POSITIVE]
    if flags & Flag.QUERIED or (flags & Flag.SUPPOSED and (result or not flags & Flag.ADVISED)):
        return [Role.UNKNOWN]
    if flags & Flag.DENIED:
        return [
            Role.DOCTOR_NEGATIVE
            if flags & (Flag.ADVISED | Flag.ANSWERED | Flag.DIAGNOSED)
            else Role.PATIENT_NEGATIVE
        ]
    if flags & (Flag.ADVISED | Flag.ANSWERED) and not result:
        return [Role.DOCTOR_POSITIVE]
    return [Role.PATIENT_POSITIVE if done else Role.UNKNOWN]


def _function_roles(speaker: str, flags: Flag, complaint: bool) -> list[Role]:
    """Positive means normal. 失眠 names a trouble, but 睡眠 says nothing until it is called good or bad."""
    if flags & Flag.SUPPOSED or (speaker == DOCTOR and not flags & Flag.DIAGNOSED):
        return [Role.UNKNOWN]
    if flags & Flag.ABNORMAL:
        return [Role.PATIENT_POSITIVE if Flag.DENIED in flags else Role.PATIENT_NEGATIVE]
    if flags & Flag.NORMAL or (complaint and flags & (Flag.DENIED | Flag.RESOLVED)):
        return [Role.PATIENT_POSITIVE]
    return [Role.PATIENT_NEGATIVE if complaint or flags & Flag.DENIED else Role.UNKNOWN]
