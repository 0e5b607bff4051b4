"""Giving windows and their pre-labels to annotators, so that a repeated push ends in the same state."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from mieds.annotate.labelstudio.assign import Holding, Key, assign
from mieds.annotate.labelstudio.campaign import (
    Campaign,
    campaign_name,
    folder_campaign,
    given_ontology,
    load_campaign,
    save_campaign,
    split_names,
)
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT, connect
from mieds.annotate.labelstudio.projects import (
    Destination,
    ServerProjects,
    campaign_of_files,
    find_campaign,
    open_destination,
)
from mieds.annotate.labelstudio.tasks import Task, to_prediction, to_task, window_id
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, log, track
from mieds.core.reading import read_text
from mieds.schemas.dialogue import Window, in_dialogue_order
from mieds.schemas.ontology import Ontology
from mieds.schemas.parquet import WINDOW_KINDS, Source, name_of, read_table
from mieds.schemas.scores import WINDOWS_SCORED_AT_ONCE, Scorer, to_label_sets
from mieds.schemas.table import Kind, Table


class VersionedScorer(Scorer, Protocol):
    @property
    def version(self) -> str: ...


# A model, or a function that makes one for the campaign's ontology.
ModelSource = VersionedScorer | Callable[[Ontology], VersionedScorer]


def model_for(source: ModelSource, ontology: Ontology) -> VersionedScorer:
    """A model from before a change of ontology is still of use; one from another speciality is not."""
    given: Any = getattr(source, "trained", source)
    model: VersionedScorer = given if hasattr(given, "score") else given(ontology)
    strangers = [label for label in model.ontology.labels if label not in ontology.label_index]
    if 2 * len(strangers) > len(model.ontology.labels):
        raise MiedsError(
            f"The model's ontology, {model.ontology.name}, is not the campaign's, {ontology.name}, which has "
            f"no {strangers[0]}. Use a model trained on this campaign's labels, or --model lexicon."
        )
    if strangers:
        log.info("%d of the model's labels, such as %s, are not in the form.", len(strangers), strangers[0])
    return model


def predict_all(
    model: VersionedScorer, windows: Sequence[Window], context: Mapping[Key, Window], ontology: Ontology
) -> dict[Key, dict[str, Any]]:
    """A prediction for each of `windows`. The model reads their whole dialogues, which stand in `context`."""
    keys, ids = {window.key for window in windows}, {window.dialogue_id for window in windows}
    table = Table.from_windows(Kind.WINDOWS, [w for w in context.values() if w.dialogue_id in ids], ontology)
    predictions = {}
    for rows in track(table.parts(WINDOWS_SCORED_AT_ONCE), "Pre-labelling"):
        batch = table.take(rows).windows
        label_sets = to_label_sets(model.score(batch).chosen, model.ontology)
        for window, labels in zip(batch, label_sets, strict=True):
            if window.key in keys:
                allowed = [label for label in labels if label in ontology.label_index]
                predictions[window.key] = to_prediction(allowed, model.version)
    return predictions


def refresh_prelabels(
    server: ServerProjects, waiting: Sequence[Task], predictions: Mapping[Key, dict[str, Any]], version: str
) -> None:
    """Give tasks that were pushed earlier this model's labels.

    Earlier predictions stay: finished annotations point to the ones that they were shown.
    """
    by_project = defaultdict(list)
    for task in waiting:
        by_project[task.project or 0].append(task)
    for project, tasks in by_project.items():
        lacking = [task for task in tasks if version not in task.model_versions]
        server.add_predictions(project, [{"task": t.id, **predictions[t.window.key]} for t in lacking])
        server.show_predictions(project, version)


Plan = dict[Key, Holding]


@dataclass(frozen=True)
class Assignment:
    """How to divide new windows."""

    annotators: Sequence[str]
    overlap: float = 0.1
    seed: int = 0
    random_windows: bool = False
    hand_over: Sequence[str] = ()  # people whose unfinished windows go to `annotators`
    replace_changed: bool = False


@dataclass(frozen=True)
class Share:
    annotator: str
    new: int
    total: int
    place: str | None  # the project's address, or the file just written


@dataclass(frozen=True)
class Push:
    campaign: str
    windows: int
    shared: int  # windows that two people label
    new: int  # tasks made by this push
    prelabelled: int
    handed_over: int
    not_handed_over: int  # shared windows whose only possible taker has them already
    replaced: int  # windows whose text had changed
    doubles_removed: int
    annotators: list[Share]


@dataclass(frozen=True)
class _Standing:
    """What earlier pushes left."""

    texts: dict[Key, Window]  # every window of the campaign, as it should now read
    changed: list[Window]
    stale: list[Task]  # showing other text than that
    leaving: list[Task]  # unfinished, with somebody who hands over
    staying: list[Task]
    held: Plan


def push(
    windows: Sequence[Window], destination: Destination, how: Assignment, model: VersionedScorer | None = None
) -> Push:
    server = destination if isinstance(destination, ServerProjects) else None
    before = _survey([task for task in destination.tasks if task.assignee], windows, how.hand_over)
    if before.changed and not (how.replace_changed and server):
        raise _changed_text(before.changed, server is not None)
    held, moving = before.held, [task.window for task in before.leaving]
    wanted = in_dialogue_order({window.key: window for window in (*windows, *moving)}.values())
    waiting = [task for task in before.staying if not task.submissions]
    unfinished = Counter(task.assignee or "" for task in waiting)
    plan = assign(wanted, how.annotators, how.overlap, how.seed, not how.random_windows, held, unfinished)
    given: dict[str, list[Window]] = defaultdict(list)
    for window, (key, holding) in zip(wanted, plan.items(), strict=True):
        for person in holding.holders[len(held[key].holders) if key in held else 0 :]:
            given[person].append(window)

    refreshed = [task for task in waiting if not task.shared] if server else []
    predictions = {}
    if model:
        # On shared windows, suggestions would make two people agree with the model and not with each other.
        alone = [window for share in given.values() for window in share if not plan[window.key].shared]
        alone += [task.window for task in refreshed]
        predictions = predict_all(model, alone, before.texts, destination.campaign.ontology)
    destination.update_forms()
    _send(destination, given, plan, predictions)

    covered = [task for task in before.leaving if not plan[task.window.key].missing]
    removed = [task for task in (*covered, *before.stale) if task.untouched]
    if server and model:
        refresh_prelabels(server, refreshed, predictions, model.version)
    if server:
        # Last, so that a failure leaves a window with two people rather than with none.
        server.remove(removed)

    everything = (held | plan).values()
    totals = Counter(person for holding in everything for person in holding.holders)
    totals.update(task.assignee or "" for task in _without(before.leaving, removed))
    moved = {task.window.key for task in covered}
    return Push(
        campaign=destination.campaign.name,
        windows=len(everything),
        shared=sum(holding.shared for holding in everything),
        new=sum(map(len, given.values())),
        prelabelled=len(predictions),
        handed_over=sum(plan[key].holders != held[key].holders for key in moved),
        not_handed_over=len(before.leaving) - len(covered),
        replaced=len(before.changed),
        doubles_removed=server.remove_doubles() if server else 0,
        annotators=[
            Share(person, len(given.get(person, ())), totals[person], destination.place(person))
            for person in dict.fromkeys((*how.annotators, *totals))
        ],
    )


def _survey(tasks: Sequence[Task], windows: Sequence[Window], hand_over: Sequence[str]) -> _Standing:
    for name in set(hand_over) - {task.assignee for task in tasks}:
        log.warning("%s has no windows to hand over. `mieds status` shows who has.", name)
    pushed = {task.window.key: task.window for task in sorted(tasks, key=lambda t: (not t.edited, t.id))}
    changed = [w for w in windows if w.key in pushed and pushed[w.key].turns != w.turns]
    texts = pushed | {window.key: window for window in windows}
    stale = [task for task in tasks if task.edited or task.window.turns != texts[task.window.key].turns]
    leaving = [task for task in _without(tasks, stale) if task.assignee in hand_over and not task.finished]
    staying = _without(tasks, stale + leaving)
    held: Plan = {}
    for task in tasks:
        held.setdefault(task.window.key, Holding()).shared |= task.shared
    for task in staying:
        if task.assignee and task.assignee not in (holders := held[task.window.key].holders):
            holders.append(task.assignee)
    return _Standing(texts, changed, stale, leaving, staying, held)


def _send(
    destination: Destination, given: Mapping[str, list[Window]], plan: Plan, predictions: Mapping[Key, Any]
) -> None:
    def tasks_of(person: str) -> list[dict[str, Any]]:
        tasks = [to_task(w, destination.campaign.name, person, plan[w.key].shared) for w in given[person]]
        for window, task in zip(given[person], tasks, strict=True):
            if window.key in predictions:
                task["predictions"] = [predictions[window.key]]
        return tasks

    # The next person's tasks are made while the server takes in the last one's.
    with ThreadPoolExecutor(1) as maker:
        for person, tasks in zip(track(given, "Pushing"), maker.map(tasks_of, given), strict=True):
            destination.add(person, tasks)


def _without(tasks: Sequence[Task], unwanted: Collection[Task]) -> list[Task]:
    identities = set(map(id, unwanted))
    return [task for task in tasks if id(task) not in identities]


def _changed_text(windows: Sequence[Window], on_server: bool) -> MiedsError:
    way_out = "pass --replace-changed" if on_server else "write to a new folder with -o"
    return MiedsError(
        f"The text of {len(windows):,} windows has changed since they were pushed "
        f"({', '.join(map(window_id, windows[:3]))}{', ...' if len(windows) > 3 else ''}). "
        f"If these are other dialogues, give them ids of their own. To have them labelled anew, {way_out}."
    )


DEFAULT_OVERLAP = 0.1


def export_labelstudio(
    windows: "Source | None",
    annotators: str | Sequence[str],
    output: str | Path | None = None,
    *,
    overlap: float = DEFAULT_OVERLAP,
    seed: int = 0,
    random_windows: bool = False,
    model: ModelSource | None = None,
    hand_over: str | Sequence[str] = (),
    replace_changed: bool = False,
    ontology: str | Path | None = None,
    guidelines: str | Path | None = None,
    url: str | None = None,
    token: str | None = None,
    campaign: str | None = None,
    folder: str | Path = ".",
    timeout: float = DEFAULT_TIMEOUT,
) -> Push:
    """Assign a table's windows to `annotators`, and push them to the server or write them to `output`.

    Windows that were pushed before stay where they are, so this is safe to repeat. `model` comes from
    `load_model`. With `hand_over`, `windows` may be None. `folder` is the campaign's folder, which gets
    `campaign.json`.
    """
    folder, files = Path(folder), Path(output) if output else None
    how = Assignment(
        split_names(annotators), overlap, seed, random_windows, split_names(hand_over), replace_changed
    )
    _check(how, files)
    if windows is None:
        table, chosen = None, load_campaign(folder)
        if chosen is None or campaign not in (None, chosen.name):
            with connect(url, token, timeout) as client:
                chosen, _ = find_campaign(client, campaign)
    else:
        table = read_table(windows, *WINDOW_KINDS)
        if not len(table):
            raise MiedsError(f"{name_of(windows)}: holds no windows. Check what `mieds segment` left out.")
        name = campaign_name(folder, campaign) or (campaign_of_files(files) if files else None)
        chosen = folder_campaign(folder, table, name)
    chosen = _revised(chosen, table, ontology, guidelines)
    scorer = model_for(model, chosen.ontology) if model else None
    with (
        open_destination(chosen, files, url, token, timeout, review=False) as destination,
        collector_paused(),
    ):
        # First, so that a rerun after any failure finds the same campaign.
        save_campaign(destination.campaign, folder)
        return push(table.windows if table else [], destination, how, scorer)


def _check(how: Assignment, files: Path | None) -> None:
    if not how.annotators:
        raise MiedsError("Nobody is named to label the windows. Pass --annotators a,b,c.")
    if not 0 <= how.overlap <= 1:
        raise MiedsError(f"--overlap is a share from 0 to 1, such as 0.1; {how.overlap} is not.")
    if both := set(how.annotators) & set(how.hand_over):
        raise MiedsError(f"{min(both)} cannot both hand over and take over. Leave them out of --annotators.")
    if how.hand_over and files:
        raise MiedsError("Files do not say what is finished, so --hand-over needs the server. Leave out -o.")


def _revised(
    campaign: Campaign, table: Table | None, ontology: str | Path | None, guidelines: str | Path | None
) -> Campaign:
    """A table made before the ontology changed does not change it back."""
    revised = campaign
    if ontology:
        revised = campaign.with_ontology(given_ontology(ontology))
    elif table and not campaign.has_outgrown(table.ontology):
        revised = campaign.with_ontology(table.ontology)
    if revised.ontology != campaign.ontology:
        before, after = set(campaign.ontology.labels), set(revised.ontology.labels)
        log.info(
            "The form follows the new ontology: %d labels more, %d fewer.",
            len(after - before),
            len(before - after),
        )
    return replace(revised, rules=read_text(Path(guidelines))) if guidelines else revised
