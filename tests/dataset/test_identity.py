import pytest

from mieds.dataset import RawOptions, read_dialogues
from mieds.dataset.identity import counterparts, identities
from mieds.schemas import Dialogue, Table, Utterance, load_ontology


def said(name, *texts):
    return Dialogue(name, tuple(Utterance(("patient", "doctor")[n % 2], t) for n, t in enumerate(texts)))


@pytest.mark.parametrize("off", [{"clean": False, "join": False}, {"mask": False}, {"join": False}])
def test_identity_survives_cleaning_masking_and_joining(shared, off):
    source = shared / "data/raw/chunyu-mdcfnpc.jsonl"
    usual, other = (identities(list(read_dialogues(source, RawOptions(**o)))) for o in ({}, off))
    assert usual == other


def test_a_name_or_a_number_is_no_part_of_identity_but_a_symptom_is():
    first, masked, other = identities(
        [said("a", "我叫张伟，胸闷3天"), said("b", "我叫[姓名]，胸闷3天。"), said("a", "我叫张伟，胸闷5天")]
    )
    assert first == masked != other


def test_counterparts_go_by_text_and_never_by_id_alone():
    ours = [said("1", "胸闷三天", "做心电图"), said("2", "头晕", "量血压"), said("3", "咳嗽", "拍片", "好")]
    theirs = [said("2", "胸闷三天", "做心电图"), said("1", "发烧", "多喝水"), said("3", "咳嗽", "拍片")]
    tables = (Table.from_dialogues(each, load_ontology()) for each in (ours, theirs))
    assert counterparts(*tables) == {"1": "2", "3": "3"}
