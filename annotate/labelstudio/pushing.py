"""Giving windows to annotators, so that a repeated or interrupted push ends in the same state."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from mieds.annotate.labelstudio.assignment import Holding, Key, assign
from mieds.annotate.labelstudio.destinations import Destination, ServerProjects
from mieds.annotate.labelstudio.prelabels import VersionedScorer, predict_all, refresh_prelabels
from mieds.annotate.labelstudio.tasks import Task, to_task, window_id
from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.schemas.windows import Window, in_dialogue_order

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
