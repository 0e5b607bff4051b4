"""Learning from text and labels the phrases that an ontology does not list."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, count

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mieds.schemas.dialogue import Window
from mieds.schemas.ontology import Ontology
from mieds.text.clauses import CLAUSE_BREAK
from mieds.text.terms import Phrase, PhraseBook, listed_phrases, listed_terms
from mieds.text.transcript import Marks, Transcript, spread

_LONGEST = 4
_WORTHWHILE = 0.12  # the precision at which a phrase starts to pay; later stages weed out its false alarms
_SURE_CHARACTER = 0.35  # a single character that is less precise, such as 痛, raises false findings
_MANY_WINDOWS = 8_000  # with these, the later stages learn when to trust a doubtful phrase
_SHORTLIST = 200
# The labels that a phrase must explain beyond that: few if it looks like a listed one, else more than chance.
_COST_OF_PART, _COST_OF_KIN, _COST_OF_STRANGER = 0.5, 0.8, 1.5
# General medicine has its own name for it: 麻木 is not 僵硬, whatever a few labels say.
_COST_OF_ANOTHER_THING = 6


class PhraseMiner:
    """Counts once, so that phrases can then be mined from any part of the turns."""

    def __init__(self, transcript: Transcript, windows: Sequence[Window], ontology: Ontology) -> None:
        self._listed, self.marks = listed_phrases(ontology), transcript.marks(windows)
        columns: defaultdict[str, int] = defaultdict(count().__next__)
        texts = ("" if turn in self.marks else text for turn, text in enumerate(transcript.texts))
        rows_of_grams = [list(map(columns.__getitem__, _grams(text))) for text in texts]
        self._grams, self._texts = _marks(rows_of_grams, len(columns)), list(columns)  # turns x grams

        book, items = PhraseBook(self._listed), {item: number for number, item in enumerate(ontology.items)}
        self._marked = _marked_phrases(transcript, self.marks, items, self._listed)
        rows = [row for row, w in enumerate(windows) if w.labels is not None and w.mentions is None]
        owner, turn = spread(transcript.start[rows], transcript.end[rows])
        shows = sparse.csr_array((np.ones(len(turn)), (owner, turn)), (len(rows), len(transcript.turns)))
        named = _marks(([m.phrase.item for m in book.find(t)] for t in transcript.texts), len(items))
        labelled = _marks(([items[label[:2]] for label in windows[r].labels or ()] for r in rows), len(items))
        found = (shows @ named).astype(bool).astype(float)
        self._many = len(rows) >= _MANY_WINDOWS
        self._shown = shows.sum(axis=0)  # per turn, in labelled windows
        self._found = (shows.T @ found).tocsc()  # turns x items: those windows in which the item is named
        self._missed = (shows.T @ (labelled - labelled.multiply(found))).tocsc()  # labelled, yet not named

    def phrases(self, usable: NDArray[np.bool_]) -> list[Phrase]:
        """The listed phrases, and those learned from the usable turns."""
        by_gram = self._grams.tocsc()
        learned = []
        for item in np.flatnonzero(np.diff(self._missed.indptr)).tolist():
            unnamed = self._shown - self._found[:, [item]].toarray()[:, 0]
            exposure = usable * unnamed / np.maximum(self._shown, 1)
            # The turn that implies an item has it in all its windows; a neighbour, only in some.
            hits = exposure * (self._missed[:, [item]].toarray()[:, 0] / np.maximum(unnamed, 1)) ** 3
            sources = np.flatnonzero(hits > 0.3)
            grams = np.unique(self._grams[sources].indices)
            learned += self._cover(item, grams, by_gram[:, grams].T, hits, exposure)
        for (text, item), dialogues in self._marked.items():
            seen = [marked for turn, marked in dialogues.values() if usable[turn]]
            if sum(seen) > _WORTHWHILE * len(seen):
                # One character is part of too many other words to be sure of.
                sure = 2 * sum(seen) >= len(seen) and len(text) > 1
                learned.append(Phrase(text, item, round(sum(seen) / (len(seen) + 0.5) - 0.001, 3), sure))
        return self._listed + learned

    def _cover(
        self,
        item: int,
        grams: NDArray[np.int32],
        turns: sparse.csr_array,
        hits: NDArray[np.float64],
        exposure: NDArray[np.float64],
    ) -> list[Phrase]:
        """Greedily take the gram that explains the most labels which no phrase explains yet."""
        gain = turns @ (hits - _WORTHWHILE * exposure)
        shortlist = np.argsort(-gain, kind="stable")[: min(_SHORTLIST, int((gain > _COST_OF_PART).sum()))]
        names = [phrase.text for phrase in self._listed if phrase.item == item]
        texts, turns = [self._texts[gram] for gram in grams[shortlist]], turns[shortlist]
        costs = np.array([_cost(text, names, self._many) for text in texts])
        phrases = []
        while texts and (gain := turns @ (hits - _WORTHWHILE * exposure) - costs).max() > 0:
            best = int(gain.argmax())
            covered = turns.indices[turns.indptr[best] : turns.indptr[best + 1]]
            precision = hits[covered].sum() / (exposure[covered].sum() + 2)
            if self._many or len(texts[best]) > 1 or precision > _SURE_CHARACTER:
                phrases.append(Phrase(texts[best], item, round(float(precision), 3)))
            hits[covered] = exposure[covered] = 0
        return phrases


def _marked_phrases(
    transcript: Transcript, marks: Marks, items: Mapping[tuple[str, str], int], listed: Sequence[Phrase]
) -> dict[tuple[str, int], dict[int, tuple[int, bool]]]:
    """Per unlisted phrase and dialogue that holds it: a turn, and whether it was marked as the item."""
    spans = {
        turn: [(m.start, m.end, items.get(m.label[:2], -1)) for m in marks[turn] if m.start < m.end]
        for turn in marks
    }
    marked = {
        (transcript.texts[turn][a:b], item) for turn in spans for a, b, item in spans[turn] if item >= 0
    }
    found: dict[tuple[str, int], dict[int, tuple[int, bool]]] = {
        key: {} for key in sorted(marked - {phrase[:2] for phrase in listed})
    }
    book = PhraseBook(Phrase(*key, 0.5) for key in found)
    for turn, own in spans.items():
        for start, end, (text, item, *_), *_ in book.find_every(transcript.texts[turn]):
            hit = (start, end, item) in own
            # Inside a longer mention, the words say nothing of themselves.
            if hit or not any(a <= start and end <= b and b - a > end - start for a, b, _ in own):
                dialogues, dialogue = found[text, item], int(transcript.opening[turn])
                dialogues[dialogue] = turn, hit or dialogues.get(dialogue, (turn, False))[1]
    return found


def _grams(text: str) -> list[str]:
    clauses = CLAUSE_BREAK.split(text)
    return [c[i : i + n] for c in clauses for n in range(1, _LONGEST + 1) for i in range(len(c) - n + 1)]


def _marks(rows: Iterable[Sequence[int]], width: int) -> sparse.csr_array:
    sets = [sorted(set(row)) for row in rows]
    columns, ends = [column for row in sets for column in row], np.cumsum([0, *map(len, sets)])
    return sparse.csr_array((np.ones(len(columns)), columns, ends), (len(sets), width))


def _cost(text: str, names: Sequence[str], many: bool) -> float:
    # Among grams that explain the same labels, two characters are likeliest to be a word.
    unwordlike = 0.01 * abs(len(text) - 2.2)
    if any(text in name for name in names):
        return _COST_OF_PART + unwordlike
    parts = (text[a:b] for a, b in combinations(range(len(text) + 1), 2))
    if not many and any(part in listed_terms() and not any(part in name for name in names) for part in parts):
        return _COST_OF_ANOTHER_THING + unwordlike
    shared = max(len(set(text) & set(name)) for name in names)
    return (_COST_OF_KIN if 2 * shared >= len(text) else _COST_OF_STRANGER) + unwordlike
