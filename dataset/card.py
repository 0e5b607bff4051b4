"""Describing a dataset: its counts, its card, its Croissant metadata, and which options may be published."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc
import yaml

from mieds.core.pages import render
from mieds.dataset.items import items_by_dialogue
from mieds.schemas.parquet import SPLITS
from mieds.schemas.table import Table

Rows = list[list[str | int]]


@dataclass(frozen=True)
class Counts:
    dialogues: int
    windows: int
    empty_windows: int  # "nothing here"
    unlabelled_windows: int
    labels: int
    by_category: dict[str, dict[str, int]]  # labels by category, then by allowed status


def count(table: Table) -> Counts:
    by_category = {c.name: dict.fromkeys(c.statuses, 0) for c in table.ontology.categories}
    label_counts = table.label_counts()
    for label, times in label_counts.items():
        by_category[label.category][label.status] += times
    labels = table.rows["labels"]
    return Counts(
        dialogues=len(pc.unique(table.rows["dialogue_id"])),
        windows=len(table),
        empty_windows=pc.sum(pc.equal(pc.list_value_length(labels), 0), min_count=0).as_py(),
        unlabelled_windows=labels.null_count,
        labels=label_counts.total(),
        by_category=by_category,
    )


def size_table(splits: Mapping[str, Counts]) -> tuple[list[str], Rows]:
    """Dialogues, windows and labels per split, with the labels of each category."""
    categories = next(iter(splits.values())).by_category
    figures = {
        name: [c.dialogues, c.windows, c.empty_windows, c.unlabelled_windows, c.labels]
        + [sum(statuses.values()) for statuses in c.by_category.values()]
        for name, c in splits.items()
    }
    rows: Rows = [[name, *row] for name, row in figures.items()]
    if len(rows) > 1:
        rows.append(["total", *map(sum, zip(*figures.values(), strict=True))])
    return ["split", "dialogues", "windows", "empty", "unlabelled", "labels", *categories], rows


def status_table(splits: Mapping[str, Counts]) -> tuple[list[str], Rows]:
    """Labels per category and status, over all splits. A dash marks a status that is not allowed."""
    totals: dict[str, Counter[str]] = {}
    for counts in splits.values():
        for category, by_status in counts.by_category.items():
            totals.setdefault(category, Counter()).update(by_status)
    statuses = list(dict.fromkeys(status for by_status in totals.values() for status in by_status))
    rows: Rows = [[name, *(by.get(status, "-") for status in statuses)] for name, by in totals.items()]
    return ["category", *statuses], rows


DEFAULT_TITLE = "Labelled doctor-patient dialogues"
SUMMARY = "Doctor-patient dialogues in sliding windows, each labelled with categories, items and statuses."

_HUGGING_FACE_SPLITS = {"train": "train", "dev": "validation", "test": "test"}
_PUBLIC_COMMANDS = ("segment", "import-mie", "adjudicate", "build-splits")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&$~]")


@dataclass(frozen=True)
class Description:
    title: str = DEFAULT_TITLE
    license: str | None = None


def public_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The settings and figures that may be published. All text goes: it may be a name, address or path."""
    return {command: _figures(options[command]) for command in _PUBLIC_COMMANDS if command in options}


def _figures(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _figures(value) if isinstance(value, Mapping) else value
        for key, value in values.items()
        if isinstance(value, Mapping) or _is_figure(value)
    }


def _is_figure(value: object) -> bool:
    return all(map(_is_figure, value)) if isinstance(value, list) else isinstance(value, int | float | None)


def dataset_card(description: Description, splits: Mapping[str, Table], counts: Mapping[str, Counts]) -> str:
    """Markdown with the header by which Hugging Face `datasets` finds the splits."""
    # `datasets` refuses a split with no rows.
    files = [{"split": _HUGGING_FACE_SPLITS[s], "path": f"{s}.parquet"} for s in SPLITS if len(splits[s])]
    header = {
        "pretty_name": description.title,
        "license": description.license or "unknown",
        "task_categories": ["text-classification"],
        "tags": ["medical"],
        "configs": [{"config_name": "default", "data_files": files}],
    }
    ontology, options = splits["train"].ontology, splits["train"].options
    spread = [items_by_dialogue(splits[name]).sum(axis=0).tolist() for name in SPLITS]
    items = zip(ontology.items.items(), *spread, strict=True)
    return render(
        "mieds.dataset",
        "card.md",
        header=yaml.safe_dump(header, allow_unicode=True, sort_keys=False),
        description=description,
        summary=SUMMARY,
        sizes=size_table(counts),
        statuses=status_table(counts),
        ontology=ontology,
        items=[[category, item.name, item.gloss, *dialogues] for ((category, _), item), *dialogues in items],
        decisions=Counter(
            d for table in splits.values() for d in table.column("decision") if d
        ).most_common(),
        options=options,
        agreement=_agreement_rows(options.get("adjudicate", {}).get("agreement") or {}),
        text=_markdown_text,
    )


def _agreement_rows(agreement: Mapping[str, Any]) -> list[list[str]]:
    def shown(*values: float | None) -> str:
        return " to ".join("undefined" if value is None else f"{value:.3f}" for value in values)

    return [
        [level, shown(f["kappa"]), shown(*f["ci"] or [None]), shown(f["alpha"]), shown(f["raw_agreement"])]
        for level, f in agreement.items()
        if isinstance(f, Mapping)
    ]


def _markdown_text(value: object) -> str:
    return f"{value:,}" if type(value) is int else _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))


_TERMS = (
    "citeAs column equivalentProperty extract field fileObject fileProperty fileSet format includes "
    "isLiveDataset jsonPath key md5 parentField path recordSet references regex repeated replace "
    "samplingRate separator source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}


def croissant_metadata(description: Description, digests: Mapping[str, str]) -> dict[str, Any]:
    """Croissant 1.0 metadata, with a record set for each split whose SHA-256 digest is given."""
    files = [
        {
            "@type": "cr:FileObject",
            "@id": f"{split}.parquet",
            "name": f"{split}.parquet",
            "contentUrl": f"{split}.parquet",
            "encodingFormat": "application/x-parquet",
            "sha256": digest,
        }
        for split, digest in digests.items()
    ]
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": description.title,
        "description": SUMMARY,
        **({"license": description.license} if description.license else {}),
        "distribution": files,
        "recordSet": list(map(_record_set, digests)),
    }


def _record_set(split: str) -> dict[str, Any]:
    def field(name: str, about: str, data_type: str = "sc:Text") -> dict[str, Any]:
        column, _, part = name.partition("/")
        source = {"fileObject": {"@id": f"{split}.parquet"}, "extract": {"column": column}}
        return {
            "@type": "cr:Field",
            "@id": f"{split}/{name}",
            "description": about,
            "dataType": data_type,
            "source": source | ({"transform": {"jsonPath": part}} if part else {}),
        }

    labels = {
        "@type": "cr:Field",
        "@id": f"{split}/labels",
        "description": "Empty for a window with nothing to label; null for one that is not labelled.",
        "repeated": True,
        "subField": [field(f"labels/{part}", f"The {part}.") for part in ("category", "item", "status")],
    }
    fields = [
        field("dialogue_id", "The dialogue that the window is cut from."),
        field("window_index", "The window's place in its dialogue, from 0.", "sc:Integer"),
        field("speakers", "patient or doctor; empty for padding.") | {"repeated": True},
        field("utterances", "Oldest first; empty for padding.") | {"repeated": True},
        labels,
        field("decision", "How the labels were settled."),
    ]
    return {"@type": "cr:RecordSet", "@id": split, "name": split, "field": fields}
