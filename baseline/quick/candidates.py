"""Mentions, and the candidates that they raise: an item in a window, whose statuses are to be decided.

Models give a row of *logits* per mention or candidate: first that the item is labelled at all, then that it
has each of `Ontology.statuses` if it is.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache, cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mieds.schemas.dialogue import Label
from mieds.schemas.ontology import Ontology, Role
from mieds.schemas.scores import expit, logit, to_matrix
from mieds.text.cues import Flag
from mieds.text.matches import find_matches
from mieds.text.mentions import Said, read_matches
from mieds.text.stance import Reading
from mieds.text.statuses import Statuses
from mieds.text.terms import Match, PhraseBook
from mieds.text.transcript import Indices, Transcript, spread

Floats = NDArray[np.float32]


class Stance(StrEnum):
    """The one flag that weighs most. Stored models have a weight for each, in this order."""

    ASKED = auto()
    SUPPOSED = auto()
    NEEDLESS = auto()
    DENIED = auto()
    NORMAL = auto()
    QUERIED = auto()
    SUSPECTED = auto()
    DIAGNOSED = auto()
    DONE = auto()
    ADVISED = auto()
    DISCUSSED = auto()
    STATED = auto()


def stance_of(reading: Reading) -> Stance:
    return _stance(reading.flags, frozenset(reading.kinds & _TELLING_KINDS))


_TELLING_KINDS = {"whether", "question", "inquiry", "condition", "needless", "hedge"}


@cache
def _stance(flags: Flag, kinds: frozenset[str]) -> Stance:
    signs = (
        (Reading(flags).is_open and "whether" in kinds) or ("question" in kinds and "inquiry" not in kinds),
        flags & (Flag.SOMEONE_ELSES | Flag.PLANNED) or "condition" in kinds,
        "needless" in kinds,
        flags & (Flag.DENIED | Flag.RESOLVED),
        flags & Flag.NORMAL,
        "inquiry" in kinds,
        "hedge" in kinds,
        flags & Flag.DIAGNOSED,
        flags & Flag.DONE,
        flags & Flag.ADVISED,
        flags & Flag.GENERAL,
        True,
    )
    return next(compress(_STANCES, signs))


_STANCES = list(Stance)


class Sighting(NamedTuple):
    """A match that may name an item, with what the reader makes of it."""

    item: int
    turn: int
    match: Match
    name: tuple[str, str]  # of its category and its item
    said: Said
    stance: Stance
    guess: str  # the status that the reader suggests
    answered_guess: str  # the same, once the other speaker has replied


def find_mentions(
    transcript: Transcript, turns: Iterable[int], book: PhraseBook, ontology: Ontology
) -> list[Sighting]:
    return sight(transcript, find_matches(transcript, turns, book), ontology)


def sight(
    transcript: Transcript,
    matches: Mapping[int, Sequence[Match]],
    ontology: Ontology,
    names: Sequence[tuple[str, str]] = (),
) -> list[Sighting]:
    statuses, names = Statuses(ontology, names), names or list(ontology.items)
    found = []
    for said in read_matches(transcript, matches, statuses.groups):
        stance = stance_of(said.reading)
        guess = statuses.of(said.item, transcript.turns[said.turn].speaker, said.reading)
        # A reply that names the item is a sighting of its own, and must not be counted twice.
        bare = said.answer and Flag.ANSWERED in said.answer.flags
        found.append(
            Sighting(
                *said[:3],
                names[said.item],
                said,
                stance,
                guess,
                statuses.answered(said, transcript) if bare else guess,
            )
        )
    return found


def opposites(ontology: Ontology) -> Indices:
    """Per status: the one that replaces it in a merge, or itself."""
    labels = [Label("", "", status) for status in ontology.statuses]
    replaced = np.array(
        [
            [ontology.merge([[a], [b]]) == [b] != ontology.merge([[b], [a]]) == [a] for b in labels]
            for a in labels
        ]
    )
    return np.where(replaced.any(axis=1), replaced.argmax(axis=1), np.arange(len(labels)))


def asserting(ontology: Ontology) -> NDArray[np.bool_]:
    """Per status: whether it says more than "unknown"."""
    return np.array([ontology.roles.get(status) != Role.UNKNOWN for status in ontology.statuses])


def label_columns(ontology: Ontology) -> Indices:
    """Per item and status, the label's column in `Scores`; -1 where the ontology forbids it."""
    blocks, first = [], 0
    for category in ontology.categories:
        own = list(category.statuses)
        places = np.array([own.index(status) if status in own else -1 for status in ontology.statuses])
        starts = first + len(own) * np.arange(len(category.items))[:, None]
        blocks.append(np.where(places < 0, -1, starts + places))
        first += len(own) * len(category.items)
    return np.concatenate(blocks)


