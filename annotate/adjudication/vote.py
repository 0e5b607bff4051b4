"""Settling each unit on one answer, or on none where the annotations cannot decide."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

import numpy as np

from mieds.annotate.adjudication.dawid_skene import CROWD, estimate_beliefs
from mieds.annotate.agreement.judgements import Answer, Judgements

# Two people who differ do not show who erred, so reliability is learnt where three or more answered.
ENOUGH_UNITS = 30
# With more distinct answers than this, nobody gives each one often enough to learn how it gets confused.
_MOST_CLASSES = 100
# The model must be this sure to break a tie, or to overrule the majority of a small panel, where its
# estimates are rough. In a larger panel its best guess stands.
_SURE = 0.8
_SMALL_PANEL = 4
# One annotator overrules another only with odds of being right this many times better: 90% against 50%.
_DECISIVE_ODDS = 9


class Decision(StrEnum):
    REVIEW = "review"
    UNANIMOUS = "unanimous"
    SINGLE = "single"
    MAJORITY = "majority"
    WEIGHTED = "weighted"
    TIE = "tie"
    UNLABELLED = "unlabelled"


# Those of disputes, which a reviewer may still overrule.
OPEN = (Decision.TIE, Decision.WEIGHTED, Decision.MAJORITY)


class Ruling(NamedTuple):
    answer: Answer | None
    decision: Decision


@dataclass(frozen=True)
class Reliability:
    """Of the settled units that an annotator shares with two others or more, those where the answer stood."""

    units: int
    upheld: int

    @property
    def odds(self) -> float:
        return (self.upheld + 1) / (self.units - self.upheld + 1)


@dataclass(frozen=True)
class Vote:
    rulings: Sequence[Ruling]  # one per unit
    disputes: Mapping[int, Sequence[Answer]]  # the units with differing answers, worst first
    reliability: Mapping[str, Reliability]  # empty unless annotators were weighed


def vote(judgements: Judgements, weigh: bool = True) -> Vote:
    heads, answers = judgements.heads(), judgements.answers
    some_answer = np.zeros(len(heads), np.intp)
    some_answer[judgements.unit] = judgements.answer
    rulings = [
        Ruling(answers[answer], Decision.UNANIMOUS if count > 1 else Decision.SINGLE)
        if count
        else Ruling(None, Decision.UNLABELLED)
        for answer, count in zip(some_answer.tolist(), heads.tolist(), strict=True)
    ]
    weigh &= bool((heads > 2).sum() >= ENOUGH_UNITS)
    weigh &= not judgements.single_label or len(answers) <= _MOST_CLASSES
    panels = np.flatnonzero(heads[judgements.unit] > 2)
    beliefs = estimate_beliefs(judgements, panels) if weigh else {}

    rows_of = judgements.of_units(judgements.disputes())
    disputes: dict[int, Sequence[Answer]] = {}
    rules = _Rules(judgements)
    for unit, rows in rows_of.items():
        given = judgements.answer[rows].tolist()
        disputes[unit] = [answers[answer] for answer in given]
        counted = rules.count(given)
        answer = rules.weigh(given, beliefs[unit], counted) if unit in beliefs else counted
        decision = Decision.MAJORITY if answer == counted else Decision.WEIGHTED
        rulings[unit] = Ruling(answer, Decision.TIE if answer is None else decision)

    reliability = _reliability(judgements, panels.tolist(), rulings) if weigh else {}
    for unit, rows in rows_of.items():
        if len(rows) == 2:
            records = [
                reliability.get(judgements.annotators[person]) for person in judgements.annotator[rows]
            ]
            if (winner := _clearly_better(records)) is not None:
                rulings[unit] = Ruling(disputes[unit][winner], Decision.WEIGHTED)

    for unit, reviews in judgements.reviews.items():
        (answer, most), *rest = Counter(reviews).most_common()
        if rest and rest[0][1] == most:
            rulings[unit], disputes[unit] = Ruling(None, Decision.TIE), reviews
        else:
            rulings[unit] = Ruling(answer, Decision.REVIEW)
    return Vote(rulings, disputes, reliability)


class _Rules:
    """How differing answers become one, or None for a tie."""

    def __init__(self, judgements: Judgements) -> None:
        self._answers, self._single = judgements.answers, judgements.single_label
        table = judgements.windows
        self._items = [label[:2] for label in table.ontology.labels] if table is not None else None

    def count(self, given: Sequence[int]) -> Answer | None:
        if self._single:
            (best, most), (_, second) = Counter(given).most_common(2)
            return self._answers[best] if most > second else None
        votes = Counter(chain.from_iterable(self._answers[answer] for answer in given))
        if any(2 * count == len(given) for count in votes.values()):
            return None
        return self._unless_split([label for label, count in votes.items() if 2 * count > len(given)], given)

    def weigh(
        self, given: Sequence[int], beliefs: Mapping[int, float], counted: Answer | None
    ) -> Answer | None:
        """What the model is sure of, and where it is not, what the count gave."""
        needed = _SURE if counted is None or len(given) <= _SMALL_PANEL else 0.5
        if self._single:
            best = max(beliefs, key=beliefs.__getitem__)
            return self._answers[best] if beliefs[best] >= needed or len(given) >= CROWD else counted
        unopposed = set.intersection(*(set(self._answers[answer]) for answer in given))
        chosen = unopposed | {label for label, chance in beliefs.items() if chance >= needed}
        unsure = {label for label, chance in beliefs.items() if chance > 1 - needed} - chosen
        if counted is None and unsure:
            return None
        return self._unless_split(chosen | unsure.intersection(counted or ()), given)

    def _unless_split(self, chosen: Collection[int], given: Sequence[int]) -> Answer | None:
        """Votes that scatter over labels or statuses must not pass for a vote that nothing is there."""
        if not chosen and 3 * given.count(0) < len(given):
            return None
        if items := self._items:
            marked = Counter(item for answer in given for item in {items[x] for x in self._answers[answer]})
            kept = {items[label] for label in chosen}
            if any(2 * votes > len(given) and item not in kept for item, votes in marked.items()):
                return None
        return tuple(sorted(chosen))


def _reliability(
    judgements: Judgements, rows: list[int], rulings: Sequence[Ruling]
) -> dict[str, Reliability]:
    units: Counter[int] = Counter()
    upheld: Counter[int] = Counter()
    columns = (column[rows].tolist() for column in (judgements.unit, judgements.annotator, judgements.answer))
    for unit, person, answer in zip(*columns, strict=True):
        if (settled := rulings[unit].answer) is not None:
            units[person] += 1
            upheld[person] += judgements.answers[answer] == settled
    return {judgements.annotators[p]: Reliability(units[p], upheld[p]) for p in sorted(units)}


def _clearly_better(records: Sequence[Reliability | None]) -> int | None:
    """Which of two annotators, if either, is known to be far more reliable than the other."""
    odds = [record.odds for record in records if record and record.units >= ENOUGH_UNITS]
    return odds.index(max(odds)) if len(odds) == 2 and max(odds) >= _DECISIVE_ODDS * min(odds) else None
