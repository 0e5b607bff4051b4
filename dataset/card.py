"""What is published beside the splits: the dataset card and the Croissant metadata."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from mieds.core.pages import render
from mieds.dataset.statistics import Counts, items_by_dialogue, size_table, status_table
from mieds.schemas.parquet import SPLITS
from mieds.schemas.table import Table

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
    ontology = splits["train"].ontology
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
        options=splits["train"].options,
        text=_markdown_text,
    )


def _markdown_text(value: object) -> str:
    return f"{value:,}" if type(value) is int else _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))


def croissant(description: Description, digests: Mapping[str, str]) -> dict[str, Any]:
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


_CROISSANT_TERMS = (
    "citeAs column extract field fileObject fileProperty fileSet format includes isLiveDataset jsonPath key "
    "md5 parentField path recordSet references regex repeated replace separator source subField transform"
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
    **{term: f"cr:{term}" for term in _CROISSANT_TERMS.split()},
}
