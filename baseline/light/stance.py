"""Rules that read how a speaker brings up an item, and which status that suggests."""

import re
from enum import StrEnum, auto

from mieds.baseline.light.cues import Cue, Surroundings, cues_in
from mieds.baseline.light.phrases import Match
from mieds.schemas.dialogue import DOCTOR
from mieds.schemas.ontology import Category, Ontology, Role

_DENIAL_REACH = 10
_TURNABOUT = re.compile("但|就是|只是|只有|不过|可是|而且|然后|还有|所以|因为")
# Marks a category whose items are advised and done, not diagnosed and had.
_PROCEDURE = re.compile("建议|检查|检验|化验|手术|治疗|药")
_LIST_ENTRY = 3  # a clause with no more characters than this beside the mention only adds it to a list


class Stance(StrEnum):
    ASKED = auto()  # 胸闷吗
    SUPPOSED = auto()  # 如果胸闷
    NEEDLESS = auto()  # 不用做造影
    DENIED = auto()  # 没有胸闷
    NORMAL = auto()  # 心电图正常
    QUERIED = auto()  # 胸闷多久了
    SUSPECTED = auto()  # 可能是早搏
    DIAGNOSED = auto()  # 考虑早搏
    DONE = auto()  # 做过心电图
    ADVISED = auto()  # 建议做心电图
    DISCUSSED = auto()  # 熬夜会引起早搏
    STATED = auto()  # 我胸闷


def stance_of(around: Surroundings, match: Match) -> Stance:
    """The first stance, in the order above, whose cue reaches the mention."""
    earlier, before, inside, after, later = around
    near = cues_in(_TURNABOUT.split(before[-_DENIAL_REACH:])[-1])
    left, right = cues_in(before), cues_in(after)
    within = cues_in(inside) if match.skipped else 0
    if len(before) + len(after) <= _LIST_ENTRY:
        left |= cues_in(earlier[-12:]) & (Cue.WHETHER | Cue.ADVICE | Cue.DONE | Cue.CONDITION)
        right |= cues_in(later[:8]) & Cue.QUESTION
    either = left | right
    wondering = either & Cue.INQUIRY
    signs = {
        Stance.ASKED: (left | within) & Cue.WHETHER
        or (right & (Cue.QUESTION | Cue.WHETHER) and not wondering),
        Stance.SUPPOSED: either & Cue.CONDITION,
        Stance.NEEDLESS: left & Cue.NEEDLESS,
        Stance.DENIED: near & Cue.DENIAL
        or right & Cue.ABSENT
        or inside.count("不") > match.phrase.text.count("不"),
        Stance.NORMAL: right & Cue.NORMAL,
        Stance.QUERIED: wondering,
        Stance.SUSPECTED: either & Cue.HEDGE,
        Stance.DIAGNOSED: near & Cue.VERDICT,
        Stance.DONE: either & Cue.DONE,
        Stance.ADVISED: either & Cue.ADVICE,
        Stance.DISCUSSED: either & Cue.GENERAL,
    }
    return next((stance for stance, sign in signs.items() if sign), Stance.STATED)


def answer_in(reply: str) -> Stance | None:
    """The stance that a reply takes on what was asked, if it gives a plain answer."""
    cues = cues_in(reply[:24])
    answers = {Cue.UNSURE: None, Cue.NO: Stance.DENIED, Cue.YES: Stance.STATED, Cue.NORMAL: Stance.NORMAL}
    return next((stance for cue, stance in answers.items() if cues & cue), None)


def guess_status(speaker: str, stance: Stance, category: Category, ontology: Ontology) -> str:
    """The allowed status that fits the stance best. Without a role to go by, the category's first."""
    by_role = {ontology.roles.get(status): status for status in reversed(list(category.statuses))}
    meanings = {role: category.statuses[status] for role, status in by_role.items()}
    procedure = _PROCEDURE.search(category.name + meanings.get(Role.DOCTOR_POSITIVE, "")) is not None
    fitting = _fitting_roles(speaker, stance, procedure, meanings.get(Role.PATIENT_POSITIVE) == "正常")
    return next((by_role[role] for role in fitting if role in by_role), next(iter(category.statuses)))


def _fitting_roles(speaker: str, stance: Stance, procedure: bool, positive_is_normal: bool) -> list[Role]:
    denied = stance == Stance.DENIED or (stance == Stance.NORMAL and not procedure)
    if positive_is_normal:
        denied = stance != Stance.NORMAL  # people mostly bring up what is not normal
    if stance in (Stance.ASKED, Stance.SUPPOSED):
        return [Role.UNKNOWN]
    if speaker != DOCTOR:
        if stance == Stance.SUSPECTED:
            return [Role.UNKNOWN]
        return [Role.PATIENT_NEGATIVE if denied else Role.PATIENT_POSITIVE]
    if stance == Stance.QUERIED:
        return [Role.UNKNOWN]
    if procedure:
        if stance in (Stance.DONE, Stance.NORMAL):
            return [Role.PATIENT_POSITIVE]
        return [Role.DOCTOR_NEGATIVE if stance == Stance.NEEDLESS else Role.DOCTOR_POSITIVE]
    if stance in (Stance.DENIED, Stance.NORMAL):
        return [Role.DOCTOR_NEGATIVE, Role.UNKNOWN]
    return [Role.DOCTOR_POSITIVE, Role.PATIENT_POSITIVE] if stance == Stance.DIAGNOSED else [Role.UNKNOWN]
