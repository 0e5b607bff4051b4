"""Spans that people marked: learning from them, and giving them a status from the whole of their dialogue."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mieds.baseline.quick.candidates import Candidates, Floats, Sighting, Sightings, Targets, sight
from mieds.baseline.quick.regression import Lesson
from mieds.baseline.quick.stack import Situation, Stack, fit_stack
from mieds.schemas.dialogue import DOCTOR, Dialogue, Mention
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import expit
from mieds.text.matches import marked_matches
from mieds.text.mentions import restate
from mieds.text.transcript import Indices, Marks, Transcript

_FEW = 50  # mentions; counts far below this say little about how rare a status is
_BEFORE_REPLY = 0.3  # the weight of a mention's view while its reply is awaited


class Spans(Sightings):
    """Marked spans, named or not, as if they had been found."""

    def __init__(self, transcript: Transcript, marks: Marks, ontology: Ontology) -> None:
        matches, names = marked_matches(transcript, marks, ontology)
        super().__init__(transcript, sight(transcript, matches, ontology, names), ontology)
        marked = {
            (match.phrase.item, turn, match): mention
            for turn in marks
            for match, mention in zip(matches[turn], marks[turn], strict=True)
        }
        self.marked = [marked[mention[:3]] for mention in self.mentions]
        self.allowed = np.array([_allowed(m.name[0], ontology) for m in self.mentions], np.bool_).reshape(
            -1, len(ontology.statuses)
        )

    def targets(self) -> Targets:
        """Per view. The first logit tells labels from spans whose status is outside the ontology."""
        ontology = self.ontology
        statuses = [
            status
            for m in self.marked
            for status in (m.status if m.answer is None else ontology.unknown(m.category), m.status)
        ]
        values = np.array(statuses, str)[:, None] == np.array(ontology.statuses)
        shares = np.tile([_BEFORE_REPLY, 0], len(self.marked))
        shares[self.shown_views] = 1
        labelled, stated = values.any(axis=1), np.repeat([bool(m.status) for m in self.marked], 2)
        allowed = np.repeat(self.allowed, 2, axis=0) & labelled[:, None]
        weights = shares[:, None] * np.column_stack(
            [stated & (len(self.counts) > len(ontology.statuses)), allowed]
        )
        return Targets(np.column_stack([labelled, values]).astype(np.float32), weights.astype(np.float32))

    @property
    def counts(self) -> dict[str, int]:
        """Of each status, then of the commonest that the ontology lacks, such as CHIP's 不标注."""
        counts, own = Counter(m.status for m in self.marked if m.status), self.ontology.statuses
        aside = [status for status, _ in counts.most_common() if status not in own]
        return {status: counts[status] for status in (*own, *aside[:1])}

    def situation(self, view_logits: Floats) -> Situation:
        """Each span beside the others of its item in the dialogue, and beside those of its turn."""
        own, turn = view_logits[self.shown_views], self.mention_turn
        chances = expit(own).astype(np.float64)
        doctor = np.array([self.transcript.turns[n].speaker == DOCTOR for n in turn.tolist()], np.bool_)
        item = self.transcript.opening[turn] * (self.mention_item.max(initial=0) + 1) + self.mention_item

        def others(key: Indices, counted: Floats) -> Floats:
            keys, group = np.unique(key, return_inverse=True)
            shares = np.column_stack([np.ones(len(key)), chances]) * counted[:, None]
            sums = np.column_stack([np.bincount(group, c, len(keys)) for c in shares.T])[group] - shares
            return np.asarray(3 * (sums[:, 1:] - sums[:, :1] * chances) / (sums[:, :1] + 0.5))

        def beside(step: int) -> Floats:
            near = (np.roll(item, step) == item) / np.maximum(abs(np.roll(turn, step) - turn), 1)
            return np.asarray(3 * near[:, None] * (np.roll(chances, step, axis=0) - chances))

        everyone = np.ones(len(turn), np.float32)
        opinions = [others(item, everyone * doctor), others(item, everyone * ~doctor), others(turn, everyone)]
        opinions = [own, *opinions, beside(1), beside(-1)]
        opinions += [opinion * doctor[:, None] for opinion in opinions]
        alone = np.bincount(group := np.unique(item, return_inverse=True)[1])[group] == 1
        facts = np.column_stack([everyone, doctor, alone, alone & doctor, chances])
        return Situation(own, np.stack(opinions, axis=2, dtype=np.float32), facts.astype(np.float32))

    def fit(self, view_logits: Floats) -> "SpanStack":
        targets = self.targets()
        last = Targets(targets.values[self.shown_views], targets.weights[self.shown_views])
        return SpanStack(fit_stack(self.situation(view_logits), last), self.counts)


@dataclass(frozen=True)
class SpanStack:
    stack: Stack
    counts: dict[str, int]


def _allowed(category: str, ontology: Ontology) -> list[bool]:
    own = next((c.statuses for c in ontology.categories if c.name == category), ontology.statuses)
    return [status in own for status in ontology.statuses]


def lessons(candidates: Candidates, targets: Targets, marks: Marks) -> list[Lesson]:
    """What the matches teach and, where people marked mentions, what those do."""
    targets = candidates.view_targets(targets)
    if not marks:
        return [Lesson(candidates, targets)]

    labels = candidates.ontology.label_index

    def is_marked(found: Sighting) -> bool:
        start, end = found.match[:2]
        return any(
            m.label[:2] == found.name and m.start < end and start < m.end
            for m in marks[found.turn]
            if m.label in labels
        )

    for number, found in enumerate(candidates.mentions):
        if found.turn in marks:
            views = slice(2 * number, 2 * number + 2)
            targets.values[views, 0], targets.weights[views, 1:] = is_marked(found), 0
    spans = Spans(candidates.transcript, marks, candidates.ontology)
    return [Lesson(candidates, targets), Lesson(spans, spans.targets())]


def read_spans(
    dialogues: Sequence[Dialogue],
    ontology: Ontology,
    read: Callable[[Sightings], Floats],
    stack: SpanStack | None,
) -> list[tuple[Mention, ...]]:
    """Each dialogue's mentions with the statuses that `read` gives, weighed against each other."""

    def judge(transcript: Transcript, marks: Marks) -> dict[tuple[int, Mention], tuple[str, float]]:
        spans = Spans(transcript, marks, ontology)
        logits = read(spans)
        logits = stack.stack.logits(spans.situation(logits)) if stack else logits[spans.shown_views]
        chances = (expit(logits[:, 1:]) + 1e-9) * spans.allowed
        chances /= chances.sum(axis=1, keepdims=True)
        counts = stack.counts if stack else dict.fromkeys(ontology.statuses, 0)
        if len(statuses := list(counts)) > len(ontology.statuses):
            chances = np.column_stack([chances * expit(logits[:, :1]), expit(-logits[:, 0])])
        # The likeliest status would hardly ever be a rare one, so rarity counts in a status's favour.
        best = (chances / np.sqrt(np.array(list(counts.values())) + _FEW)).argmax(axis=1)
        return {
            (found.turn, mention): (statuses[column], float(row[column]))
            for found, mention, row, column in zip(spans.mentions, spans.marked, chances, best, strict=True)
        }

    return restate(dialogues, judge)
