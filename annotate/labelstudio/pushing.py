"""Giving windows to annotators, so that a repeated or interrupted push ends in the same state."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from mieds.annotate.labelstudio.assignment import Holding, Key, assign
from mieds.annotate.labelstudio.destinations import Destination, ServerProjects
from mieds.annotate.labelstudio.prelabels import VersionedScorer, refresh_prelabels, suggest_all
from mieds.annotate.labelstudio.tasks import Task, to_prediction, to_task, window_id
from mieds.core.collector import collector_paused
from mieds.core.errors import MiedsError
from mieds.core.progress import track
from mieds.schemas.windows import Window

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


def push(
    windows: Sequence[Window], destination: Destination, how: Assignment, model: VersionedScorer | None = None
) -> Push:
    server = destination if isinstance(destination, ServerProjects) else None
    tasks = [task for task in destination.tasks if task.assignee]
    if absent := set(how.hand_over) - {task.assignee for task in tasks}:
        raise MiedsError(f"{', '.join(sorted(absent))} has no windows to hand over. See `mieds status`.")
    pushed = {task.window.key: task.window for task in sorted(tasks, key=lambda t: (not t.edited, t.id))}
    changed = [w for w in windows if w.key in pushed and pushed[w.key].turns != w.turns]
    if changed and not (how.replace_changed and server):
        raise _changed_text(changed, server is not None)
    current = pushed | {window.key: window for window in windows}
    stale = [task for task in tasks if task.edited or task.window.turns != current[task.window.key].turns]
    tasks = _without(tasks, stale)
    leaving = [task for task in tasks if task.assignee in how.hand_over and not task.finished]
    staying = _without(tasks, leaving)

    held = _holdings(tasks, staying)
    moving = [task.window for task in leaving]
    wanted = list({window.key: window for window in (*windows, *moving)}.values())
    unfinished = Counter(task.assignee or "" for task in staying if not task.submissions)
    plan = assign(wanted, how.annotators, how.overlap, how.seed, not how.random_windows, held, unfinished)
    given = {key: plan[key].holders[len(held[key].holders) if key in held else 0 :] for key in plan}

    # Suggestions would make two people agree with the model rather than with each other.
    alone = [window for window in wanted if given[window.key] and not plan[window.key].shared]
    waiting = [task for task in staying if server and not task.shared and not task.submissions]
    alone += [task.window for task in waiting]
    labels = suggest_all(model, alone, current, destination.campaign.ontology) if model else {}
    batches: dict[str, list[dict[str, Any]]] = defaultdict(list)
    with collector_paused():
        for window in _in_dialogue_order(wanted):
            for person in given[window.key]:
                task = to_task(window, destination.campaign.name, person, plan[window.key].shared)
                if model and window.key in labels:
                    task["predictions"] = [to_prediction(labels[window.key], model.version)]
                batches[person].append(task)

    destination.update_forms()
    for person, batch in track(batches.items(), "Pushing"):
        destination.add(person, batch, model.version if model else None)
    covered = [task for task in leaving if not plan[task.window.key].missing]
    removed = [task for task in (*covered, *stale) if task.untouched]
    doubles = 0
    if server:
        if model:
            refresh_prelabels(server, waiting, labels, model.version)
        # Last, so that a failure leaves a window with two people rather than with none.
        server.remove(removed)
        server.tasks = _without(server.tasks, removed)
        doubles = server.remove_doubles()

    totals = Counter(person for holding in (held | plan).values() for person in holding.holders)
    totals.update(task.assignee or "" for task in _without(leaving, removed))
    return Push(
        campaign=destination.campaign.name,
        windows=len(held | plan),
        shared=sum(holding.shared for holding in (held | plan).values()),
        new=sum(map(len, batches.values())),
        prelabelled=len(labels),
        handed_over=sum(bool(given[task.window.key]) for task in covered),
        not_handed_over=len(leaving) - len(covered),
        replaced=len(changed),
        doubles_removed=doubles,
        annotators=[
            Share(person, len(batches.get(person, ())), totals[person], destination.place(person))
            for person in dict.fromkeys((*how.annotators, *totals))
        ],
    )


def _without(tasks: Sequence[Task], unwanted: Collection[Task]) -> list[Task]:
    identities = set(map(id, unwanted))
    return [task for task in tasks if id(task) not in identities]


def _holdings(tasks: Sequence[Task], staying: Sequence[Task]) -> Plan:
    held: Plan = {}
    for task in tasks:
        held.setdefault(task.window.key, Holding()).shared |= task.shared
    for task in staying:
        if task.assignee and task.assignee not in (holders := held[task.window.key].holders):
            holders.append(task.assignee)
    return held


def _in_dialogue_order(windows: Sequence[Window]) -> list[Window]:
    order = {dialogue: i for i, dialogue in enumerate(dict.fromkeys(w.dialogue_id for w in windows))}
    return sorted(windows, key=lambda window: (order[window.dialogue_id], window.window_index))


def _changed_text(windows: Sequence[Window], on_server: bool) -> MiedsError:
    way_out = "pass --replace-changed" if on_server else "write to a new folder with -o"
    return MiedsError(
        f"The text of {len(windows):,} windows has changed since they were pushed "
        f"({', '.join(map(window_id, windows[:3]))}{', ...' if len(windows) > 3 else ''}). "
        f"If these are other dialogues, give them ids of their own. To have them labelled anew, {way_out}."
    )
