"""Sending disputed windows and dialogues to a reviewer, whose decisions are final once pulled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mieds.annotate.labelstudio.campaign import (
    CAMPAIGN_FILE,
    PULL,
    UNITS,
    Campaign,
    check_name,
    folder_campaign,
    pulled_campaign,
    save_campaign,
)
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT
from mieds.annotate.labelstudio.destinations import open_destination, reach
from mieds.annotate.labelstudio.dialogue_form import Dispute, review_form
from mieds.annotate.labelstudio.forms import to_result
from mieds.annotate.labelstudio.matching import as_known, stand_ins, with_own_ids
from mieds.annotate.labelstudio.runs import Run
from mieds.annotate.labelstudio.tasks import Cut, as_one, to_task, unit_of
from mieds.core.writing import locked
from mieds.schemas.dialogue import Dialogue, Label, Mention, Window, group_dialogues
from mieds.schemas.ontology import Ontology
from mieds.schemas.table import Table

_AGREED = "agreed labels"


@dataclass(frozen=True)
class ReviewCase:
    window: Window
    answers: Sequence[Sequence[Label]]
    reason: str


@dataclass(frozen=True)
class DialogueCase:
    dialogue: Dialogue
    settled: Sequence[Mention]
    disputes: Sequence[Dispute]  # for each disputed place, each side's mention, or None if it has none there
    note: str = ""  # shown to the reviewer, so in Chinese, and without names
    runs: Sequence[Run] = ()  # what the marks stand for, where only window labels are known


@dataclass(frozen=True)
class Review:
    reviewer: str
    new: int
    already_sent: int
    place: str | None  # the project's address, or the file just written


def send_for_review(
    table: Table,
    cases: Sequence[ReviewCase | DialogueCase],
    reviewer: str,
    url: str | None = None,
    token: str | None = None,
    output: str | Path | None = None,
    folder: str | Path = ".",
) -> Review:
    """Put the cases into the reviewer's project or, with `output`, into files in that folder.

    `table` gives the ontology and, if it was pulled, the campaign; otherwise the campaign is `folder`'s.
    What was sent before is not sent again, so this is safe to repeat.
    """
    folder, reviewer = Path(folder), check_name(reviewer)
    with locked(folder / CAMPAIGN_FILE), reach(output, url, token, DEFAULT_TIMEOUT) as place:
        destination = open_destination(place, _campaign(table, folder), review=True)
        # Whatever became of the annotators' form, the reviewer's must offer the labels in dispute.
        if not destination.campaign.ontology.covers(table.ontology):
            destination.campaign = destination.campaign.with_ontology(table.ontology)
        earlier = with_own_ids(destination.tasks, folder)
        [reviewer] = as_known([reviewer], earlier)
        # One that another reviewer skipped is open again.
        taken = [t for t in earlier if t.finished or not t.submissions or t.assignee == reviewer]
        sent = {(task.window.key, task.window.turns, bool(task.cut)) for task in taken}
        new = [
            (case, w, cut) for case, w, cut in _units(table, cases) if (w.key, w.turns, bool(cut)) not in sent
        ]
        shown = stand_ins((window.dialogue_id for _, window, _ in new), folder)
        tasks: dict[str, list[dict[str, Any]]] = {}
        for case, window, cut in new:
            window = window._replace(dialogue_id=shown.get(window.dialogue_id, window.dialogue_id))
            task = to_task(window, destination.campaign.name, reviewer, review=True, cut=cut)
            _prefill(task, case, window.dialogue_id, table.ontology)
            tasks.setdefault(unit_of(task["data"]), []).append(task)
        if tasks:
            destination.update_forms()
        for same_unit in tasks.values():
            destination.add(reviewer, same_unit)
        destination.remove_doubles()
        addresses = ", ".join(filter(None, (destination.address(reviewer, by) for by in UNITS)))
    return Review(reviewer, len(new), len(cases) - len(new), addresses or None)


def _campaign(table: Table, folder: Path) -> Campaign:
    if name := pulled_campaign(table):
        return Campaign(
            name, table.ontology, {key: value for key, value in table.options.items() if key != PULL}
        )
    campaign = folder_campaign(folder, table)
    save_campaign(campaign, folder)
    return replace(campaign, ontology=table.ontology)


def _units(
    table: Table, cases: Sequence[ReviewCase | DialogueCase]
) -> Iterator[tuple[ReviewCase | DialogueCase, Window, Cut | None]]:
    """Each case with what its task shows. A dialogue's decision comes back as the table's windows of it."""
    wholes = table.of_dialogues({case.dialogue.id for case in cases if isinstance(case, DialogueCase)})
    groups = group_dialogues({window.key: window for window in wholes.windows}.values())
    for case in cases:
        if isinstance(case, DialogueCase):
            yield case, *as_one(groups[case.dialogue.id])
        else:
            yield case, case.window, None


def _prefill(task: dict[str, Any], case: ReviewCase | DialogueCase, name: str, ontology: Ontology) -> None:
    if isinstance(case, DialogueCase):
        dialogue = replace(case.dialogue, id=name)
        data, result = review_form(dialogue, case.settled, case.disputes, case.note, ontology)
        task["data"] |= data
        task["data"]["mieds"] |= {"runs": case.runs} if case.runs else {}
        task["predictions"] = [{"model_version": _AGREED, "result": result}]
    else:
        task["data"]["answers"] = _shown(case, ontology)
        if agreed := _agreed(case):
            task["predictions"] = [{"model_version": _AGREED, "result": to_result(agreed)}]


def _agreed(case: ReviewCase) -> list[Label]:
    first, *others = case.answers or [()]
    return [label for label in first if all(label in other for other in others)]


def _shown(case: ReviewCase, ontology: Ontology) -> str:
    """The answers in the form's words. They are sorted, so that their order does not give a name away."""
    agreed = _agreed(case)

    def line(label: Label) -> str:
        meaning = ontology.category(label.category).statuses[label.status]
        return f"    {'　' if label in agreed else '▲'} {label.category} / {label.item} / {meaning}"

    answers = sorted("\n".join(map(line, sorted(answer))) or "    　 无标签" for answer in case.answers)
    numbered = [f"回答 {number}\n{answer}" for number, answer in enumerate(answers, 1)]
    return "\n".join([f"▲ 有分歧（{case.reason}）" if case.reason else "▲ 有分歧", *numbered])
