"""Describing a dataset: its counts, its card, its Croissant metadata, and which options may be published."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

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

CARD = "README.md"

# Croissant requires these fields, whether or not the user has filled them in.
_UNSTATED = _NO_LICENSE, _NO_CREATOR, _NO_URL = "unknown", "Not stated", CARD
_HUB_LICENSES = re.findall(
    r"\S+",
    "cc cc0-1.0 cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-sa-3.0 cc-by-sa-4.0 cc-by-nd-4.0 cc-by-nc-2.0 "
    "cc-by-nc-3.0 cc-by-nc-4.0 cc-by-nc-nd-3.0 cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 "
    "cc-by-nc-sa-4.0 cdla-sharing-1.0 cdla-permissive-1.0 cdla-permissive-2.0 c-uda odc-by odbl pddl "
    "etalab-2.0 openrail apache-2.0 mit bsd bsd-2-clause bsd-3-clause afl-3.0 artistic-2.0 agpl-3.0 gpl "
    "gpl-2.0 gpl-3.0 lgpl-2.1 lgpl-3.0 gfdl mpl-2.0 epl-2.0 isc unlicense unknown",
)
_HUGGING_FACE_SPLITS = {"train": "train", "dev": "validation", "test": "test"}
_PUBLIC_COMMANDS = ("segment", "import-mie", "import-spans", "adjudicate", "build-splits")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&$~]")


@dataclass(frozen=True)
class Description:
    title: str = DEFAULT_TITLE
    license: str | None = None
    creator: str | None = None
    url: str | None = None

    @classmethod
    def from_croissant(cls, metadata: Mapping[str, Any]) -> Self:
        creator = metadata.get("creator")
        stated = metadata.get("license"), creator.get("name") if isinstance(creator, dict) else creator
        given = (*stated, metadata.get("url"))
        kept = (value if isinstance(value, str) and value not in _UNSTATED else None for value in given)
        return cls(str(metadata.get("name") or DEFAULT_TITLE), *kept)


def hub_license(text: str | None) -> dict[str, str]:
    """The card's header for a licence. The Hub refuses any that it has no identifier for, unless `other`."""

    def plain(name: str) -> str:
        return re.sub(r"[\W_]+|licen[cs]e$", "", name.casefold())

    if not text:
        return {"license": _NO_LICENSE}
    for name in _HUB_LICENSES:
        if plain(text) in (plain(name), plain(name.removesuffix("-1.0"))):
            return {"license": name}
    named = "-".join(re.findall(r"[a-z\d.]+", text.lower())) or "custom"
    return {"license": "other", "license_name": named, "license_link": text if "://" in text else CARD}


def _license_text(text: str | None) -> str | None:
    return text if (known := hub_license(text)["license"]) == "other" else known


def _languages(splits: Mapping[str, Table]) -> list[str]:
    """Chinese, English or both, going by the script of a tenth of the utterances or more."""
    counts = Counter[str]()
    for table in splits.values():
        texts = pc.list_flatten(table.rows["utterances"])
        others = texts.filter(pc.invert(pc.match_substring_regex(texts, r"\p{Han}")))
        counts["zh"] += len(texts) - len(others)
        counts["en"] += pc.sum(pc.match_substring_regex(others, "[A-Za-z]{2}"), min_count=0).as_py()
    return [code for code, found in counts.items() if 10 * found >= counts.total() > 0] or ["zh"]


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


