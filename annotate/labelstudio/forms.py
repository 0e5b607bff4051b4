"""What both forms share, and the window form: its settings, and labels as the `result` that it gives back."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from mieds.annotate.labelstudio.campaign import Campaign
from mieds.core.pages import render
from mieds.schemas.dialogue import CHINESE_SPEAKERS, Label, Mention
from mieds.schemas.ontology import Item, Role

TAXONOMY, NOTHING = "labels", "no_labels"  # the names of the form's controls
WINDOW_FORM = "form.xml"

_SPEAKERS = {name: speaker for speaker, chinese in CHINESE_SPEAKERS.items() for name in (speaker, chinese)}
_WHEN = {
    Role.PATIENT_POSITIVE: "患者一方肯定",
    Role.PATIENT_NEGATIVE: "患者一方否定",
    Role.DOCTOR_POSITIVE: "医生肯定或建议",
    Role.DOCTOR_NEGATIVE: "医生否定或不建议",
    Role.UNKNOWN: "提到了，但没有结论，例如医生刚问、患者还没答",
}

Result = list[dict[str, Any]]


class Answer(NamedTuple):
    """What was ticked, not yet checked against an ontology."""

    labels: tuple[Label, ...]
    problem: str | None = None
    mentions: tuple[Mention, ...] | None = None  # from the dialogue form; `labels` then holds theirs


def project_settings(
    campaign: Campaign, review: bool, template: str = WINDOW_FORM, **values: object
) -> dict[str, str]:
    """A project's form and guidelines. The form carries the campaign's stamp, so it explains itself."""
    ontology = campaign.ontology
    values |= {"ontology": ontology, "review": review, "by_dialogue": template != WINDOW_FORM}
    values |= {"stamp": campaign.stamp, "searched": _searched, "rules": campaign.rules}
    values["when"] = {status: _WHEN[role] for status, role in ontology.roles.items()}
    pages = {"label_config": template, "expert_instruction": "guidelines.html"}
    return {setting: render("mieds.annotate.labelstudio", page, **values) for setting, page in pages.items()}


def _searched(item: Item, synonyms_too: bool = True) -> str:
    """The line that a search looks through: the name, the synonyms, and their initials in pinyin."""
    from pypinyin import Style, lazy_pinyin

    names = (item.name, *item.synonyms) if synonyms_too else (item.name,)
    initials = [
        "".join(lazy_pinyin(name, Style.FIRST_LETTER)).lower() for name in names if not name.isascii()
    ]
    others = "、".join(dict.fromkeys((*initials[:1], *item.synonyms, *initials)))
    return f"{item.name} ({others})" if others else item.name


def to_paragraphs(turns: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    """Utterances as a task's `dialogue`."""
    return [{"author": CHINESE_SPEAKERS[speaker], "text": text} for speaker, text in turns]


def read_paragraphs(paragraphs: Any) -> tuple[list[str], list[str]]:
    """The speakers and texts of a task's `dialogue`, without any blank rows that pad it."""
    speakers, texts = [], []
    for paragraph in paragraphs:
        author, text = paragraph["author"], paragraph["text"]
        if author in _SPEAKERS and isinstance(text, str):
            speakers.append(_SPEAKERS[author])
            texts.append(text)
        elif author in _SPEAKERS:
            raise ValueError("an utterance has no text")
        elif author or text:
            raise ValueError(f"the speaker {author!r} is neither 患者 nor 医生")
    if not texts:
        raise ValueError("its dialogue has no text")
    return speakers, texts


def entry(control: str, shown: str, kind: str, value: object, **span: object) -> dict[str, Any]:
    """One choice in a result. `shown` names the form's text."""
    return {"from_name": control, "to_name": shown, "type": kind, "value": {**span, kind: value}}


def entries(result: object) -> Result:
    """Those of a result that are well formed. Label Studio stores whatever it is sent."""
    listed = result if isinstance(result, list) else ()
    return [each for each in listed if isinstance(each, dict) and isinstance(each.get("value"), dict)]


def says_nothing(result: Result) -> bool:
    """Whether "nothing here" is ticked."""
    return any(each.get("from_name") == NOTHING and each["value"].get("choices") for each in result)


def to_result(labels: Iterable[Label]) -> Result:
    """What the form submits with these labels ticked; with none, "nothing here"."""
    if paths := [list(label) for label in labels]:
        return [entry(TAXONOMY, "dialogue", "taxonomy", paths)]
    return [entry(NOTHING, "dialogue", "choices", ["none"])]


def read_result(result: object) -> Answer:
    result, paths = entries(result), []
    for control, value in ((each.get("from_name"), each["value"]) for each in result):
        if control == TAXONOMY and isinstance(value.get("taxonomy"), list):
            paths += value["taxonomy"]
        elif "taxonomy" in value:
            return Answer((), f"labels under {control!r}, where the form has {TAXONOMY!r}")
    labels = tuple(dict.fromkeys(Label(*path) for path in paths if _is_whole(path)))
    if broken := [path for path in paths if not _is_whole(path)]:
        shown = "/".join(map(str, broken[0])) if isinstance(broken[0], list) else broken[0]
        return Answer(labels, f"{shown} is not a category, an item and a status")
    if says_nothing(result):
        return Answer(labels, 'both labels and "nothing here" are ticked' if labels else None)
    return Answer(labels, None if labels else 'neither a label nor "nothing here" is ticked')


def _is_whole(path: object) -> bool:
    return isinstance(path, list) and len(path) == 3 and all(isinstance(part, str) for part in path)
