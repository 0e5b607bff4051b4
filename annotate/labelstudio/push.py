"""Giving windows or dialogues to annotators, so that a repeated push ends in the same state."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from mieds.annotate.labelstudio.answers import pulled_tasks
from mieds.annotate.labelstudio.assign import Holding, assign
from mieds.annotate.labelstudio.campaign import (
    ANNOTATIONS_FILE,
    CAMPAIGN_FILE,
    DIALOGUE,
    UNITS,
    WINDOWS_FILE,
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
from mieds.annotate.labelstudio.client import DEFAULT_TIMEOUT
from mieds.annotate.labelstudio.destinations import (
    Destination,
    Place,
    campaign_of_files,
    open_destination,
    reach,
)
from mieds.annotate.labelstudio.matching import Matched, as_known, match_dialogues, stand_ins, with_own_ids
from mieds.annotate.labelstudio.prelabels import (
    ModelSource,
    Prelabeller,
    model_name,
    named_model,
    prelabeller,
)
from mieds.annotate.labelstudio.projects import find_campaign
from mieds.annotate.labelstudio.tasks import Key, Task, as_one, same_turns, to_task, window_id
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, log, track
from mieds.core.reading import read_text
from mieds.core.writing import locked, relative_path
from mieds.schemas.dialogue import Window, in_dialogue_order
from mieds.schemas.parquet import WINDOW_KINDS, Source, is_path, name_of, read_table
from mieds.schemas.table import Table

DEFAULT_OVERLAP = 0.1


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


@dataclass
class _Choices:
    """The options that a campaign remembers from one push to the next."""

    annotators: Sequence[str] = ()
    by: str = ""
    overlap: float = DEFAULT_OVERLAP
    seed: int = 0
    random_windows: bool = False
    model: str | None = None
    table: str | None = None  # its path from the folder
    again: str | None = None  # the unit by which dialogues went out a second time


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
    folder, givers = Path(folder), split_names(hand_over)
    named = None if annotators is None else split_names(annotators)
    if named == []:
        raise _nobody()
    if by not in (None, *UNITS):
        raise MiedsError(f"--by is {' or '.join(UNITS)}; {by} is neither.")
    if overlap is not None and not 0 <= overlap <= 1:
        raise MiedsError(f"--overlap is a share from 0 to 1, such as 0.1; {overlap} is not.")
    if givers and output:
        raise MiedsError("Files do not say what is finished, so --hand-over needs the server. Leave out -o.")
    table = None if windows is None else read_table(windows, *WINDOW_KINDS)
    if table is not None and not len(table):
        raise MiedsError(f"{name_of(windows)}: holds no windows. Check what `mieds segment` left out.")

    with locked(folder / CAMPAIGN_FILE), collector_paused(), reach(output, url, token, timeout) as place:
        chosen = _campaign(table, folder, place, campaign)
        options = {"by": by, "overlap": overlap, "seed": seed, "random_windows": random_windows}
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        choices = _Choices(**remembered(folder, chosen.name) | given)
        if windows is not None:
            choices.table = relative_path(Path(windows), folder) if is_path(windows) else None
        if model is None:
            model = named_model(choices.model, folder)
        else:
            choices.model = model_name(model, folder)
        destination, original = open_destination(place, chosen), _original(folder, chosen, output)
        if original and not campaign:
            destination = open_destination(place, _own_campaign(table, folder, original, destination))
        choices.by = choices.by or (destination.forms or [destination.campaign])[-1].by
        if choices.by == DIALOGUE and random_windows:
            raise MiedsError("--random-windows deals out single windows, so it needs --by window.")
        revised = replace(_revised(destination.campaign, table, ontology, guidelines), by=choices.by)
        destination.campaign, labeller = revised, prelabeller(model, revised)

        tasks = with_own_ids([task for task in destination.tasks if task.assignee], folder)
        tasks += pulled_tasks(folder / ANNOTATIONS_FILE, revised, tasks)
        givers = as_known(givers, tasks)
        takers = _takers(named and as_known(named, tasks), givers, choices, tasks)
        matched = match_dialogues(table.windows if table else [], tasks, replace_changed)
        matched = _for_this_unit(matched, tasks, choices)
        # First, so that a rerun after any failure finds the same campaign.
        save_campaign(revised, folder, asdict(choices), claim=bool(original))

        how = replace(choices, annotators=takers)
        result = _Round(destination, tasks, matched, how, givers, folder).push(labeller, replace_changed)
        for other in {task.by for task in tasks if task.assignee in givers} - {choices.by}:
            only_hand_over = replace(matched, dialogues={})
            further = _Round(destination, tasks, only_hand_over, replace(how, by=other), givers, folder)
            moved = further.push(prelabeller(model, replace(revised, by=other)))
            log.info("Also handed over, by %s: %d, with %d left.", other, moved.new, moved.not_handed_over)
        return result


def usual_table(folder: Path, campaign: str | None) -> Path:
    """The last push's. After a selected batch, a push that only changes the form must not send the pool."""
    return folder / (remembered(folder, campaign_name(folder, campaign) or "").get("table") or WINDOWS_FILE)


