"""How likely each label is, going by everything but the label itself.

Four things speak: a model that did not see the dialogue, the reader, the neighbouring windows and the
dialogue's other labels. Two small regressions learn from the table itself how far to trust each.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mieds.dataset.items import labelled_items, named_items
from mieds.schemas.dialogue import Label
from mieds.schemas.scores import Scores, logit, to_matrix
from mieds.schemas.table import Table
from mieds.text.matches import listed_matches
from mieds.text.mentions import Said, read_matches
from mieds.text.statuses import Statuses
from mieds.text.terms import PhraseBook, listed_phrases
from mieds.text.transcript import Indices, Transcript, spread

_PLAUSIBLE = 0.02  # a model's probability from which an item is worth a look
_SUREST = 1e-4  # a model's probability counts as no nearer than this to 0 or 1
_ENOUGH_CASES = 15_000  # to learn a few dozen weights from
_FIRMNESS = 8.0  # how hard the weights are held to their priors

Floats = NDArray[np.floating[Any]]
Matrix = NDArray[np.bool_]


class Runs(NamedTuple):
    """Stretches of neighbouring windows, each about one label."""

    first: Indices  # a row
    last: Indices
    column: Indices

    @classmethod
    def of(cls, held: Matrix, joined: Matrix, cuts: Matrix | None = None) -> Self:
        """The runs of each column. A row may continue the one before if it is `joined`, save at `cuts`."""
        rows, columns = np.nonzero(held)
        order = np.argsort(columns, kind="stable")
        rows, columns = rows[order], columns[order]
        opens = ~(joined[rows] & held[rows - 1, columns])
        if cuts is not None:
            opens |= cuts[rows, columns]
        return cls(rows[opens], rows[np.roll(opens, -1)], columns[opens])

    def mean(self, matrix: NDArray[Any], columns: Indices) -> Floats:
        """Per run, the mean over its rows of each of its `columns`."""
        run, rows = spread(self.first, self.last + 1)
        lengths = self.last + 1 - self.first
        sums = np.add.reduceat(matrix[rows[:, None], columns[run]], np.cumsum(lengths) - lengths, dtype=float)
        return np.asarray(sums / lengths[:, None])


class Evidence:
    """What is known of each window and label. Rows must be in dialogue and window order."""

    def __init__(self, table: Table, scores: Scores | None) -> None:
        self.table, self.scores, ontology = table, scores, table.ontology
        numbers = {key: number for number, key in enumerate(ontology.items)}
        self.item_of = np.array([numbers[label[:2]] for label in ontology.labels])
        self.item_starts = np.flatnonzero(np.diff(self.item_of, prepend=-1))
        # Per item and status, the label's column; -1 where the ontology forbids it.
        self.columns = np.array(
            [[ontology.label_index.get(Label(*item, s), -1) for s in ontology.statuses] for item in numbers]
        )
        self.labelled = table.rows["labels"].is_valid().to_numpy()
        self.from_mentions = table.rows["mentions"].is_valid().to_numpy()
        self.dialogue = table.dialogue_numbers().astype(np.intp)
        self.given = to_matrix([window.labels for window in table.windows], ontology)
        self.items = labelled_items(table)
        self.named, self.newly_named = named_items(table)
        self.reach = -(-len(table.windows[0].utterances) // table.step)  # the windows that show an utterance
        self.has = {offset: self._has_neighbour(offset) for offset in (-1, 1)}

    def _has_neighbour(self, offset: int) -> Matrix:
        """For each window, whether the one `offset` windows on is there, is labelled and shares its text."""
        table, index = self.table, self.table.rows["window_index"].to_numpy()
        other = np.clip(np.arange(len(table)) + offset, 0, len(table) - 1)
        adjoins = (self.dialogue[other] == self.dialogue) & (index[other] == index + offset)
        return np.asarray(adjoins & self.labelled[other] & (self.reach > 1))

    def near(self, matrix: NDArray[Any], rows: Indices, columns: Indices, offset: int) -> Floats:
        """The values `offset` windows on, or NaN where there is no such labelled window."""
        there = self.has[offset][rows]
        return np.where(there, matrix[rows + offset * there, columns], np.nan).astype(np.float32)

    def streak(self, rows: Indices, columns: Indices, direction: int) -> Indices:
        """How many windows in a row have each label, on one side. It stops counting just past `reach`."""
        length = np.zeros(len(rows), np.intp)
        for _ in range(self.reach + 1):
            length += self.near(self.given, rows + direction * length, columns, direction) == 1
        return length

    @cached_property
    def item_probabilities(self) -> Floats:
        assert self.scores
        return np.asarray(np.add.reduceat(self.scores.probabilities, self.item_starts, axis=1).clip(0, 1))

    def plausible(self) -> Matrix:
        """The items of each window that something other than its own labels points to."""
        found = self.named.copy()
        found[1:] |= self.items[:-1] & self.has[-1][1:, None]
        found[:-1] |= self.items[1:] & self.has[1][:-1, None]
        if self.scores:
            found |= np.logical_or.reduceat(self.scores.probabilities > _PLAUSIBLE, self.item_starts, axis=1)
        return found

    def labelled_runs(self) -> Runs:
        """Each label's runs. Where mentions are known, each starts a run of its own."""
        cuts, index, windows = np.zeros_like(self.given), self.table.ontology.label_index, self.table.windows
        for row in np.flatnonzero(self.from_mentions & self.has[-1]).tolist():
            for mention in windows[row].mentions or ():
                is_new = (mention.answer or mention.utterance) > windows[row - 1].position
                if is_new and mention.label in index:
                    cuts[row, index[mention.label]] = True
        return Runs.of(self.given, self.has[-1], cuts)

    def read(self, dialogues: Indices) -> "Readings":
        return Readings(self.table, np.flatnonzero(np.isin(self.dialogue, dialogues)))


