"""A campaign: the projects that belong to one folder's work, and the labels that its ontology has retired."""

import re
import secrets
import zlib
from base64 import b32decode, b32encode
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import orjson

from mieds.annotate.server.launcher.names import email_of
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.core.reading import check_version, read_json
from mieds.core.writing import to_json, write_json
from mieds.schemas.dialogue import Label, Mention, Window
from mieds.schemas.ontology import STANDARD_ROLES, Category, Item, Ontology
from mieds.schemas.ontology_file import load_ontology, ontology_from_data, ontology_to_data
from mieds.schemas.parquet import is_table, read_header
from mieds.schemas.table import Table

CAMPAIGN_FILE, WINDOWS_FILE, ANNOTATIONS_FILE = "campaign.json", "windows.parquet", "annotations.parquet"
PULL = "pull-labelstudio"  # the key of a pull's options in a table
FORMAT_VERSION = 1
WINDOW, DIALOGUE = UNITS = ("window", "dialogue")

_STAMP = re.compile(r"mieds:([A-Z2-7]+=*)")
_MAX_STAMP_BYTES = 1 << 24
_ANNOTATOR = re.compile(r"\w(?:[\w .@+-]{0,58}\w)?")

Renamed = dict[tuple[str, ...], tuple[str, ...]]  # each old category and item, with its new one


@dataclass(frozen=True)
class Campaign:
    name: str
    ontology: Ontology
    options: Mapping[str, Any] = field(default_factory=dict)  # those of the windows table
    retired: tuple[Label, ...] = ()  # allowed by an earlier ontology, so finished work may hold them
    rules: str = ""  # the project lead's own text, shown at the top of the guidelines
    outgrown: tuple[int, ...] = ()  # checksums of earlier ontologies
    by: str = WINDOW  # the unit of a form's tasks or, in a folder, of the latest push

    def with_ontology(self, ontology: Ontology) -> Self:
        earlier = dict.fromkeys((*self.retired, *self.ontology.labels))
        retired = tuple(label for label in earlier if label not in ontology.label_index)
        outgrown = self.outgrown if ontology == self.ontology else (*self.outgrown, _checksum(self.ontology))
        return replace(self, ontology=ontology, retired=retired, outgrown=outgrown)

    def has_outgrown(self, ontology: Ontology) -> bool:
        return _checksum(ontology) in self.outgrown

    def history(self) -> "LabelHistory":
        return LabelHistory(self.ontology, self.retired)

    def shows_the_same(self, other: Self) -> bool:
        return (self.ontology, self.rules, {*self.retired}) == (other.ontology, other.rules, {*other.retired})

    def to_data(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "name": self.name,
            "ontology": ontology_to_data(self.ontology),
            "options": dict(self.options),
            "retired": [list(label) for label in self.retired],
            "rules": self.rules,
            "outgrown": self.outgrown,
            "by": self.by,
        }

    @cached_property
    def stamp(self) -> str:
        """The campaign as one word that XML and Label Studio leave alone, for forms and tasks to carry."""
        # An option in words may name a file, and a file may be named after a patient.
        options = {
            command: {name: value for name, value in given.items() if isinstance(value, int | float)}
            for command, given in self.options.items()
            if isinstance(given, Mapping)
        }
        return "mieds:" + b32encode(zlib.compress(to_json(self.to_data() | {"options": options}))).decode()


def newest(campaigns: Iterable[Campaign]) -> Campaign:
    """Of one campaign's forms, the one revised last. A push may have been cut short, or a form uploaded."""
    return max(campaigns, key=lambda form: (len(form.outgrown), len(form.retired), len(form.ontology.labels)))


def _checksum(ontology: Ontology) -> int:
    return zlib.crc32(to_json(ontology_to_data(ontology)))


def _from_data(data: Any, source: Path) -> Campaign:
    try:
        check_version(data["version"], FORMAT_VERSION, source)
        retired = tuple(Label(*label) for label in data["retired"])
        ontology = ontology_from_data(data["ontology"], source)
        outgrown, by = tuple(data["outgrown"]), data.get("by", WINDOW)
        return Campaign(data["name"], ontology, data["options"], retired, data["rules"], outgrown, by)
    except (KeyError, TypeError) as error:
        raise _no_campaign(source) from error


