import re
from collections import Counter
from pathlib import Path

import pytest

from mieds.baseline.model import load_model
from mieds.dataset.narrowing import GENERAL_FILE, SPECIALITIES, narrow_ontology
from mieds.schemas.ontology_file import general, load_ontology
from mieds.text.terms import listed_phrases


def names(ontology):
    return {item for _, item in ontology.items}


def test_no_phrase_names_two_items():
    counts = Counter(phrase.text for phrase in listed_phrases(general()))
    assert [text for text, count in counts.items() if count > 1] == []


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("脑供血不足该怎么办", {"脑供血不足"}),
        ("右腿麻木一个月", {"麻木"}),
        ("眼睛干，看东西模糊，滴了眼药水", {"眼干", "视物模糊", "滴眼液"}),
        ("姨妈推迟了，做了阴超，是多囊", {"月经推迟", "阴道超声", "多囊卵巢综合征"}),
        ("麻烦您了，要多饮水吗", set()),
    ],
)
def test_everyday_words_name_their_items(text, items):
    assert {finding.item for finding in load_model("lexicon", general())(text).findings} == items


def test_every_speciality_has_its_own_items_and_the_common_ones():
    tags = re.findall(r"^ +# for: (.+)", GENERAL_FILE.read_text("utf-8"), re.MULTILINE)
    assert {tag for line in tags for tag in line.split(", ")} == {"all", *SPECIALITIES}
    eye = names(narrow_ontology(specialities=["眼科"]))
    assert {"白内障", "发热"} <= eye and "痔疮" not in eye
    assert eye < names(narrow_ontology(specialities=["Eye，肛肠外科"]))


def test_the_command_copies_it_or_cuts_it_down(cli):
    cli("ontology", "general", "-o", "whole.yaml")
    assert load_ontology("whole.yaml") == general()
    Path("a.txt").write_text("id=1\n患者：牙疼，发烧\n\nid=2\n患者：有点发热\n", "gbk")
    cli("segment", "a.txt")
    cli("ontology", "whole.yaml", "--named-in", "a.txt", "-o", "named.yaml")
    assert names(load_ontology("named.yaml")) == {"牙痛", "发热"}
    cli("ontology", "--named-in", "windows.parquet", "--min-dialogues", 2, "-o", "twice.yaml")
    assert names(load_ontology("twice.yaml")) == {"发热"}
    assert "Lower" in cli("ontology", "--named-in", "a.txt", "--min-dialogues", 3, fails=True).stderr
    assert "digestive" in cli("ontology", "--speciality", "astrology", fails=True).stderr
