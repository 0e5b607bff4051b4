"""Dawid and Skene's model: learn how each annotator errs and what is true, each from the other."""

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from mieds.annotate.agreement.judgements import Floats, Judgements, Numbers, one_hot, tally

# So that a short record proves little, it starts with this many imagined answers for each choice: an
# annotator's are like everyone's, and everyone's spread their errors evenly.
_PRIOR_ANSWERS = 3
# From this many answers to a unit, no one of them sways it, and the caution only blurs real habits.
CROWD, _PRIOR_ANSWERS_IN_A_CROWD = 8, 0.1
_MOST_ROUNDS = 100
_SETTLED = 1e-3

# unit -> each label that somebody marked, or for single labels each answer given -> its chance of being true
Beliefs = dict[int, dict[int, float]]


def estimate_beliefs(judgements: Judgements, rows: Numbers) -> Beliefs:
    """Fit the model to these annotations."""
    fit = _one_question_a_unit if judgements.single_label else _one_question_a_label
    beliefs: Beliefs = {}
    for unit, option, chance in zip(*(part.tolist() for part in fit(judgements, rows)), strict=True):
        beliefs.setdefault(unit, {})[option] = chance
    return beliefs


def _one_question_a_unit(judgements: Judgements, rows: Numbers) -> tuple[Numbers, Numbers, Floats]:
    units, question = np.unique(judgements.unit[rows], return_inverse=True)
    answers, choice = np.unique(judgements.answer[rows], return_inverse=True)
    people = len(judgements.annotators)
    ballots = tally(
        question, choice * people + judgements.annotator[rows], (len(units), len(answers) * people)
    )
    truth = _posterior(ballots, np.ones(len(units)), people, crowd=len(rows) >= CROWD * len(units))
    return units[question], answers[choice], truth[question, choice]


def _one_question_a_label(judgements: Judgements, rows: Numbers) -> tuple[Numbers, Numbers, Floats]:
    """Yes or no for each label. A unit's unmarked labels are one question, counted many times."""
    people, labels = len(judgements.annotators), len(judgements.labels)
    units, unit = np.unique(judgements.unit[rows], return_inverse=True)
    annotator = judgements.annotator[rows]
    rating, label = judgements.marks[rows].nonzero()
    cells, question = np.unique(unit[rating] * labels + label, return_inverse=True)
    owner, marked = np.divmod(cells, labels)

    present = tally(unit, annotator, (len(units), people))
    yes = tally(question, annotator[rating], (len(cells) + len(units), people))
    ballots = hstack([vstack([present[owner], present]) - yes, yes], format="csr")
    repeats = np.append(np.ones(len(cells)), labels - np.bincount(owner, minlength=len(units)))
    return units[owner], marked, _posterior(ballots, repeats, people)[: len(cells), 1]


def _posterior(ballots: csr_array, repeats: Floats, people: int, crowd: bool = False) -> Floats:
    """The chance of each choice for each question, by expectation-maximisation from the plain vote.

    `ballots` has a row per question, and a 1 in column `choice * people + annotator` for each answer.
    """
    choices = ballots.shape[1] // people
    question, column = ballots.nonzero()
    used, habit = np.unique(column, return_inverse=True)  # in a crowd, most people never give most answers
    choice, person = np.divmod(column, people)
    ballots, by_question = ballots[:, used], one_hot(question, len(repeats)).T
    by_choice, by_person = one_hot(used // people, choices).T, one_hot(used % people, people).T
    votes = (ballots @ by_choice.T).toarray()
    heads = votes.sum(axis=1, keepdims=True)
    alike, present = votes[question, choice, None], heads[question]

    truth, prior = votes / heads, _PRIOR_ANSWERS_IN_A_CROWD if crowd else _PRIOR_ANSWERS
    for _ in range(_MOST_ROUNDS):
        weighted = truth * repeats[:, None]
        counts = ballots.T @ weighted  # (annotator and answer, true choice)
        # A question is judged by habits learnt from the others. Otherwise, with few examples, whichever side
        # leads at first becomes its own evidence, and an even split looks certain.
        own = truth * (repeats[:, None] > 0) * (not crowd)
        mine = own[question]
        pooled = by_choice @ counts
        accuracy = (pooled.trace() + 1) / (pooled.sum() + 2)
        even_errors = np.where(np.eye(choices), accuracy, (1 - accuracy) / max(choices - 1, 1))
        everyone = _shrunk(
            pooled[choice] - alike * mine, pooled.sum(axis=0) - present * mine, even_errors[choice], prior
        )
        likelihood = _shrunk(counts[habit] - mine, (by_person @ counts)[person] - mine, everyone, prior)
        scores = by_question @ np.log(likelihood) + np.log(weighted.sum(axis=0) - own + 1)
        earlier, truth = truth, np.exp(scores - scores.max(axis=1, keepdims=True))
        truth /= truth.sum(axis=1, keepdims=True)
        if np.abs(truth - earlier).max() < _SETTLED:
            break
    return np.asarray(truth)


def _shrunk(count: Floats, total: Floats, towards: Floats, prior: float) -> Floats:
    imagined = prior * towards.shape[1]
    return np.asarray((count + imagined * towards) / (total + imagined))
