"""Adding a round's result to the labelled table of earlier rounds. Dialogues are matched by their text."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from mieds.annotate.adjudication.by_mention import consistent
from mieds.annotate.adjudication.vote import Decision
from mieds.annotate.labelstudio.campaign import LabelHistory
from mieds.annotate.labelstudio.matching import Dialogues
from mieds.core.errors import MiedsError
from mieds.dataset.clean.mask import mask_table
from mieds.dataset.identity import counterparts, same_text
from mieds.dataset.repeats import likeness
from mieds.dataset.split_key import keys_in, read_key
from mieds.schemas.dialogue import Mention, Utterance, Window, group_dialogues
from mieds.schemas.table import Kind, Outcome, Table

# From a table that holds only part of the work, a window replaces only one that is no better founded.
_FOUNDATION = {Decision.UNLABELLED: 0, Decision.SINGLE: 1, Decision.TIE: 2, Decision.REVIEW: 4}
_VOTED = 3
# Text under the same id is a correction, and no other patient, if it is this alike and this long.
_CORRECTED, _LONG_ENOUGH = 0.85, 30


def with_reviews_at_home(annotations: Table, earlier: Table | None, folder: Path) -> Table:
    """Reviews that were drawn from splits, with the ids and text that their windows have in the project."""
    answered = annotations.rows.filter(pc.invert(annotations.rows["review"]))["dialogue_id"]
    alone = pc.invert(pc.is_in(annotations.rows["dialogue_id"], answered.unique()))
    strays = replace(annotations, rows=annotations.rows.filter(alone)).windows
    if not strays:
        return annotations
    homes = [replace(annotations, rows=annotations.rows.filter(pc.invert(alone))), *filter(None, [earlier])]
    showing: dict[object, dict[str, Window]] = defaultdict(dict)
    for home in filter(len, homes):
        for window, masked in zip(home.windows, mask_table(home).windows, strict=True):
            for text in window[1:4], masked[1:4]:
                showing[text].setdefault(window.dialogue_id, window)
    sources = {(e.id, e.source_id) for path in keys_in(folder) for e in read_key(path).entries}
    moves = {}
    for name, windows in group_dialogues(strays).items():
        fitting = set.intersection(*(set(showing.get(window[1:4], ())) for window in windows))
        named = {home for home in fitting if home == name or (name, home) in sources} or fitting
        if len(named) == 1:
            (found,) = named
            moves[name] = found.rstrip("~") if found.rstrip("~") in fitting else found
    moved = [
        _moved(w, showing[w[1:4]][moves[w.dialogue_id]]) if w.dialogue_id in moves else w
        for w in annotations.windows
    ]
    columns = {
        name: annotations.column(name) for name in annotations.rows.column_names[len(Window._fields) :]
    }
    return Table.from_windows(Kind.ANNOTATIONS, moved, annotations.ontology, annotations.options, **columns)


def _moved(review: Window, home: Window) -> Window:
    from rapidfuzz.distance.Indel import opcodes

    def moved(mention: Mention) -> Mention:
        slot = mention.utterance - (review.position or 0) - 1
        start, end = mention.start, mention.end
        for step in opcodes(review.utterances[slot], home.utterances[slot]):
            low, high, to_low, to_high = step.src_start, step.src_end, step.dest_start, step.dest_end
            start = min(to_low + mention.start - low, to_high) if low <= mention.start < high else start
            end = min(to_low + mention.end - low, to_high) if low < mention.end <= high else end
        return mention._replace(start=start, end=end)

    return home._replace(
        labels=review.labels, mentions=review.mentions and tuple(map(moved, review.mentions))
    )


class Merged(NamedTuple):
    table: Table | None  # None for a CSV's units
    overruled: Collection[str] = ()  # the new units that gave way to earlier windows
    kept: int = 0  # earlier windows
    outdated: int = 0  # earlier windows whose text has since been corrected, which are gone


def merge(new: Table, earlier: Table, annotations: Table, undone: Collection[str], output: Path) -> Merged:
    """`new`, which came from `annotations`, with all that `earlier` has settled and it lacks.

    `undone` are the dialogues in which a reviewer has cleared a verdict.
    """
    only_reviews = pc.all(annotations.rows["review"]).as_py()
    if not only_reviews and _supersedes(new, earlier):
        return Merged(new)
    ours, theirs = group_dialogues(new.windows), group_dialogues(earlier.windows)
    invalid = annotations.rows.filter(pc.equal(annotations.rows["outcome"], Outcome.INVALID.value))
    partners = _partners(new, earlier, ours, theirs, set(invalid["dialogue_id"].to_pylist()))
    decided = {id(w): d for t in (new, earlier) for w, d in zip(t.windows, t.column("decision"), strict=True)}

    pairs: dict[tuple[str, int], tuple[Window, Window]] = {}
    for name, other in partners.items():
        by_index = {window.window_index: window for window in ours[name]}
        pairs |= {w.key: (w, by_index[w.window_index]) for w in theirs[other] if w.window_index in by_index}
    same = dict(zip(pairs, same_text(list(pairs.values())), strict=True))
    lacking = [w for w in earlier.windows if w.key not in pairs and w.labels is not None]
    imported = {w.key for w in earlier.windows if decided[id(w)] not in set(Decision)}
    if imported and not only_reviews and (lacking or not all(same.values()) or len(new) <= len(earlier)):
        raise _would_be_lost(output, "labels that did not come from these annotations")
    if imported and only_reviews and len(partners) < len(ours):
        raise _would_be_lost(output, "other dialogues than these reviews are of")

    standing = {}  # by the new window's key, the earlier one that stands in its place
    for key, (old, window) in pairs.items():
        was, now = (_FOUNDATION.get(decided[id(w)], _VOTED) for w in (old, window))
        reviewed = decided[id(old)] == Decision.REVIEW
        stands = window.dialogue_id not in undone if reviewed else lacking or not now
        if same[key] and was > now and stands:
            standing[window.key] = old
    outdated = sum(not same[key] and old.labels is not None for key, (old, _) in pairs.items())
    if not lacking and not standing and not only_reviews:
        return Merged(new, outdated=outdated)
    if (_size(new), new.step) != (_size(earlier), earlier.step) and not only_reviews:
        raise _would_be_lost(output, "windows of another size or step")

    was_wider = earlier.ontology.covers(new.ontology) and not new.ontology.covers(earlier.ontology)
    history = LabelHistory(earlier.ontology if was_wider else new.ontology, earlier.label_counts())
    # An id never passes to other text: a newcomer whose id is taken gets a mark after it.
    names = {name: _free(name, theirs, ours) for name in ours}
    names |= {name: other for name, other in partners.items() if only_reviews or name in theirs}
    ids = {name: name for name in theirs} | {other: names[name] for name, other in partners.items()}
    rows: dict[str, dict[int, tuple[Window, str]]] = defaultdict(dict)
    for old in earlier.windows:
        if old.key not in pairs or standing.get(pairs[old.key][1].key) is old:
            window = history.current_window(old._replace(dialogue_id=ids[old.dialogue_id]))
            rows[window.dialogue_id][old.window_index] = window, decided[id(old)]
    kept, mixed = sum(map(len, rows.values())), set()
    for window in new.windows:
        name = names[window.dialogue_id]
        mixed |= {name} if window.dialogue_id in partners else set()
        if window.key not in standing:
            rows[name][window.window_index] = window._replace(dialogue_id=name), decided[id(window)]

    ontology = history.ontology_for({x for d in rows.values() for w, _ in d.values() for x in w.labels or ()})
    windows, decisions = [], []
    for name in dict.fromkeys([*ids.values(), *rows]):
        group = [rows[name][index] for index in sorted(rows[name])]
        plain = [window for window, _ in group]
        windows += consistent(plain, ontology) if name in mixed else plain
        decisions += [decision for _, decision in group]
    options = _options(new, earlier, only_reviews, Counter(filter(None, decisions)))
    table = Table.from_windows(Kind.LABELLED, windows, ontology, options, decision=decisions)
    return Merged(table, {f"{name}#{index}" for name, index in standing}, kept, outdated)


def _supersedes(new: Table, earlier: Table) -> bool:
    """The usual case, which Arrow can tell alone: every earlier window is there again, and loses nothing."""
    keys = (
        pc.binary_join_element_wise(rows["dialogue_id"], rows["window_index"].cast("string"), "#")
        for rows in (earlier.rows, new.rows)
    )
    again = new.rows.select(["utterances", "decision"]).take(pc.index_in(*keys))
    changes = set(zip(earlier.column("decision"), again["decision"].to_pylist(), strict=True))
    return again["utterances"].equals(earlier.rows["utterances"]) and all(
        was in set(Decision) and (now == was or (was != Decision.REVIEW and now != Decision.UNLABELLED))
        for was, now in changes
    )


def _partners(
    new: Table, earlier: Table, ours: Dialogues, theirs: Dialogues, invalid: Collection[str]
) -> dict[str, str]:
    """The earlier id of each new dialogue that was there, perhaps in part or before a correction."""
    # Within one campaign an id stands for one dialogue, even where two parts of it share no text.
    one_campaign = len({t.options.get("adjudicate", {}).get("campaign") for t in (new, earlier)}) == 1
    namesakes = defaultdict(list)
    for name in theirs:
        namesakes[name.rstrip("~")].append(name)
    found: dict[str, str] = {}
    for name, windows in ours.items():
        mine, scores = _utterances(windows), {}
        for other in namesakes.get(name.rstrip("~"), ()):
            both = [(mine[at], turn) for at, turn in _utterances(theirs[other]).items() if at in mine]
            if both:
                one, two = zip(*both, strict=True)
                score = 1 if one == two else likeness(one, two)
                long = sum(len(turn.text) for turn in one) >= _LONG_ENOUGH
                # A pull marks the answers to text that has been corrected as invalid.
                if score == 1 or (long and score >= _CORRECTED) or (name in invalid and score >= 0.5):
                    scores[other] = score
            elif one_campaign:
                scores[other] = 0
        if scores:
            found[name] = max(scores, key=scores.__getitem__)
    rest = new.of_dialogues(ours.keys() - found), earlier.of_dialogues(theirs.keys() - found.values())
    if all(map(len, rest)):
        found |= counterparts(*rest)
    first = {other: name for name, other in reversed(found.items())}  # where several claim the same
    return {name: other for other, name in first.items()}


def _utterances(windows: Sequence[Window]) -> dict[int, Utterance]:
    return {
        (window.position or 0) - back: turn
        for window in windows
        for back, turn in enumerate(window.turns[::-1])
    }


def _free(name: str, taken: Collection[str], others: Collection[str]) -> str:
    marked = (name + "~" * marks for marks in count(1))
    return next(n for n in marked if n not in taken and n not in others) if name in taken else name


def _size(table: Table) -> int:
    return int(pc.max(pc.list_value_length(table.rows["utterances"])).as_py())


def _options(
    new: Table, earlier: Table, only_reviews: bool, decisions: Mapping[str, int]
) -> dict[str, object]:
    """The card quotes the agreement of the larger round."""
    summaries = [table.options.get("adjudicate", {}) for table in (new, earlier)]
    summary = summaries[1] if only_reviews else max(summaries, key=lambda s: s.get("annotations", 0))
    options = earlier.options if only_reviews else {**earlier.options, **new.options}
    return {**options, "adjudicate": {**summary, "decisions": decisions}}


def _would_be_lost(output: Path, what: str) -> MiedsError:
    return MiedsError(f"{output}: holds {what}, and would be lost. Choose another name with -o.")