@dataclass(frozen=True)
class Targets:
    """What to learn, shaped like logits. A weight of 0 means that nothing is known."""

    values: Floats
    weights: Floats


class Sightings:
    """Mentions in the order of their items and turns.

    A mention is read in two *views*: view `2m` before the other speaker has replied, and `2m + 1` after.
    """

    def __init__(self, transcript: Transcript, mentions: Iterable[Sighting], ontology: Ontology) -> None:
        self.transcript, self.ontology = transcript, ontology
        self.mentions = sorted(mentions, key=lambda mention: mention[:3])
        self.mention_turn = np.array([mention.turn for mention in self.mentions], dtype=np.intp)
        self.mention_item = np.array([mention.item for mention in self.mentions], dtype=np.intp)
        self.certain = np.array([mention.match.certain for mention in self.mentions], dtype=np.bool_)

    @cached_property
    def borrowed(self) -> NDArray[np.bool_]:
        """Per mention: whether it is doubtful, and starts or ends on words that surely name another item."""
        taken = {
            (m.turn, at) for m in compress(self.mentions, self.certain.tolist()) for at in range(*m.match[:2])
        }
        return ~self.certain & np.array(
            [(m.turn, m.match.end - 1) in taken or (m.turn, m.match.start) in taken for m in self.mentions],
            np.bool_,
        )

    def view(self, mention: Indices, end: Indices) -> Indices:
        """The view of each mention in a window that ends before the turn `end`."""
        return 2 * mention + (self.transcript.reply[self.mention_turn[mention]] < end)

    @cached_property
    def shown_views(self) -> Indices:
        """The views that are asked for: here, each mention's with all that is known."""
        return self.view(np.arange(len(self.mentions)), np.array(len(self.transcript.turns)))

    def last_in(self, turn: Indices) -> Indices:
        """Per mention: the last one of its item in the given turn, or -1."""
        first = self.mention_item * len(self.transcript.turns)
        keys = first + self.mention_turn
        found = keys.searchsorted(first + turn, side="right") - 1
        return np.where(keys[found] == first + turn, found, -1)

    @cached_property
    def guesses(self) -> Floats:
        """Per view, shaped like logits: 1 for the status that the rules suggest."""
        columns = {status: column for column, status in enumerate(self.ontology.statuses, 1)}
        guessed = [columns[guess] for m in self.mentions for guess in (m.guess, m.answered_guess)]
        return np.eye(1 + len(columns), dtype=np.float32)[guessed]


