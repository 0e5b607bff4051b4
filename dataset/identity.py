"""When two dialogues are the same one. An id is only a name: a dialogue's identity is its text.

The text is taken as cleaning and masking leave it, without courtesies, placeholders, punctuation or the
breaks between messages. So a dialogue keeps its identity through `segment`, whatever the options.
"""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mieds.dataset.clean.boilerplate import Rule, Rules, clean_messages, load_rules
from mieds.dataset.clean.mask import mask_turns
from mieds.dataset.clean.patterns import any_of
from mieds.dataset.clean.scanning import PLACEHOLDERS
from mieds.dataset.readers.records import DEFAULTS, Run
from mieds.dataset.turns import Turns, join_messages
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue, Window, fingerprint, group_dialogues
from mieds.schemas.table import Table

Old = TypeVar("Old")
New = TypeVar("New")

_PLACEHOLDER = any_of(re.escape(p) for kind, zh in PLACEHOLDERS.items() for p in (zh, f"[{kind.upper()}]"))
_DIALOGUES_AT_ONCE = 5000
HIDDEN = "\ufdd1"  # a code point that Unicode sets aside for a program's own use
_MOST_HIDDEN = 16


class Words(NamedTuple):
    """What each side said, in the form that identifies a dialogue."""

    patient: str
    doctor: str

    def bare(self) -> "Words":
        return Words(self.patient.replace(HIDDEN, ""), self.doctor.replace(HIDDEN, ""))


def identities(dialogues: Sequence[Dialogue]) -> list[str]:
    """A digest for each dialogue. Pass many at once: each call has a fixed cost.

    Compare digests that one release made. A later one may mask more, so store text and not these.
    """
    return [fingerprint(zip((PATIENT, DOCTOR), words, strict=True)) for words in own_words(dialogues)]


def own_words(dialogues: Sequence[Dialogue]) -> list[Words]:
    return [words.bare() for words in _marked(dialogues)]


def _marked(dialogues: Sequence[Dialogue]) -> list[Words]:
    starts = range(0, len(dialogues), _DIALOGUES_AT_ONCE)
    return [
        words for at in starts for words in marked_words(Turns.of(dialogues[at : at + _DIALOGUES_AT_ONCE]))
    ]


def marked_words(turns: Turns) -> list[Words]:
    """Each dialogue's words, with `HIDDEN` in the place of each personal detail."""
    run = Run(DEFAULTS)
    if len(turns):
        turns = clean_messages(turns, load_rules(), run)
    if len(turns):
        turns = clean_messages(mask_turns(join_messages(turns)[0], run), _courtesies(), run)
    texts = pc.replace_substring_regex(turns.texts, _PLACEHOLDER, HIDDEN)
    texts = pc.utf8_lower(pc.replace_substring_regex(texts, rf"[^\pL\pN{HIDDEN}]+", ""))
    sides = []
    for side in ~turns.by_doctor, turns.by_doctor:
        offsets = np.searchsorted(turns.dialogue[side], np.arange(len(turns.ids) + 1)).astype(np.int32)
        sides.append(pc.binary_join(pa.ListArray.from_arrays(offsets, texts.filter(side)), "").to_pylist())
    return list(map(Words, *sides))


@cache
def _courtesies() -> Rules:
    """Cleaning takes a doctor's greetings only from a message that it touches, so here they always go."""
    built_in = load_rules()
    clauses = any_of(rule.clauses for rule in built_in.rules)
    return replace(built_in, rules=(Rule("courtesy", DOCTOR, ".", ".", "", clauses, ""),))


def alike(one: Words, other: Words) -> bool:
    """Whether marked words differ only where one has masked what the other shows.

    That happens when a name is marked outside the text compared, or was masked by another release.
    """
    return all(map(_alike, one, other))


def _alike(one: str, other: str) -> bool:
    if one.replace(HIDDEN, "") == other.replace(HIDDEN, ""):
        return True
    for hiding, showing in (one, other), (other, one):
        first, *rest = hiding.split(HIDDEN)
        ends = {len(first)} if showing.startswith(first) else set()
        for piece in rest:
            starts = {end + hidden for end in ends for hidden in range(1, _MOST_HIDDEN + 1)}
            ends = {start + len(piece) for start in starts if showing.startswith(piece, start)}
        if len(showing) in ends:
            return True
    return False


def same_text(pairs: Sequence[tuple[Window, Window]]) -> list[bool]:
    """Whether the two windows of each pair show the same text, as far back as both reach."""
    unlike: dict[int, list[Dialogue]] = {}
    for number, (one, other) in enumerate(pairs):
        shown = min(len(one.utterances), len(other.utterances))
        if one.utterances[-shown:] != other.utterances[-shown:]:
            unlike[number] = [Dialogue("", window.turns[-shown:]) for window in (one, other)]
    found = _marked([side for sides in unlike.values() for side in sides])
    verdicts = dict(zip(unlike, map(alike, found[::2], found[1::2]), strict=True))
    return [verdicts.get(number, True) for number in range(len(pairs))]


def counterparts(ours: Table, theirs: Table) -> dict[str, str]:
    """For each of our dialogues that they have too, their id for it.

    Where either holds only some of a dialogue's windows, it is known by its id with the text of those.
    """
    mine, other = ours.dialogues(), theirs.dialogues()
    as_is = {dialogue.id: dialogue.utterances for dialogue in other}
    found = {d.id: d.id for d in mine if as_is.get(d.id) == d.utterances}
    if not (mine := [d for d in mine if d.id not in found]):
        return found
    names: dict[str, list[str]] = {}
    for dialogue, identity in zip(other, identities(other), strict=True):
        names.setdefault(identity, []).append(dialogue.id)
    for dialogue, identity in zip(mine, identities(mine), strict=True):
        if identity in names:
            found[dialogue.id] = dialogue.id if dialogue.id in names[identity] else names[identity][0]
    namesakes = [d.id for d in mine if d.id not in found and d.id in as_is]
    windows = {window.key: window for window in theirs.of_dialogues(namesakes).windows}
    pairs = [(w, windows[w.key]) for w in ours.of_dialogues(namesakes).windows if w.key in windows]
    differing = {one.dialogue_id for (one, _), same in zip(pairs, same_text(pairs), strict=True) if not same}
    return found | {name: name for name in group_dialogues(one for one, _ in pairs) if name not in differing}


def pair_off(
    old: Iterable[tuple[Old, Hashable]], new: Iterable[tuple[New, Hashable]], pairs: dict[New, Old]
) -> None:
    """Add to `pairs` the keys that are in none yet and bear the same mark, such as a text, in order."""
    waiting, paired = defaultdict[Hashable, deque[New]](deque), set(pairs.values())
    for key, mark in new:
        if key not in pairs:
            waiting[mark].append(key)
    for other, mark in old:
        if other not in paired and waiting.get(mark):
            pairs[waiting[mark].popleft()] = other
            paired.add(other)


def pair_best(candidates: Iterable[tuple[float, New, Old]], pairs: dict[New, Old]) -> None:
    """The same for keys that are only alike, each pair after a figure that is lowest for the likeliest."""
    paired = set(pairs.values())
    for _, key, other in sorted(candidates):
        if key not in pairs and other not in paired:
            pairs[key] = other
            paired.add(other)
