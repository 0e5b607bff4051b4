"""From candidates' logits to a window's answer."""

import numpy as np
from numpy.typing import NDArray

from mieds.baseline.quick.candidates import Candidates, Floats, expit
from mieds.baseline.quick.guard import Guard
from mieds.schemas.dialogue import Label, Mention
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import Scores
from mieds.text.clauses import whole_words
from mieds.text.mentions import Said, as_mentions

_FURTHER_STATUS = 0.4  # the least chance at which an item gets another status beside its likeliest
_NEEDED, _BARRED = 0.5, 0.01
_FAINTEST_MENTION = 0.3
_STRONG_SUPPORT = 0.6  # as a share of the strongest mention's


def decode(
    candidates: Candidates, logits: Floats, view_logits: Floats, unnamed: Floats, guard: Guard
) -> Scores:
    """`unnamed` holds each label's probability in a window that does not mention its item."""
    transcript, allowed = candidates.transcript, candidates.columns >= 0
    probabilities = np.tile(unnamed, (len(transcript.size), 1))
    chosen = np.zeros(probabilities.shape, dtype=np.bool_)
    evidence = np.repeat(transcript.size.astype(np.int16)[:, None] - 1, len(unnamed), axis=1)
    if len(candidates):
        present, statuses = expit(logits[:, 0]), expit(logits[:, 1:]) * allowed
        # A labelled item has at least one status.
        statuses /= statuses.sum(axis=1, keepdims=True).clip(1e-9, 1)
        present, statuses = _guarded(present, statuses, allowed, guard)
        cells = candidates.window[np.nonzero(allowed)[0]], candidates.columns[allowed]
        probabilities[cells] = (present[:, None] * statuses)[allowed]
        chosen[cells] = ((_choose(candidates, present, statuses) | guard.needed) & ~guard.barred)[allowed]
        evidence[cells] = _evidence(candidates, view_logits)[allowed]
    return Scores(
        probabilities, chosen, evidence, lambda: _mentions(candidates, view_logits, probabilities, chosen)
    )


def _guarded(
    present: Floats, statuses: Floats, allowed: NDArray[np.bool_], guard: Guard
) -> tuple[Floats, Floats]:
    """What a barred status loses goes to the others. A needed label is at least as likely as not."""
    kept = np.where(guard.barred, _BARRED * statuses, statuses) + _BARRED**2 * (allowed & ~guard.barred)
    kept *= statuses.sum(axis=1, keepdims=True).clip(max=1) / kept.sum(axis=1, keepdims=True).clip(max=1)
    floor = np.float32(_NEEDED**0.5)
    return np.maximum(present, floor * guard.needed.any(axis=1)), np.maximum(kept, floor * guard.needed)


def _mentions(
    c: Candidates, view_logits: Floats, probabilities: Floats, chosen: NDArray[np.bool_]
) -> list[tuple[Mention, ...]]:
    """The matches whose item most of their windows hold, each with the status that it and they speak for."""
    found = []
    if len(c):
        cells = c.window[c.pair_candidate, None], c.columns[c.pair_candidate]
        allowed = cells[1] >= 0
        # Windows that show the reply too know more.
        weight = np.where(c.pair_view % 2, 1.0, 0.01)[:, None]
        own = expit(view_logits[c.pair_view])
        kept = (chosen[cells] & allowed).any(axis=1, keepdims=True)
        sums = np.zeros((len(c.mentions), 3 + allowed.shape[1]))
        statuses = own[:, 1:] * np.sqrt(probabilities[cells]) * allowed
        np.add.at(
            sums, c.pair_mention, weight * np.hstack([np.ones_like(weight), kept, own[:, :1], statuses])
        )
        means = sums[:, 1:] / np.maximum(sums[:, :1], 1e-9)
        chances = means[:, 1] * means[:, 2:].max(axis=1) / np.maximum(means[:, 2:].sum(axis=1), 1e-9)
        best = means[:, 2:].argmax(axis=1)
        found = [
            (c.mentions[n].said, c.ontology.statuses[best[n]], float(chances[n]))
            for n in np.flatnonzero((means[:, 0] >= 0.5) & (means[:, 1] > _FAINTEST_MENTION)).tolist()
        ]
    return c.transcript.shown(list(as_mentions(_apart(found, c.transcript.texts), c.transcript, c.ontology)))


