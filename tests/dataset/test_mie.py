import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mieds.dataset.mie import export_mie, import_mie, read_mie, write_mie
from mieds.schemas.dialogue import Label
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import read_split, read_table

PALPITATIONS = "症状:心慌-状态:阳性"


def window(text="患者:心慌", *labels):
    return {"utterances": ["", "", "", "", text], "label": list(labels)}


def write(name, value, encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(value, ensure_ascii=False), encoding)


def read(name):
    return json.loads(Path(name).read_bytes())


def test_the_chunyu_file_has_its_published_counts_and_survives_a_round_trip(cli, shared):
    source = shared / "data/chunyu-mie/dialogues.json"
    counts = json.loads(cli("import-mie", source, "--json").stdout)["splits"]["all"]
    assert (counts["dialogues"], counts["windows"], counts["labels"]) == (160, 2587, 6312)
    by_category = {name: sum(statuses.values()) for name, statuses in counts["by_category"].items()}
    assert by_category == {"症状": 4254, "手术": 119, "检查": 1680, "一般信息": 259}
    cli("export-mie", "labelled.parquet", "-o", "back.json.gz")
    assert json.loads(gzip.decompress(Path("back.json.gz").read_bytes())) == read(source)


def test_cmdd_is_read_with_the_ontology_beside_it_and_survives_a_round_trip(cli, shared):
    source = shared / "data/cmdd/dev.json.gz"
    assert "ontology.json" in cli("import-mie", source).stderr
    assert "拉稀" in read_table("labelled.parquet").ontology.items["症状", "稀便"].synonyms
    cli("export-mie", "labelled.parquet")
    original = json.loads(gzip.decompress(source.read_bytes()))
    assert read("mie.json") == [[{k: w[k] for k in ("utterances", "label")} for w in d] for d in original]


utterances = st.builds("{}:{}".format, st.sampled_from(["患者", "医生"]), st.text())
labels = st.sampled_from([f"{c}:{i}-状态:{s}" for c, i, s in cardiology().labels])


@given(st.lists(st.lists(st.builds(lambda u, ls: window(u, *ls), utterances, st.lists(labels)), min_size=1)))
def test_a_round_trip_changes_nothing(tmp_path_factory, dialogues):
    folder = tmp_path_factory.mktemp("mie")
    write(folder / "in.json", dialogues)
    write_mie(read_mie(folder / "in.json", cardiology()), folder / "out.json")
    assert read(folder / "out.json") == dialogues


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_an_item_with_a_hyphen_survives_in_readable_characters(cli, encoding):
    write("ontology.json", {"检查": ["pet-ct"], "状态": ["阳性"]})
    write("in.json", [[window("患者:做了", "检查:pet-ct-状态:阳性"), window("医生:")]], encoding)
    assert "检查" in cli("import-mie", "in.json", "--json").stdout
    first, second = read_table("labelled.parquet").windows
    assert first.labels == (Label("检查", "pet-ct", "阳性"),)
    assert second.turns == (("doctor", ""),)
    cli("export-mie", "labelled.parquet")
    assert "检查:pet-ct-状态:阳性" in Path("mie.json").read_text("utf-8")


def test_unknown_labels_are_refused_with_counts_until_the_user_drops_them(cli):
    write("in.json", [[window("患者:心慌", PALPITATIONS, "药物:阿司匹林-状态:阳性")] * 2])
    assert "unknown category 药物 (2)" in cli("import-mie", "in.json", fails=True).stderr
    assert not Path("labelled.parquet").exists()
    assert "outside the ontology: 2" in cli("import-mie", "in.json", "--drop-unknown").stderr
    assert read_table("labelled.parquet").label_counts() == {Label("症状", "心慌", "阳性"): 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"messages": []}, "mieds segment"),
        ([], "holds no windows"),
        ([[window(), {"utterances": ["患者:好"]}]], 'dialogue 0, window 1: "label"'),
        ([[window("护士:你好")]], "护士"),
        ([[window("患者:心慌", "心慌")]], "should read like"),
    ],
)
def test_a_malformed_file_is_refused_with_the_place_and_cause(cli, content, message):
    write("in.json", content)
    assert message in cli("import-mie", "in.json", fails=True).stderr


def test_a_release_keeps_its_splits_and_its_ontology_through_a_round_trip(cli):
    rash = window("患者:身上起了疹子", "皮肤:皮疹-状态:有")
    release = {"train": [[rash], [window()]], "dev": [[window("患者:不痒")]], "test": [[rash]]}
    for name, dialogues in release.items():
        write(f"release/{name.title()}.JSON", dialogues)
    write("release/ontology.json", {"皮肤": ["皮疹"], "状态": ["有", "无"]})
    write("release/example_dict.json", {"皮肤": {"皮疹": ["疹子"]}})
    assert "more than one split, as published: 1" in cli("import-mie", "release").stderr
    cli("export-mie", "splits")
    assert {name: read(f"mie/{name}.json") for name in release} == release
    import_mie("mie", "again")
    assert read_split("again", "test").ontology == read_split("splits", "test").ontology
    assert "will not be replaced" in cli("export-mie", "splits", "-o", "release", fails=True).stderr


def test_a_folder_without_splits_is_refused(cli):
    write("release/dialogues.json", [[window()]])
    assert "Name one file" in cli("import-mie", "release", fails=True).stderr


def test_unlabelled_windows_are_never_exported_as_empty(cli, save, made_up):
    first, *others = made_up("a", labels=None)
    result = export_mie(save([first._replace(labels=()), *others]))
    assert (result.windows, result.unlabelled_windows) == (1, 3)
    assert len(read("mie.json")[0]) == 1
    assert "no window is labelled" in cli("export-mie", save(others), fails=True).stderr


def test_an_import_does_not_replace_the_annotators_work(cli, save, made_up):
    before = save(made_up("a"), options={"adjudicate": {}}).read_bytes()
    write("in.json", [[window()]])
    assert "-o" in cli("import-mie", "in.json", fails=True).stderr
    assert Path("labelled.parquet").read_bytes() == before