class Readings:
    """What the reader makes of the listed words in some rows, which are whole dialogues."""

    def __init__(self, table: Table, rows: Indices) -> None:
        self.transcript = Transcript.of([table.windows[row] for row in rows.tolist()])
        self._place = dict(zip(rows.tolist(), range(len(rows)), strict=True))
        self.statuses, book = Statuses(table.ontology), PhraseBook(listed_phrases(table.ontology))
        matches = {turn: listed_matches(book, text) for turn, text in enumerate(self.transcript.texts)}
        self._said: dict[tuple[int, int], list[Said]] = {}
        for said in read_matches(self.transcript, matches, self.statuses.groups):
            self._said.setdefault((said.item, said.turn), []).append(said)

    def of_run(self, first: int, last: int, item: int) -> list[tuple[Said, str]]:
        """The item's terms in these rows, each with the status that it suggests by the last row."""
        if first not in self._place:
            return []
        transcript = self.transcript
        start, end = transcript.start[self._place[first]], transcript.end[self._place[last]]
        found = (said for turn in range(start, end) for said in self._said.get((item, turn), ()))
        shown = (said if transcript.reply[said.turn] < end else said._replace(answer=None) for said in found)
        return [(said, self.statuses.answered(said, transcript)) for said in shown]


def status_chances(evidence: Evidence, runs: Runs, readings: Readings | None) -> Floats:
    """Per run, the chance of each of `Ontology.statuses`, given that its item is labelled."""
    first, last, column = runs
    items, statuses = evidence.item_of[column], evidence.table.ontology.statuses
    columns = evidence.columns[items]
    allowed, own = columns >= 0, columns == column[:, None]

    def share(counts: NDArray[Any]) -> Floats:
        return np.asarray(counts / (counts.sum(axis=1, keepdims=True) + 0.5))

    def others(*keys: Indices) -> Floats:
        """The statuses of the other runs that have the same keys."""
        group = np.unique(np.ravel_multi_index(keys, [key.max() + 1 for key in keys]), return_inverse=True)[1]
        return share(np.stack([np.bincount(group, each) for each in own.T], axis=1)[group] - own)

    before, after = (
        evidence.given[(rows + step * evidence.has[step][rows])[:, None], columns]
        & evidence.has[step][rows, None]
        & allowed
        for rows, step in ((first, -1), (last, 1))
    )
    beside = runs.mean(evidence.given, columns) * allowed * ~own
    category = np.unique([key[0] for key in evidence.table.ontology.items], return_inverse=True)[1][items]
    # Each with its weight in a table too small to learn from.
    opinions = [
        (np.log(others(category) + 0.02), 0.0 if evidence.scores else 0.5),
        (others(evidence.dialogue[first], items), 1.0),
        (others(first, category), 1.0),
        (others(first, last, category), 1.0),
        (others(evidence.dialogue[first], category), 0.0),
        (others(items), 0.0),
        (beside, -2.0),
        (before, 0.0),
        (after, 0.0),
    ]
    if evidence.scores:
        for part, weight in (runs, 0.8), (Runs(first, first, column), 0.2):
            model = part.mean(evidence.scores.probabilities, columns) * allowed + 1e-9
            opinions.append((np.log(model / model.sum(axis=1, keepdims=True) + 0.003), weight))
    if readings:
        places = zip(first.tolist(), last.tolist(), items.tolist(), strict=True)
        read = [[status for _, status in readings.of_run(*place)] for place in places]
        counts = np.array([[each.count(status) for status in statuses] for each in read])
        opinions += [(share(counts), 2.0), (counts > 0, 1.5)]
    # A question is unknown for one window, and a statement lasts as long as a window is wide.
    length, ends = last - first + 1, ~evidence.has[1][last]
    shapes = [np.ones(len(first)), (length == 1) & ~ends, np.log(length), ends, ~evidence.has[-1][first]]
    shapes += [(before & ~own).any(axis=1), (after & ~own).any(axis=1), beside.any(axis=1)]
    shapes += [(length == 1) & (after & ~own).any(axis=1)]
    by_status = np.eye(len(statuses), dtype=np.float32)
    opinions += [(np.outer(shape, status), 0.0) for shape in shapes for status in by_status]
    return _choices(opinions, own, allowed)