def _nobody() -> MiedsError:
    return MiedsError("Nobody is named to do the labelling. Pass --annotators a,b,c.")


def _campaign(table: Table | None, folder: Path, place: Place, name: str | None) -> Campaign:
    name = campaign_name(folder, name) or (campaign_of_files(place) if isinstance(place, Path) else None)
    if table is not None:
        return folder_campaign(folder, table, name)
    if (own := load_campaign(folder)) and own.name == name:
        return own
    if isinstance(place, Path):
        raise MiedsError("This folder has handed out no work. Name a table of windows.")
    return find_campaign(place, name, folder)[0]


def _original(folder: Path, campaign: Campaign, files: str | Path | None) -> Path | None:
    """The folder that this one is a copy of, if the push would reach that one's tasks."""
    inside = files and Path(files).resolve().is_relative_to(folder.resolve())
    copied_too = files and inside and campaign_of_files(Path(files))
    return original_of(folder) if campaign.name == campaign_name(folder) and not copied_too else None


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
    return replace(new_campaign(folder, table), by=theirs.campaign.by, rules=theirs.campaign.rules)


def _revised(
    campaign: Campaign, table: Table | None, ontology: str | Path | None, guidelines: str | Path | None
) -> Campaign:
    """Only `ontology` changes the form: a table may have been made in haste, or long ago."""
    revised = campaign.with_ontology(given_ontology(ontology)) if ontology else campaign
    if revised.ontology != campaign.ontology:
        before, after = set(campaign.ontology.labels), set(revised.ontology.labels)
        more, fewer = len(after - before), len(before - after)
        log.info("The form follows the new ontology: %d labels more, %d fewer.", more, fewer)
    elif table and table.ontology != revised.ontology and not revised.has_outgrown(table.ontology):
        log.info("The table's ontology is not the form's, which stays as it is. --ontology would change it.")
    return replace(revised, rules=read_text(Path(guidelines))) if guidelines else revised


def _takers(
    named: list[str] | None, givers: list[str], choices: _Choices, tasks: Sequence[Task]
) -> list[str]:
    """Who gets the work this time. `choices` gets the team for next time."""
    staying = [name for name in choices.annotators if name not in givers]
    if not (takers := named or staying):
        raise _nobody()
    if both := set(takers) & set(givers):
        raise MiedsError(f"{min(both)} cannot both hand over and take over. Leave them out of --annotators.")
    for name in set(givers) - {task.assignee for task in tasks}:
        log.warning("%s has nothing to hand over. `mieds status` shows who has.", name)
    choices.annotators = list(dict.fromkeys(staying + takers)) if givers else takers
    return takers


def _for_this_unit(matched: Matched, tasks: Sequence[Task], choices: _Choices) -> Matched:
    """Without the dialogues that are out by the other unit, unless a change of unit brought no others."""
    own = {task.window.dialogue_id for task in tasks if task.by == choices.by}
    if not (others := matched.known - own) or choices.again == choices.by:
        return matched
    if not own and others == matched.dialogues.keys():
        choices.again = choices.by
        log.warning("These dialogues go out a second time, now by %s. Their earlier tasks stay.", choices.by)
        return matched
    log.info("%d dialogues were handed out by the other unit, and stay there.", len(others))
    return replace(matched, dialogues={n: group for n, group in matched.dialogues.items() if n not in others})


