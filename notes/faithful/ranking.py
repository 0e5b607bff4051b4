"""Boosted trees that expect how much of each wording a person's note would repeat."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import lightgbm
import numpy as np
from rapidfuzz.distance import LCSseq

from mieds.notes.drafts import Note
from mieds.notes.faithful.facts import Fact, is_about_child
from mieds.notes.faithful.phrasebook import DURATION, ONSET, Phrasebook
from mieds.notes.faithful.relevance import Floats
from mieds.notes.faithful.wording import Wording, wordings
from mieds.notes.rouge import units
from mieds.notes.terms import listed_terms, lower
from mieds.notes.text import is_chinese
from mieds.schemas.windows import DOCTOR, Dialogue

# Per section, the trees see this many of the most relevant terms, and as many quotes.
_SHORTLIST = 12


@dataclass(frozen=True)
class Options:
    """A dialogue's shortlisted wordings, and a row of features for each."""

    sections: list[str]
    wordings: list[Wording]
    features: Floats


def units_of(text: str) -> Sequence[str]:
    return units(text, is_chinese(text))


class Reference(NamedTuple):
    """One section of a person's note."""

    units: Sequence[str]
    pairs: set[tuple[str, str]]
    concepts: set[str]


def read_references(notes: Sequence[Note], section: str, book: Phrasebook) -> list[Reference]:
    found = []
    for text in (note.get(section, "") for note in notes):
        concepts = {listed_terms().get(term, term) for _, _, term in book.finder.find_all(text)}
        found.append(Reference(units_of(text), set(pairwise(units_of(text))), concepts))
    return found


def repeated_share(text: str, fact: Fact, references: Sequence[Reference]) -> float:
    """How much of a fact's wording the references repeat.

    Single characters match by luck, so pairs count too; and a term earns little by resembling another.
    """
    own = units_of(text)
    pairs, total = list(pairwise(own)), 0.0
    for reference in references:
        share = LCSseq.similarity(own, reference.units) / max(len(own), 1)
        if share and pairs:
            share = (share + sum(pair in reference.pairs for pair in pairs) / len(pairs)) / 2
        total += share / 2 if fact.mentions and not fact.concepts <= reference.concepts else share
    return total / len(references)


def _fact_features(dialogue: Dialogue, facts: Sequence[Fact]) -> list[list[float]]:
    heard = [Counter[tuple[str, str]](), Counter[tuple[str, str]]()]
    for speaker, text in dialogue.utterances:
        heard[speaker == DOCTOR].update(pairwise(units_of(text)))
    rows = []
    for fact in facts:
        own, doctor = units_of(fact.text), fact.speaker == DOCTOR
        pairs = list(pairwise(own)) or [("", "")]
        last = fact.mentions[-1].clause if fact.mentions else fact.clause
        rows.append(
            [
                doctor,
                fact.stance,
                len(own),
                len(fact.mentions),
                len(fact.concepts),
                lower(fact.text) in listed_terms(),
                all(mention.nested for mention in fact.mentions),
                any(mention.answer for mention in fact.mentions),
                fact.retraction is not None,
                len(fact.times),
                fact.clause.span.utterance,
                fact.clause.span.start + (fact.mentions[0].start if fact.mentions else 0),
                last.span.utterance / len(dialogue.utterances),
                len(fact.clause.text),
                len(dialogue.utterances),
                any(map(str.isdigit, fact.text)),
                *(sum(counts[pair] for pair in pairs) / len(pairs) for counts in heard),
            ]
        )
    return rows


def shortlist(
    dialogue: Dialogue, facts: Sequence[Fact], relevance: Floats, sections: Sequence[str], book: Phrasebook
) -> Options:
    """`relevance` has a row per fact, and a column per section of the phrasebook and one for any section."""
    about_child = is_about_child(dialogue)
    general, names = _fact_features(dialogue, facts), list(book.styles)
    chosen: list[tuple[str, Wording]] = []
    rows = []
    for section in sections:
        column = names.index(section)
        scores: list[float] = relevance[:, column].tolist()
        ranked = sorted(range(len(facts)), key=lambda row: -scores[row])
        by_concept: dict[str, float] = {}
        by_clause: dict[object, float] = {}
        for row in reversed(ranked):
            if facts[row].mentions:
                by_concept.update(dict.fromkeys(facts[row].concepts, scores[row]))
            else:
                by_clause[facts[row].clause.span] = scores[row]
        for quotes in (False, True):
            rank, best = 0, None
            for row in ranked:
                fact = facts[row]
                if bool(fact.mentions) == quotes or rank == _SHORTLIST or scores[row] < 0.005:
                    continue
                ways = list(wordings(fact, book.styles[section], about_child))
                if not ways:
                    continue
                rank, best = rank + 1, best or scores[row]
                terms = [by_concept.get(concept, 0.0) for concept in sorted(fact.concepts)]
                clauses = [by_clause.get(mention.clause.span, 0.0) for mention in fact.mentions]
                context = [column, scores[row], relevance[row, -1], relevance[row, :-1].max(), rank, best]
                context += [scores[row] / best, max(terms, default=0), sum(terms), max(clauses, default=0)]
                for way in ways:
                    frame = way.frame.pattern
                    length = len(units_of(way.text))
                    shape = [way.frame.opens, way.frame.share, way.fit, length, general[row][2] / length]
                    shape += [DURATION in frame, ONSET in frame, book.styles[section].frames.index(way.frame)]
                    chosen.append((section, way))
                    rows.append([*context, *shape, *general[row]])
    return Options([section for section, _ in chosen], [way for _, way in chosen], np.array(rows, np.float32))


def targets(options: Options, references: Mapping[str, Sequence[Reference]]) -> list[float]:
    return [
        repeated_share(w.text, w.fact, references[s])
        for s, w in zip(options.sections, options.wordings, strict=True)
    ]


def fit_trees(features: Floats, shares: Sequence[float], seed: int) -> lightgbm.Booster:
    settings = {
        "objective": "cross_entropy",
        "learning_rate": 0.08,
        "num_leaves": 48,
        "min_data_in_leaf": int(np.clip(len(shares) / 1000, 5, 200)),
        "lambda_l2": 10,
        "feature_fraction": 0.6,
        "max_bin": 63,
        "deterministic": True,
        "force_col_wise": True,
        "seed": seed,
        "verbose": -1,
    }
    return lightgbm.train(settings, lightgbm.Dataset(features, np.array(shares)), 200)
