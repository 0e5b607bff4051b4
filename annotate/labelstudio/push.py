"""Giving windows or dialogues to annotators, so that a repeated push ends in the same state."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mieds.annotate.labelstudio.assign import Holding, Key, assign
from mieds.annotate.labelstudio.campaign import (
    CAMPAIGN_FILE,
    DIALOGUE,
    UNITS,
    Campaign,
    campaign_name,
    folder_campaign,
    given_ontology,
    load_campaign,
    new_campaign,
    original_of,
    remembered,
    save_campaign,
    split_names,
)
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT, connect
from mieds.annotate.labelstudio.destinations import (
    Destination,
    ServerProjects,
    TaskFiles,
    campaign_of_files,
    open_destination,
)
from mieds.annotate.labelstudio.matching import Matched, match_dialogues, stand_ins, with_own_ids
from mieds.annotate.labelstudio.prelabels import LEXICON, NO_MODEL, ModelSource, Prelabeller, prelabeller
from mieds.annotate.labelstudio.projects import find_campaign
from mieds.annotate.labelstudio.pull import ANNOTATIONS_FILE, pulled_tasks
from mieds.annotate.labelstudio.tasks import Cut, Task, as_one, to_task, window_id
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, log, track
from mieds.core.reading import read_text
from mieds.core.writing import locked
from mieds.schemas.dialogue import Window, in_dialogue_order
from mieds.schemas.parquet import WINDOW_KINDS, Source, name_of, read_table
from mieds.schemas.table import Table

DEFAULT_OVERLAP = 0.1

Plan = dict[Key, Holding]


@dataclass(frozen=True)
class Assignment:
    """How to divide new work."""

    annotators: Sequence[str]
    overlap: float
    seed: int
    random_windows: bool
    hand_over: Sequence[str]  # people whose unfinished tasks go to `annotators`
    replace_changed: bool


@dataclass(frozen=True)
class Share:
    annotator: str
    new: int
    total: int
    place: str | None  # the project's address, or the file just written


@dataclass(frozen=True)
class Push:
    """From `shared` on, the counts are of windows or of dialogues, as `by` says."""

    campaign: str
    by: str
    form: Path | None  # the one that the files need
    windows: int
    dialogues: int
    shared: int  # for two people
    new: int  # tasks made by this push
    prelabelled: int
    handed_over: int
    not_handed_over: int  # shared ones whose only possible taker has them already
    replaced: int  # their text had changed
    doubles_removed: int
    annotators: list[Share]


def export_labelstudio(
    windows: "Source | None",
    annotators: str | Sequence[str] | None = None,
    output: str | Path | None = None,
    *,
    by: str | None = None,
    overlap: float | None = None,
    seed: int | None = None,
    random_windows: bool | None = None,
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
    """Assign a table to `annotators`, `by` window or dialogue, and push it or write it to `output`.

    What was pushed before stays where it is, so this is safe to repeat. Options left as None are those of
    the campaign's last push. `model` is a model, its folder, `lexicon`, `none`, or a file of another system's
    mentions. With `hand_over`, `windows` may be None. `folder` gets `campaign.json`.
    """
    folder, files = Path(folder), Path(output) if output else None
    if by not in (None, *UNITS):
        raise MiedsError(f"--by is {' or '.join(UNITS)}; {by} is neither.")
    table = None if windows is None else read_table(windows, *WINDOW_KINDS)
    if table is not None and not len(table):
        raise MiedsError(f"{name_of(windows)}: holds no windows. Check what `mieds segment` left out.")
    given = {"annotators": None if annotators is None else split_names(annotators), "by": by}
    options = given | {"overlap": overlap, "seed": seed, "random_windows": random_windows}
    with locked(folder / CAMPAIGN_FILE), collector_paused():
        chosen = _campaign(table, folder, files, campaign, url, token, timeout)
        before = remembered(folder, chosen.name)
        choices: dict[str, Any] = before | {
            name: value for name, value in options.items() if value is not None
        }
        how = _assignment(choices, annotators is None, split_names(hand_over), replace_changed, files)
        stay = [name for name in before.get("annotators", ()) if hand_over and name not in how.hand_over]
        choices["annotators"] = list(dict.fromkeys((*stay, *how.annotators)))
        model = _model(model, choices, folder)

        own_files = files and campaign_of_files(files) and files.resolve().is_relative_to(folder.resolve())
        original = original_of(folder) if chosen.name == campaign_name(folder) and not own_files else None
        if original and not campaign:
            with open_destination(chosen, files, url, token, timeout, review=False) as theirs:
                chosen = _own_campaign(table, folder, original, theirs)
        with open_destination(chosen, files, url, token, timeout, review=False) as destination:
            unit = choices.setdefault("by", (destination.forms or [chosen])[-1].by)
            destination.campaign = replace(
                _revised(destination.campaign, table, ontology, guidelines), by=unit
            )
            if unit == DIALOGUE and random_windows:
                raise MiedsError("--random-windows deals out single windows, so it needs --by window.")
            labeller = prelabeller(model, destination.campaign)
            tasks = with_own_ids([task for task in destination.tasks if task.assignee], folder)
            tasks += pulled_tasks(folder / ANNOTATIONS_FILE, chosen.name, tasks)
            matched = match_dialogues(table.windows if table else [], tasks, replace_changed)
            matched = _for_this_unit(matched, tasks, unit, choices)
            # First, so that a rerun after any failure finds the same campaign.
            save_campaign(destination.campaign, folder, choices, claim=bool(original))
            result = _Round(destination, unit, tasks, matched, how, folder).push(labeller)
            for other in {task.by for task in tasks if task.assignee in how.hand_over} - {unit}:
                moved = _Round(destination, other, tasks, replace(matched, dialogues={}), how, folder).push(
                    prelabeller(model, replace(destination.campaign, by=other))
                )
                log.info(
                    "Also handed over, by %s: %d, with %d left.", other, moved.new, moved.not_handed_over
                )
            return result


def _campaign(
    table: Table | None,
    folder: Path,
    files: Path | None,
    name: str | None,
    url: str | None,
    token: str | None,
    timeout: float,
) -> Campaign:
    if table is not None:
        return folder_campaign(
            folder, table, campaign_name(folder, name) or (campaign_of_files(files) if files else None)
        )
    if (own := load_campaign(folder)) and name in (None, own.name):
        return own
    with connect(url, token, timeout) as client:
        return find_campaign(client, name)[0]


def _own_campaign(table: Table | None, folder: Path, original: Path, theirs: Destination) -> Campaign:
    """A copy of a folder never changes the original's campaign unasked."""
    name = theirs.campaign.name
    if table is None or match_dialogues(table.windows, with_own_ids(theirs.tasks, folder), False).known:
        raise MiedsError(
            f"This folder is a copy of {original}, whose campaign has handed out some of these dialogues. "
            f"To go on with it here, pass --campaign {name}. To start afresh, delete {CAMPAIGN_FILE} here."
        )
    log.info(
        "This folder is a copy of %s, so it gets a campaign of its own. %s is untouched.", original, name
    )
    own = new_campaign(folder, table)
    return replace(own, by=theirs.campaign.by, rules=theirs.campaign.rules)


