"""Weighing each claim against the rest of the dialogue. Where words disagree, the weaker reading stands."""

import re
from collections.abc import Iterator, Mapping, Sequence

from mieds.notes.faithful.claims import Mention, Role, Stance
from mieds.notes.faithful.phrasebook import BROADER, Kind
from mieds.notes.faithful.quoting import NOW, Clause
from mieds.schemas.dialogue import DOCTOR, PATIENT
from mieds.text.clauses import is_chinese
from mieds.text.cues import Flag

_ASKS_COMPLAINTS = re.compile("症状|不舒服|不适|表现|怎么?样|如何|什么样")
_ONLY_HEDGES = re.compile("这?个?的?有?可能性?(?:比?较|很|最)?大?一?些?|应该是?|估计是?")
_BUT_THIS_PATIENT = re.compile("(?:但是?|不过|可是)(?:[你您他她]|宝|孩)")
_AGAIN = re.compile("[再复]|继续")
_BRIEF = 10  # characters


def withdraw_doubtful(
    mentions: Sequence[Mention],
    by_concept: Mapping[str, Sequence[Mention]],
    turns: Sequence[Sequence[Clause]],
    subject: str,
) -> None:
    """Doubt about how a term came up is settled first: what is withdrawn for it contradicts nothing."""
    for mention in [
        *_asides(mentions, turns),
        *_first_halves(mentions, turns),
        *_echoes(by_concept, subject),
        *_denied_inside(mentions, turns),
    ]:
        mention.withdraw()
    for mention in mentions:
        if mention.role is Role.VERDICT:
            _qualify(mention, turns)
    doubtful: list[Mention] = []
    for concept, named in by_concept.items():
        narrower = [m for name in BROADER if BROADER[name] == concept for m in by_concept.get(name, ())]
        for mention in named:
            if mention.stance is not Stance.UNCLEAR:
                is_doubtful = _is_overruled if mention.speaker == DOCTOR else _is_contradicted
                doubtful += [mention] * is_doubtful(mention, [*named, *narrower])
    for mention in doubtful:
        mention.withdraw()


def _asides(mentions: Sequence[Mention], turns: Sequence[Sequence[Clause]]) -> Iterator[Mention]:
    """After the opening account, a complaint must be asked for, brief or of today. The rest are stories."""
    asking = {m.clause.span.utterance for m in mentions if m.speaker == DOCTOR and m.kind is Kind.SYMPTOM}
    for mention in mentions:
        clause, (turn, start, end) = mention.clause, mention.clause.span
        if mention.is_complaint and not (clause.opening or mention.answer) and is_chinese(clause.text):
            questions = [c for c in turns[turn - 1] if c.asked]
            prompted = any(turn - 1 in asking or _ASKS_COMPLAINTS.search(c.text) for c in questions)
            brief = end - start <= _BRIEF and end <= 2 * _BRIEF
            if not (prompted or brief or NOW.search(clause.text)):
                yield mention


def _denied_inside(mentions: Sequence[Mention], turns: Sequence[Sequence[Clause]]) -> Iterator[Mention]:
    """尿液不黄 does not name 尿液黄, and yet speaks against it."""
    own = "\n".join(c.text for turn in turns for c in turn if c.speaker == PATIENT and not c.asked)
    for mention in mentions:
        term = mention.term
        if (
            mention.is_complaint
            and not mention.clause.opening
            and len(term) > 2
            and f"{term[:-1]}不{term[-1]}" in own
        ):
            yield mention


def _first_halves(mentions: Sequence[Mention], turns: Sequence[Sequence[Clause]]) -> Iterator[Mention]:
    """做过心电图，照过彩超吗 asks about both."""
    for mention in mentions:
        clause = mention.clause
        done = mention.speaker == DOCTOR and mention.role is Role.DONE and Flag.DONE in mention.flags
        if done and any(c.asked and c.sentence == clause.sentence for c in clause.later(turns)):
            yield mention


