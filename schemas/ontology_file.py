"""Ontologies as YAML, as the MIE release's JSON, and as the plain data kept in tables and models."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import yaml

from mieds.core.errors import MiedsError
from mieds.core.reading import parse_yaml, read_text
from mieds.core.writing import check_suffix, write_bytes
from mieds.schemas.ontology import STANDARD_ROLES, Category, Item, Ontology, Role

CARDIOLOGY_FILE = Path(__file__).with_name("cardiology.yaml")
BUILT_IN = ("cardiology", "general")
MIE_STATUS_KEY = "状态"


@cache
def cardiology() -> Ontology:
    return load_ontology(CARDIOLOGY_FILE)


@cache
def general(english: bool = False) -> Ontology:
    """Common terms of all specialities."""
    return load_ontology(Path(__file__).with_name("general-english.yaml" if english else "general.yaml"))


def load_ontology(path: str | Path | Ontology | None = None, synonyms: str | Path | None = None) -> Ontology:
    """Read an ontology in mieds's YAML or as the MIE release's `ontology.json`; cardiology by default.

    `synonyms` is a file shaped like the release's `example_dict.json`, whose synonyms are added.
    """
    if path is None or isinstance(path, Ontology):
        ontology = path or cardiology()
    elif str(path) in BUILT_IN and not Path(path).is_file():
        ontology = general() if str(path) == "general" else cardiology()
    else:
        path = Path(path)
        if not path.is_file():
            raise MiedsError(
                f"{path}: no such file. --ontology takes a file, or one of {', '.join(BUILT_IN)}."
            )
        data = parse_yaml(read_text(path), path)
        if isinstance(data, dict) and MIE_STATUS_KEY in data:
            ontology = _from_release(data, path)
        else:
            ontology = ontology_from_data(data, path)
    return _with_synonyms(ontology, Path(synonyms)) if synonyms else ontology


def check_new_file(path: Path) -> None:
    """For a command that writes an ontology for its user to edit."""
    check_suffix(path, "an ontology is a YAML file", ".yaml", ".yml")
    if path.exists():
        raise MiedsError(f"{path}: exists, and may hold your edits. Choose another name.")


def save_ontology(ontology: Ontology, path: str | Path) -> None:
    """Write the ontology as YAML that `load_ontology` reads."""
    data = ontology_to_data(ontology)
    for category in data["categories"].values():
        category["items"] = {k: v if v["gloss"] else v["synonyms"] for k, v in category["items"].items()}
    text = yaml.safe_dump(data, allow_unicode=True, sort_keys=False, default_flow_style=None, width=10**6)
    write_bytes(Path(path), text.encode())


def ontology_to_data(ontology: Ontology) -> dict[str, Any]:
    return {
        "name": ontology.name,
        "roles": {status: str(role) for status, role in ontology.roles.items()},
        "categories": {
            category.name: {
                "gloss": category.gloss,
                "statuses": dict(category.statuses),
                "items": {i.name: {"gloss": i.gloss, "synonyms": list(i.synonyms)} for i in category.items},
            }
            for category in ontology.categories
        },
    }


def ontology_from_data(data: object, source: Path) -> Ontology:
    fields = _Place(data, str(source)).fields("name", "roles", "categories")
    categories = tuple(_category(name, place) for name, place in fields["categories"].required().items())
    statuses = dict.fromkeys(status for category in categories for status in category.statuses)
    roles = {status: STANDARD_ROLES[status] for status in statuses if status in STANDARD_ROLES}
    for status, place in fields["roles"].entries().items():
        if status not in statuses:
            place.refuse("no category allows this status. Correct its name or remove it")
        if place.text().lower() not in tuple(Role):
            place.refuse(f"{place.text()!r} is not a role. Use one of {', '.join(Role)}")
        roles[status] = Role(place.text().lower())
    return Ontology(fields["name"].text() or source.stem, categories, roles)


@dataclass(frozen=True)
class _Place:
    """A value in the file, with the path to it for error messages."""

    value: object
    where: str

    def refuse(self, cause: str) -> NoReturn:
        raise MiedsError(f"{self.where}: {cause}.")

    def text(self) -> str:
        if not isinstance(self.value, str | None):
            self.refuse("expected plain text. Put it in quotes")
        return (self.value or "").strip()

    def entries(self) -> dict[str, "_Place"]:
        """Named children: a mapping, a list of names, or names separated by commas."""
        if isinstance(self.value, dict):
            pairs = list(self.value.items())
        elif isinstance(self.value, list):
            pairs = [p for v in self.value for p in (v.items() if isinstance(v, dict) else [(v, None)])]
        else:
            pairs = [(name, None) for name in _split(self.text())]
        names = [_Place(name, self.where).text() for name, _ in pairs]
        if "" in names:
            self.refuse("a name is empty. Fill it in or remove it")
        for name in names:
            if "，" in name:
                self.refuse(f"in {name}, a Chinese comma does not separate names. Type , instead")
            if "：" in name:
                self.refuse(f"in {name}, a Chinese colon does not end a name. Type : and a space instead")
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            self.refuse(f"{twice[0]} stands twice. Remove one")
        return {n: _Place(value, f"{self.where} > {n}") for n, (_, value) in zip(names, pairs, strict=True)}

    def required(self) -> dict[str, "_Place"]:
        return self.entries() or self.refuse("missing or empty. `mieds ontology -o FILE` writes an example")

    def fields(self, *allowed: str) -> dict[str, "_Place"]:
        if self.value and not isinstance(self.value, dict):
            self.refuse(f"expected the keys {', '.join(allowed)}, each followed by a colon and a space")
        given = {key.lower(): place for key, place in self.entries().items()}
        for key in given.keys() - set(allowed):
            self.refuse(f"unknown key {key}. The keys here are {', '.join(allowed)}")
        return {key: given.get(key, _Place(None, f"{self.where} > {key}")) for key in allowed}

    def words(self) -> tuple[str, ...]:
        values = self.value if isinstance(self.value, list) else [self.value]
        return tuple(dict.fromkeys(word for v in values for word in _split(_Place(v, self.where).text())))


def _split(text: str) -> list[str]:
    return [word.strip() for word in re.split("[,，、;；]", text) if word.strip()]


def _category(name: str, place: _Place) -> Category:
    fields = place.fields("gloss", "statuses", "items")
    statuses = {status: meaning.text() or status for status, meaning in fields["statuses"].required().items()}
    items = tuple(_item(item, details) for item, details in fields["items"].required().items())
    return Category(name, items, statuses, fields["gloss"].text())


def _item(name: str, place: _Place) -> Item:
    if not isinstance(place.value, dict):
        return Item(name, synonyms=place.words())
    fields = place.fields("gloss", "synonyms")
    return Item(name, fields["gloss"].text(), fields["synonyms"].words())


def _from_release(data: Mapping[str, Any], path: Path) -> Ontology:
    """The release's file has no meanings or limits on statuses, so its own scheme gets them from ours."""
    items = {name: value for name, value in data.items() if name != MIE_STATUS_KEY}
    categories = {name: {"items": value, "statuses": data[MIE_STATUS_KEY]} for name, value in items.items()}
    ontology = ontology_from_data({"categories": categories}, path)
    known = cardiology()
    if ontology.items.keys() == known.items.keys() and set(ontology.statuses) == set(known.statuses):
        return known
    return ontology


def _with_synonyms(ontology: Ontology, path: Path) -> Ontology:
    added = {
        (category, item): words.words()
        for category, items in _Place(parse_yaml(read_text(path), path), str(path)).required().items()
        for item, words in items.entries().items()
    }
    if not added.keys() & ontology.items.keys():
        raise MiedsError(f"{path}: names no item of the ontology {ontology.name}. Check --ontology.")

    def extended(category: Category, item: Item) -> Item:
        words = dict.fromkeys(item.synonyms + added.get((category.name, item.name), ()))
        return replace(item, synonyms=tuple(word for word in words if word != item.name))

    categories = (replace(c, items=tuple(extended(c, i) for i in c.items)) for c in ontology.categories)
    return replace(ontology, categories=tuple(categories))
