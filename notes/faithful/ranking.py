"""What the trees know of a fact in a section, and how much of it people's notes repeat there.

Work on single facts is done once, in `list_options`. What depends on their relevance is done on whole arrays.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq

from mieds.core.trees import Trees
from mieds.notes.drafts import Note
from mieds.notes.faithful.claims import Role, Stance
from mieds.notes.faithful.facts import Case, Fact
from mieds.notes.faithful.phrasebook import UNUSED, Phrasebook
from mieds.notes.faithful.relevance import Floats, Rows, fact_rows
from mieds.notes.faithful.wording import Ways, claim_of
from mieds.notes.rouge import units, units_of
from mieds.schemas.dialogue import DOCTOR, PATIENT
from mieds.text.terms import listed_terms

Indices = NDArray[np.int32]


class _Features(NamedTuple):
    """Of a fact. Stored writers know these by their places."""

    length: int
    mentions: int
    by_doctor: bool
    stance: int
    role: int
    kind: int
    concepts: int
    listed: bool
    nested: bool
    answered: bool
    retracted: bool
    times: int
    has_digit: bool
    conditional: bool
    directive_start: int
    # Where it stands
    turn: int
    start: int
    last_turn: float
    first_turn_of_concept: int
    clause_length: int
    utterance_length: int
    complaints_before: int
    advice_before: int
    # How much is made of it
    patient_mentions: int
    doctor_mentions: int
    unclear_mentions: int
    share_of_most_mentioned: float
    judged: bool
    patient_echo: float
    doctor_echo: float
    # What it competes with
    turns: int
    facts: int
    complaints: int
    verdicts: int
    advice: int


@dataclass(frozen=True)
class Options:
    """The facts of some dialogues, and the places where each can go."""

    words: Rows  # per fact, for the linear model
    facts: Floats  # per fact: features
    dialogue: Indices  # per fact
    links: Indices  # pairs of a quote and a term in it
    places: Indices  # pairs of a fact and a section
    usage: Floats  # per place: how often the section has the term, and what share of its uses that is

    @property
    def lengths(self) -> Floats:
        return self.facts[:, _Features._fields.index("length")]


def list_options(
    cases: Sequence[Case], sections: Sequence[Sequence[bool]], book: Phrasebook, ways: Ways
) -> Options:
    """`sections` tells, per dialogue, which of the phrasebook's sections its note has."""
    styles, features = list(book.styles.values()), list[_Features]()
    links, places, usage = list[tuple[int, int]](), list[tuple[int, int]](), list[tuple[int, float]]()
    for case, present in zip(cases, sections, strict=True):
        terms: dict[str, list[int]] = {}
        for row, fact in enumerate(case.facts, len(features)):
            for concept in fact.concepts:  # terms come before quotes
                if fact.mentions:
                    terms.setdefault(concept, []).append(row)
                else:
                    links += [(row, term) for term in terms.get(concept, ())]
            claim = claim_of(fact, case)
            for section in ways.sections(claim):
                if present[section]:
                    places.append((row, section))
                    usage.append(styles[section].usage.get(claim.term, UNUSED)[:2])
        features += _fact_features(case)
    return Options(
        fact_rows(cases),
        np.array(features, np.float32).reshape(-1, len(_Features._fields)),
        np.repeat(np.arange(len(cases), dtype=np.int32), [len(case.facts) for case in cases]),
        np.array(links, np.int32).reshape(-1, 2),
        np.array(places, np.int32).reshape(-1, 2),
        np.array(usage, np.float32).reshape(-1, 2),
    )


def _fact_features(case: Case) -> Iterator[_Features]:
    turns, listed, facts = case.dialogue.utterances, listed_terms(), case.facts
    heard = {side: " ".join(text for who, text in turns if who == side).lower() for side in (PATIENT, DOCTOR)}
    complaints = [fact.concepts for fact in facts if fact.mentions and fact.mentions[0].is_complaint]
    verdicts = [fact for fact in facts if fact.role is Role.VERDICT]
    judged = {concept for fact in verdicts for concept in fact.concepts}
    advice = [fact.clause.span for fact in facts if fact.role is Role.ADVICE and not fact.mentions]
    most = max(map(len, case.mentions.values()), default=1)
    for fact in facts:
        own, mentions, clause = units(fact.text, case.chinese), fact.mentions, fact.clause
        named = max((case.mentions[concept] for concept in sorted(fact.concepts)), key=len, default=())
        speakers = Counter(mention.speaker for mention in named)
        pairs = [(" " * (not case.chinese)).join(pair) for pair in pairwise(own)] or [fact.text]
        turn, start, _ = clause.span
        yield _Features(
            length=len(own),
            mentions=len(mentions),
            by_doctor=fact.speaker == DOCTOR,
            stance=fact.stance,
            role=fact.role,
            kind=fact.kind,
            concepts=len(fact.concepts),
            listed=fact.text.lower() in listed,
            nested=all(mention.nested for mention in mentions),
            answered=any(mention.answer for mention in mentions),
            retracted=fact.retraction is not None,
            times=len(fact.times),
            has_digit=any(map(str.isdigit, fact.text)),
            conditional=clause.conditional,
            directive_start=clause.directive.start if clause.directive else -1,
            turn=turn,
            start=start + (mentions[0].start if mentions else 0),
            last_turn=(mentions[-1].clause.span.utterance if mentions else turn) / len(turns),
            first_turn_of_concept=named[0].clause.span.utterance if named else -1,
            clause_length=len(clause.text),
            utterance_length=len(turns[turn].text),
            complaints_before=complaints.index(fact.concepts) if fact.concepts in complaints else -1,
            advice_before=bisect_left(advice, clause.span),
            patient_mentions=speakers[PATIENT],
            doctor_mentions=speakers[DOCTOR],
            unclear_mentions=sum(mention.stance is Stance.UNCLEAR for mention in named),
            share_of_most_mentioned=len(named) / most,
            judged=not judged.isdisjoint(fact.concepts),
            patient_echo=sum(map(heard[PATIENT].count, pairs)) / len(pairs),
            doctor_echo=sum(map(heard[DOCTOR].count, pairs)) / len(pairs),
            turns=len(turns),
            facts=len(facts),
            complaints=len(complaints),
            verdicts=len(verdicts),
            advice=len(advice),
        )


