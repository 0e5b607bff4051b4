"""What the reader surely knows, which a model that learned from few and noisy labels must not undo.

A corpus may have conventions of its own, such as labelling a question with its later answer. Where many of
its dialogues contradict one sort of reading, that sort is *waived*, and the model decides.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mieds.baseline.quick.candidates import Candidates, Floats, Sighting, Targets, asserting, opposites
from mieds.schemas.dialogue import DOCTOR
from mieds.schemas.ontology import Ontology, Role
from mieds.schemas.scores import expit
from mieds.text.cues import Flag
from mieds.text.stance import Reading

Mask = NDArray[np.bool_]

_LEAST_CONTRADICTIONS = 12  # dialogues
_MOSTLY, _OFTEN, _MANY = 0.6, 1 / 3, 40  # shares of contradicted readings: with few dialogues, and with many
_SURELY_NOT, _SURELY = 0.12, 0.75
# A large corpus teaches the common sorts better than the rules do. These have too many rare wordings.
_NEVER_LEARNED = ("someone else's", "patient supposed", "patient denied")
_SORTS = (
    (Flag.SOMEONE_ELSES, "someone else's"),
    (Flag.NAMING, "name"),
    (Flag.PARTIAL, "partial"),
    (Flag.ANSWERED, "answered"),
    (Flag.ASKED, "asked"),
    (Flag.SUPPOSED | Flag.PLANNED, "supposed"),
    (Flag.DENIED | Flag.RESOLVED, "denied"),
    (Flag.DIAGNOSED, "diagnosed"),
    (Flag.HEDGED, "hedged"),
    (Flag.QUERIED, "queried"),
    (Flag.ADVISED, "advised"),
    (Flag.NORMAL | Flag.ABNORMAL | Flag.DONE, "result"),
)
# A status may rest on these flags; doubt about others changes nothing.
_WEIGHTY = ~(Flag.PAST | Flag.GENERAL | Flag.DONE)


def _sort(mention: Sighting, reading: Reading, speaker: str, abstains: bool) -> str:
    """The sort of a reading that leaves no doubt, or of one that the reader gave up on; else empty."""
    if mention.match.certain and abstains and Flag.HEDGED in reading.doubts:
        return f"{mention.name[0]}: {speaker} unclear"  # as beside a denial that no rule explains
    if not mention.match.certain or reading.doubts & _WEIGHTY:
        return ""
    return _named_sort(mention.name[0], speaker, reading.flags)


@cache
def _named_sort(category: str, speaker: str, own: Flag) -> str:
    name = next((name for flags, name in _SORTS if own & flags), "stated")
    # A doctor's word without a cue, and what stands in an open question, are meant in too many ways.
    if name == "queried" or (speaker == DOCTOR and name in ("stated", "result")):
        return ""
    return f"{category}: {speaker} {name}"


@dataclass(frozen=True)
class Guard:
    """Per candidate and status: the labels that must be given, and those that must not."""

    needed: Mask
    barred: Mask
    guessed: Mask  # firm statuses that rest only on doubtful phrases, learned from few labels


class Certainties:
    def __init__(self, candidates: Candidates) -> None:
        self.candidates = c = candidates
        numbers = {"": 0}
        sorts = []
        unknown = {status for status, role in c.ontology.roles.items() if role == Role.UNKNOWN}
        for m, borrowed in zip(c.mentions, c.borrowed.tolist(), strict=True):
            if borrowed:
                sorts += [f"{m.name[0]}: inside another item"] * 2
                continue
            speaker, (*_, reading, answer) = c.transcript.turns[m.turn].speaker, m.said
            own = _sort(m, reading, speaker, m.guess in unknown)
            bare = answer is not None and Flag.ANSWERED in answer.flags
            sorts += own, _sort(m, answer, speaker, m.answered_guess in unknown) if answer and bare else own
        self.sort = np.array([numbers.setdefault(name, len(numbers)) for name in sorts], np.intp)  # per view
        self.names = list(numbers)
        self.asserting = asserting(c.ontology)

    def guard(self, waived: Collection[str], logits: Floats, well_taught: bool = False) -> Guard:
        """A model that is `well_taught`, by hundreds of dialogues, prevails where it is sure too."""
        c = self.candidates
        if not len(c):
            return Guard(*np.zeros((3, 0, len(self.asserting)), np.bool_))
        trusted = np.array([bool(name) and name not in waived for name in self.names])
        if well_taught:
            trusted &= [name.endswith(_NEVER_LEARNED) for name in self.names]
        sure = (trusted[self.sort] & np.repeat(_has_roles(c.ontology)[c.mention_item], 2))[c.pair_view]
        guessed = (c.guesses[c.pair_view, 1:] > 0) & self.asserting & c.certain[c.pair_mention, None]
        # The last word on each status or its opposite decides.
        order = np.arange(1, len(sure) + 1)[:, None]
        spoken = np.maximum.reduceat(order * guessed, c.pair_starts)
        surely = np.maximum.reduceat(order * (guessed & sure[:, None]), c.pair_starts)
        opposite = opposites(c.ontology)
        needed = (surely > 0) & (surely >= spoken[:, opposite])
        all_sure = np.logical_and.reduceat(sure, c.pair_starts)[:, None]
        # A status that the dialogue gave earlier may be carried on.
        running = np.pad(c.guesses[1::2, 1:] * c.certain[:, None], ((1, 0), (0, 0))).cumsum(
            axis=0, dtype=np.int32
        )
        given = running[c.first] > running[c.earliest]
        barred = (all_sure & self.asserting & ~given) | (needed[:, opposite] & self.asserting)
        barred |= needed.any(axis=1, keepdims=True) & ~self.asserting
        barred &= ~needed
        chances = expit(logits[:, :1]) * expit(logits[:, 1:])
        differs = (needed & (chances < _SURELY_NOT)) | (barred & (chances > _SURELY))
        stands = ~(differs.any(axis=1, keepdims=True) & well_taught)
        named = np.logical_or.reduceat(c.certain[c.pair_mention], c.pair_starts)[:, None]
        return Guard(needed & stands, barred & stands, ~(named | well_taught) & self.asserting)

    def contradicted(self, targets: Targets) -> list[str]:
        """The sorts to waive, judged in the windows that show the item only once, and for the first time."""
        c = self.candidates
        alone = np.flatnonzero(
            (c.stop - c.first == 1) & (c.first == c.earliest) & (targets.weights[:, 0] > 0)
        )
        view = c.view(c.first[alone], c.end[alone])
        said, gold = ((a[:, 1:] > 0) & self.asserting for a in (c.guesses[view], targets.values[alone]))
        said &= c.certain[view // 2, None]
        views, owner, windows = np.unique(view, return_inverse=True, return_counts=True)
        wrong = np.bincount(owner, (said != gold).any(axis=1), len(views)) > windows / 2
        dialogue = c.transcript.opening[c.mention_turn[views // 2]]
        waived = []
        for number, name in enumerate(self.names[1:], 1):
            own = self.sort[views] == number
            against = len(np.unique(dialogue[own & wrong]))
            if against >= _LEAST_CONTRADICTIONS and wrong[own].mean() > (
                _OFTEN if against >= _MANY else _MOSTLY
            ):
                waived.append(name)
        return sorted(waived)


def _has_roles(ontology: Ontology) -> Mask:
    """Per item: whether each status has a role of its own, so that the reader can tell them apart."""
    roles = [[ontology.roles.get(status) for status in category.statuses] for category in ontology.categories]
    known = [None not in own and len(set(own)) == len(own) > 1 and Role.UNKNOWN in own for own in roles]
    return np.repeat(known, [len(category.items) for category in ontology.categories])