def _apart(found: list[tuple[Said, str, float]], texts: list[str]) -> list[tuple[Said, str, float]]:
    """Whole words, each marked once for an item. Listed phrases come first, then likelier ones."""
    kept: dict[tuple[int, int], list[tuple[Said, str, float]]] = {}
    for said, status, chance in sorted(found, key=lambda each: (not each[0].match.certain, -each[2])):
        start, end = said.match[:2]
        if not said.match.certain:
            start, end = whole_words(texts[said.turn], start, end)
            said = said._replace(match=said.match._replace(start=start, end=end))
        rivals = kept.setdefault((said.turn, said.item), [])
        if all(end <= rival.match.start or rival.match.end <= start for rival, *_ in rivals):
            rivals.append((said, status, chance))
    return [each for rivals in kept.values() for each in rivals]


def _choose(candidates: Candidates, present: Floats, statuses: Floats) -> NDArray[np.bool_]:
    """Per window, the likeliest labels, as many as give the highest expected F1."""
    owner, status = np.nonzero(_offers(statuses, candidates.ontology))
    chance = present[owner] * statuses[owner, status]
    order = np.lexsort([-chance, candidates.window[owner]])
    owner, status, chance = owner[order], status[order], chance[order]
    window = candidates.window[owner]
    rank = np.arange(len(window)) - window.searchsorted(window)

    expected = np.bincount(candidates.window, present)
    empty = np.exp(np.bincount(candidates.window, np.log1p(-present.clip(max=1 - 1e-6))))
    # If a label is right, the true set holds it and whatever the other items bring.
    true_size = 1 + expected[window] - present[owner]
    best, size = empty, np.zeros(len(empty), dtype=np.intp)
    for count in range(1, rank.max() + 2):
        taken = rank < count
        f1 = np.bincount(window[taken], 2 * chance[taken] / (count + true_size[taken]), len(empty))
        size[f1 > best] = count
        best = np.maximum(best, f1)
    chosen = np.zeros(statuses.shape, dtype=np.bool_)
    chosen[owner, status] = rank < size[window]
    return chosen


def _offers(statuses: Floats, ontology: Ontology) -> NDArray[np.bool_]:
    """Each item's likeliest status, and the other likely ones that do not contradict it.

    Answering both "positive" and "unknown" when in doubt would raise F1, but could never be right.
    """
    labels = [Label("", "", status) for status in ontology.statuses]
    side_by_side = np.array([[len(ontology.merge([[a], [b]])) == 2 for b in labels] for a in labels])
    left, offered = statuses.copy(), np.zeros(statuses.shape, dtype=np.bool_)
    for bar in 0, *[_FURTHER_STATUS] * (len(labels) - 1):
        rows = np.flatnonzero(left.max(axis=1) > bar)
        best = left[rows].argmax(axis=1)
        offered[rows, best] = True
        left[rows] *= side_by_side[best]
    return offered


def support(candidates: Candidates, view_logits: Floats) -> Floats:
    """Per pair and status: how strongly the mention speaks for the label."""
    chances = expit(view_logits[candidates.pair_view])
    return np.asarray(chances[:, :1] * chances[:, 1:])


def _evidence(candidates: Candidates, view_logits: Floats) -> Floats:
    """The newest mention that speaks for the label: an answer, rather than the question that it repeats."""
    strength, owner = support(candidates, view_logits), candidates.pair_candidate
    strong = strength >= _STRONG_SUPPORT * candidates.highest(strength)[owner]
    turns = candidates.mention_turn[candidates.pair_mention, None].astype(np.float32)
    turn = candidates.highest(np.where(strong, turns, 0))
    return turn + (candidates.transcript.size[candidates.window] - candidates.end)[:, None]