def _qualify(verdict: Mention, turns: Sequence[Sequence[Clause]]) -> None:
    """By the clauses around it: 是支气管炎，可能性大 is a suspicion, and 肺炎可能大，但他已三个月 is none."""
    clause = verdict.clause
    after = next((c.text for c in clause.later(turns)), "")
    goes_on = any(
        c.span < clause.span and c.sentence == clause.sentence for c in turns[clause.span.utterance]
    )
    fragment = goes_on and clause.text.startswith("是")  # 确定不了，是肠炎的
    if verdict.stance is Stance.STATED and _ONLY_HEDGES.fullmatch(after):
        verdict.stance = Stance.SUSPECTED
    elif fragment or after.startswith("才") or (verdict.start == 0 and _BUT_THIS_PATIENT.match(after)):
        verdict.withdraw()


def _echoes(by_concept: Mapping[str, Sequence[Mention]], subject: str) -> Iterator[Mention]:
    """A term keeps the sense in which it first came up: someone else's, or still to be done."""
    for first, *later in by_concept.values():
        suggested = first.speaker == DOCTOR and not first.clause.asked and first.role is not Role.DONE
        for mention in later:
            own = mention.speaker == PATIENT
            theirs = first.someone_elses and own and mention.clause.person != subject
            # 那就给他吃 takes up the doctor's word, and nothing has been given yet.
            told = own and (Flag.DONE in mention.flags or mention.context)
            if theirs or (suggested and mention.role is Role.DONE and not told):
                yield mention


def _is_overruled(mention: Mention, named: Sequence[Mention]) -> bool:
    """Whether the doctor later rules it out, or has first tied it to a condition."""
    if any(m.ruled_out and m.clause.span > mention.clause.span for m in named):
        return True
    if mention.role is Role.DONE and not any(m.speaker == PATIENT for m in named):
        # 查过过敏原 lacks its question mark, if the test is then advised as if for the first time.
        return any(m.role is Role.ADVICE and not _AGAIN.search(m.clause.text) for m in named)
    if mention.role is Role.VERDICT:
        own = {m.stance for m in named if m.speaker == PATIENT}
        # "Such infections show as fever" diagnoses nobody.
        particular = "particular" in mention.clause.cued.kinds or mention.is_most_of_clause
        in_general = mention.kind is Kind.SYMPTOM and mention.stance is Stance.STATED and not particular
        return Stance.STATED not in own and (Stance.DENIED in own or in_general)
    urged = mention.role is Role.ADVICE and mention.stance is Stance.STATED and mention.kind is not Kind.OTHER
    earlier = (m for m in named if m.speaker == DOCTOR and m.clause.span < mention.clause.span)
    first = next((m for m in earlier if m.role is Role.ADVICE or m.clause.conditional), None)
    return urged and first is not None and first.clause.conditional


def _is_contradicted(mention: Mention, named: Sequence[Mention]) -> bool:
    """Whether the patient's other words speak against these, even if they claim nothing."""
    own = [m for m in named if m.speaker == PATIENT and Flag.PARTIAL not in m.flags]
    alike = [m for m in own if m.stance is mention.stance]
    if mention.stance is Stance.DENIED:
        return any(map(may_have_had, named))
    if mention.kind is Kind.TEST:
        return False
    if mention.kind is Kind.DISEASE and any(m.flags & (Flag.HEDGED | Flag.SUPPOSED) for m in own):
        return True
    against = [m for m in own if m.flags & (Flag.DENIED | Flag.PLANNED) or m.stance is Stance.DENIED]
    if mention.kind is Kind.SYMPTOM and any(m.clause.opening for m in alike):
        # The complaint with which the patient came stands, and is followed by the words that take it back.
        against = [m for m in against if not (m.takes_back or m.answer or _is_of_another_time(m, alike[0]))]
    elif mention.is_complaint and own and Flag.RESOLVED in own[-1].flags:
        return True
    return bool(against) and len(against) >= len(alike)


def _is_of_another_time(denial: Mention, complaint: Mention) -> bool:
    """平时不发烧, 如果明天不咳嗽 and 本来不拉肚子."""
    clause = denial.clause
    return (
        clause.past
        or clause.conditional
        or "occasion" in clause.cued.kinds
        or "睡" in clause.text[: denial.start]
        or Flag.SUPPOSED in denial.flags
        or clause.span < complaint.clause.span
    )


def may_have_had(mention: Mention) -> bool:
    affirmed = mention.speaker == PATIENT or mention.role in (Role.DONE, Role.VERDICT)
    return affirmed and mention.stance is not Stance.DENIED