def _assignment(
    choices: Mapping[str, Any], usual: bool, hand_over: list[str], replace_changed: bool, files: Path | None
) -> Assignment:
    """`usual` says that nobody was named this time."""
    people = [name for name in choices.get("annotators", ()) if not (usual and name in hand_over)]
    overlap = choices.get("overlap", DEFAULT_OVERLAP)
    if not people:
        raise MiedsError("Nobody is named to do the labelling. Pass --annotators a,b,c.")
    if not 0 <= overlap <= 1:
        raise MiedsError(f"--overlap is a share from 0 to 1, such as 0.1; {overlap} is not.")
    if both := set(people) & set(hand_over):
        raise MiedsError(f"{min(both)} cannot both hand over and take over. Leave them out of --annotators.")
    if hand_over and files:
        raise MiedsError("Files do not say what is finished, so --hand-over needs the server. Leave out -o.")
    seed, scattered = choices.get("seed", 0), choices.get("random_windows", False)
    return Assignment(people, overlap, seed, scattered, hand_over, replace_changed)


def _model(given: ModelSource | None, choices: dict[str, Any], folder: Path) -> ModelSource | None:
    """The model that was given, which is remembered if it has a name; or else the one remembered."""
    if given is None:
        if (name := choices.get("model")) is None or not (name.startswith("./") or Path(name).is_absolute()):
            return name
        if not (folder / name).exists():
            raise MiedsError(
                f"{folder / name}: filled this campaign's forms, but is gone. "
                f"Pass --model with another, or {LEXICON}, or {NO_MODEL}."
            )
        return Path(folder / name)
    choices.pop("model", None)
    if isinstance(given, str) and not Path(given).exists():
        choices["model"] = given
    elif isinstance(given, str | Path):
        path, home = Path(given).resolve(), folder.resolve()
        choices["model"] = f"./{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
    return given