def dataset_card(description: Description, splits: Mapping[str, Table]) -> str:
    """Markdown with the header by which Hugging Face `datasets` finds the splits."""
    # `datasets` refuses a split with no rows.
    files = [{"split": _HUGGING_FACE_SPLITS[s], "path": f"{s}.parquet"} for s in SPLITS if len(splits[s])]
    with_mentions = sum(len(table) - table.rows["mentions"].null_count for table in splits.values())
    header = {
        "pretty_name": description.title,
        **hub_license(description.license),
        "language": _languages(splits),
        "task_categories": ["text-classification", *["token-classification"] * bool(with_mentions)],
        "tags": ["medical"],
        "configs": [{"config_name": "default", "data_files": files}],
    }
    ontology, options = splits["train"].ontology, splits["train"].options
    work, counts = options.get("adjudicate", {}), {name: count(table) for name, table in splits.items()}
    decisions = Counter(
        decision for table in splits.values() for decision in table.column("decision") if decision
    )
    spread = [items_by_dialogue(splits[name]).sum(axis=0).tolist() for name in SPLITS]
    items = zip(ontology.items.items(), *spread, strict=True)
    return render(
        "mieds.dataset",
        "card.md",
        header=yaml.safe_dump(header, allow_unicode=True, sort_keys=False),
        description=description,
        licence=description.license and _license_text(description.license),
        summary=SUMMARY,
        sizes=size_table(counts),
        statuses=status_table(counts),
        ontology=ontology,
        items=[[category, item.name, item.gloss, *dialogues] for ((category, _), item), *dialogues in items],
        decisions=decisions.most_common(),
        options=options,
        with_mentions=with_mentions,
        agreement=[
            [
                level,
                _shown(f["kappa"]),
                _shown(*f["ci"] or [None]),
                *map(_shown, (f["alpha"], f["raw_agreement"])),
            ]
            for level, f in (work.get("agreement") or {}).items()
            if isinstance(f, Mapping)
        ],
        mention_agreement=[
            [name, _shown(found["value"]), _shown(*found["ci"] or [None])]
            for name, key in (("span F1", "span_f1"), ("status kappa", "status_kappa"))
            if (found := (work.get("mentions") or {}).get(key))
        ],
        text=_markdown_text,
    )


def _shown(*values: float | None) -> str:
    return " to ".join("undefined" if value is None else f"{value:.3f}" for value in values)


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


def croissant_metadata(
    description: Description, splits: Mapping[str, Table], digests: Mapping[str, str]
) -> dict[str, Any]:
    """Croissant 1.0 metadata, with a record set for each split whose SHA-256 digest is given."""
    files = [
        {"@type": "cr:FileObject", **dict.fromkeys(("@id", "name", "contentUrl"), f"{split}.parquet")}
        | {"encodingFormat": "application/x-parquet", "sha256": digest}
        for split, digest in digests.items()
    ]
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": description.title,
        "description": SUMMARY,
        "license": _license_text(description.license),
        "url": description.url or _NO_URL,
        "creator": {"@type": "sc:Organization", "name": description.creator or _NO_CREATOR},
        "datePublished": date.today().isoformat(),
        "inLanguage": _languages(splits),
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
    parts = {
        "utterance": ("The place in the dialogue of the utterance that holds it, from 0.", "sc:Integer"),
        "start": ("Its first code point in that utterance, from 0.", "sc:Integer"),
        "end": ("The code point after its last.", "sc:Integer"),
        **{part: (f"The {part}.", "sc:Text") for part in ("category", "item", "status")},
        "answer": ("For a question, the utterance that answered it.", "sc:Integer"),
    }
    mentions = labels | {
        "@id": f"{split}/mentions",
        "description": "The spans in the utterances shown; null where only the window's labels are known.",
        "subField": [field(f"mentions/{part}", *about) for part, about in parts.items()],
    }
    fields = [
        field("dialogue_id", "The dialogue that the window is cut from."),
        field("window_index", "The window's place in its dialogue, from 0.", "sc:Integer"),
        field("speakers", "patient or doctor; empty for padding.") | {"repeated": True},
        field("utterances", "Oldest first; empty for padding.") | {"repeated": True},
        labels,
        field("position", "The place in the dialogue of the newest utterance, from 0.", "sc:Integer"),
        mentions,
        field("decision", "How the labels were settled."),
    ]
    return {"@type": "cr:RecordSet", "@id": split, "name": split, "field": fields}