class Odds(NamedTuple):
    """Cells of the window-by-label matrix, in row order: every status of each given or plausible item."""

    rows: Indices
    columns: Indices
    log_odds: Floats


def window_odds(evidence: Evidence) -> Odds:
    """The odds of each label in each window, given the windows around it."""
    open_rows = (evidence.labelled & ~evidence.from_mentions)[:, None]
    plausible = evidence.plausible() & open_rows
    rows, items = np.nonzero(plausible | (evidence.items & open_rows))
    owner, status = np.nonzero(evidence.columns[items] >= 0)
    rows, items, columns = rows[owner], items[owner], evidence.columns[items[owner], status]
    given, of_plausible = evidence.given[rows, columns], plausible[rows, items]
    scores = evidence.scores
    expected = scores.probabilities[rows, columns] > _PLAUSIBLE if scores else evidence.named[rows, items]
    for offset in -1, 1:
        expected |= evidence.near(evidence.given, rows, columns, offset) == 1
    # A status or an item that nothing points to is as likely as such labels are in this table.
    of_status = (given[of_plausible & ~expected].sum() + 1) / ((of_plausible & ~expected).sum() + 100)
    implausible = open_rows.sum() * len(evidence.item_of) - of_plausible.sum()
    of_item = (given[~of_plausible].sum() + 1) / (implausible + 1)
    log_odds = np.log(np.where(of_plausible, of_status, of_item))
    if expected.any():
        log_odds[expected] = _log_odds(evidence, rows[expected], columns[expected])
    return Odds(rows, columns, log_odds)


