"""The figures against published worked examples and independent libraries."""

import csv
from itertools import combinations, product

import krippendorff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, f1_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from mieds.annotate.agreement import kappa as kappa_module
from mieds.annotate.agreement.measure import measure_agreement

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn", "ignore:::krippendorff")


def test_cohens_worked_example(judgements_csv):
    # Cohen (1960), Table 2: kappa is .492.
    table = [[88, 14, 18], [10, 40, 10], [2, 6, 12]]
    answers = [(a, b) for a, b in product(range(3), repeat=2) for _ in range(table[a][b])]
    rows = [
        (unit, name, label)
        for unit, both in enumerate(answers)
        for name, label in zip("AB", both, strict=True)
    ]
    result = measure_agreement(judgements_csv(rows))
    for figure in (result.pairs[0].levels["exact"], result.overall.levels["exact"]):
        assert (round(figure.kappa, 3), figure.raw_agreement, figure.support) == (0.492, 0.7, 200)
        # Independent units: near the large-sample interval, .39 to .59.
        assert figure.ci == pytest.approx((0.39, 0.59), abs=0.015)
    assert result.headline == "exact"


def test_krippendorffs_worked_example(judgements_csv):
    # Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability", part C: alpha is .743.
    observers = {"A": "123321412...", "B": "1233224125.3", "C": ".3332342251.", "D": "12332441251."}
    rows = [(u, name, v) for name, values in observers.items() for u, v in enumerate(values) if v != "."]
    result = measure_agreement(judgements_csv(rows))
    assert round(result.overall.krippendorff_alpha["exact"].value, 3) == 0.743
    assert (result.overall.units, result.unshared) == (11, 1)


def test_fleiss_worked_example(judgements_csv):
    # Wikipedia's example of Fleiss' kappa, 14 raters and 10 subjects: kappa is .210.
    counts = [[0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1]]
    counts += [[7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7]]
    rows = [(u, r, label) for u, row in enumerate(counts) for r, label in enumerate(np.repeat(range(5), row))]
    assert round(measure_agreement(judgements_csv(rows)).overall.fleiss_kappa["exact"].value, 3) == 0.210


def answers_by_annotator(table):
    found = {}
    for window, name in zip(table.windows, table.column("annotator"), strict=True):
        found.setdefault(name, {})[window.key] = set(window.labels)
    return found


def plain_cases(mine, theirs, level, candidates):
    """The definition of each level, written out: (dialogue, one annotator's answer, the other's)."""
    cases = []
    for key in sorted(mine.keys() & theirs.keys()):
        a, b = ({label for label in side[key] if label in candidates} for side in (mine, theirs))
        if level == "exact":
            cases.append((key[0], str(sorted(a)), str(sorted(b))))
        elif level == "status":
            for item in {x[:2] for x in a} & {x[:2] for x in b}:
                cases.append((key[0], *(str(sorted(x.status for x in s if x[:2] == item)) for s in (a, b))))
        else:
            parts = {"category": 1, "item": 2, "full": 3}[level]
            a, b = ({x[:parts] for x in side} for side in (a, b))
            cases += [(key[0], c in a, c in b) for c in {x[:parts] for x in candidates}]
    return map(np.array, zip(*cases, strict=True))


@pytest.mark.parametrize("level", ["category", "item", "full", "status", "exact"])
def test_every_level_of_every_pair_equals_scikit_learn(campaign, level):
    people, result = answers_by_annotator(campaign), measure_agreement(campaign, resamples=0)
    assert [pair.annotators for pair in result.pairs] == list(combinations(["li", "wang", "zhao"], 2))
    for pair in result.pairs:
        _, a, b = plain_cases(*map(people.get, pair.annotators), level, campaign.ontology.label_index)
        figure = pair.levels[level]
        assert figure.kappa == pytest.approx(cohen_kappa_score(a, b))
        assert figure.raw_agreement == pytest.approx((a == b).mean())
        if a.dtype == bool:
            assert (figure.positive_agreement, figure.support) == pytest.approx(
                (f1_score(a, b), (a | b).sum())
            )


@pytest.fixture(scope="module")
def couple(campaign):
    return campaign.take(i for i, name in enumerate(campaign.column("annotator")) if name != "wang")


def test_categories_and_items_equal_scikit_learn(couple):
    people, result = answers_by_annotator(couple), measure_agreement(couple, resamples=0)
    commonest = max(result.items, key=lambda item: item.levels["full"].support)
    scopes = {(name,): levels for name, levels in result.categories.items()}
    for scope, levels in (scopes | {(commonest.category, commonest.item): commonest.levels}).items():
        candidates = {label for label in couple.ontology.labels if label[: len(scope)] == scope}
        for level, figure in levels.items():
            _, a, b = plain_cases(people["li"], people["zhao"], level, candidates)
            assert figure.kappa == pytest.approx(cohen_kappa_score(a, b)), (scope, level)


def test_for_two_annotators_the_overall_figures_are_the_pairs(couple):
    result = measure_agreement(couple)
    for level, figure in result.pairs[0].levels.items():
        overall = result.overall.levels[level]
        assert overall.ci == pytest.approx(figure.ci)
        for name in ("kappa", "support", "raw_agreement", "positive_agreement"):
            assert getattr(overall, name) == pytest.approx(getattr(figure, name)), (level, name)


