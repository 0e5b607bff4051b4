"""What the trees know of each wording, and how much of it people's notes repeat.

Work on single facts is done once, in `list_options`. What depends on their relevance is done on whole arrays.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq

from mieds.core.trees import Trees
from mieds.notes.drafts import Note, in_chinese
from mieds.notes.faithful.claims import Role
from mieds.notes.faithful.facts import Case, Fact
from mieds.notes.faithful.phrasebook import Phrasebook
from mieds.notes.faithful.relevance import Floats, Rows, fact_rows
from mieds.notes.faithful.wording import Ways, Wording
from mieds.notes.rouge import units, units_of
from mieds.schemas.dialogue import DOCTOR, PATIENT
from mieds.text.terms import listed_terms

Indices = NDArray[np.int32]

# The trees see this many more of the most relevant terms than a section has room for, and as many quotes.
_SPARE = 3
_LEAST_RELEVANCE = 0.005
_SIDES = PATIENT, DOCTOR
_MENTIONS, _LENGTH = 3, 2  # columns of a fact's features


@dataclass(frozen=True)
class Options:
    """The facts of some dialogues, the places where each can go, and its wordings there."""

    words: Rows  # per fact, for the linear model
    facts: Floats  # per fact: features
    dialogue: Indices  # per fact
    links: Indices  # pairs of a quote and a term in it
    places: Indices  # pairs of a fact and a section
    place: Indices  # per wording
    shapes: Floats  # per wording: its frame's features, and its length


def list_options(
    cases: Sequence[Case], sections: Sequence[Sequence[bool]], book: Phrasebook
) -> tuple[Options, list[Wording]]:
    """`sections` tells, per dialogue, which of the phrasebook's sections its note has."""
    ways, facts, wordings = Ways(book), list[tuple[float, ...]](), list[Wording]()
    links, places = list[tuple[int, int]](), list[tuple[int, int]]()
    place, lengths = list[int](), list[float]()
    for case, present in zip(cases, sections, strict=True):
        chinese, first = in_chinese(case.dialogue), len(facts)
        terms: dict[str, list[int]] = {}
        for row, fact in enumerate(case.facts, first):
            for concept in fact.concepts:  # terms come before quotes
                if fact.mentions:
                    terms.setdefault(concept, []).append(row)
                else:
                    links += [(row, term) for term in terms.get(concept, ())]
        facts += _fact_features(case, chinese)
        for row, fact in enumerate(case.facts, first):
            for section, found in ways.of(fact, case, chinese):
                if present[section]:
                    own = [Wording(fact, way) for way in found]
                    wordings += own
                    place += [len(places)] * len(own)
                    places.append((row, section))
                    size = facts[row][_LENGTH]
                    lengths += [
                        len(units(w.text, chinese)) if w.way.before or fact.mentions else size for w in own
                    ]
    shapes = np.column_stack(
        [_matrix([w.way.shape for w in wordings], 8, np.float32), np.array(lengths, np.float32)]
    )
    dialogue = np.repeat(np.arange(len(cases), dtype=np.int32), [len(case.facts) for case in cases])
    pairs = _matrix(links, 2, np.int32), _matrix(places, 2, np.int32)
    features = _matrix(facts, _FACT_FEATURES, np.float32)
    return Options(fact_rows(cases), features, dialogue, *pairs, np.array(place, np.int32), shapes), wordings


def _matrix(rows: Sequence[Sequence[float]], width: int, kind: type) -> NDArray[Any]:
    return np.fromiter(chain.from_iterable(rows), kind, len(rows) * width).reshape(-1, width)


_FACT_FEATURES = 25


def _fact_features(case: Case, chinese: bool) -> Iterator[tuple[float, ...]]:
    """Stored writers know these by their places, so new ones go last."""
    turns, listed = case.dialogue.utterances, listed_terms()
    heard = [Counter(pairwise(units(" ".join(t for who, t in turns if who == s), chinese))) for s in _SIDES]
    complaints = [fact.concepts for fact in case.facts if fact.mentions and fact.mentions[0].is_complaint]
    verdicts = sum(fact.role is Role.VERDICT and bool(fact.mentions) for fact in case.facts)
    for fact in case.facts:
        own, mentions, (turn, start, _) = units(fact.text, chinese), fact.mentions, fact.clause.span
        pairs = list(pairwise(own)) or [("", "")]
        last = mentions[-1].clause.span.utterance if mentions else turn
        yield (
            fact.speaker == DOCTOR,
            fact.stance,
            len(own),
            len(mentions),
            len(fact.concepts),
            fact.text.lower() in listed,
            not mentions or all(mention.nested for mention in mentions),
            bool(mentions) and any(mention.answer for mention in mentions),
            fact.retraction is not None,
            len(fact.times),
            turn,
            start + (mentions[0].start if mentions else 0),
            last / len(turns),
            len(fact.clause.text),
            len(turns),
            any(map(str.isdigit, fact.text)),
            sum(map(heard[0].get, pairs, repeat(0))) / len(pairs),
            sum(map(heard[1].get, pairs, repeat(0))) / len(pairs),
            fact.role,
            fact.kind,
            complaints.index(fact.concepts) if fact.concepts in complaints else -1,
            len(complaints),
            verdicts,
            len(case.facts),
            fact.clause.conditional,
        )


