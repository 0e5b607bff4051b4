"""Learning from text and labels the phrases that an ontology does not list."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mieds.baseline.light.phrases import CLAUSE_BREAK, Phrase, PhraseBook, listed_phrases
from mieds.baseline.light.transcript import Transcript, spread
from mieds.dataset.items import dialogue_numbers, labelled_items, mentions
from mieds.schemas.dialogue import Window
from mieds.schemas.ontology import Ontology
from mieds.schemas.table import Table
from mieds.text.clauses import cut_words
from mieds.text.features import Vocabulary

_LONGEST = 4
_WORTHWHILE = 0.12  # the precision at which a phrase starts to pay; later stages weed out its false alarms
_SHORTLIST = 200
# The labels that a phrase must explain beyond that: few if it looks like a listed one, else more than chance.
_COST_OF_PART, _COST_OF_KIN, _COST_OF_STRANGER = 0.5, 0.8, 1.5


class PhraseMiner:
    """Counts once, so that phrases can then be mined from any part of the turns."""

    def __init__(self, transcript: Transcript, windows: Sequence[Window], ontology: Ontology) -> None:
        self._listed = listed_phrases(ontology)
        vocabulary = Vocabulary()
        self._grams = vocabulary.learn(map(_grams, transcript.texts))  # turns x grams
        self._texts = vocabulary.names

        book, items = PhraseBook(self._listed), {item: number for number, item in enumerate(ontology.items)}
        rows = [row for row, window in enumerate(windows) if window.labels is not None]
        owner, turn = spread(transcript.start[rows], transcript.end[rows])
        shows = sparse.csr_array((np.ones(len(turn)), (owner, turn)), (len(rows), len(transcript.turns)))
        named = _marks(([m.phrase.item for m in book.find(t)] for t in transcript.texts), len(items))
        labelled = _marks(([items[label[:2]] for label in windows[r].labels or ()] for r in rows), len(items))
        found = (shows @ named).astype(bool).astype(float)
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
        costs = np.array([_cost(text, names) for text in texts])
        phrases = []
        while texts and (gain := turns @ (hits - _WORTHWHILE * exposure) - costs).max() > 0:
            best = int(gain.argmax())
            covered = turns.indices[turns.indptr[best] : turns.indptr[best + 1]]
            precision = hits[covered].sum() / (exposure[covered].sum() + 2)
            phrases.append(Phrase(texts[best], item, round(float(precision), 3)))
            hits[covered] = exposure[covered] = 0
        return phrases


def _grams(text: str) -> list[str]:
    clauses = CLAUSE_BREAK.split(text)
    return [c[i : i + n] for c in clauses for n in range(1, _LONGEST + 1) for i in range(len(c) - n + 1)]


def _marks(rows: Iterable[Sequence[int]], width: int) -> sparse.csr_array:
    sets = [sorted(set(row)) for row in rows]
    columns, ends = [column for row in sets for column in row], np.cumsum([0, *map(len, sets)])
    return sparse.csr_array((np.ones(len(columns)), columns, ends), (len(sets), width))


def _cost(text: str, names: Sequence[str]) -> float:
    # Among grams that explain the same labels, two characters are likeliest to be a word.
    unwordlike = 0.01 * abs(len(text) - 2.2)
    if any(text in name for name in names):
        return _COST_OF_PART + unwordlike
    shared = max(len(set(text) & set(name)) for name in names)
    return (_COST_OF_KIN if 2 * shared >= len(text) else _COST_OF_STRANGER) + unwordlike


MIN_DIALOGUES = 3
MIN_PRECISION = 0.6
MOST_LISTED = 60  # of each sort

_MOST_WORDS = 3  # words
_CLAUSE = re.compile(r"[^\W\d_]+")
# The endings of Chinese words for complaints, diseases, tests and operations, unless denied or treated.
_CLINICAL = re.compile(
    r"(?![不没无有很止抗消做])(?:.+(?:[痛疼痒晕肿胀闷慌炎瘤癌疹泻咳喘鸣镜超]|感染|常规|功能)|..+[病症术])"
)


@dataclass(frozen=True)
class MissedPhrase:
    phrase: str
    dialogues: int
    category: str | None = None  # with `item`, what is usually labelled where the phrase stands
    item: str | None = None
    precision: float | None = None  # the share of the phrase's windows that have that item


def find_missed_phrases(table: Table) -> list[MissedPhrase]:
    """Likely synonyms of items, going by the labels; then clinical words that nothing in the ontology names.

    Rows must be in dialogue and window order.
    """
    names = [name.lower() for item in table.ontology.items.values() for name in (item.name, *item.synonyms)]
    listed = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    texts = [window.utterances[-1].lower() for window in table.windows]
    phrases = {text: _phrases(listed.sub(" ", text)) for text in dict.fromkeys(texts)}
    rows_with: dict[tuple[str, ...], list[int]] = {}
    for row, text in enumerate(texts):
        for words in phrases[text]:
            rows_with.setdefault(words, []).append(row)
    frequent = {words: rows for words, rows in rows_with.items() if len(rows) >= MIN_DIALOGUES}
    synonyms = _likely_synonyms(table, {"".join(words): rows for words, rows in frequent.items()})
    taken = {found.phrase for found in synonyms}
    clinical = Counter(
        {
            word: len({table.windows[row].dialogue_id for row in rows})
            for (word, *more), rows in frequent.items()
            if not more and word not in taken and _CLINICAL.fullmatch(word)
        }
    )
    return synonyms + [
        MissedPhrase(*pair) for pair in clinical.most_common(MOST_LISTED) if pair[1] >= MIN_DIALOGUES
    ]


def _phrases(text: str) -> list[tuple[str, ...]]:
    """The distinct runs of a few words within a clause."""
    runs = (
        tuple(words[start:end])
        for words in (cut_words(clause, guess_new_words=False) for clause in _CLAUSE.findall(text))
        for start in range(len(words))
        for end in range(start + 1, min(start + _MOST_WORDS, len(words)) + 1)
    )
    return list(dict.fromkeys(runs))


def _likely_synonyms(table: Table, rows_with: dict[str, list[int]]) -> list[MissedPhrase]:
    """Phrases at which an item starts to be labelled although the text has no listed word for it."""
    held, (named, _) = labelled_items(table), mentions(table)
    known = table.rows["labels"].is_valid().to_numpy()
    dialogue = dialogue_numbers(table)
    starts = held & ~named
    starts[1:] &= ~(held[:-1] & (dialogue[1:] == dialogue[:-1])[:, None])
    keys = list(table.ontology.items)
    candidates = []
    for phrase, all_rows in rows_with.items():
        rows = np.array(all_rows)[known[all_rows]]
        votes = starts[rows].sum(axis=0)
        item = int(votes.argmax())
        if votes[item] >= MIN_DIALOGUES:
            # Where a listed word names the item, the phrase gets no credit for the label.
            rows = rows[~named[rows, item]]
            if (precision := float(held[rows, item].mean())) >= MIN_PRECISION:
                explained = set(rows[starts[rows, item]].tolist())
                candidates.append(
                    (-precision * len(explained), len(phrase), phrase, item, precision, explained)
                )
    found: list[MissedPhrase] = []
    covered: dict[int, set[int]] = {}
    for *_, phrase, item, precision, explained in sorted(candidates):
        # A phrase that only accompanies a better one adds nothing.
        fresh = explained - covered.setdefault(item, set())
        if len(set(dialogue[list(fresh)])) >= MIN_DIALOGUES and 2 * len(fresh) > len(explained):
            covered[item] |= explained
            found.append(MissedPhrase(phrase, len(set(dialogue[rows_with[phrase]])), *keys[item], precision))
    return found[:MOST_LISTED]
