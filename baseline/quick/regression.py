"""Logistic regression from the wording around a mention to the logits of its two views.

Few features name the item, so what is learned serves every item.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, logit

from mieds.baseline.quick.candidates import Candidates, Floats, Sighting, Targets
from mieds.text.clauses import CLAUSE_BREAK
from mieds.text.cues import Scan
from mieds.text.features import Vocabulary
from mieds.text.mentions import Indices

_SEARCH = {"maxiter": 40, "maxcor": 5, "ftol": 1e-4}


def log_loss(logits: Floats, targets: Targets) -> float:
    misfit = np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0) - targets.values * logits
    return float((targets.weights * misfit).sum(dtype=float))


def fit_logistic(
    forward: Callable[[Floats], Floats],
    backward: Callable[[Floats], Floats],
    targets: Targets,
    spread: Floats,
    mass: Floats,
) -> Floats:
    """The likeliest weights under a normal prior with standard deviations `spread`.

    `forward` takes weights to logits, and `backward` is its transpose. `mass` is shaped like the weights,
    and holds the sum of squares of each one's feature.
    """
    precision = spread**-2
    # Searching in units of each weight's curvature makes common and rare features converge together.
    unit = np.asarray((0.1 * mass + precision) ** -0.5, dtype=np.float32)

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = np.asarray(flat.reshape(unit.shape) * unit, dtype=np.float32)
        logits = forward(weights)
        slope = backward(targets.weights * (expit(logits) - targets.values)) + precision * weights
        penalty = float((precision * weights**2).sum(dtype=float)) / 2
        return log_loss(logits, targets) + penalty, np.asarray(slope * unit).ravel()

    if not unit.size:
        return np.zeros(unit.shape, dtype=np.float32)
    found = optimize.minimize(loss, np.zeros(unit.size), jac=True, method="L-BFGS-B", options=_SEARCH)
    return np.asarray(found.x.reshape(unit.shape) * unit, dtype=np.float32)


WEAK = "~"  # starts the names of character n-grams, which are many and are trusted less than cues
_REPLY_LENGTH = 24
_REACH = 30  # characters of a clause read on each side of a mention; some people never punctuate
_SENTENCE_BREAK = re.compile(r"[。;!?]")
_PARTS = ("earlier", "before", "inside", "after", "later")
_SILENT_KINDS = {"bridge", "complaint"}


def view_features(candidates: Candidates) -> Iterator[list[str]]:
    """Three lists per mention: what its views share, what awaiting a reply adds, and what the reply adds."""
    transcript = candidates.transcript
    items = list(candidates.ontology.items)
    crowd = Counter(candidates.mention_turn.tolist())
    named = {(mention.item, mention.turn): mention for mention in candidates.mentions}
    replies = transcript.reply.tolist()
    for mention in candidates.mentions:
        category, item = items[mention.item]
        speaker = transcript.turns[mention.turn].speaker[0]
        role, mood = f"{speaker}{category}", f"{speaker}{mention.stance}"
        text, previous = transcript.texts[mention.turn], transcript.text_before(mention.turn)
        asked = named.get((mention.item, mention.turn - 1)) if previous else None
        depth, found = _size(int(transcript.depth[mention.turn])), transcript.scan(mention.turn)
        bounds = _surroundings(text, mention)
        heard = transcript.scan(mention.turn - 1).kinds(len(previous) - _REPLY_LENGTH) if previous else ()
        yield [
            *_identity(mention, text, bounds, speaker, category, item),
            *_context(found, bounds, speaker, role),
            *(f"depth {speaker}{depth}", f"depth {mood}{depth}", f"length {speaker}{_size(len(text))}"),
            *(f"crowd {mood}{_size(crowd[mention.turn])}", f"echo {mood}{asked and asked.stance}"),
            *_cue_names(f"turn {speaker}", found.kinds()),
            *_cue_names(f"previous {speaker}", heard),
            *_grams(f"{WEAK}p{speaker}", previous[-8:], 2),
            f"{WEAK}end {speaker}{text[-1:]}",
            f"{WEAK}end {speaker}{text[-2:]}",
        ]
        yield [f"waiting {mood}", f"waiting {mood}{category}"]
        reply = replies[mention.turn]
        if reply == len(replies):
            yield []
        else:
            yield _reply(mention, transcript.scan(reply), named.get((mention.item, reply)), speaker, category)


def _surroundings(text: str, mention: Sighting) -> list[int]:
    """Where each of `_PARTS` starts, and the last ends: the sentence so far, the clause so far, and so on."""
    start, end = mention.match[:2]
    left, right = max(0, start - _REACH), min(len(text), end + _REACH)
    left = max((stop.end() for stop in _SENTENCE_BREAK.finditer(text, left, start)), default=left)
    clause = max((stop.end() for stop in CLAUSE_BREAK.finditer(text, left, start)), default=left)
    right = stop.end() if (stop := _SENTENCE_BREAK.search(text, end, right)) else right
    return [
        left,
        clause,
        start,
        end,
        stop.end() if (stop := CLAUSE_BREAK.search(text, end, right)) else right,
        right,
    ]


def _identity(
    mention: Sighting, text: str, bounds: list[int], speaker: str, category: str, item: str
) -> list[str]:
    match, (before, inside, after) = mention.match, (text[a:b] for a, b in pairwise(bounds[1:5]))
    kind = f"{match.nested:d}{min(match.skipped, 3)}{int(match.phrase.precision * 5)}"
    phrase = f"{item} {match.phrase.text} {match.nested:d}{match.skipped > 0:d}"
    return [
        *(f"kind {kind}", f"speaker {speaker}", f"role {speaker}{category}", f"category {category}"),
        *(f"item {item}", f"item {speaker}{item}", f"phrase {phrase}", f"words {item} {inside}"),
        *(f"stance {mention.stance}", f"stance {speaker}{category}{mention.stance}"),
        *(f"guess {mention.guess}", f"guess {speaker}{category}{mention.guess}"),
        *(f"{WEAK}left {item} {before[-1:]}", f"{WEAK}right {item} {after[:1]}"),
        *(f"{WEAK}guess {item} {speaker}{mention.guess}", f"{WEAK}phrase {speaker}{phrase}"),
        *(_grams(f"{WEAK}i", inside[1:-1], 2) if match.skipped else ()),
        *(() if match.certain else _grams(f"{WEAK}{item} ", f"{before[-4:]}{inside}{after[:4]}", 1)),
    ]


def _context(found: Scan, bounds: list[int], speaker: str, role: str) -> list[str]:
    earlier, before, _, after, later = (found.text[a:b] for a, b in pairwise(bounds))
    left, right = f"^{earlier}{before}", f"{after}{later}$"
    kinds = [found.kinds(*part) for part in pairwise(bounds)]
    names = [
        name for part, own in zip(_PARTS, kinds, strict=True) for name in _cue_names(f"{part} {speaker}", own)
    ]
    names += _cue_names(f"clause {role}", kinds[1] | kinds[3])
    for n in 1, 2, 3:
        names += f"{WEAK}<{left[-n:]}", f"{WEAK}<{role}{left[-n:]}"
        names += f"{WEAK}>{right[:n]}", f"{WEAK}>{role}{right[:n]}"
    names += _grams(f"{WEAK}b{speaker}", before[-12:], 2) + _grams(f"{WEAK}a{speaker}", after[:12], 2)
    names += _grams(f"{WEAK}c{role}", f"{before[-6:]} {after[:6]}", 1)
    names += _grams(f"{WEAK}e{speaker}", earlier[-10:], 2) + _grams(f"{WEAK}l{speaker}", later[:10], 2)
    return names


def _reply(mention: Sighting, reply: Scan, echo: Sighting | None, speaker: str, category: str) -> list[str]:
    mood, text, kinds = f"{speaker}{mention.stance}", reply.text, reply.kinds(0, _REPLY_LENGTH)
    if echo:
        # The reply names the item too, so its other words are about other things.
        return [
            f"echoed {speaker}{echo.guess}",
            f"reply {mood}{echo.guess}",
            f"reply {mood}{category}{echo.guess}",
        ]
    return [
        *(f"reply {mood}", f"reply {mood}{category}", f"reply length {mood}{_size(len(text))}"),
        *_cue_names(f"reply {speaker}", kinds),
        *_cue_names(f"reply {mood}", kinds),
        f"answer {mention.guess}{mention.answered_guess}",
        *_cue_names(f"reply {mood}{category}", kinds),
        *(f"{WEAK}reply {mood}{(text + '$')[:n]}" for n in (1, 2, 3)),
        *_grams(f"{WEAK}r{mood}", text[:_REPLY_LENGTH], 2),
    ]


def _grams(prefix: str, text: str, longest: int) -> list[str]:
    return [prefix + text[i : i + n] for n in range(1, longest + 1) for i in range(len(text) - n + 1)]


def _cue_names(prefix: str, kinds: Iterable[str]) -> list[str]:
    return [f"{prefix} {kind.upper()}" for kind in sorted(kinds) if kind not in _SILENT_KINDS]


def _size(count: int) -> int:
    return min(count.bit_length(), 7)


_CUE_SPREAD, _GRAM_SPREAD = 0.35, 0.25  # standard deviations of the weights' prior
_RAREST = 2  # a feature seen fewer times is dropped


@dataclass(frozen=True)
class Regression:
    vocabulary: Vocabulary
    weights: Floats  # features x logits

    def view_logits(self, candidates: Candidates) -> Floats:
        rows = self.vocabulary.encode(view_features(candidates))
        return _views(rows @ self.weights) + _prior(candidates)


def fit_regression(candidates: Candidates, targets: Targets, fold: Indices) -> tuple[Regression, Floats]:
    """The model, and every view's logits from a model that never saw the fold of its mention."""
    vocabulary = Vocabulary()
    rows = vocabulary.learn(view_features(candidates))
    kept = np.flatnonzero(rows.sum(axis=0) >= _RAREST)
    everything = vocabulary.names
    names = [everything[column] for column in kept]
    spread = np.array([_GRAM_SPREAD if name[0] == WEAK else _CUE_SPREAD for name in names], dtype=np.float32)
    rows, prior = rows[:, kept], _prior(candidates)

    def solve(mentions: Indices) -> Floats:
        parts, views = (np.ravel(n * mentions[:, None] + np.arange(n)) for n in (3, 2))
        return _solve(
            rows[parts], prior[views], Targets(targets.values[views], targets.weights[views]), spread
        )

    unseen = prior.copy()
    for number in np.unique(fold):
        held = np.repeat(fold == number, 2)
        unseen[held] += _views(rows @ solve(np.flatnonzero(fold != number)))[held]
    return Regression(Vocabulary(names), solve(np.arange(len(fold)))), unseen


def _views(parts: Floats) -> Floats:
    """From a mention's shared, waiting and reply parts to its two views."""
    by_mention = parts.reshape(-1, 3, parts.shape[1])
    return (by_mention[:, :1] + by_mention[:, 1:]).reshape(-1, parts.shape[1])


def _prior(candidates: Candidates) -> Floats:
    """What the look-up and the cue words say. The weights correct it, so few labels cannot do much harm."""
    chances = 0.55 * candidates.guesses + 0.4 / len(candidates.ontology.statuses)
    chances[:, 0] = np.repeat([0.9 if mention.match.certain else 0.35 for mention in candidates.mentions], 2)
    return np.asarray(logit(chances))


def _solve(rows: sparse.csr_array, prior: Floats, targets: Targets, spread: Floats) -> Floats:
    def gather(slope: Floats) -> Floats:
        by_mention = slope.reshape(-1, 2, slope.shape[1])
        by_part = np.concatenate([by_mention[:, :1] + by_mention[:, 1:], by_mention], axis=1)
        return np.asarray(rows.T @ by_part.reshape(-1, slope.shape[1]))

    mass = gather(targets.weights)
    return fit_logistic(
        lambda weights: _views(rows @ weights) + prior, gather, targets, spread[:, None], mass
    )
