"""The labelling form and its guidelines, and labels as the `result` that the form gives back."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mieds.annotate.labelstudio.campaign import Campaign
from mieds.core.pages import render
from mieds.schemas.dialogue import Label, Mention
from mieds.schemas.ontology import Item, Role

TAXONOMY = "labels"
NOTHING = "no_labels"


def to_result(labels: Iterable[Label]) -> list[dict[str, Any]]:
    """What the form submits with these labels ticked; with none, "nothing here"."""
    if paths := [list(label) for label in labels]:
        return [
            {"from_name": TAXONOMY, "to_name": "dialogue", "type": "taxonomy", "value": {"taxonomy": paths}}
        ]
    return [{"from_name": NOTHING, "to_name": "dialogue", "type": "choices", "value": {"choices": ["none"]}}]


@dataclass(frozen=True, slots=True)
class Answer:
    """What was ticked, not yet checked against an ontology."""

    labels: tuple[Label, ...]
    problem: str | None = None
    mentions: tuple[Mention, ...] | None = None  # from the dialogue form; `labels` then holds theirs


def read_result(result: object) -> Answer:
    paths: list[Any] = []
    nothing = False
    for entry in result if isinstance(result, list) else ():
        value = entry.get("value") if isinstance(entry, dict) else None
        if not isinstance(value, dict):
            continue
        if entry.get("from_name") == TAXONOMY and isinstance(value.get("taxonomy"), list):
            paths += value["taxonomy"]
        elif entry.get("from_name") == NOTHING:
            nothing = nothing or bool(value.get("choices"))
        elif "taxonomy" in value:
            return Answer((), f"labels under {entry.get('from_name')!r}, where the form has {TAXONOMY!r}")
    labels = tuple(dict.fromkeys(Label(*path) for path in paths if _is_whole(path)))
    if broken := [path for path in paths if not _is_whole(path)]:
        shown = "/".join(map(str, broken[0])) if isinstance(broken[0], list) else broken[0]
        return Answer(labels, f"{shown} is not a category, an item and a status")
    if labels and nothing:
        return Answer(labels, 'both labels and "nothing here" are ticked')
    return Answer(labels, None if labels or nothing else 'neither a label nor "nothing here" is ticked')


def _is_whole(path: object) -> bool:
    return isinstance(path, list) and len(path) == 3 and all(isinstance(part, str) for part in path)


_PACKAGE = "mieds.annotate.labelstudio"
_WHEN = {
    Role.PATIENT_POSITIVE: "患者一方肯定",
    Role.PATIENT_NEGATIVE: "患者一方否定",
    Role.DOCTOR_POSITIVE: "医生肯定或建议",
    Role.DOCTOR_NEGATIVE: "医生否定或不建议",
    Role.UNKNOWN: "提到了，但没有结论，例如医生刚问、患者还没答",
}


def render_form(template: str, campaign: Campaign, review: bool, **values: object) -> str:
    """Label Studio's XML. It carries the campaign's stamp, so a project explains itself to `pull`."""
    ontology = campaign.ontology
    values |= {"ontology": ontology, "stamp": campaign.stamp, "review": review, "searched": _searched}
    return render(_PACKAGE, template, **values)


def _searched(item: Item, synonyms_too: bool = True) -> str:
    """The line that a search looks through: the name, the synonyms, and their initials in pinyin."""
    from pypinyin import Style, lazy_pinyin

    names = (item.name, *item.synonyms) if synonyms_too else (item.name,)
    initials = [
        "".join(lazy_pinyin(name, Style.FIRST_LETTER)).lower() for name in names if not name.isascii()
    ]
    others = "、".join(dict.fromkeys((*initials[:1], *item.synonyms, *initials)))
    return f"{item.name} ({others})" if others else item.name


def labelling_form(campaign: Campaign, review: bool = False) -> str:
    return render_form("form.xml", campaign, review)


def guidelines(campaign: Campaign, review: bool = False, by_dialogue: bool = False) -> str:
    """HTML for a project's instructions."""
    when = {status: _WHEN[role] for status, role in campaign.ontology.roles.items()}
    return render(
        _PACKAGE,
        "guidelines.html",
        ontology=campaign.ontology,
        rules=campaign.rules,
        when=when,
        review=review,
        by_dialogue=by_dialogue,
    )


def project_settings(campaign: Campaign, review: bool) -> dict[str, str]:
    return {
        "label_config": labelling_form(campaign, review),
        "expert_instruction": guidelines(campaign, review),
    }