def _log_odds(evidence: Evidence, rows: Indices, columns: Indices) -> Floats:
    items = evidence.item_of[columns]

    def near(matrix: NDArray[Any], at: Indices, offset: int) -> Floats:
        return np.nan_to_num(evidence.near(matrix, rows, at, offset) - 0.5)

    before, after = (near(evidence.given, columns, offset) for offset in (-1, 1))
    named, newly = evidence.named[rows, items], evidence.newly_named[rows, items]
    # The weights in a table too small to learn from: of a neighbour, of no evidence and of a listed word.
    trust, base, word = (3.0, 0.0, 0.0) if evidence.scores else (5.0, -1.0, 1.0)
    opinions: list[tuple[NDArray[Any], float]] = [(before, trust), (after, trust), (4 * before * after, 0.0)]
    opinions += [(np.ones(len(rows)), base), (named, word)]
    if evidence.scores:
        model = logit(evidence.scores.probabilities[rows, columns], _SUREST)
        opinions += [(model, 0.5), (model * np.abs(before + after), 0.0)]
        opinions += [(logit(evidence.item_probabilities[rows, items], _SUREST), 0.0)]
    for offset, side in (-1, before), (1, after):
        other_status = near(evidence.items, items, offset) > side
        changed = near(evidence.named, items, offset) * (named - 0.5) < 0
        streak = evidence.streak(rows, columns, offset)
        signs = [side == 0, other_status, changed * side, newly * side, streak > 1]
        signs += [streak == evidence.reach - 1, streak == evidence.reach]
        signs += [changed * (named - 0.5), other_status * (before + after + 1)]
        if evidence.scores:
            theirs = logit(evidence.near(evidence.scores.probabilities, rows, columns, offset), _SUREST)
            rise = np.nan_to_num(model - theirs).clip(-4, 4)
            signs += [rise, np.abs(rise) * side]
        opinions += [(sign, 0.0) for sign in signs]
    given = evidence.given[rows, columns]
    against = [(np.stack([np.zeros(len(rows), np.float32), values], axis=1), w) for values, w in opinions]
    return logit(_choices(against, np.stack([~given, given], axis=1))[:, 1], 1e-6)


def _choices(
    opinions: Sequence[tuple[NDArray[Any], float]], taken: Matrix, allowed: Matrix | None = None
) -> Floats:
    """Each case's chance of each choice, by a conditional logit whose few weights learn no single mistake."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    prior = np.array([weight for _, weight in opinions], np.float32)
    barred = np.zeros(taken.shape, np.float32) - (0 if allowed is None else 100 * ~allowed)
    some = slice(None, None, -(-len(taken) // _ENOUGH_CASES))
    # Choices come first, since sums over a short last axis are slow.
    features = np.stack([values[some].T for values, _ in opinions], dtype=np.float32).reshape(len(prior), -1)
    truth = taken[some].T.astype(np.float32, "C")
    unit = (0.05 * (features**2).sum(axis=1) + _FIRMNESS) ** -0.5  # a step of it bends the loss alike for all

    def loss(steps: Floats) -> tuple[float, Floats]:
        moved = (steps * unit).astype(np.float32)
        logs = log_softmax(((prior + moved) @ features).reshape(truth.shape) + barred[some].T, axis=0)
        slope = features @ (np.exp(logs) - truth).astype(np.float32).ravel() + _FIRMNESS * moved
        return _FIRMNESS * (moved @ moved) / 2 - (logs * truth).sum(dtype=float), (slope * unit).astype(float)

    best = minimize(loss, np.zeros(len(prior)), jac=True, method="L-BFGS-B", options={"maxiter": 40}).x
    weighed = zip(opinions, (prior + best * unit).tolist(), strict=True)
    logits = sum((weight * values for (values, _), weight in weighed), barred)
    return np.asarray(np.exp(log_softmax(logits.astype(float), axis=1)))
