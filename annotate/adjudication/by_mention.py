"""Settling dialogues that were marked whole, mention by mention, and deriving their windows from that."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mieds.annotate.adjudication.vote import OPEN, Decision, Reliability, vote
from mieds.annotate.agreement.judgements import Answer, Judgements
from mieds.annotate.agreement.mentions import Place, Reading, find_places, find_readings
from mieds.annotate.labelstudio.dialogue_form import with_answers
from mieds.schemas.dialogue import Dialogue, Label, Mention, Window, group_dialogues, rebuild_dialogue
from mieds.schemas.ontology import Ontology

# A window's decision is the first of these that any of its mentions has.
_TELLING = (Decision.REVIEW, Decision.WEIGHTED, Decision.MAJORITY)


class Spot(NamedTuple):
    """A place that somebody marked, and what became of it."""

    dialogue: Dialogue
    name: str
    shown: Mention  # the commonest mention there, whose span stands for the place
    marks: Place  # the annotators'
    reviews: Place
    settled: Mention | None = None
    decision: Decision = Decision.UNLABELLED

    @property
    def sides(self) -> Place:
        return self.reviews or self.marks

    @property
    def disputed(self) -> bool:
        return self.decision in OPEN


@dataclass(frozen=True)
class Marked:
    """The dialogues that somebody marked whole, by id."""

    readings: Mapping[str, Sequence[Reading]]
    spots: Sequence[Spot]
    also_by_window: frozenset[str]  # no reviewer marked these whole, and some annotator labelled windows

    @cached_property
    def spots_in(self) -> dict[tuple[str, int], list[Spot]]:
        """By dialogue and utterance."""
        runs = groupby(self.spots, lambda spot: (spot.dialogue.id, spot.shown.utterance))
        return {place: list(spots) for place, spots in runs}


def find_marked(judgements: Judgements) -> Marked:
    readings = find_readings(judgements)
    if judgements.windows is None or not readings:
        return Marked({}, [], frozenset())
    ids = dict(zip(judgements.dialogue.tolist(), judgements.windows.column("dialogue_id"), strict=True))
    texts = {
        name: rebuild_dialogue(own)[0] for name, own in group_dialogues(judgements.windows.windows).items()
    }
    windows = np.bincount(judgements.dialogue)
    answers = np.bincount(judgements.dialogue[judgements.unit], minlength=len(windows))
    spots, mixed, names = [], set(), Counter[str]()
    for number, sides in readings.items():
        dialogue, annotators = texts[ids[number]], sum(not side.review for side in sides)
        if annotators == len(sides) and answers[number] > annotators * windows[number]:
            mixed.add(dialogue.id)
        for place in find_places([side.mentions for side in sides], same_item_apart=True):
            shown = _commonest(place[annotators:]) or _commonest(place)
            assert shown
            name = f"{dialogue.id}#{shown.utterance}:{shown.start}-{shown.end}:{shown.item}"
            names[name] += 1
            name += "+" * (names[name] - 1)
            spots.append(Spot(dialogue, name, shown, place[:annotators], place[annotators:]))
    return Marked({ids[number]: sides for number, sides in readings.items()}, spots, frozenset(mixed))


def _commonest(mentions: Iterable[Mention | None]) -> Mention | None:
    counts = Counter(filter(None, mentions))
    return min(counts, key=lambda m: (-counts[m], m.end - m.start, m[:6], m.answer or 0), default=None)


def vote_on_mentions(
    marked: Marked, verdicts: Mapping[str, Label | None], ontology: Ontology, weigh: bool
) -> tuple[Marked, Mapping[str, Reliability]]:
    """Decide each spot as a unit of its own, by the same rules as windows. `verdicts` are by its name."""
    if not marked.spots:
        return marked, {}
    ballots, choices = _ballots(marked)
    result = vote(ballots, weigh)
    spots = []
    for spot, labels, (answer, decision) in zip(marked.spots, choices, result.rulings, strict=True):
        label = labels[answer] if answer else None
        # Votes that scatter over statuses must not pass for a vote that nothing is there.
        if decision == Decision.MAJORITY and not label and 2 * spot.marks.count(None) <= len(spot.marks):
            decision = Decision.TIE
        if spot.name in verdicts:
            label, decision = verdicts[spot.name], Decision.REVIEW
        spots.append(spot._replace(settled=label and _mention(spot, label, ontology), decision=decision))
    return replace(marked, spots=spots), result.reliability


def _ballots(marked: Marked) -> tuple[Judgements, list[dict[Answer, Label]]]:
    """A spot's choices are a status for its first item, its second and so on, so that habits carry over."""
    people = sorted({r.annotator for sides in marked.readings.values() for r in sides if not r.review})
    classes: dict[str, Answer] = {}
    rows, reviews, choices = [], {}, []
    for unit, spot in enumerate(marked.spots):
        given = [mention.label for mention in (*spot.marks, *spot.reviews) if mention]
        items = [item for item, _ in Counter(sorted(label[:2] for label in given)).most_common()]
        kinds = {label: f"{items.index(label[:2])}/{label.status}" for label in given}
        answers = {label: classes.setdefault(kind, (len(classes),)) for label, kind in kinds.items()}
        choices.append({answer: label for label, answer in answers.items()})
        for reading, mention in zip(marked.readings[spot.dialogue.id], spot.marks, strict=False):
            choice = answers[mention.label][0] + 1 if mention else 0
            rows.append((unit, people.index(reading.annotator), choice))
        if spot.reviews:
            reviews[unit] = [answers[mention.label] if mention else () for mention in spot.reviews]
    units = [spot.name for spot in marked.spots]
    plain = Judgements.plain(units, people, list(classes), [(), *classes.values()], rows)
    return replace(plain, reviews=reviews), choices


