"""Frequent phrases that the ontology's synonyms miss."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from mieds.dataset.item_matrices import dialogue_numbers, labelled_items, mentions
from mieds.dataset.words import cut_words
from mieds.schemas.table import Table

MIN_DIALOGUES = 3
MIN_PRECISION = 0.6
MOST_LISTED = 60  # of each sort

_LONGEST = 3  # words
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
        for end in range(start + 1, min(start + _LONGEST, len(words)) + 1)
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
