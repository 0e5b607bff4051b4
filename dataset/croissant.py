"""Croissant metadata, by which catalogues and loaders read a published dataset."""

from collections.abc import Mapping
from typing import Any

from mieds.dataset.card import SUMMARY, Description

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