def place_features(options: Options, relevance: Floats) -> Floats:
    """A row per place. `relevance` has a row per fact, and a column per section and one for any section."""
    fact, section = options.places.T
    score, is_term = relevance[fact, section], options.facts[fact, _Features._fields.index("mentions")] > 0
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
    own = section, score, relevance[fact, -1], relevance[fact, :-1].max(axis=1)
    rivals = rank, score[leader], score[leader] - score
    linked = (np.where(is_term, score, some[fact, section]) for some in (best_term, all_terms))
    columns = *own, *rivals, *linked, best_quote[fact, section], options.usage, options.facts[fact]
    return np.column_stack(columns).astype(np.float32)


_EARLIER_FEATURES = (
    *("by_doctor", "stance", "length", "mentions", "concepts", "listed", "nested", "answered", "retracted"),
    *("times", "turn", "start", "last_turn", "clause_length", "turns", "has_digit", "patient_echo"),
    *("doctor_echo", "role", "kind", "complaints_before", "complaints", "verdicts", "facts", "conditional"),
)


def earlier_features(features: Floats, book: Phrasebook) -> Floats:
    """`place_features` as the trees of formats 1 and 2 know them, for the bare one of their wordings."""
    context, links, usage, own = np.split(features, [7, 10, 12], axis=1)
    section, score, leader = context[:, 0].astype(np.intp), context[:, 1], context[:, 5]
    bare = [
        next(
            ((f.share, number) for number, f in enumerate(style.frames) if not (f.pattern or f.opens)), (0, 0)
        )
        for style in book.styles.values()
    ]
    share, number = np.array(bare)[section].T
    facts, no = own[:, list(map(_Features._fields.index, _EARLIER_FEATURES))], np.zeros(len(own))
    # Whether it opens, its frame's share and fit, its length and the fact's share of that, and its two slots.
    wording = no, share, no, own[:, _Features._fields.index("length")], no + 1, no, no, number
    columns = context[:, :6], score / np.maximum(leader, 0.005), links, *wording, facts, usage
    return np.column_stack(columns).astype(np.float32)


def promise(options: Options, relevance: Floats, dialogues: int) -> NDArray[np.float64]:
    """Per dialogue, how much it has that notes are likely to repeat."""
    fact, section = options.places.T
    weights = np.maximum(relevance[fact, section], 0) ** 2 * options.lengths[fact]
    return np.bincount(options.dialogue[fact], weights, dialogues).astype(np.float64)


class _Reference(NamedTuple):
    """One section of a person's note."""

    units: Sequence[str]
    pairs: set[tuple[str, str]]


def targets(
    cases: Sequence[Case], notes: Sequence[Sequence[Note]], options: Options, book: Phrasebook
) -> Floats:
    """How much people's notes repeat of each fact, per section and in any."""
    names, facts = list(book.styles), [fact for case in cases for fact in case.facts]

    @cache
    def references(dialogue: int, section: int) -> list[_Reference]:
        texts = (units_of(note.get(names[section], "")) for note in notes[dialogue])
        return [_Reference(text, set(pairwise(text))) for text in texts]

    rows, sections = options.places.T.tolist()
    theirs = map(references, options.dialogue[rows].tolist(), sections)
    shares = np.zeros((len(facts), len(names) + 1), np.float32)
    shares[rows, sections] = [_repeated(facts[row], found) for row, found in zip(rows, theirs, strict=True)]
    shares[:, -1] = shares.max(axis=1)
    return shares


def _repeated(fact: Fact, references: Sequence[_Reference]) -> float:
    """Single characters match by luck, so pairs count too."""
    own = units_of(fact.text)
    pairs, total = list(pairwise(own)), 0.0
    for reference in references:
        share = LCSseq.similarity(own, reference.units) / max(len(own), 1)
        if share and pairs:
            share = (share + sum(map(reference.pairs.__contains__, pairs)) / len(pairs)) / 2
        total += share
    return total / len(references)


def fit_trees(features: Floats, shares: Floats, seed: int) -> Trees:
    from sklearn.ensemble import HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    model = HistGradientBoostingRegressor(
        learning_rate=0.1,
        max_iter=80,
        max_leaf_nodes=16,
        l2_regularization=10,
        max_features=0.4,
        max_bins=63,
        min_samples_leaf=int(np.clip(len(shares) / 1000, 5, 200)),
        early_stopping=False,
        random_state=seed,
    )
    with threadpool_limits(1):  # its sums would depend on the number of threads
        return Trees.from_sklearn(model.fit(features, shares))
