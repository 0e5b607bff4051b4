import hashlib
import json

import pytest
import yaml

from mieds.annotate.adjudication.adjudicate import adjudicate
from mieds.dataset.card import hub_license
from mieds.dataset.splits import build_splits
from mieds.schemas.ontology_file import cardiology, load_ontology
from mieds.schemas.parquet import read_header, read_split
from mieds.schemas.table import Kind, Table

TITLE = "心内科: <b>|对话"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, sample):
    """Splits of the sample as labelled by two simulated annotators, who tie on the first window."""
    place, windows = tmp_path_factory.mktemp("published"), sample.windows
    both = [*windows, windows[0]._replace(labels=()), *windows[1:]]
    names = ["zhang@hospital.example"] * len(windows) + ["李医生"] * len(windows)
    flags = {"suggestion_shown": [False] * len(both), "review": [False] * len(both)}
    options = {"segment": {"size": 5, "step": 1, "sources": ["/home/zhang/raw.csv"]}}
    table = Table.from_windows(
        Kind.ANNOTATIONS,
        both,
        cardiology(),
        options,
        annotator=names,
        outcome=["labelled"] * len(both),
        **flags,
    )
    adjudicate(table, place / "labelled.parquet")
    build_splits(place / "labelled.parquet", place / "splits", (24, 6, 6), title=TITLE, license="cc-by-4.0")
    return place / "splits"


def test_the_card_gives_statistics_agreement_provenance_and_ontology(folder):
    _, header, card = (folder / "README.md").read_text("utf-8").split("---\n", 2)
    assert yaml.safe_load(header)["pretty_name"] == TITLE
    for part in ("| train | 24 |", "| total | 40 |", "| exact | 0.997 |", "tie 1", "seed 0", "| 心慌 |"):
        assert part in card
    assert r"# 心内科: \<b\>\|对话" in card
    assert load_ontology(folder / "ontology.yaml") == cardiology()


def test_checksums_cover_every_file(folder):
    listed = dict(line.split("  ")[::-1] for line in (folder / "SHA256SUMS").read_text("utf-8").splitlines())
    others = [path for path in folder.iterdir() if path.name != "SHA256SUMS"]
    assert listed == {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in others}


def test_no_name_address_or_path_is_published(folder):
    published = b"".join(path.read_bytes() for path in folder.iterdir())
    assert not [word for word in ("zhang", "李医生", str(folder.parent)) if word.encode() in published]


def test_options_of_other_commands_are_not_published(cli, save, made_up):
    save(made_up("a"), options={"pull-labelstudio": {"done": {"li": 3}}, "segment": {"size": 5, "step": 2}})
    cli("build-splits")
    options = read_header("splits/train.parquet").options
    assert (set(options), options["segment"]["step"]) == ({"segment", "build-splits"}, 2)


def test_personal_details_are_pointed_out(cli, save, made_up):
    save([made_up("a")[0]._replace(utterances=("", "", "", "", "电话13800138000请回电"))])
    assert "masked in the text: 1" in cli("build-splits").stderr
    assert read_split("splits", "train").windows[0].utterances[-1] == "电话[电话]请回电"
    for flags in (["--no-mask"], []):
        assert "personal details in the text: 1" in cli("build-splits", *flags).stderr
        assert "13800138000" in read_split("splits", "train").windows[0].utterances[-1]


def test_mlcroissant_validates_the_metadata_and_reads_the_records(folder):
    import mlcroissant

    dataset = mlcroissant.Dataset(folder / "croissant.json")
    assert not dataset.metadata.issues.errors
    for split in ("train", "dev", "test"):
        read = [record[f"{split}/utterances"][-1].decode() for record in dataset.records(split)]
        assert read == [window.utterances[-1] for window in read_split(folder, split).windows]


def test_hugging_face_datasets_loads_the_three_splits(folder, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    loaded = datasets.load_dataset(str(folder), cache_dir=str(tmp_path))
    assert list(loaded) == ["train", "validation", "test"]
    for split, ours in zip(loaded.values(), ("train", "dev", "test"), strict=True):
        assert split.to_list() == read_split(folder, ours).rows.to_pylist()


def test_the_card_and_croissant_have_what_catalogues_ask_for(folder):
    header = yaml.safe_load((folder / "README.md").read_text("utf-8").split("---\n")[1])
    assert (header["language"], header["license"]) == (["zh"], "cc-by-4.0")
    assert json.loads((folder / "croissant.json").read_bytes()).keys() >= {
        "url",
        "creator",
        "datePublished",
        "license",
    }


@pytest.mark.parametrize(
    ("typed", "known"),
    [
        ("CC BY-NC-SA 4.0", "cc-by-nc-sa-4.0"),
        ("MIT License", "mit"),
        ("CC0", "cc0-1.0"),
        ("仅限科研", "other"),
    ],
)
def test_a_licence_gets_the_hubs_identifier(typed, known):
    assert hub_license(typed)["license"] == known
