"""Cutting an ontology down to some specialities, or to the items that a user's own text names."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mieds.core.errors import MiedsError
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import CARDIOLOGY_FILE, load_ontology
from mieds.schemas.parquet import Source
from mieds.text.terms import PhraseBook, fold, listed_phrases

if TYPE_CHECKING:
    from mieds.dataset.segmenting import Paths

GENERAL_FILE = CARDIOLOGY_FILE.with_name("general.yaml")
# The names in the `# for:` lines of general.yaml, each with the words that its departments' names hold.
SPECIALITIES = {
    "cardiology": "心内|心血管|心脏",
    "dental": "口腔|牙",
    "dermatology": "皮肤",
    "digestive": "消化|肛肠|肝|普外",
    "endocrine": "内分泌|血液|风湿",
    "ent": "耳|鼻|喉",
    "eye": "眼",
    "gynaecology": "妇|产",
    "infection": "感染|传染|性病",
    "neurology": "神经",
    "orthopaedics": "骨",
    "paediatrics": "儿",
    "psychiatry": "精神|心理",
    "respiratory": "呼吸",
    "tcm": "中医",
    "urology": "泌尿|男|肾",
}
_LINE = re.compile(r"^ +# for: (?P<tags>.+)|^ {6}(?P<item>[^\s#:]+):", re.MULTILINE)


def narrow_ontology(
    ontology: str | Path | Ontology = "general",
    *,
    specialities: Sequence[str] = (),
    named_in: "Source | Paths | None" = None,
    min_dialogues: int = 1,
) -> Ontology:
    """Keep the items of some specialities, and those that `min_dialogues` dialogues of `named_in` name.

    Given both, an item needs only one of the two reasons to stay.
    """
    whole, kept = load_ontology(ontology), set[tuple[str, str]]()
    if specialities:
        listed, wanted = _specialities_by_item(), {"all", *_recognised(specialities)}
        if not any(item in listed for _, item in whole.items) or whole.name == "cardiology":
            raise MiedsError(f"{whole.name} lists no specialities. Use: mieds ontology general --speciality")
        # An item that the user added belongs to their speciality.
        kept |= {key for key in whole.items if key[1] not in listed or listed[key[1]] & wanted}
    if named_in is not None:
        counts = _dialogues_naming(whole, named_in)
        kept |= {key for key, count in counts.items() if count >= min_dialogues}
        if not kept:
            raise MiedsError(
                f"No item of {whole.name} is named in {min_dialogues:,} or more of these dialogues. "
                "Lower --min-dialogues, or give other text with --named-in."
            )
    return _keeping(whole, kept) if kept else whole


def _recognised(names: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for name in (part.strip().lower() for each in names for part in re.split("[,，、]", each)):
        matching = {tag for tag, chinese in SPECIALITIES.items() if tag == name or re.search(chinese, name)}
        if not matching:
            raise MiedsError(
                f"--speciality {name}: choose from {', '.join(SPECIALITIES)}, or a department, as 消化科."
            )
        found |= matching
    return found


def _specialities_by_item() -> dict[str, set[str]]:
    listed, tags = dict[str, set[str]](), set[str]()
    for line in _LINE.finditer(GENERAL_FILE.read_text("utf-8")):
        if line["tags"]:
            tags = set(line["tags"].split(", "))
        else:
            listed[line["item"]] = tags
    return listed


def _dialogues_naming(ontology: Ontology, source: Any) -> Counter[tuple[str, str]]:
    from mieds.dataset.segmenting import stream_dialogues
    from mieds.text.matches import listed_matches

    book, items = PhraseBook(listed_phrases(ontology)), list(ontology.items)
    counts: Counter[tuple[str, str]] = Counter()
    for dialogue in stream_dialogues(source):
        matches = (match for turn in dialogue.utterances for match in listed_matches(book, fold(turn.text)))
        counts.update({items[match.phrase.item] for match in matches})
    return counts


def _keeping(ontology: Ontology, kept: Collection[tuple[str, str]]) -> Ontology:
    cut = (
        replace(c, items=tuple(i for i in c.items if (c.name, i.name) in kept)) for c in ontology.categories
    )
    categories = tuple(category for category in cut if category.items)
    statuses = {status for category in categories for status in category.statuses}
    roles = {status: role for status, role in ontology.roles.items() if status in statuses}
    return Ontology(f"{ontology.name}-narrowed", categories, roles)
