"""Scores on mentions: whether their spans were found, and whether given spans get the right status."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mieds.baseline.evaluation.metrics import PartScore, Rates
from mieds.baseline.extractor import Extractor, SpanReader
from mieds.core.bootstrap import Interval, interval, resampled_sums
from mieds.dataset.spans import move_mentions
from mieds.schemas.dialogue import Dialogue, Mention
from mieds.schemas.table import Table

# For each dialogue's id, a model's statuses for the gold mentions, in their order.
SpanStatuses = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Found(Rates):
    ci: Interval | None  # of f1
    gold: int
    predicted: int


@dataclass(frozen=True)
class StatusScore:
    macro_f1: float | None  # over the statuses that the gold mentions have
    ci: Interval | None
    accuracy: float | None
    spans_given: bool  # if not, the status is an overlapping mention's, and a missed span is wrong
    per_status: list[PartScore]


@dataclass(frozen=True)
class MentionScore:
    found: Found
    status: StatusScore


def marked_rows(gold: Table) -> Iterable[int]:
    return np.flatnonzero(
        gold.rows["mentions"].is_valid().to_numpy() & gold.rows["labels"].is_valid().to_numpy()
    )


def span_statuses(extractor: Extractor, gold: Table) -> SpanStatuses | None:
    """None from a model that cannot be given spans."""
    if not isinstance(extractor, SpanReader):
        return None
    marked, found = gold.take(marked_rows(gold)), {}
    for rows in marked.parts():
        dialogues = marked.take(rows).dialogues()
        for dialogue, mentions in zip(dialogues, extractor.read_spans(dialogues), strict=True):
            found[dialogue.id] = [mention.status for mention in mentions]
    return found


def mention_score(
    gold: Table, predictions: Table, given: SpanStatuses | None, unplaced: int, resamples: int, seed: int
) -> MentionScore | None:
    """The tables have the same rows. None unless both have mentions. `unplaced` ones count as wrong."""
    rows = list(marked_rows(gold))
    if not rows or predictions.take(rows).rows["mentions"].null_count == len(rows):
        return None
    truths = gold.take(rows).dialogues()
    said = [move_mentions(*pair) for pair in zip(predictions.take(rows).dialogues(), truths, strict=True)]
    pairs = list(zip(truths, said, strict=True))
    spans = np.array([_span_counts(*pair) for pair in pairs], float)
    spans[:, 1] += unplaced / len(spans)
    right, predicted, wanted = spans.sum(axis=0).round().astype(int).tolist()
    rates = Rates.from_counts(right, predicted, wanted)
    found = Found(
        **vars(rates), ci=_interval(spans[:, None], resamples, seed), gold=wanted, predicted=predicted
    )
    statuses = [given[truth.id] if given else _overlapping_statuses(truth, own) for truth, own in pairs]
    return MentionScore(found, _status_score(truths, statuses, bool(given), resamples, seed))


def _by_utterance(dialogue: Dialogue) -> defaultdict[int, list[Mention]]:
    groups = defaultdict[int, list[Mention]](list)
    for mention in dialogue.mentions or ():
        groups[mention.utterance].append(mention)
    return groups


def _span_counts(truth: Dialogue, said: Dialogue) -> tuple[int, int, int]:
    """Right, predicted and gold spans. Each pairs off once, so one long span cannot find them all."""
    gold, found = (
        sorted({(m.utterance, m.end, m.start) for m in dialogue.mentions or ()}) for dialogue in (truth, said)
    )
    free = defaultdict[int, list[tuple[int, int]]](list)
    for utterance, end, start in found:
        free[utterance].append((start, end))
    for utterance, end, start in gold:
        if partner := next((span for span in free[utterance] if span[0] < end and start < span[1]), None):
            free[utterance].remove(partner)
    return len(found) - sum(map(len, free.values())), len(found), len(gold)


def _overlapping_statuses(truth: Dialogue, said: Dialogue) -> list[str]:
    candidates = _by_utterance(said)

    def status(gold: Mention) -> str:
        def fit(m: Mention) -> tuple[float, bool]:
            shared = min(m.end, gold.end) - max(m.start, gold.start)
            return shared / (max(m.end, gold.end) - min(m.start, gold.start) or 1), m.item == gold.item

        best = max(candidates[gold.utterance], key=fit, default=None)
        return best.status if best and fit(best)[0] > 0 else ""

    return list(map(status, truth.mentions or ()))


def _status_score(
    truths: Sequence[Dialogue],
    statuses: Sequence[Sequence[str]],
    spans_given: bool,
    resamples: int,
    seed: int,
) -> StatusScore:
    totals = Counter(m.status for truth in truths for m in truth.mentions or () if m.status)
    number = {status: place for place, (status, _) in enumerate(totals.most_common())}
    counts = np.zeros((len(truths), len(number), 3), int)  # right, predicted, gold
    for row, (truth, own) in enumerate(zip(truths, statuses, strict=True)):
        for mention, status in zip(truth.mentions or (), own, strict=True):
            if mention.status:
                counts[row, number[mention.status]] += status == mention.status, 0, 1
                if status in number:
                    counts[row, number[status], 1] += 1
    sums = counts.sum(axis=0)
    parts = [
        PartScore(status, gold, predicted, **vars(Rates.from_counts(right, predicted, gold)))
        for status, (right, predicted, gold) in zip(number, sums.tolist(), strict=True)
    ]
    if not parts:
        return StatusScore(None, None, None, spans_given, parts)
    macro, accuracy = sum(part.f1 or 0 for part in parts) / len(parts), sums[:, 0].sum() / totals.total()
    return StatusScore(macro, _interval(counts, resamples, seed), float(accuracy), spans_given, parts)


def _interval(counts: NDArray[Any], resamples: int, seed: int) -> Interval | None:
    """Of the mean F1 over classes, from right, predicted and gold counts by dialogue and class."""
    if len(counts) < 2:
        return None
    sums = resampled_sums(counts.reshape(len(counts), -1), resamples, seed).reshape(-1, *counts.shape[1:])
    sizes = sums[..., 1] + sums[..., 2]
    with np.errstate(invalid="ignore"):
        return interval((2 * sums[..., 0] / np.maximum(sizes, 1)).sum(axis=1) / (sizes > 0).sum(axis=1))
