from collections import Counter
from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from mieds.annotate.labelstudio.assign import Holding, assign
from mieds.schemas.dialogue import Window

lengths = st.lists(st.integers(1, 30), min_size=1, max_size=40)
teams = st.integers(2, 6).map(lambda count: list("abcdef"[:count]))
shares = st.sampled_from([0, 0.1, 0.25, 0.5, 1])


def corpus(lengths):
    return [
        Window(f"d{d}", i, ("patient",), ("好",)) for d, count in enumerate(lengths) for i in range(count)
    ]


def loads(plan):
    return Counter(person for holding in plan.values() for person in holding.holders)


@given(lengths, teams, shares, st.booleans())
def test_every_window_has_one_person_and_exactly_the_share_has_two(lengths, team, overlap, whole):
    plan = assign(corpus(lengths), team, overlap, whole_dialogues=whole)
    assert len(plan) == sum(lengths)
    assert all(len(set(h.holders)) == len(h.holders) == 1 + h.shared for h in plan.values())
    assert sum(h.shared for h in plan.values()) == round(overlap * sum(lengths))


@given(lengths, teams, shares)
def test_a_dialogue_stays_whole_and_a_second_person_starts_at_its_beginning(lengths, team, overlap):
    plan = assign(corpus(lengths), team, overlap)
    for d, count in enumerate(lengths):
        holdings = [plan[f"d{d}", i] for i in range(count)]
        assert len({h.holders[0] for h in holdings}) == 1
        assert [h.shared for h in holdings] == sorted((h.shared for h in holdings), reverse=True)


def test_work_and_pairs_are_even():
    for whole in (True, False):
        plan = assign(corpus([5 + d % 23 for d in range(160)]), list("abcd"), 0.1, whole_dialogues=whole)
        pairs = Counter(frozenset(h.holders) for h in plan.values() if h.shared)
        assert set(pairs) == set(map(frozenset, combinations("abcd", 2)))
        assert max(pairs.values()) - min(pairs.values()) <= 6
        assert max(loads(plan).values()) - min(loads(plan).values()) <= 5


def test_the_seed_decides_and_the_order_of_names_does_not():
    windows = corpus([8] * 30)
    assert assign(windows, "abc", 0.1, seed=1) == assign(windows, "cab", 0.1, seed=1)
    assert assign(windows, "abc", 0.1, seed=1) != assign(windows, "abc", 0.1, seed=2)


@given(lengths, lengths, teams, shares)
def test_more_dialogues_and_people_move_nothing(first, more, team, overlap):
    before = assign(corpus(first), team, overlap)
    after = assign(corpus(first + more), [*team, "z"], overlap, held=before, unfinished=loads(before))
    assert all(after[key] == holding for key, holding in before.items())
    assert not any(holding.missing for holding in after.values())


@given(lengths, teams, shares)
def test_a_push_that_reached_one_person_is_completed(lengths, team, overlap):
    windows = corpus(lengths)
    held = {
        k: Holding(["a"], h.shared) for k, h in assign(windows, team, overlap).items() if "a" in h.holders
    }
    plan = assign(windows, team, overlap, held=held, unfinished={"a": len(held)})
    assert all(plan[key].holders[0] == "a" for key in held)
    assert all(len(set(h.holders)) == len(h.holders) == 1 + h.shared for h in plan.values())
    assert sum(h.shared for h in plan.values()) == round(overlap * len(windows))