def _no_campaign(source: Path) -> MiedsError:
    return MiedsError(
        f"{source}: does not describe a campaign. Move it away, and name the campaign with --campaign."
    )


def read_stamp(text: str, source: str) -> Campaign | None:
    """The campaign whose stamp stands in the text, if any."""
    match = _STAMP.search(text)
    return _unpacked(match[1], source) if match else None


@lru_cache(maxsize=256)
def _unpacked(stamp: str, source: str) -> Campaign | None:
    try:
        data = orjson.loads(zlib.decompressobj().decompress(b32decode(stamp), _MAX_STAMP_BYTES))
    except (ValueError, zlib.error):
        return None
    return _from_data(data, Path(source))


def _stored(folder: Path) -> dict[str, Any]:
    if not (path := folder / CAMPAIGN_FILE).exists():
        return {}
    if not isinstance(stored := read_json(path), dict) or "name" not in stored:
        raise _no_campaign(path)
    return stored


def load_campaign(folder: Path) -> Campaign | None:
    return _from_data(stored, folder / CAMPAIGN_FILE) if (stored := _stored(folder)) else None


def campaign_name(folder: Path, given: str | None = None) -> str | None:
    return given or _stored(folder).get("name")


def pulled_campaign(table: Table | Path) -> str | None:
    """The campaign whose answers a table holds, if it is there and was pulled."""
    header = table if isinstance(table, Table) else read_header(table) if is_table(table) else None
    return None if header is None else header.options.get(PULL, {}).get("campaign")


def remembered(folder: Path, name: str) -> dict[str, Any]:
    """The options of the folder's latest push to this campaign."""
    return dict(_stored(folder).get("choices", {}).get(name, {}))


def original_of(folder: Path) -> Path | None:
    """The folder that this one is a copy of. One that was moved has left no campaign behind."""
    stored = _stored(folder)
    home = Path(stored.get("home") or folder)
    try:
        return home if not home.samefile(folder) and campaign_name(home) == stored["name"] else None
    except (OSError, MiedsError):
        return None


def former_names(folder: Path) -> list[str]:
    """The campaigns of the folders that this one was copied from, whose answers its tables may hold."""
    return list(_stored(folder).get("former", ()))


def save_campaign(
    campaign: Campaign, folder: Path, choices: Mapping[str, Any] | None = None, claim: bool = False
) -> None:
    """Make it the folder's campaign, unless the folder has another. `claim` is for a copy's first push."""
    stored = _stored(folder)
    if claim and stored["name"] != campaign.name:
        stored = {"former": [*stored.get("former", ()), stored["name"]]}
    if stored.get("name") in (None, campaign.name):
        home = None if claim else original_of(folder)
        stored = stored | campaign.to_data() | {"home": str(home or folder.resolve())}
    if choices:
        stored["choices"] = stored.get("choices", {}) | {campaign.name: dict(choices)}
    write_json(folder / CAMPAIGN_FILE, stored)


def folder_campaign(folder: Path, table: Table, name: str | None = None) -> Campaign:
    """The folder's campaign, or a new one for `table`. `name` continues one that began elsewhere."""
    own = load_campaign(folder)
    return own if own and name in (None, own.name) else new_campaign(folder, table, name)


def new_campaign(folder: Path, table: Table, name: str | None = None) -> Campaign:
    from mieds.dataset.clean.mask import is_personal

    if not name:
        called = folder.resolve().name
        words = "" if is_personal(called) else re.sub(r"[^\w-]", "", called).strip("-")[:14]
        name = f"{words or 'mieds'}-{secrets.token_hex(3)}"  # two teams' folders may well be called the same
    return Campaign(check_name(name), table.ontology, table.options)


def given_ontology(path: str | Path) -> Ontology:
    """From an ontology file, or from a table."""
    return read_header(path).ontology if is_table(Path(path)) else load_ontology(path)


