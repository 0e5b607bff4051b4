import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.dataset.items import items_by_dialogue
from mieds.dataset.split_folder import outdated, read_splits
from mieds.dataset.splits import build_splits
from mieds.dataset.stratify import FREE, balance, pack
from mieds.schemas.dialogue import Dialogue, Label, Utterance
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.table import Kind, Table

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


SEGMENTED = {"segment": {"size": 5, "step": 1}}


def by_text(folder="splits"):
    splits = read_splits(Path(folder)).items()
    return {d.utterances[0]: (name, d.id) for name, table in splits for d in table.dialogues()}


def in_split(name, folder="splits"):
    return {id_ for id_, split in places(folder).items() if split == name}


def test_a_plain_run_keeps_the_splits_and_the_card_even_without_the_key(cli, save, corpus):
    save(corpus(range(20)))
    described = (
        "--title",
        "心内科",
        "--license",
        "CC BY-NC 4.0",
        "--creator",
        "七病区",
        "--url",
        "https://x.example",
    )
    cli("build-splits", "--sizes", "8/2/8", "--seed", 7, *described)
    before = files("splits")
    for lose in (lambda: None, Path("splits.key.json").unlink, lambda: shutil.rmtree("splits")):
        lose()
        cli("build-splits")
        assert files("splits") == before


def test_a_test_dialogue_never_trains_whatever_is_forgotten_or_missing_for_a_while(cli, save, corpus):
    save(corpus(range(14)))
    cli("build-splits", "--sizes", "6/2/6", "--seed", 3)
    tested = in_split("test")
    assert "--fresh" in cli("build-splits", "--sizes", "10/2/2", fails=True).stderr
    save([window for window in corpus(range(14)) if window.dialogue_id not in tested])
    cli("build-splits")
    save(corpus(range(40)))
    for folder, flags in ("v2", []), ("splits", ["--sizes", "20/2/3"]), ("splits", []), ("v3", []):
        cli("build-splits", "-o", folder, *flags)
        assert tested <= in_split("test", folder) | in_split("unused", folder)
    assert sizes() == [20, 2, 3, 15]


def test_other_sizes_for_the_same_corpus_only_add_to_the_test_split(cli, save, corpus):
    save(corpus(range(10)))
    cli("build-splits")
    tested = in_split("test")
    assert "Train your models again" in cli("build-splits", "--sizes", "6/2/2").stderr
    assert sizes() == [6, 2, 2] and tested < in_split("test")


def test_what_would_link_train_and_test_is_set_aside(cli, save, corpus, made_up):
    save(corpus(range(7)))
    cli("build-splits")
    before, trained, tested = places(), min(in_split("train")), min(in_split("test"))
    both = Dialogue("both", made_up(trained)[-1].turns + made_up(tested)[-1].turns, ())
    save(corpus(range(7)) + Table.from_dialogues([both], cardiology()).windows)
    for _ in range(2):
        assert "set aside" in cli("build-splits").stderr
        assert places() == before | {"both": "unused"}
    # An edit makes the test dialogue itself a repeat of one in train.
    edited = Table.from_dialogues([replace(both, id=tested)], cardiology()).windows
    save([window for window in corpus(range(7)) if window.dialogue_id != tested] + edited)
    cli("build-splits")
    assert places() == before | {tested: "unused"}


def test_ids_from_segment_are_opaque_and_stable_and_only_the_key_leads_back(cli, save, made_up):
    def windows(count, name, turns=4):
        return [w for n in range(count) for w in made_up(name.format(n), text=f"d{n}", turns=turns)]

    save(windows(7, "周雨桐_1391234567{}"), options=SEGMENTED)
    result = build_splits()
    before, published = by_text(), b"".join(files("splits").values()) + str(places()).encode()
    assert "周雨桐".encode() not in published and b"1391234567" not in published
    key = {entry["id"]: entry["source_id"] for entry in json.loads(result.key.read_bytes())["dialogues"]}
    assert key == {id_: result.source_id(id_) for id_ in places()}
    assert sorted(key.values()) == [f"周雨桐_1391234567{n}" for n in range(7)]
    assert result.key.stat().st_mode & 0o077 == 0
    save(windows(14, "renamed-{}", turns=5)[::-1], options=SEGMENTED)
    cli("build-splits")
    assert by_text().items() > before.items()


def test_splits_that_showed_their_ids_keep_their_places_under_opaque_ones(cli, save, corpus):
    save(corpus(range(14)))
    cli("build-splits", "--seed", 4)
    before = by_text()
    Path("splits.key.json").unlink()
    save(corpus(range(21)), options=SEGMENTED)
    cli("build-splits")
    assert all(
        by_text()[text][0] == split and by_text()[text][1] != id_ for text, (split, id_) in before.items()
    )


def test_splits_are_outdated_only_by_other_labels(cli, save, corpus, made_up):
    save(corpus(range(7)), options=SEGMENTED)
    cli("build-splits")
    save(corpus(range(7))[::-1], options=SEGMENTED)
    assert outdated("splits") is None and outdated("nowhere") is None
    save(corpus(range(1, 9)) + made_up("d0", PALPITATIONS), options=SEGMENTED)
    notice = outdated("splits")
    assert "2 dialogues are new and 1 have other labels" in notice
    cli(*notice.split("mieds ")[1].split())
    assert outdated("splits") is None


def test_runs_at_once_take_turns(cli, save, corpus):
    save(corpus(range(14)))
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: build_splits(), range(3)))
    assert sorted(result.kept for result in results) == [0, 14, 14]


@pytest.mark.parametrize("command", ["build-splits", "export-mie", "select"])
def test_a_name_that_promises_another_format_is_refused(cli, save, corpus, command):
    cli(command, save(corpus(range(7))), "-o", "out.csv", fails=True)
    assert not Path("out.csv").exists()


def test_a_short_correction_beside_its_original_goes_to_the_same_split(cli, save):
    def dialogues(symptom, suffix=""):
        rng = random.Random(0)
        for n in range(14):
            said = ["".join(map(chr, rng.sample(range(0x8600, 0x8800), 6))) for _ in range(2)]
            turns = Utterance("patient", said[0] + symptom), Utterance("doctor", said[1])
            yield Dialogue(f"d{n}{suffix}", turns, ())

    for more in [], list(dialogues("胸闷", "-new")):
        save(Table.from_dialogues([*dialogues("头晕"), *more], cardiology()).windows)
        cli("build-splits")
    assert all(places()[f"d{n}-new"] == places()[f"d{n}"] for n in range(14))


def test_a_folder_that_catches_up_follows_the_one_beside_it(cli, save, corpus):
    for count, folder in (7, "splits"), (21, "v2"), (35, "splits"):
        save(corpus(range(count)))
        cli("build-splits", "-o", folder)
    assert places().items() > places("v2").items()


def test_a_dialogue_that_was_only_begun_keeps_its_split_when_it_is_finished(cli, save, made_up):
    def windows(n):
        first, *rest = made_up(f"d{n}", turns=12)
        short = {first.utterances[-1]: f"在吗{n}"}
        return [w._replace(utterances=tuple(short.get(t, t) for t in w.utterances)) for w in (first, *rest)]

    save([windows(n)[0] for n in range(14)])
    cli("build-splits")
    before = places()
    save([window for n in range(21) for window in windows(n)])
    cli("build-splits")
    assert places().items() > before.items()
