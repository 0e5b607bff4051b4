"""How raw files are read and cut: as the user says now, or else as the folder's last run had it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mieds.core.errors import MiedsError
from mieds.core.writing import relative_path
from mieds.dataset.readers.records import RawOptions
from mieds.dataset.sources import REGISTER, neighbours, stored_choices
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import cardiology, load_ontology, ontology_from_data, ontology_to_data
from mieds.schemas.table import Kind, check_shape

SWITCHES = ("join", "clean", "mask")
_SHAPE = {"size": 5, "step": 1}


@dataclass(frozen=True)
class Choices:
    size: int
    step: int
    ontology: Ontology
    options: RawOptions
    whole_files: set[Path]  # read with --id-column none. A run adds its own
    remembered: tuple[str, ...]  # the flags that were not given, and hold from an earlier run

    def to_data(self, folder: Path) -> dict[str, Any]:
        """For the folder's private register."""
        options = self.options
        return public_choices(self.size, self.step, options) | {
            "ontology": ontology_to_data(self.ontology),
            "speakers": dict(options.speakers),
            "columns": {**options.usual_columns, **options.columns},
            "carry": options.carry,
            "rules": options.rules and relative_path(Path(options.rules), folder),
            "whole_files": sorted(relative_path(path, folder) for path in self.whole_files),
        }


def public_choices(size: int, step: int, options: RawOptions) -> dict[str, Any]:
    """What a table says of how it was made. It is published, so it names no file, speaker or column."""
    switches = {name: getattr(options, name) for name in SWITCHES}
    return {"size": size, "step": step, **switches, "rules": bool(options.rules) or None}


def earlier_choices(table: Path) -> dict[str, Any]:
    """Those that made this table, or else the folder's latest. But a new table is always masked."""
    stored, from_tables = stored_choices(table.parent), {}
    for path, header in neighbours(table).items():
        if "segment" in header.options and (header.kind == Kind.WINDOWS or not stored):
            choices = from_tables[path] = header.options["segment"] | {"ontology": header.ontology}
            # mieds 0.1 named the file of rules in the table. Now it only says that there was one.
            if choices.get("rules") is True:
                del choices["rules"]
    if table.name in stored or table in from_tables:
        return dict(from_tables.get(table, {}) | stored.get(table.name, {}))
    latest = [*reversed(stored.values()), *from_tables.values(), {}][0]
    return latest | {"mask": True}


def reading_choices(folder: Path, carry: bool) -> dict[str, Any]:
    """How the folder's latest run made sense of its files, which holds for every command that reads them."""
    latest = [{}, *stored_choices(folder).values()][-1]
    names = ("speakers", "columns", "whole_files", "rules", *(["carry"] if carry else []))
    return {name: latest[name] for name in names if name in latest}


def choose(said: Mapping[str, Any], earlier: Mapping[str, Any], folder: Path) -> Choices:
    """Both map `size`, `step`, `ontology` and the fields of `RawOptions`. An empty value says nothing."""
    said = {name: value for name, value in said.items() if value or value == 0}
    kept = {name: value for name, value in earlier.items() if name not in said and value is not None}
    for name in "speakers", "columns":
        kept[name] = {
            key: value for key, value in earlier.get(name, {}).items() if key not in said.get(name, ())
        }
    if "size" in said and kept.get("step", 0) > said["size"]:
        del kept["step"]
    if isinstance(kept.get("ontology"), dict):
        kept["ontology"] = ontology_from_data(kept["ontology"], folder / REGISTER)
    if "rules" in kept:
        kept["rules"] = folder / kept["rules"]
        if not kept["rules"].is_file():
            raise MiedsError(
                f"{kept['rules']}: the cleaning rules of the last run are gone. Name them with --rules, "
                "or start from the defaults with --forget."
            )
    chosen: dict[str, Any] = _SHAPE | kept | said
    check_shape(chosen["size"], chosen["step"])
    options = RawOptions(
        **{name: chosen[name] for name in (*SWITCHES, "rules", "carry") if name in chosen},
        speakers=kept["speakers"] | dict(said.get("speakers", {})),
        columns=said.get("columns", {}),
        usual_columns=kept["columns"],
    )
    names_ids = options.columns.get("id", "none") != "none"
    whole_files = set() if names_ids else {(folder / name).resolve() for name in kept.get("whole_files", ())}
    ontology = load_ontology(chosen.get("ontology"))
    return Choices(int(chosen["size"]), int(chosen["step"]), ontology, options, whole_files, _flags(kept))


def _flags(kept: Mapping[str, Any]) -> tuple[str, ...]:
    """Those that differ from the defaults, as a user would type them."""
    flags = [f"--{name} {kept[name]}" for name, usual in _SHAPE.items() if kept.get(name, usual) != usual]
    flags += [f"--no-{name}" for name in SWITCHES if kept.get(name) is False]
    flags += [f"--speaker {name}={role}" for name, role in kept["speakers"].items()]
    flags += [f"--{name}-column {header}" for name, header in kept["columns"].items()]
    if "rules" in kept:
        flags.append(f"--rules {kept['rules']}")
    if kept.get("carry"):
        flags.append(f"--carry {','.join(kept['carry'])}")
    if kept.get("ontology", cardiology()) != cardiology():
        flags.append(f"--ontology {kept['ontology'].name}")
    return tuple(flags)
