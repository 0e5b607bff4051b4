"""Where people who marked the same dialogue mean the same place, and how well they agree there."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from mieds.annotate.agreement.judgements import Judgements, one_hot
from mieds.annotate.agreement.kappa import Bootstrap, Coefficients, Estimate, defined, intervals
from mieds.annotate.agreement.levels import Panel, Ratings
from mieds.schemas.dialogue import Mention

# Each side's mention of one thing in one utterance, or None for a side that has none.
Place = tuple[Mention | None, ...]


class Reading(NamedTuple):
    """All that one person marked in a dialogue."""

    annotator: str
    review: bool
    suggested: bool
    mentions: tuple[Mention, ...]


def find_readings(judgements: Judgements) -> dict[int, list[Reading]]:
    """By dialogue number. Only those who marked every window have a reading; annotators come first."""
    table = judgements.table
    if table is None or table.rows["mentions"].null_count == len(table):
        return {}
    current = np.flatnonzero((judgements.unit_of_row >= 0) & table.rows["mentions"].is_valid().to_numpy())
    rows, names = table.rows.take(current), ["dialogue", "review", "annotator"]
    dialogues = judgements.dialogue[judgements.unit_of_row[current]]
    sides = rows.select([*names[1:], "suggestion_shown"]).append_column("dialogue", [dialogues])
    # Several windows show each mention, so Arrow thins them out before any becomes an object.
    lists = rows["mentions"].combine_chunks()
    flat = sides.select(names).take(pc.list_parent_indices(lists))
    for field, column in zip(Mention._fields, pc.list_flatten(lists).flatten(), strict=True):
        flat = flat.append_column(field, column)
    marked: dict[tuple[object, ...], dict[object, Mention]] = defaultdict(dict)
    distinct = flat.group_by(flat.column_names, use_threads=False).aggregate([]).select(flat.column_names)
    for row in zip(*distinct.to_pydict().values(), strict=True):
        marked[row[:3]][row[3:9]] = Mention(*row[3:])
    windows, readings = np.bincount(judgements.dialogue), defaultdict(list)
    work = sides.group_by(names).aggregate([([], "count_all"), ("suggestion_shown", "any")])
    for row in work.sort_by([(name, "ascending") for name in names]).to_pylist():
        if row["count_all"] == windows[row["dialogue"]]:
            own = sorted(marked[tuple(row[name] for name in names)].values(), key=lambda m: m[:6])
            flags = bool(row["review"]), bool(row["suggestion_shown_any"])
            readings[row["dialogue"]].append(Reading(row["annotator"], *flags, tuple(own)))
    return dict(readings)


def find_places(sides: Sequence[Sequence[Mention]], same_item_apart: bool = False) -> list[Place]:
    """Match mentions whose spans overlap, the likeliest first, with at most one of each side in a place.

    With `same_item_apart`, mentions of one item in one utterance match wherever they stand in it.
    """
    by_utterance: dict[int, list[tuple[int, Mention]]] = defaultdict(list)
    for side, mentions in enumerate(sides):
        for mention in mentions:
            by_utterance[mention.utterance].append((side, mention))
    places = []
    for _, marks in sorted(by_utterance.items()):
        groups = [{side: number} for number, (side, _) in enumerate(marks)]
        for *_, one, other in sorted(_matches(marks, same_item_apart)):
            if not groups[one].keys() & groups[other].keys():
                joined = groups[one] | groups[other]
                for number in joined.values():
                    groups[number] = joined
        distinct = [group for number, group in enumerate(groups) if number == min(group.values())]
        for group in sorted(distinct, key=lambda group: min(marks[n][1][:6] for n in group.values())):
            places.append(tuple(marks[group[s]][1] if s in group else None for s in range(len(sides))))
    return places


def _matches(marks: Sequence[tuple[int, Mention]], same_item_apart: bool) -> Iterator[tuple[Any, ...]]:
    """Pairs that may match: what sorts the likeliest first, and then their two positions."""
    for (one, (side, a)), (other, (other_side, b)) in combinations(enumerate(marks), 2):
        shared, same_item = min(a.end, b.end) - max(a.start, b.start), a.label[:2] == b.label[:2]
        if side != other_side and (shared > 0 or (same_item and same_item_apart)):
            share = shared / max(max(a.end, b.end) - min(a.start, b.start), 1)
            yield not same_item, -share, a.status != b.status, one, other


@dataclass(frozen=True)
class MentionAgreement:
    """Over every two people who marked the same dialogue unaided. Spans that overlap are matched."""

    dialogues: int
    mentions: int
    matched: int  # places that two people or more marked
    span_f1: Estimate
    exact_span_f1: Estimate  # the same start and end
    item_kappa: Estimate  # on the matched mentions, as is the next
    status_kappa: Estimate


def compare_mentions(
    dialogues: Iterable[Sequence[Reading]], resamples: int, seed: int
) -> MentionAgreement | None:
    """None unless some dialogue was marked by two people."""
    unaided = ([r for r in readings if not r.review and not r.suggested] for readings in dialogues)
    if not (shared := [readings for readings in unaided if len(readings) > 1]):
        return None
    people = {
        name: number for number, name in enumerate(sorted({r.annotator for own in shared for r in own}))
    }
    counts: list[tuple[int, int, int, int]] = []  # for each place: its dialogue, marks, matched and exact
    rated: list[tuple[int, int, int, Mention]] = []  # a place, an annotator, a dialogue and the mention
    mentions = 0
    for dialogue, readings in enumerate(shared):
        for place in find_places([reading.mentions for reading in readings]):
            given = {people[r.annotator]: m for r, m in zip(readings, place, strict=True) if m}
            exact = sum(n * (n - 1) for n in Counter(m[:3] for m in given.values()).values())
            counts.append((dialogue, len(given) * (len(readings) - 1), len(given) * (len(given) - 1), exact))
            mentions += len(given)
            if len(given) > 1:
                rated += [(len(counts), person, dialogue, mention) for person, mention in given.items()]
    bootstrap = Bootstrap.over(np.arange(len(shared)), resamples, seed)
    owners, *columns = np.array(counts, np.intp).reshape(-1, 4).T
    marked, matched, exactly = (bootstrap.total(owners, column.astype(np.float64)) for column in columns)

    def f1(found: Any) -> Estimate:
        samples = np.divide(found, marked, out=np.full_like(marked, np.nan), where=marked > 0)
        return Estimate(defined(samples[0, 0]), intervals(samples, np.array([len(set(owners))]))[0])

    def kappa(classes: Sequence[str]) -> Estimate:
        if not rated:
            return Estimate(None, None)
        names, chosen = np.unique(classes, return_inverse=True)
        panel = Panel(*np.array([rating[:3] for rating in rated], np.intp).T)
        figure = Coefficients(bootstrap).kappa(Ratings(panel, one_hot(chosen + 1, len(names) + 1), False))
        return Estimate(figure.kappa, figure.ci)

    return MentionAgreement(
        len(shared),
        mentions,
        len({place for place, *_ in rated}),
        f1(matched),
        f1(exactly),
        kappa([f"{mention.category}/{mention.item}" for *_, mention in rated]),
        kappa([mention.status for *_, mention in rated]),
    )
