import json
import random
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.dataset.items import items_by_dialogue
from mieds.dataset.split_folder import read_splits
from mieds.dataset.splits import build_splits
from mieds.dataset.stratify import FREE, balance, pack
from mieds.schemas.dialogue import Label
from mieds.schemas.table import Kind

PALPITATIONS = (Label("症状", "心慌", "阳性"),)


def places(folder="splits"):
    return {
        id_: name for name, table in read_splits(Path(folder)).items() for id_ in table.column("dialogue_id")
    }


def sizes(folder="splits"):
    return [len(table.dialogues()) for table in read_splits(Path(folder)).values()]


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def corpus(made_up):
    return lambda numbers: [window for n in numbers for window in made_up(f"d{n}")]


def test_sizes_are_exact_or_refused_with_the_count_available(cli, save, corpus):
    save(corpus(range(10)))
    cli("build-splits", "--sizes", "6/2/2")
    assert sizes() == [6, 2, 2]
    assert "only 10" in cli("build-splits", "--sizes", "8/2/2", fails=True).stderr
    assert "800/160/160" in cli("build-splits", "--sizes", "0.8/0.1/0.1", fails=True).stderr
    assert sizes() == [6, 2, 2]


def test_a_size_may_be_zero_and_what_is_left_gets_its_own_file(cli, save, corpus):
    save(corpus(range(10)))
    cli("build-splits", "--sizes", "5/0/2")
    assert sizes() == [5, 0, 2, 3]
    assert "--sizes all" in cli("build-splits").stderr
    assert sizes() == [5, 0, 2, 3]
    cli("build-splits", "--sizes", "all")
    assert sum(sizes()[:3]) == 10


def test_the_papers_corpus_gets_the_papers_sizes(cli, save, made_up):
    save([window for n in range(1120) for window in made_up(f"d{n}", turns=1)])
    cli("build-splits")
    assert sizes() == [800, 160, 160]


def test_cmdd_gets_exact_sizes_with_its_repeats_on_one_side_and_items_near_the_floor(cli, shared):
    cli("import-mie", shared / "data/cmdd/train.json.gz")
    result = build_splits(sizes=(800, 160, 160))
    assert [counts.dialogues for counts in result.splits.values()] == [800, 160, 160, 121]
    side = places()
    assert [len({side[id_] for id_ in ids}) for ids in result.repeats] == [1] * 12
    held = np.array([items_by_dialogue(table).sum(axis=0) for table in read_splits(Path("splits")).values()])
    held = held[:, held.sum(axis=0) >= 10]
    totals = held.sum(axis=0)
    ideal = totals * 160 / 1241
    assert np.mean(abs(held[1:3] - ideal) / totals) < 1.15 * np.mean(abs(ideal.round() - ideal) / totals)


def test_a_rare_item_reaches_every_split(cli, save, made_up):
    save([window for n in range(35) for window in made_up(f"d{n}", PALPITATIONS * (n < 7))])
    for seed in range(3):
        assert [counts.labels for counts in build_splits(seed=seed).splits.values()] == [20, 4, 4]


def test_a_split_without_labels_has_the_same_schema(cli, save, made_up, corpus):
    save(made_up("a", PALPITATIONS) + corpus(range(2)))
    cli("build-splits")
    train, dev, test = (pq.read_schema(f"splits/{name}.parquet") for name in ("train", "dev", "test"))
    assert train == dev == test


def test_unlabelled_windows_stay_unlabelled_and_unlabelled_dialogues_are_counted(cli, save, made_up):
    first, *others = made_up("partly")
    kept = [first._replace(labels=None), *others]
    save(kept + made_up("untouched", labels=None))
    result = json.loads(cli("build-splits", "--json").stdout)
    assert (result["unlabelled_dialogues"], result["splits"]["train"]["unlabelled_windows"]) == (1, 1)
    assert read_splits(Path("splits"))["train"].windows == [w._replace(position=w.window_index) for w in kept]


