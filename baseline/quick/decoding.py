"""From candidates' logits to a window's answer."""

import numpy as np
from numpy.typing import NDArray

from mieds.baseline.quick.candidates import Candidates, Floats, asserting, opposites
from mieds.baseline.quick.guard import Guard
from mieds.schemas.dialogue import Mention
from mieds.schemas.scores import Scores, expit
from mieds.text.clauses import whole_words
from mieds.text.mentions import Said, as_mentions

# A label raises the expected F1 when its chance is above half of the F1.
_WORTHWHILE, _WORTHWHILE_IN_RECORD = 0.37, 0.4
_NEEDED, _BARRED = 0.5, 0.01
_FAINTEST_LABEL = 0.25  # however much the record would gain: annotators see each window
_FAINTEST_GUESS = 0.55  # for a firm status from words that may not name the item at all: 肿 in 牙龈肿
_FAINTEST_MENTION = 0.3
_STRONG_SUPPORT = 0.6  # as a share of the strongest mention's


def decode(
    candidates: Candidates,
    logits: Floats,
    record_logits: Floats | None,
    view_logits: Floats,
    unnamed: Floats,
    guard: Guard,
) -> Scores:
    """`unnamed` holds each label's probability in a window that does not mention its item."""
    transcript, allowed = candidates.transcript, candidates.columns >= 0
    probabilities = np.tile(unnamed, (len(transcript.size), 1))
    chosen = np.zeros(probabilities.shape, dtype=np.bool_)
    evidence = np.repeat(transcript.size.astype(np.int16)[:, None] - 1, len(unnamed), axis=1)
    if len(candidates):
        chances = _chances(logits, allowed, guard)
        cells = candidates.window[np.nonzero(allowed)[0]], candidates.columns[allowed]
        probabilities[cells] = _chances(logits, allowed, guard, passed_on=False)[allowed]
        in_record = None if record_logits is None else _chances(record_logits, allowed, guard)
        chosen[cells] = _choose(candidates, chances, in_record, guard)[allowed]
        evidence[cells] = _evidence(candidates, view_logits)[allowed]
    return Scores(
        probabilities, chosen, evidence, lambda: _mentions(candidates, view_logits, probabilities, chosen)
    )


def _chances(logits: Floats, allowed: NDArray[np.bool_], guard: Guard, passed_on: bool = True) -> Floats:
    """Per status. A needed one is as likely as not.

    What a barred one loses is `passed_on` to the others for choosing, but makes none more often right.
    """
    statuses = (expit(logits[:, 1:]) + 1e-9) * allowed
    total = statuses.sum(axis=1, keepdims=True)
    statuses *= np.where(guard.barred, np.float32(_BARRED), 1)
    # A labelled item has at least one status.
    statuses /= (statuses.sum(axis=1, keepdims=True) if passed_on else total) / np.maximum(total, 1)
    chances = expit(logits[:, :1]) * statuses.clip(max=1 - 1e-6)
    return np.asarray(np.maximum(chances, np.float32(_NEEDED) * guard.needed))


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
    """Whole words, each marked once for an item. Listed phrases come first, then likelier ones.

    A guess never lies on the very words of a listed phrase, where an annotator would see only one of them.
    """
    kept, taken = [], set[tuple[int, int, int]]()
    listed = {(said.turn, *said.match[:2]) for said, *_ in found if said.match.certain}
    for said, status, chance in sorted(found, key=lambda each: (not each[0].match.certain, -each[2])):
        start, end = said.match[:2]
        if not said.match.certain:
            start, end = whole_words(texts[said.turn], start, end)
            said = said._replace(match=said.match._replace(start=start, end=end))
            if (said.turn, start, end) in listed:
                continue
        places = [(said.turn, said.item, at) for at in range(start, end)]
        if taken.isdisjoint(places):
            kept.append((said, status, chance))
            taken.update(places)
    return kept


def _choose(c: Candidates, chances: Floats, in_record: Floats | None, guard: Guard) -> NDArray[np.bool_]:
    """Each item's best status if it is worth giving, and others that are and do not contradict it.

    One stray status survives the merge, so a label is also worth what it would change in the record so far.
    """
    firm, opposite = asserting(c.ontology), opposites(c.ontology)
    replaces = opposite != np.arange(len(firm))
    # Answering both "positive" and "unknown" when in doubt would raise F1, but could never be right.
    side_by_side = np.outer(firm, firm) & (np.arange(len(firm)) != opposite[:, None])
    faint = chances < np.where(guard.guessed, _FAINTEST_GUESS, _FAINTEST_LABEL)
    worth = np.where(guard.needed, 9 + chances, np.where(guard.barred | faint, -9, chances - _WORTHWHILE))
    chosen, record = np.zeros(chances.shape, np.bool_), np.zeros((len(c) + 1, len(firm)), np.bool_)
    for step in [np.arange(len(c))] if in_record is None else c.steps:
        so_far, left = record[c.previous[step]], worth[step]
        if in_record is not None:
            value, open_ = (
                in_record[step] - _WORTHWHILE_IN_RECORD,
                ~(so_far & firm).any(axis=1, keepdims=True),
            )
            # A firm status takes the place of its opposite, and of "unknown".
            unknown = (value * ((so_far | (value > 0)) & ~firm & open_)).sum(axis=1, keepdims=True)
            left += (
                value * (~so_far & (firm | open_)) - (value * so_far)[:, opposite] * replaces - unknown * firm
            )
        given = np.zeros(left.shape, np.bool_)
        while len(rows := np.flatnonzero(left.max(axis=1) > 0)):
            best = left[rows].argmax(axis=1)
            given[rows, best] = True
            left[rows] *= side_by_side[best] & ~given[rows]
        merged = (so_far & ~(given[:, opposite] & replaces)) | given
        chosen[step], record[step] = given, merged & (firm | ~(merged & firm).any(axis=1, keepdims=True))
    return chosen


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