class _Round:
    """One push of one unit. A whole dialogue counts as one window here, which its cut can take apart."""

    def __init__(
        self,
        destination: Destination,
        tasks: Sequence[Task],
        matched: Matched,
        how: _Choices,
        givers: Sequence[str],
        folder: Path,
    ) -> None:
        self.destination, self.how, self.folder, self.origins = destination, how, folder, matched.origins
        tasks = sorted((task for task in tasks if task.by == how.by), key=lambda t: (not t.edited, t.id))
        self.cuts = {task.window.key: task.cut for task in tasks if task.cut}
        if how.by == DIALOGUE:
            wholes = dict(map(as_one, matched.dialogues.values()))
            self.windows = list(wholes)
            self.cuts |= {window.key: cut for window, cut in wholes.items()}
        else:
            self.windows = [window for group in matched.dialogues.values() for window in group]

        pushed = {task.window.key: task.window for task in tasks}
        shown = {task.window[:4] for task in tasks if not task.edited}
        unseen = (window for window in self.windows if window.key in pushed and window[:4] not in shown)
        self.changed = [window for window in unseen if not same_turns(pushed[window.key], window)]
        self.texts = pushed | {window.key: window for window in self.windows}  # as all should now read

        self.stale: list[Task] = []  # they show other text
        self.leaving: list[Task] = []  # to be handed over
        self.waiting: list[Task] = []  # they stay, and are not answered yet
        self.held: dict[Key, Holding] = {}
        for task in sorted(tasks, key=lambda task: task.id):
            holding = self.held.setdefault(task.window.key, Holding())
            holding.shared |= task.shared
            if task.edited or not same_turns(task.window, self.texts[task.window.key]):
                self.stale.append(task)
            elif task.assignee in givers and not task.finished:
                self.leaving.append(task)
            else:
                if task.assignee not in holding.holders:
                    holding.holders.append(task.assignee)
                if not task.submissions:
                    self.waiting.append(task)

    def push(self, labeller: Prelabeller | None, replace_changed: bool = False) -> Push:
        destination, how, held = self.destination, self.how, self.held
        self._check_changed_text(replace_changed)
        work = {key: len(cut.ends) for key, cut in self.cuts.items()}
        plan, given = self._assign(work)

        # In shared tasks, suggestions would make two people agree with the model and not with each other.
        refreshed = [task for task in self.waiting if not task.shared] if destination.can_change else []
        predictions = {}
        if labeller:
            alone = {key for keys in given.values() for key in keys if not plan[key].shared}
            alone |= {task.window.key for task in refreshed if labeller.version not in task.model_versions}
            predictions = labeller.predictions(self._all_windows(), alone) if alone else {}
        destination.update_forms()
        self._send(given, plan, predictions)
        if labeller:
            destination.refresh(refreshed, predictions, labeller.version)
        # Last, so that a failure leaves a task with two people rather than with none.
        covered = [task for task in self.leaving if not plan[task.window.key].missing]
        destination.remove([task for task in (*covered, *self.stale) if task.untouched])

        everything = held | plan
        totals = Counter(person for holding in everything.values() for person in holding.holders)
        totals.update(t.assignee for t in self.leaving if plan[t.window.key].missing or not t.untouched)
        return Push(
            campaign=destination.campaign.name,
            by=how.by,
            form=destination.form_file(how.by),
            windows=sum(work.get(key, 1) for key in everything),
            dialogues=len({name for name, _ in everything}),
            shared=sum(holding.shared for holding in everything.values()),
            new=sum(map(len, given.values())),
            prelabelled=len(predictions),
            handed_over=sum(plan[key] != held[key] for key in {task.window.key for task in covered}),
            not_handed_over=len(self.leaving) - len(covered),
            replaced=len(self.changed),
            doubles_removed=destination.remove_doubles(),
            annotators=[
                Share(person, len(given.get(person, ())), totals[person], destination.address(person, how.by))
                for person in dict.fromkeys((*how.annotators, *totals))
            ],
        )

    def _check_changed_text(self, replace_changed: bool) -> None:
        if self.changed and not replace_changed:
            names = [w.dialogue_id if self.how.by == DIALOGUE else window_id(w) for w in self.changed]
            raise MiedsError(
                f"The text of {len(names):,} {self.how.by}s has changed since they were pushed "
                f"({', '.join(names[:3])}{', ...' if len(names) > 3 else ''}). "
                "To have them labelled anew, pass --replace-changed. Other dialogues need other ids."
            )
        if self.changed and not self.destination.can_change:
            log.info("Tasks that show the old text and are not yet answered can be deleted in Label Studio.")

    def _assign(self, work: Mapping[Key, int]) -> tuple[dict[Key, Holding], dict[str, list[Key]]]:
        """Who is to have each window, and which ones each person lacks so far."""
        how, held = self.how, self.held
        moving = [task.window for task in self.leaving]
        wanted = in_dialogue_order({window.key: window for window in (*self.windows, *moving)}.values())
        unfinished: Counter[str] = Counter()
        for task in self.waiting:
            unfinished[task.assignee] += work.get(task.window.key, 1)
        together = how.by == DIALOGUE or not how.random_windows
        plan = assign(wanted, how.annotators, how.overlap, how.seed, together, held, unfinished, work)
        given = defaultdict(list)
        for key, holding in plan.items():
            for person in holding.holders[len(held[key].holders) if key in held else 0 :]:
                given[person].append(key)
        return plan, given

    def _all_windows(self) -> list[Window]:
        parts = (self.cuts[key].windows(w) if key in self.cuts else [w] for key, w in self.texts.items())
        return [window for part in parts for window in part]

    def _send(
        self, given: Mapping[str, list[Key]], plan: Mapping[Key, Holding], predictions: Mapping[Key, Any]
    ) -> None:
        shown = stand_ins((name for keys in given.values() for name, _ in keys), self.folder)
        for person, keys in track(given.items(), "Pushing"):
            tasks = []
            for number, key in enumerate(keys, 1):
                name, window = key[0], self.texts[key]
                task = to_task(
                    window._replace(dialogue_id=shown[name]) if name in shown else window,
                    self.destination.campaign.name,
                    person,
                    plan[key].shared,
                    origin=self.origins[name],
                    cut=self.cuts.get(key),
                    progress=(number, len(keys)),
                )
                tasks.append(task | {"predictions": [predictions[key]]} if key in predictions else task)
            self.destination.add(person, tasks)
