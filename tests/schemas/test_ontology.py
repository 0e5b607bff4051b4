import json

import pytest

from mieds.core.errors import MiedsError
from mieds.schemas.dialogue import Label
from mieds.schemas.ontology import Role
from mieds.schemas.ontology_file import cardiology, load_ontology, save_ontology

SKIN = """\
name: skin
roles: {有: patient-positive, 无: patient-negative}
categories:
  症状:
    statuses: [有, 无, 未知]
    items:
      皮疹: [疹子, 红点]
      瘙痒: 痒，发痒、刺痒
      no:
      1.10: {gloss: a code}
  检查:
    statuses: {有: 已做}
    items: [pet-ct]
"""


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "skin.yaml"
    path.write_bytes(text.encode(encoding))
    return load_ontology(path)


def test_cardiology_has_the_release_vocabulary(shared):
    release = json.loads((shared / "data/chunyu-mie/ontology.json").read_bytes())
    assert set(release.pop("状态")) == set(cardiology().statuses)
    assert {(c, item) for c, items in release.items() for item in items} == set(cardiology().items)


def test_cardiology_is_glossed_and_limits_statuses():
    assert len(cardiology().items) == 71
    assert all(item.gloss for item in cardiology().items.values())
    assert "does not allow" in cardiology().problem_with(Label("一般信息", "睡眠", "医生阳性"))


def test_short_forms_and_names_that_look_like_other_types(tmp_path):
    ontology = load(tmp_path, SKIN)
    assert [item for _, item in ontology.items] == ["皮疹", "瘙痒", "no", "1.10", "pet-ct"]
    assert ontology.items["症状", "瘙痒"].synonyms == ("痒", "发痒", "刺痒")
    assert ontology.roles == {"未知": Role.UNKNOWN, "有": Role.PATIENT_POSITIVE, "无": Role.PATIENT_NEGATIVE}


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(tmp_path, encoding):
    typed = SKIN.replace("categories", "Categories").replace("\n", "\r\n")
    assert load(tmp_path, typed, encoding) == load(tmp_path, SKIN)


def test_saving_and_loading_changes_nothing(tmp_path):
    for ontology in load(tmp_path, SKIN), cardiology():
        save_ontology(ontology, tmp_path / "copy.yaml")
        assert load_ontology(tmp_path / "copy.yaml") == ontology


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("      no:", "      皮疹:", "line 9: 皮疹 stands twice"),
        ("[pet-ct]", "[pet-ct, pet-ct]", "categories > 检查 > items: pet-ct stands twice"),
        ("[pet-ct]", "[]", "categories > 检查 > items: missing or empty"),
        ("[pet-ct]", "[pet-ct", "line 14"),
        ("[pet-ct]", "[ct，b超]", "Chinese comma"),
        ("[有, 无, 未知]", "[有, 无, 未知，不详]", "Chinese comma"),
        ("      no:", "      脱发：掉头发:", "Chinese colon"),
        ("gloss: a code", "glos: a code", "1.10: unknown key glos"),
        ("patient-negative", "nope", "roles > 无: 'nope' is not a role"),
        ("{有: patient", "{在: patient", "roles > 在: no category allows"),
        ("[pet-ct]", "[" * 99 + "]" * 99, "nested more than"),
    ],
)
def test_mistakes_are_refused_with_place_and_cause(tmp_path, old, new, message):
    with pytest.raises(MiedsError, match=message):
        load(tmp_path, SKIN.replace(old, new))


@pytest.mark.parametrize(
    ("windows", "merged"),
    [
        ([["阴性"], ["阳性"]], ["阳性"]),
        ([["阳性"], ["阴性"]], ["阴性"]),
        ([["医生阳性"], [], ["医生阴性"]], ["医生阴性"]),
        ([["阳性"], ["医生阴性"]], ["阳性", "医生阴性"]),
        ([["未知"], ["阴性"]], ["阴性"]),
        ([["未知"], ["未知"]], ["未知"]),
        ([["阳性"], ["未知"]], ["阳性"]),
        ([["阳性", "阴性", "未知"]], ["阳性", "阴性", "未知"]),
        ([["阳性"], ["阴性", "未知"]], ["阴性", "未知"]),
    ],
)
def test_a_dialogue_merges_its_windows_per_item(windows, merged):
    other = Label("检查", "ct", "未知")
    labels = [[other], *([Label("症状", "心慌", status) for status in window] for window in windows)]
    assert cardiology().merge(labels) == [other, *(Label("症状", "心慌", status) for status in merged)]


def test_the_command_writes_a_copy_and_never_overwrites_it(cli):
    cli("ontology", "-o", "mine.yaml")
    assert load_ontology("mine.yaml") == cardiology()
    assert "胸闷" in cli("ontology", "mine.yaml", "--json").stdout
    assert "may hold your edits" in cli("ontology", "-o", "mine.yaml", fails=True).stderr
