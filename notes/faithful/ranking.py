"""What is worth saying where: a linear model places each fact, and trees rank its wordings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import Ridge

from mieds.notes.drafts import Note
from mieds.notes.faithful.facts import Fact, is_about_child
from mieds.notes.faithful.phrasebook import DURATION, ONSET, Phrasebook
from mieds.notes.faithful.wording import Wording, wordings
from mieds.notes.rouge import units_of
from mieds.schemas.dialogue import DOCTOR, Dialogue
from mieds.text.clauses import is_chinese
from mieds.text.terms import listed_terms, lower

Floats = NDArray[np.float32]

FEATURES = 1 << 17
_FOLDS = 4
_MOST_MENTIONS = 6


def _grams(tag: str, text: str) -> list[str]:
    parts = units_of(text)
    return [tag + part for part in parts] + [f"{tag}{a} {b}" for a, b in pairwise(["", *parts, ""])]


def _fact_words(fact: Fact, topic: str) -> Iterator[str]:
    voice = fact.speaker[0]
    if not fact.mentions:
        yield f"quote {voice}"
        yield f"quote {voice} {min(fact.clause.span.utterance, 3)}"
        yield f"quote {voice} length {len(fact.text).bit_length()}"
        yield from _grams(voice, fact.text)
        yield from _grams(f"lead {voice}", fact.clause.text.partition(fact.text)[0][-6:])
        return
    kind, (concept,) = f"{voice}{fact.stance}", fact.concepts
    opening = fact.clause.span.utterance == 0
    # Each is given twice, which weakens its penalty: the term says more than any word around it.
    yield from 2 * [kind, f"{kind} {opening}", concept + "?", f"{kind} {concept}", f"{opening} {concept}"]
    yield from 2 * [f"{topic} {voice} {concept}"]
    yield f"{kind} times {len(fact.mentions).bit_length()}"
    around = set()
    for mention in fact.mentions[:_MOST_MENTIONS]:
        text = mention.clause.text
        reach = 5 if is_chinese(text) else 20
        around.update(_grams(f"before {voice}", text[: mention.start][-reach:]))
        around.update(_grams(f"after {voice}", text[mention.end :][: reach - 2]))
    yield from sorted(around)


def _hashed(rows: Iterable[Iterable[str]]) -> Any:
    return FeatureHasher(FEATURES, input_type="string", dtype=np.float32).transform(rows)


def fact_rows(facts: Sequence[Sequence[Fact]]) -> Any:
    """A row per fact of each dialogue. The first term to come up stands for what the dialogue is about."""
    return _hashed(_fact_words(fact, min(found[0].concepts, default="")) for found in facts for fact in found)


def dialogue_rows(dialogues: Sequence[Dialogue]) -> Any:
    """A row of about unit length per dialogue, for telling which sections its note has."""
    grams = [sorted({g for _, text in d.utterances for g in _grams("", text)} | {"any"}) for d in dialogues]
    return _hashed(grams).multiply(np.array([len(row) ** -0.5 for row in grams])[:, None]).tocsr()


def fit_weights(rows: Any, targets: Floats, penalty: float) -> Floats:
    """Ridge regression: a column of weights per target."""
    ridge = Ridge(penalty, fit_intercept=False, solver="lsqr", tol=1e-3, max_iter=40).fit(rows, targets)
    return np.ascontiguousarray(ridge.coef_.reshape(-1, FEATURES).T, dtype=np.float32)


def fit_out_of_fold(rows: Any, targets: Floats, dialogue: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The weights, and each row's scores from models that have not seen its dialogue."""
    scores, weights = np.zeros_like(targets), []
    for fold in range(_FOLDS):
        held = dialogue % _FOLDS == fold
        if not held.all():
            weights.append(fit_weights(rows[~held], targets[~held], 60))
            scores[held] = rows[held] @ weights[-1]
    return np.mean(weights, axis=0), scores


# Per section, the trees see this many of the most relevant terms, and as many quotes.
_SHORTLIST = 12


@dataclass(frozen=True)
class Options:
    """A dialogue's shortlisted wordings, and a row of features for each."""

    sections: list[str]
    wordings: list[Wording]
    features: Floats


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
