"""Sending disputed windows to a reviewer, whose decisions are final once pulled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mieds.annotate.labelstudio.campaign import Campaign, check_name, folder_campaign, save_campaign
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT
from mieds.annotate.labelstudio.dialogue_form import Dispute
from mieds.annotate.labelstudio.projects import ServerProjects, open_destination
from mieds.annotate.labelstudio.tasks import to_prediction, to_task
from mieds.schemas.dialogue import Dialogue, Label, Mention, Window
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


@dataclass(frozen=True)
class Review:
    reviewer: str
    new: int
    already_sent: int
    place: str | None  # the project's address, or the file just written


def send_for_review(
    table: Table,
    cases: Sequence[ReviewCase],
    reviewer: str,
    url: str | None = None,
    token: str | None = None,
    output: str | Path | None = None,
    folder: str | Path = ".",
) -> Review:
    """Put the cases into the reviewer's project or, with `output`, into files in that folder.

    `table` gives the ontology and, if it was pulled, the campaign; otherwise the campaign is `folder`'s.
    A window that was sent before is not sent again, so this is safe to repeat.
    """
    check_name(reviewer)
    if name := table.options.get("pull-labelstudio", {}).get("campaign"):
        options = {
            command: value for command, value in table.options.items() if command != "pull-labelstudio"
        }
        campaign = Campaign(name, table.ontology, options)
    else:
        campaign = folder_campaign(Path(folder), table)
        save_campaign(campaign, Path(folder))
        campaign = replace(campaign, ontology=table.ontology)
    files = Path(output) if output else None
    with open_destination(campaign, files, url, token, DEFAULT_TIMEOUT, review=True) as destination:
        # One that another reviewer skipped is open again.
        taken = [t for t in destination.tasks if t.finished or not t.submissions or t.assignee == reviewer]
        sent = {(task.window.key, task.window.turns) for task in taken}
        tasks = []
        for case in cases:
            if (case.window.key, case.window.turns) not in sent:
                task = to_task(case.window, campaign.name, reviewer, review=True)
                task["data"]["answers"] = _shown(case, table.ontology)
                if agreed := _agreed(case):
                    task["predictions"] = [to_prediction(agreed, _AGREED)]
                tasks.append(task)
        if tasks:
            destination.update_forms()
            destination.add(reviewer, tasks)
        if isinstance(destination, ServerProjects):
            destination.remove_doubles()
        return Review(reviewer, len(tasks), len(cases) - len(tasks), destination.place(reviewer))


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
