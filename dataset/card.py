"""The dataset card, and which of a table's options may be published."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from mieds.core.pages import render
from mieds.dataset.item_matrices import items_by_dialogue
from mieds.dataset.statistics import Counts, size_table, status_table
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