def _revised(
    campaign: Campaign, table: Table | None, ontology: str | Path | None, guidelines: str | Path | None
) -> Campaign:
    """Only `ontology` changes the form: a table may have been made in haste, or long ago."""
    revised = campaign.with_ontology(given_ontology(ontology)) if ontology else campaign
    if revised.ontology != campaign.ontology:
        before, after = set(campaign.ontology.labels), set(revised.ontology.labels)
        log.info(
            "The form follows the new ontology: %d labels more, %d fewer.",
            len(after - before),
            len(before - after),
        )
    elif table and table.ontology != revised.ontology and not revised.has_outgrown(table.ontology):
        log.info("The table's ontology is not the form's, which stays as it is. --ontology would change it.")
    return replace(revised, rules=read_text(Path(guidelines))) if guidelines else revised


def _for_this_unit(matched: Matched, tasks: Sequence[Task], by: str, choices: dict[str, Any]) -> Matched:
    """Without the dialogues that are out by the other unit, unless a change of unit brought no others."""
    own = {task.window.dialogue_id for task in tasks if task.by == by}
    if not (others := matched.known - own) or choices.get("again") == by:
        return matched
    if not own and others == matched.dialogues.keys():
        choices["again"] = by
        log.warning("These dialogues go out a second time, now by %s. Their earlier tasks stay.", by)
        return matched
    log.info("%d dialogues were handed out by the other unit, and stay there.", len(others))
    return replace(matched, dialogues={n: group for n, group in matched.dialogues.items() if n not in others})


