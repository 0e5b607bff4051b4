"""The wording around each mention, as named features. Few name the item, so what is learned serves them all.

A name such as "~b p没有" is never spelt out: its hash is put together from those of its parts, for all
mentions at once. Stored models know the features by these names, so none may change.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mieds.baseline.quick.candidates import Sightings
from mieds.text.clauses import CLAUSE_BREAK
from mieds.text.cues import Flag
from mieds.text.stance import Reading
from mieds.text.transcript import Indices, spread

Hashes = NDArray[np.uint64]
SHARED, WAITING, REPLIED = range(3)  # what a mention's views share, and what each of them adds

_BASE = 0x9E3779B97F4A7C15
_WEAK = "~"  # starts the names of character n-grams, which are many and are trusted less than cues
_REPLY_LENGTH = 24
_REACH = 30  # characters of a clause read on each side of a mention; some people never punctuate
_FAR = 200  # characters of a very long turn in which cues are looked for
_SENTENCE_BREAK = re.compile(r"[。;!?]")
_PARTS = ("earlier", "before", "inside", "after", "later")
_SILENT_KINDS = {"bridge", "complaint"}


@dataclass(slots=True)
class Names:
    """Texts as polynomial hashes, which `+` joins as it would the texts."""

    hashes: Hashes
    shifts: Hashes  # the base to the power of each length

    @classmethod
    def of(cls, values: Iterable[object]) -> Self:
        numbers: dict[object, int] = {}
        rows = np.array([numbers.setdefault(value, len(numbers)) for value in values], np.intp)
        texts = list(map(str, numbers))
        ends = np.cumsum([0, *map(len, texts)])
        found = _Text("".join(texts)).between(ends[:-1], ends[1:])
        return cls(found.hashes[rows], found.shifts[rows])

    def __getitem__(self, rows: NDArray[Any]) -> "Names":
        return Names(self.hashes[rows], self.shifts[rows])

    def __add__(self, other: "Names | str") -> "Names":
        other = _name(other) if isinstance(other, str) else other
        return Names(self.hashes + self.shifts * other.hashes, self.shifts * other.shifts)

    def __radd__(self, other: str) -> "Names":
        return _name(other) + self


@cache
def _name(text: str) -> Names:
    return Names.of([text])


class _Text:
    def __init__(self, text: str) -> None:
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        powers = np.empty((2, len(codes) + 1), np.uint64)
        powers[0], powers[1], powers[:, 0] = _BASE, pow(_BASE, -1, 2**64), 1
        self._powers, self._inverses = powers.cumprod(axis=1)
        self._sums = np.zeros(len(codes) + 1, np.uint64)
        np.cumsum((codes + np.uint64(1)) * self._powers[:-1], out=self._sums[1:])

    def between(self, start: Indices, end: Indices) -> Names:
        return Names((self._sums[end] - self._sums[start]) * self._inverses[start], self._powers[end - start])


class Features(NamedTuple):
    rows: Indices  # three to a mention
    hashes: Hashes
    weak: bool


@cache
def _table(*values: object) -> Names:
    return Names.of(values)


def _choice(yes: NDArray[np.bool_], text: str) -> Names:
    return _table("", text)[yes.astype(np.intp)]


def _meant(reading: Reading | None) -> tuple[int, int] | None:
    return (int(reading.flags), int(reading.doubts)) if reading else None


def _size(counts: Indices) -> Names:
    return _table(*range(8))[np.minimum(np.frexp(counts)[1], 7)]


class Wording:
    """Positions count through the texts of the turns that matter, laid end to end."""

    def __init__(self, seen: Sightings) -> None:
        self.seen, transcript, turn = seen, seen.transcript, seen.mention_turn
        self.all = np.arange(len(turn))
        self.opens = turn == transcript.opening[turn]
        self.replied = np.flatnonzero(transcript.reply[turn] < len(transcript.turns))
        self.reply = turn.copy()
        self.reply[self.replied] = transcript.reply[turn[self.replied]]
        turns = np.unique(
            np.concatenate([turn, turn - ~self.opens, np.minimum(turn + 1, self.reply), self.reply])
        )
        texts = [transcript.texts[number] for number in turns.tolist()]
        self.length, self.offset = np.zeros((2, len(transcript.turns)), np.intp)
        self.length[turns] = list(map(len, texts))
        self.offset[turns] = np.cumsum(self.length[turns] + 1) - self.length[turns] - 1
        joined = "\0".join(texts)
        self.text = _Text(joined)
        self.bounds = self._surroundings(joined)

        cues = [
            (offset + start, offset + end, rule.kind)
            for number, offset in zip(turns.tolist(), self.offset[turns].tolist(), strict=True)
            for start, end, rule in transcript.scan(number).cues
            if rule.kind not in _SILENT_KINDS
        ]
        self.cue_start, self.cue_end = (np.array([cue[n] for cue in cues], np.intp) for n in (0, 1))
        self.cue_kind = " " + Names.of(cue[2].upper() for cue in cues)

        self.speaker = Names.of(transcript.turns[number].speaker[0] for number in turn.tolist())
        self.category, self.item = (Names.of(m.name[n] for m in seen.mentions) for n in (0, 1))
        self.stance = Names.of(m.stance for m in seen.mentions)
        self.guess = Names.of(m.guess for m in seen.mentions)
        self.role, self.mood = self.speaker + self.category, self.speaker + self.stance

    def features(self) -> Iterator[Features]:
        for part in self._identity(), self._context(), self._turn(), self._reading(), self._answer():
            yield from part

    def _surroundings(self, joined: str) -> list[Indices]:
        """Where each of `_PARTS` starts and the last ends: the sentence so far, the clause, and so on."""
        first, length = self.offset[self.seen.mention_turn], self.length[self.seen.mention_turn]
        start, end = (first + np.array([m.match[n] for m in self.seen.mentions], np.intp) for n in (0, 1))
        lefts, rights = [], []
        left, right = np.maximum(first, start - _REACH), np.minimum(first + length, end + _REACH)
        for pattern in _SENTENCE_BREAK, CLAUSE_BREAK:
            stops = np.array([-1, *(stop.start() for stop in pattern.finditer(joined)), len(joined)])
            left = np.maximum(left, stops[stops.searchsorted(start) - 1] + 1)
            right = np.minimum(right, stops[stops.searchsorted(end)] + 1)
            lefts.append(left)
            rights.append(right)
        return [*lefts, start, end, *reversed(rights)]

    def _named(self, *names: Names, weak: bool = False, part: int = SHARED) -> Iterator[Features]:
        for each in names:
            yield Features(3 * self.all + part, (_WEAK + each if weak else each).hashes, weak)

    def _grams(
        self, prefix: Names, start: Indices, end: Indices, longest: int = 2, part: int = SHARED
    ) -> Iterator[Features]:
        prefix = _WEAK + prefix
        for n in range(1, longest + 1):
            owner, at = spread(start, np.maximum(start, end - n + 1))
            yield Features(3 * owner + part, (prefix[owner] + self.text.between(at, at + n)).hashes, True)

    def _cues(self, start: Indices, end: Indices, *prefixes: Names, part: int = SHARED) -> Iterator[Features]:
        owner, cue = spread(*self.cue_start.searchsorted([start, np.maximum(start, end)]))
        inside = self.cue_end[cue] <= end[owner]
        owner, kinds = owner[inside], self.cue_kind[cue[inside]]
        for prefix in prefixes:
            yield Features(3 * owner + part, (prefix[owner] + kinds).hashes, False)

    def _identity(self) -> Iterator[Features]:
        matches, (_, clause, start, end, stop, _) = [m.match for m in self.seen.mentions], self.bounds
        speaker, item, role, between = self.speaker, self.item, self.role, self.text.between
        skipped = np.array([0 if match.close else match.skipped for match in matches], np.intp)
        doubtful = ~self.seen.certain
        nested = Names.of(int(match.nested) for match in matches)
        kind = nested + Names.of(skipped.clip(max=3).tolist())
        kind += Names.of(int(match.phrase.precision * 5) for match in matches)
        phrase = item + " " + Names.of(match.phrase.text for match in matches) + " " + nested
        phrase += Names.of(skipped.clip(max=1).tolist())
        borrowed = _choice(self.seen.borrowed, "borrowed")
        yield from self._named("borrows " + kind + borrowed, "borrows " + borrowed)
        kind += _choice(np.array([match.phrase.marked for match in matches], np.bool_), "marked")
        yield from self._named(
            *("kind " + kind, "speaker " + speaker, "role " + role, "category " + self.category),
            *("item " + item, "item " + speaker + item, "phrase " + phrase),
            *("words " + item + " " + between(start, end), "stance " + self.stance),
            *("stance " + role + self.stance, "guess " + self.guess, "guess " + role + self.guess),
        )
        yield from self._named(
            "left " + item + " " + between(np.maximum(clause, start - 1), start),
            "right " + item + " " + between(end, np.minimum(stop, end + 1)),
            *("guess " + item + " " + speaker + self.guess, "phrase " + speaker + phrase),
            weak=True,
        )
        yield from self._grams(Names.of("i" * len(start)), start + 1, np.where(skipped, end - 1, 0))
        around = np.maximum(clause, start - 4), np.minimum(stop, end + 4) * doubtful
        yield from self._grams(item + " ", *around, 1)

    def _context(self) -> Iterator[Features]:
        (left, clause, start, end, stop, right), speaker, role = self.bounds, self.speaker, self.role
        for name, part in zip(_PARTS, pairwise(self.bounds), strict=True):
            yield from self._cues(*part, f"{name} " + speaker, *["clause " + role] * (name in _PARTS[1::2]))
        for n in 1, 2, 3:
            before = _choice(start - left < n, "^") + self.text.between(np.maximum(left, start - n), start)
            after = self.text.between(end, np.minimum(right, end + n)) + _choice(right - end < n, "$")
            yield from self._named(
                "<" + before, "<" + role + before, ">" + after, ">" + role + after, weak=True
            )
        yield from self._grams("b" + speaker, np.maximum(clause, start - 12), start)
        yield from self._grams("a" + speaker, end, np.minimum(stop, end + 12))
        yield from self._grams("c" + role, np.maximum(clause, start - 6), start, 1)
        yield from self._grams("c" + role, end, np.minimum(stop, end + 6), 1)
        yield from self._named("c" + role + " ", weak=True)
        yield from self._grams("e" + speaker, np.maximum(left, clause - 10), clause)
        yield from self._grams("l" + speaker, stop, np.minimum(right, stop + 10))

    def _turn(self) -> Iterator[Features]:
        seen, turn, speaker, mood = self.seen, self.seen.mention_turn, self.speaker, self.mood
        depth, first = _size(seen.transcript.depth[turn]), self.offset[turn]
        last = first + self.length[turn]
        previous = self.offset[turn - ~self.opens]
        heard = previous + self.length[turn - 1] * ~self.opens
        asked = np.where(heard > previous, seen.last_in(turn - 1), -1)
        stances = Names.of([*(m.stance for m in seen.mentions), None])
        yield from self._named(
            *("depth " + speaker + depth, "depth " + mood + depth, "echo " + mood + stances[asked]),
            *("length " + speaker + _size(last - first), "crowd " + mood + _size(np.bincount(turn)[turn])),
        )
        near = np.maximum(first, self.bounds[2] - _FAR), np.minimum(last, self.bounds[3] + _FAR)
        yield from self._cues(*near, "turn " + speaker)
        yield from self._cues(np.maximum(previous, heard - _REPLY_LENGTH), heard, "previous " + speaker)
        yield from self._grams("p" + speaker, np.maximum(previous, heard - 8), heard)
        endings = (self.text.between(np.maximum(first, last - n), last) for n in (1, 2))
        yield from self._named(*("end " + speaker + ending for ending in endings), weak=True)
        yield from self._named("waiting " + mood, "waiting " + mood + self.category, part=WAITING)

    def _reading(self) -> Iterator[Features]:
        """The reader's flags, each alone and all together."""
        flags = np.array([m.said.reading.flags for m in self.seen.mentions], np.intp)
        owner, bit = np.nonzero(flags[:, None] & np.array(list(Flag)))
        names = _table(*Flag.__members__)[bit]
        yield Features(3 * owner, (("flag " + self.role)[owner] + names).hashes, False)
        yield from self._named(
            "flags " + self.role + Names.of(_meant(m.said.reading) for m in self.seen.mentions)
        )

    def _answer(self) -> Iterator[Features]:
        mentions, speaker, mood, category = self.seen.mentions, self.speaker, self.mood, self.category
        echo, replied = self.seen.last_in(self.reply), np.isin(self.all, self.replied)
        start = self.offset[self.reply]
        end, echoed = start + self.length[self.reply], self.guess[echo]
        following, delay = (
            np.minimum(self.seen.mention_turn + 1, self.reply),
            _size(self.reply - self.seen.mention_turn),
        )
        opening = np.minimum(end, start + _REPLY_LENGTH)
        starts = (
            self.text.between(start, np.minimum(end, start + n)) + _choice(end - start < n, "$")
            for n in (1, 2, 3)
        )
        own = [
            *self._named("reply " + mood, "reply " + mood + category),
            *self._named("reply length " + mood + _size(end - start)),
            *self._named("answer " + self.guess + Names.of(m.answered_guess for m in mentions)),
            *self._named("answers " + self.role + Names.of(_meant(m.said.answer) for m in mentions)),
            *self._named(
                "delay " + mood + delay,
                "delay " + speaker + delay + Names.of(m.answered_guess for m in mentions),
            ),
            *self._cues(
                self.offset[following],
                np.where(
                    following < self.reply, self.offset[following] + self.length[following].clip(max=_FAR), 0
                ),
                "between " + mood,
            ),
            *self._cues(start, opening, "reply " + speaker, "reply " + mood, "reply " + mood + category),
            *self._named(*("reply " + mood + words for words in starts), weak=True),
            *self._grams("r" + mood, start, opening),
        ]
        # Where the reply names the item too, its other words are about other things.
        repeating = self._named(
            "echoed " + speaker + echoed, "reply " + mood + echoed, "reply " + mood + category + echoed
        )
        for features, applies in (own, replied & (echo < 0)), (repeating, replied & (echo >= 0)):
            for rows, hashes, weak in features:
                kept = applies[rows // 3]
                yield Features(rows[kept] + REPLIED, hashes[kept], weak)