@pytest.mark.parametrize("level", ["category", "status", "exact"])
def test_an_interval_is_that_of_kappa_on_the_same_resampled_dialogues(couple, level):
    people, result = answers_by_annotator(couple), measure_agreement(couple, resamples=25, seed=3)
    dialogues, a, b = plain_cases(people["li"], people["zhao"], level, couple.ontology.label_index)
    numbers = {name: number for number, name in enumerate(dict.fromkeys(couple.column("dialogue_id")))}
    dialogue = np.array([numbers[name] for name in dialogues])
    drawn = kappa_module.Bootstrap.over(np.arange(len(numbers)), 25, seed=3)
    kappas = [cohen_kappa_score(a, b, sample_weight=w) for w in drawn.weights[drawn.bundle[dialogue]].T[1:]]
    assert result.pairs[0].levels[level].ci == pytest.approx(np.percentile(kappas, [2.5, 97.5]))


def test_repeating_windows_within_a_dialogue_does_not_narrow_the_interval(judgements_csv):
    def interval(copies):
        units = product(range(30), range(copies))
        rows = [(f"{d}.{c}", who, d % step % 2, d) for d, c in units for who, step in (("a", 2), ("b", 23))]
        path = judgements_csv(rows, ("unit", "annotator", "label", "dialogue"))
        return measure_agreement(path).pairs[0].levels["exact"].ci

    assert interval(10) == pytest.approx(interval(1))


def test_the_shortcuts_for_large_input_keep_the_figures(campaign, monkeypatch):
    plain = measure_agreement(campaign).pairs
    monkeypatch.setattr(kappa_module, "_MOST_DENSE_CLASSES", 2)
    monkeypatch.setattr(kappa_module, "_PAIRS_AT_ONCE", 2)
    monkeypatch.setattr(kappa_module, "MOST_BUNDLES", 20)
    for before, after in zip(plain, measure_agreement(campaign).pairs, strict=True):
        for level, figure in before.levels.items():
            assert after.levels[level].kappa == pytest.approx(figure.kappa)
            assert after.levels[level].ci == pytest.approx(figure.ci, abs=0.05)


def same(ours, theirs):
    return ours is None if np.isnan(theirs) else ours == pytest.approx(theirs, abs=1e-9)


def grids(answers):
    """Units by annotators."""
    rows = st.integers(2, 5).map(lambda n: st.lists(answers, min_size=n, max_size=n))
    return rows.flatmap(lambda row: st.lists(row, min_size=1, max_size=12))


@given(grids(st.integers(0, 3)))
def test_complete_designs_equal_fleiss_on_statsmodels_and_congers_definition(judgements_csv, grid):
    rows = [(u, a, label) for u, row in enumerate(grid) for a, label in enumerate(row)]
    overall, grid = measure_agreement(judgements_csv(rows), resamples=0).overall, np.array(grid)
    couples = list(combinations(grid.T, 2))
    observed = np.mean([a == b for a, b in couples])
    chance = np.mean([a[:, None] == b for a, b in couples])
    with np.errstate(invalid="ignore"):
        assert same(overall.fleiss_kappa["exact"].value, fleiss_kappa(aggregate_raters(grid)[0]))
        assert same(overall.levels["exact"].kappa, (observed - chance) / (1 - chance))


@given(grids(st.none() | st.frozensets(st.sampled_from("xyz"))))
def test_uneven_overlap_equals_the_krippendorff_library(judgements_csv, grid):
    grid = [*grid, [frozenset("xyz"), frozenset(), *[None] * (len(grid[0]) - 2)]]
    cells = [
        (u, a, labels) for u, row in enumerate(grid) for a, labels in enumerate(row) if labels is not None
    ]
    rows = [(u, a, label) for u, a, labels in cells for label in sorted(labels) or [""]]
    alphas = measure_agreement(judgements_csv(rows), resamples=5).overall.krippendorff_alpha
    full = np.full((len(grid[0]), len(grid), 3), np.nan)
    for unit, annotator, labels in cells:
        full[annotator, unit] = [label in labels for label in "xyz"]
    for level, data in (("full", full.reshape(len(full), -1)), ("exact", full @ [1, 2, 4])):
        assert same(alphas[level].value, krippendorff.alpha(data, level_of_measurement="nominal"))


def test_real_judgements_equal_the_libraries(shared):
    path = shared / "data/judgements/ducks.csv"
    with path.open(encoding="utf-8") as file:
        rows = sorted((r["annotator"], r["unit"], int(r["label"])) for r in csv.DictReader(file))
    grid, result = np.array([label for *_, label in rows]).reshape(39, 108), measure_agreement(path)
    overall = result.overall
    assert len(result.pairs) == 39 * 38 // 2
    assert result.pairs[0].levels["exact"].kappa == pytest.approx(cohen_kappa_score(grid[0], grid[1]))
    assert overall.fleiss_kappa["exact"].value == pytest.approx(fleiss_kappa(aggregate_raters(grid.T)[0]))
    alpha = krippendorff.alpha(grid, level_of_measurement="nominal")
    assert overall.krippendorff_alpha["exact"].value == pytest.approx(alpha)


def test_a_real_crowd_equals_the_libraries(shared):
    path, answers = shared / "data/judgements/medical-relations.csv", {}
    with path.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            answers.setdefault(row["unit"], {}).setdefault(row["annotator"], set()).add(row["label"])
    result = measure_agreement(path, resamples=0)
    labels = sorted(item.item for item in result.items)
    assert (len(result.annotators), result.overall.units, len(labels)) == (468, 3231, 13)
    for pair in result.pairs[::997]:
        units = [unit for unit in answers.values() if unit.keys() >= set(pair.annotators)]
        sides = [[label in unit[name] for unit in units for label in labels] for name in pair.annotators]
        assert pair.units == len(units)
        assert same(pair.levels["full"].kappa, cohen_kappa_score(*sides))
    votes = [
        (sum(x in given for given in unit.values()), len(unit)) for unit in answers.values() for x in labels
    ]
    counts = np.array([(yes, heads - yes) for yes, heads in votes])
    alpha = krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")
    assert result.overall.krippendorff_alpha["full"].value == pytest.approx(alpha)