class Candidates(Sightings):
    """Candidate `c` is item `item[c]` in window `window[c]`, which shows `mentions[first[c]:stop[c]]`."""

    def __init__(self, transcript: Transcript, mentions: Iterable[Sighting], ontology: Ontology) -> None:
        super().__init__(transcript, mentions, ontology)
        by_turn = np.argsort(self.mention_turn, kind="stable")
        window, shown = spread(*self.mention_turn[by_turn].searchsorted([transcript.start, transcript.end]))
        items = len(ontology.items)
        self.window, self.item = np.divmod(
            np.unique(window * items + self.mention_item[by_turn[shown]]), items
        )

        self.start, self.end = transcript.start[self.window], transcript.end[self.window]
        keys, stride = self.mention_item * len(transcript.turns) + self.mention_turn, len(transcript.turns)
        bounds = np.stack([transcript.opening[self.start], self.start, self.end])
        # `mentions[earliest:first]` are those of the item that have left the window.
        self.earliest, self.first, self.stop = keys.searchsorted(self.item * stride + bounds)

        # A pair is a candidate and one of its mentions. A candidate's pairs stand together.
        self.pair_candidate, self.pair_mention = spread(self.first, self.stop)
        self.pair_starts = np.cumsum(self.stop - self.first) - (self.stop - self.first)
        self.shown_views = self.pair_view = self.view(self.pair_mention, self.end[self.pair_candidate])

    def __len__(self) -> int:
        return len(self.window)

    def total(self, per_pair: Floats) -> Floats:
        return np.add.reduceat(per_pair, self.pair_starts)

    def highest(self, per_pair: Floats) -> Floats:
        return np.maximum.reduceat(per_pair, self.pair_starts)

    @cached_property
    def columns(self) -> Indices:
        return label_columns(self.ontology)[self.item]

    @cached_property
    def pair_share(self) -> Floats:
        """How much of a candidate's status each mention decides: later and surer mentions say more."""
        turns_ago = (
            self.mention_turn[self.stop - 1][self.pair_candidate] - self.mention_turn[self.pair_mention]
        )
        sure = np.where(self.certain, 1.0, 0.4)
        weight = (sure[self.pair_mention] * 0.8**turns_ago).astype(np.float32)
        return np.asarray(weight / self.total(weight)[self.pair_candidate])

    def pool(self, view_logits: Floats) -> Floats:
        """Each candidate's logits: the item's from its surest mention, the statuses' from all of them."""
        chances = expit(view_logits[self.pair_view])
        share = (self.pair_share * chances[:, 0] + 1e-9)[:, None]
        pooled = self.total(share * chances) / self.total(share)
        pooled[:, 0] = self.highest(chances[:, 0])
        return logit(pooled.clip(1e-4, 1 - 1e-4))

    @cached_property
    def previous(self) -> Indices:
        """Per candidate: the last one before it of the same item and dialogue, or -1."""
        key = self.transcript.opening[self.start] * len(self.ontology.items) + self.item
        order, previous = np.argsort(key, kind="stable"), np.full(len(self), -1)
        follows = np.flatnonzero(key[order[1:]] == key[order[:-1]])
        previous[order[follows + 1]] = order[follows]
        return previous

    @cached_property
    def steps(self) -> list[Indices]:
        """The candidates that have no previous one, then those that follow them, and so on."""
        following = np.full(len(self) + 1, -1)
        following[self.previous] = np.arange(len(self))
        steps = [np.flatnonzero(self.previous < 0)]
        while (step := following[steps[-1]]).max(initial=-1) >= 0:
            steps.append(step[step >= 0])
        return steps

    def targets(self, labels: Sequence[Sequence[Label] | None]) -> Targets:
        """Per candidate, from the labels of the windows that the transcript was made of."""
        gold = to_matrix(labels, self.ontology)
        labelled = np.array([own is not None for own in labels], dtype=np.bool_)[self.window]
        allowed = self.columns >= 0
        statuses = gold[self.window[:, None], self.columns] & allowed
        present = statuses.any(axis=1)
        values = np.column_stack([present, statuses])
        weights = np.column_stack([labelled, allowed & present[:, None]])
        return Targets(values.astype(np.float32), weights.astype(np.float32))

    def view_targets(self, targets: Targets) -> Targets:
        """Per view: the mean over the windows that show it, which evens out their annotators' slips."""
        weights = targets.weights[self.pair_candidate] * self.pair_share[:, None]
        total, hits = np.zeros((2, 2 * len(self.mentions), weights.shape[1]), dtype=np.float32)
        np.add.at(total, self.pair_view, weights)
        np.add.at(hits, self.pair_view, weights * targets.values[self.pair_candidate])
        # Windows that share a mention are far from independent, so four of them count as two.
        return Targets(hits / np.maximum(total, 1e-9), np.sqrt(total))