def shortlist(options: Options, relevance: Floats, book: Phrasebook) -> tuple[NDArray[np.intp], Floats]:
    """The wordings worth ranking, and a row of features for each.

    `relevance` has a row per fact, and a column per section and one for any section.
    """
    fact, section = options.places.T
    score, is_term = relevance[fact, section], options.facts[fact, _MENTIONS] > 0
    group = (options.dialogue[fact].astype(np.intp) * relevance.shape[1] + section) * 2 + is_term
    order = np.lexsort((-score, group))
    leader, rank = np.empty_like(order), np.empty_like(order)
    opening = np.searchsorted(group[order], group[order])
    leader[order], rank[order] = order[opening], np.arange(len(order)) - opening + 1
    quote, term = options.links.T
    best_term, all_terms, best_quote = (np.zeros_like(relevance) for _ in range(3))
    np.maximum.at(best_term, quote, relevance[term])
    np.add.at(all_terms, quote, relevance[term])
    np.maximum.at(best_quote, term, relevance[quote])
    best = np.maximum(score[leader], _LEAST_RELEVANCE)
    context = [
        section,
        score,
        relevance[fact, -1],
        relevance[fact, :-1].max(axis=1),
        rank,
        best,
        score / best,
    ]
    context += [np.where(is_term, score, some[fact, section]) for some in (best_term, all_terms)]
    context.append(best_quote[fact, section])
    room = np.array([style.most_statements for style in book.styles.values()])[section] + _SPARE
    kept = np.flatnonzero(((rank <= room) & (score >= _LEAST_RELEVANCE))[options.place])
    place, shapes = options.place[kept], options.shapes[kept]
    facts, length = options.facts[fact[place]], shapes[:, -1]
    own_share = facts[:, _LENGTH] / np.maximum(length, 1)
    columns = [
        np.column_stack(context)[place],
        shapes[:, :3],
        length,
        own_share,
        shapes[:, 3:6],
        facts,
        shapes[:, 6:8],
    ]
    return kept, np.column_stack(columns).astype(np.float32)


class _Reference(NamedTuple):
    """One section of a person's note."""

    units: Sequence[str]
    pairs: set[tuple[str, str]]
    concepts: set[str]


def targets(
    cases: Sequence[Case],
    notes: Sequence[Sequence[Note]],
    options: Options,
    wordings: Sequence[Wording],
    book: Phrasebook,
) -> tuple[Floats, Floats]:
    """How much people's notes repeat of each fact, per section and in any, and of each wording."""
    names, listed, facts = list(book.styles), listed_terms(), [f for case in cases for f in case.facts]

    @cache
    def references(dialogue: int, section: int) -> list[_Reference]:
        texts = [note.get(names[section], "") for note in notes[dialogue]]
        concepts = ({listed.get(term, term) for _, _, term in book.finder.find_all(text)} for text in texts)
        return [
            _Reference(u, set(pairwise(u)), c) for u, c in zip(map(units_of, texts), concepts, strict=True)
        ]

    rows, sections = options.places.T.tolist()
    theirs = list(map(references, options.dialogue[rows].tolist(), sections))
    plain = [_repeated(facts[row].text, facts[row], found) for row, found in zip(rows, theirs, strict=True)]
    by_fact = np.zeros((len(facts), len(names) + 1), np.float32)
    by_fact[rows, sections] = plain
    by_fact[:, -1] = by_fact.max(axis=1)
    shares = [
        _repeated(w.text, w.fact, theirs[place]) if w.way.before or w.way.frame.after else plain[place]
        for w, place in zip(wordings, options.place.tolist(), strict=True)
    ]
    return by_fact, np.array(shares, np.float32)


def _repeated(text: str, fact: Fact, references: Sequence[_Reference]) -> float:
    """Single characters match by luck, so pairs count too; and a term earns little by resembling another."""
    own = units_of(text)
    pairs, total = list(pairwise(own)), 0.0
    for reference in references:
        if share := LCSseq.similarity(own, reference.units) / max(len(own), 1):
            if pairs:
                share = (share + sum(map(reference.pairs.__contains__, pairs)) / len(pairs)) / 2
            total += share / 2 if fact.mentions and not fact.concepts <= reference.concepts else share
    return total / len(references)


def fit_trees(features: Floats, shares: Floats, seed: int) -> Trees:
    from sklearn.ensemble import HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    model = HistGradientBoostingRegressor(
        learning_rate=0.12,
        max_iter=80,
        max_leaf_nodes=32,
        min_samples_leaf=int(np.clip(len(shares) / 1000, 5, 200)),
        l2_regularization=10,
        max_features=0.6,
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    )
    with threadpool_limits(1):  # its sums would depend on the number of threads
        return Trees.from_sklearn(model.fit(features, shares))