def _mention(spot: Spot, label: Label, ontology: Ontology) -> Mention:
    for side in spot.reviews, spot.marks:
        if found := _commonest(mention for mention in side if mention and mention.label == label):
            return found
    return with_answers(spot.dialogue, [Mention(*spot.shown[:3], *label)], ontology)[0]


def settled_windows(
    marked: Marked, windows: Sequence[Window], ontology: Ontology
) -> Iterator[tuple[Window, Decision]]:
    """A marked dialogue's windows. One is a tie only if a tied mention could change its labels."""
    name = windows[0].dialogue_id
    readings = marked.readings[name]
    usual = Decision.UNANIMOUS if len(readings) > 1 else Decision.SINGLE
    usual = Decision.REVIEW if readings[-1].review else usual
    for window, last in zip(windows, rebuild_dialogue(windows)[1], strict=True):
        places = range(last + 1 - sum(map(bool, window.speakers)), last + 1)
        shown = [spot for place in places for spot in marked.spots_in.get((name, place), ())]
        mentions = _in_order(spot.settled for spot in shown)
        window = window.showing(mentions, ontology)
        rivals = {m for spot in shown if spot.decision == Decision.TIE for m in spot.sides if m}
        outcomes = (window.showing(_in_order([*mentions, m]), ontology).labels for m in rivals)
        if any(set(labels or ()) != set(window.labels or ()) for labels in outcomes):
            yield window._replace(labels=None), Decision.TIE
        else:
            made = {spot.decision for spot in shown}
            yield window, next((decision for decision in _TELLING if decision in made), usual)


def _in_order(mentions: Iterable[Mention | None]) -> list[Mention]:
    return sorted(filter(None, mentions), key=lambda mention: mention[:6])


def consistent(windows: Sequence[Window], ontology: Ontology) -> list[Window]:
    """One dialogue's windows, which keep their mentions only if those give every window's labels."""
    if any(window.mentions is not None for window in windows):
        mentions = _in_order({m[:6]: m for window in windows for m in window.mentions or ()}.values())
        derived = [(window, window.showing(mentions, ontology)) for window in windows]
        if all(w.labels is None or set(w.labels) == set(d.labels or ()) for w, d in derived):
            return [window._replace(mentions=other.mentions) for window, other in derived]
    return [window._replace(mentions=None) for window in windows]