def test_repeats_win_over_default_sizes_and_impossible_sizes_are_refused(cli, save, made_up):
    save([window for n in range(8) for window in made_up(f"d{n}", text=f"pair {n // 2}")])
    advice = cli("build-splits", "--sizes", "4/3/1", fails=True).stderr.split("Try --sizes ")[1]
    for options in (["--sizes", advice.strip(".\n")], []):
        cli("build-splits", *options)
        assert all(places()[f"d{n}"] == places()[f"d{n + 1}"] for n in range(0, 8, 2))


def test_a_corpus_made_from_one_pattern_is_still_split(cli, save, made_up):
    windows = [(n, window) for n in range(10) for window in made_up(f"d{n}", text="pattern")]
    save([w._replace(utterances=(*w.utterances[:-1], f"{w.utterances[-1]}{n}")) for n, w in windows])
    assert "follow one pattern" in cli("build-splits", "--sizes", "6/2/2").stderr
    assert sizes() == [6, 2, 2]


def test_the_same_input_and_seed_give_the_same_bytes(cli, save, sample):
    save(sample.windows)
    for folder in ("one", "two", "two"):
        cli("build-splits", "-o", folder)
    assert files("one") == files("two")
    cli("build-splits", "-o", "two", "--seed", 1)
    assert places("one") != places("two")


def test_a_grown_corpus_keeps_earlier_dialogues_in_place(cli, save, corpus, made_up):
    save(corpus(range(14)))
    cli("build-splits")
    before = places()
    tested = next(id_ for id_, split in before.items() if split == "test")
    save(corpus(range(14, 27)) + made_up("copy", text=tested) + corpus(range(14)))
    cli("build-splits", "--keep", "splits", "-o", "elsewhere")
    cli("build-splits")
    assert files("splits") == files("elsewhere")
    assert places().items() >= (before | {"copy": "test"}).items()
    assert sizes() == [20, 4, 4]
    cli("build-splits")
    assert files("splits") == files("elsewhere")
    assert "--fresh" in cli("build-splits", "--keep", "splits", "--sizes", "26/1/1", fails=True).stderr
    cli("build-splits", "--fresh")
    assert not places().items() >= before.items()


def test_earlier_dialogues_are_known_by_text_when_ids_shift_and_by_id_when_text_changes(
    cli, save, corpus, made_up
):
    save(corpus(range(14)))
    cli("build-splits")
    before = places()
    save([window for n in range(21) for window in made_up(f"d{n}", text=f"d{n - 7}")])
    cli("build-splits", "--keep", "splits", "-o", "shifted")
    assert all(places("shifted")[f"d{n + 7}"] == before[f"d{n}"] for n in range(14))
    save([window for n in range(14) for window in made_up(f"d{n}", turns=5)])
    cli("build-splits", "--keep", "splits", "-o", "edited", "--seed", 5)
    assert places("edited") == before


def test_nothing_of_the_users_is_replaced(cli, save, corpus):
    save(corpus(range(7)))
    cli("build-splits")
    assert "would be replaced" in cli("build-splits", "splits/train.parquet", fails=True).stderr
    assert "will not be replaced" in cli("build-splits", "-o", ".", fails=True).stderr
    Path("splits/README.md").write_text("Please cite us.", "utf-8")
    Path("splits/LICENSE").write_text("Terms.", "utf-8")
    cli("build-splits")
    assert {b"Please cite us.", b"Terms."} <= set(files("splits").values())


def test_a_table_of_windows_is_refused(cli, save, made_up):
    source = save(made_up("a", labels=None), "windows.parquet", Kind.WINDOWS)
    assert "adjudicate" in cli("build-splits", source, fails=True).stderr


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(0, 2), st.booleans()), min_size=1, max_size=8))
def test_sizes_that_can_be_met_are_met_and_fixed_groups_stay(groups):
    members, possible, pinned = map(np.array, zip(*groups, strict=True))
    wanted = np.bincount(possible, members, 3).astype(int).tolist()
    rng, items = random.Random(0), (members[:, None] * (possible[:, None] == [0, 1])).astype(np.int32)
    start = pack(members, np.where(pinned, possible, FREE), wanted, rng)
    parts = balance(start, members, ~pinned, items, [1, 1, 1], rng)
    assert np.bincount(parts, members, 3).tolist() == wanted
    assert (parts == possible)[pinned].all()