class _Round:
    """One push of one unit. A whole dialogue counts as one window here, which `cuts` can take apart."""

    def __init__(
        self,
        destination: Destination,
        by: str,
        tasks: Sequence[Task],
        matched: Matched,
        how: Assignment,
        folder: Path,
    ) -> None:
        for name in set(how.hand_over) - {task.assignee for task in tasks}:
            log.warning("%s has nothing to hand over. `mieds status` shows who has.", name)
        self.destination, self.by, self.how, self.folder, self.origins = (
            destination,
            by,
            how,
            folder,
            matched.origins,
        )
        self.server = destination if isinstance(destination, ServerProjects) else None
        tasks = sorted((task for task in tasks if task.by == by), key=lambda t: (not t.edited, t.id))
        pushed = {task.window.key: task.window for task in tasks}
        self.cuts: dict[Key, Cut] = {task.window.key: task.cut for task in tasks if task.cut}
        if by == DIALOGUE:
            wholes = dict(map(as_one, matched.dialogues.values()))
            self.windows = list(wholes)
            self.cuts |= {window.key: cut for window, cut in wholes.items()}
        else:
            self.windows = [window for group in matched.dialogues.values() for window in group]

        shown = {task.window[:4] for task in tasks if not task.edited}
        unseen = (window for window in self.windows if window.key in pushed and window[:4] not in shown)
        self.changed = [window for window in unseen if pushed[window.key].turns != window.turns]
        self.texts = pushed | {window.key: window for window in self.windows}  # as all should now read
        self.stale = [t for t in tasks if t.edited or t.window.turns != self.texts[t.window.key].turns]
        current = _without(tasks, self.stale)
        self.leaving = [task for task in current if task.assignee in how.hand_over and not task.finished]
        self.staying = sorted(_without(current, self.leaving), key=lambda task: task.id)
        self.held: Plan = {}
        for task in tasks:
            self.held.setdefault(task.window.key, Holding()).shared |= task.shared
        for task in self.staying:
            if task.assignee and task.assignee not in (holders := self.held[task.window.key].holders):
                holders.append(task.assignee)

    def push(self, labeller: Prelabeller | None) -> Push:
        destination, server, how, held = self.destination, self.server, self.how, self.held
        if self.changed and not how.replace_changed:
            raise self._changed_text()
        if self.changed and not server:
            log.info("Tasks that show the old text and are not yet answered can be deleted in Label Studio.")
        moving = [task.window for task in self.leaving]
        wanted = in_dialogue_order({window.key: window for window in (*self.windows, *moving)}.values())
        waiting = [task for task in self.staying if not task.submissions]
        work = {key: len(cut.ends) for key, cut in self.cuts.items()}
        unfinished: Counter[str] = Counter()
        for task in waiting:
            unfinished[task.assignee or ""] += work.get(task.window.key, 1)
        together = self.by == DIALOGUE or not how.random_windows
        plan = assign(wanted, how.annotators, how.overlap, how.seed, together, held, unfinished, work)
        given: dict[str, list[Window]] = defaultdict(list)
        for window, (key, holding) in zip(wanted, plan.items(), strict=True):
            for person in holding.holders[len(held[key].holders) if key in held else 0 :]:
                given[person].append(window)

        # In shared tasks, suggestions would make two people agree with the model and not with each other.
        refreshed = [task for task in waiting if not task.shared] if server else []
        predictions = {}
        if labeller:
            alone = {
                window.key for share in given.values() for window in share if not plan[window.key].shared
            }
            alone |= {task.window.key for task in refreshed if labeller.version not in task.model_versions}
            found = labeller.predictions(self._all_windows(), {name for name, _ in alone}) if alone else {}
            predictions = {key: found[key] for key in alone if key in found}
        destination.update_forms()
        self._send(given, plan, predictions)

        covered = [task for task in self.leaving if not plan[task.window.key].missing]
        removed = [task for task in (*covered, *self.stale) if task.untouched]
        if server and labeller:
            _refresh_prelabels(server, refreshed, predictions, labeller.version)
        if server:
            # Last, so that a failure leaves a task with two people rather than with none.
            server.remove(removed)

        everything = held | plan
        totals = Counter(person for holding in everything.values() for person in holding.holders)
        totals.update(task.assignee or "" for task in _without(self.leaving, removed))
        return Push(
            campaign=destination.campaign.name,
            by=self.by,
            form=destination.form(self.by) if isinstance(destination, TaskFiles) else None,
            windows=sum(work.get(key, 1) for key in everything),
            dialogues=len({name for name, _ in everything}),
            shared=sum(holding.shared for holding in everything.values()),
            new=sum(map(len, given.values())),
            prelabelled=len(predictions),
            handed_over=sum(
                plan[key].holders != held[key].holders for key in {t.window.key for t in covered}
            ),
            not_handed_over=len(self.leaving) - len(covered),
            replaced=len(self.changed),
            doubles_removed=server.remove_doubles() if server else 0,
            annotators=[
                Share(person, len(given.get(person, ())), totals[person], destination.place(person, self.by))
                for person in dict.fromkeys((*how.annotators, *totals))
            ],
        )

    def _all_windows(self) -> list[Window]:
        parts = (self.cuts[key].windows(w) if key in self.cuts else [w] for key, w in self.texts.items())
        return [window for part in parts for window in part]

    def _send(self, given: Mapping[str, list[Window]], plan: Plan, predictions: Mapping[Key, Any]) -> None:
        shown = stand_ins((window.dialogue_id for share in given.values() for window in share), self.folder)

        def tasks_of(person: str) -> list[dict[str, Any]]:
            tasks = []
            for number, window in enumerate(given[person], 1):
                name, key = window.dialogue_id, window.key
                task = to_task(
                    window._replace(dialogue_id=shown[name]) if name in shown else window,
                    self.destination.campaign.name,
                    person,
                    plan[key].shared,
                    origin=self.origins[name],
                    cut=self.cuts.get(key),
                    progress=(number, len(given[person])),
                )
                tasks.append(task | {"predictions": [predictions[key]]} if key in predictions else task)
            return tasks

        # The next person's tasks are made while the server takes in the last one's.
        with ThreadPoolExecutor(1) as maker:
            for person, tasks in zip(track(given, "Pushing"), maker.map(tasks_of, given), strict=True):
                self.destination.add(person, tasks)

    def _changed_text(self) -> MiedsError:
        names = [w.dialogue_id if self.by == DIALOGUE else window_id(w) for w in self.changed]
        return MiedsError(
            f"The text of {len(names):,} {self.by}s has changed since they were pushed "
            f"({', '.join(names[:3])}{', ...' if len(names) > 3 else ''}). "
            "To have them labelled anew, pass --replace-changed. Other dialogues need other ids."
        )


def _refresh_prelabels(
    server: ServerProjects, waiting: Sequence[Task], predictions: Mapping[Key, dict[str, Any]], version: str
) -> None:
    """Give tasks that were pushed earlier this model's labels.

    Earlier predictions stay: finished annotations point to the ones that they were shown.
    """
    by_project = defaultdict(list)
    for task in waiting:
        by_project[task.project or 0].append(task)
    for project, tasks in by_project.items():
        lacking = [t for t in tasks if version not in t.model_versions and t.window.key in predictions]
        server.add_predictions(project, [{"task": t.id, **predictions[t.window.key]} for t in lacking])
        server.show_predictions(project, version)


def _without(tasks: Sequence[Task], unwanted: Collection[Task]) -> list[Task]:
    identities = set(map(id, unwanted))
    return [task for task in tasks if id(task) not in identities]