def check_name(name: str) -> str:
    """Names of people and campaigns become file names and project titles."""
    if not _ANNOTATOR.fullmatch(name):
        raise MiedsError(
            f"{name!r} cannot be a name. Use up to 60 letters, digits or Chinese characters, "
            "with spaces or . @ + - between them."
        )
    return name


def split_names(names: str | Sequence[str]) -> list[str]:
    """Annotators' names, from a list or from text with commas of either width."""
    parts = re.split("[,，、;；]", names) if isinstance(names, str) else names
    found = [check_name(name.strip()) for name in parts if name.strip()]
    if len(set(map(email_of, found))) < len(found):
        raise MiedsError(f"A name stands twice in {', '.join(found)}. Give each person one name.")
    return found


class LabelHistory:
    """The ontology, and the labels that the form once offered but no longer does.

    A retired item that is now a synonym of one item has been renamed or merged into it. Other retired labels
    stay as they are. Labels that no form ever offered are never guessed at.
    """

    def __init__(self, ontology: Ontology, retired: Iterable[Label] = ()) -> None:
        self.ontology = ontology
        self._successors: dict[Label, Label] = {}
        self.allow(retired)

    def allow(self, labels: Iterable[Label]) -> None:
        for old in labels:
            if old not in self.ontology.label_index:
                heirs = [
                    Label(category, name, old.status)
                    for (category, name), item in self.ontology.items.items()
                    if old.item in item.synonyms and old[:2] not in self.ontology.items
                ]
                renamed = len(heirs) == 1 and heirs[0] in self.ontology.label_index
                self._successors[old] = heirs[0] if renamed else old
        # With every label that finished work may hold.
        self.widest = self._with(self._successors.values())

    @property
    def renamed(self) -> Renamed:
        return {old[:2]: new[:2] for old, new in self._successors.items() if old != new}

    def current_mentions(self, mentions: Iterable[Mention]) -> tuple[Mention, ...]:
        now = (Mention(*m[:3], *self._successors.get(m.label, m.label), *m[6:]) for m in mentions)
        return tuple(dict.fromkeys(now))

    def current(self, labels: Sequence[Label]) -> tuple[Label, ...]:
        return tuple(dict.fromkeys([self._successors.get(label, label) for label in labels]))

    def current_window(self, window: Window) -> Window:
        labels, mentions = window.labels, window.mentions
        return window._replace(
            labels=labels and self.current(labels), mentions=mentions and self.current_mentions(mentions)
        )

    def offered(self, labels: Sequence[Label]) -> list[Label]:
        """Those that the form can show, under their present names."""
        return [label for label in self.current(labels) if label in self.ontology.label_index]

    def problem_with(self, labels: Sequence[Label]) -> str | None:
        problems = (self.ontology.problem_with(label) for label in labels if label not in self._successors)
        return next(filter(None, problems), None)

    def ontology_for(self, used: Collection[Label]) -> Ontology:
        """The ontology, with the retired labels among `used` put back."""
        retired = sorted(label for label in used if label not in self.ontology.label_index)
        if retired:
            log.warning(
                "Finished work holds labels that the ontology has dropped (%s). This table keeps them. "
                "To fold an old item into another, make its name a synonym of that item and push again.",
                ", ".join(map(str, retired[:8])),
            )
        return self._with(retired)

    def _with(self, labels: Iterable[Label]) -> Ontology:
        if not (retired := sorted(label for label in labels if label not in self.ontology.label_index)):
            return self.ontology
        categories = {category.name: category for category in self.ontology.categories}
        for name, item, status in retired:
            category = categories.get(name) or Category(name, (), {})
            items = (
                category.items if item in [i.name for i in category.items] else (*category.items, Item(item))
            )
            statuses = {**category.statuses, status: category.statuses.get(status, status)}
            categories[name] = replace(category, items=items, statuses=statuses)
        roles = {
            label.status: STANDARD_ROLES[label.status] for label in retired if label.status in STANDARD_ROLES
        }
        return replace(
            self.ontology, categories=tuple(categories.values()), roles={**roles, **self.ontology.roles}
        )
