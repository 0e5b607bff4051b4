"""Where a project's folder stands: what it holds, what is out of date, and what to run next."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from mieds.annotate.labelstudio.campaign import (
    ANNOTATIONS_FILE,
    WINDOWS_FILE,
    campaign_name,
    pulled_campaign,
    remembered,
)
from mieds.annotate.labelstudio.client import URL_VARIABLE
from mieds.annotate.labelstudio.gathering import Exports, export_paths
from mieds.annotate.labelstudio.status import PairSoFar, Progress, Status, campaign_status
from mieds.annotate.server.accounts import LEAD, load_local_server
from mieds.annotate.server.serving import is_running
from mieds.baseline.extractor import WITHOUT_LABELS
from mieds.baseline.model import DIGESTS, MANIFEST
from mieds.core.errors import MiedsError
from mieds.core.reading import read_json
from mieds.dataset.repeats import seen_dialogues
from mieds.dataset.split_folder import outdated
from mieds.schemas.parquet import SPLITS, is_table, read_header, read_split

_LABELLED_FILE = "labelled.parquet"
_ONE_BATCH = 100  # dialogues; of more, a random sample is labelled first


@dataclass(frozen=True)
class Stage:
    name: str
    holds: str
    stale: str | None = None  # why it is out of date


@dataclass(frozen=True)
class Standing:
    stages: list[Stage]
    next: str  # a command
    why: str
    # The campaign's progress, where a server or export files tell it.
    campaign: str | None = None
    annotators: list[Progress] = field(default_factory=list)
    pairs: list[PairSoFar] = field(default_factory=list)


def project_status(exports: Exports = (), *, folder: str | Path = ".", **server: Any) -> Standing:
    """Look at a folder's files, under their default names, and at its campaign if that can be reached.

    `exports` and `server` are as for `campaign_status`.
    """
    project = _Project(Path(folder), export_paths(exports))
    named = bool(exports) or any(map(server.get, ("url", "token", "campaign")))
    # Until a folder has pushed or pulled, the campaign on the server is another project's.
    is_own = named or project.campaign is not None
    progress = Status(project.campaign, [], [])
    try:
        if is_own or not any(project.folder.glob("*.parquet")):
            progress = campaign_status(exports, folder=folder, **server)
    except MiedsError as error:
        # Only a source that the user named has to be there.
        if named or os.environ.get(URL_VARIABLE):
            raise
        project.unreachable = error.message
    if is_own:
        project.people, project.unpulled = progress.annotators, progress.unpulled
    stages = list(project.stages())
    command, why = project.next_step({stage.name for stage in stages if stage.stale})
    return Standing(stages, command, why, progress.campaign, progress.annotators, progress.pairs)


class _Contents(NamedTuple):
    """What a table holds. All is empty if it is not there."""

    windows: int = 0
    dialogues: frozenset[str] = frozenset()
    labelled: frozenset[str] = frozenset()  # the dialogues with a labelled window
    ties: int = 0


def _contents(path: Path) -> _Contents:
    if not is_table(path):
        return _Contents()
    read_header(path)  # refuses what is not ours
    with path.open("rb") as file:
        rows = pq.ParquetFile(file).read(["dialogue_id", "labels", "decision"])  # text is most of a table
    ids = rows["dialogue_id"]
    labelled = ids.filter(rows["labels"].is_valid())
    ties = rows["decision"].to_pylist().count("tie") if "decision" in rows.column_names else 0
    return _Contents(len(rows), frozenset(ids.to_pylist()), frozenset(labelled.to_pylist()), ties)


class _Project:
    people: Sequence[Progress] = ()
    unpulled = 0
    unreachable = ""  # why the server could not be asked

    def __init__(self, folder: Path, exports: Sequence[Path]) -> None:
        self.folder, self.exports = folder, exports
        self.campaign = campaign_name(folder) or pulled_campaign(folder / ANNOTATIONS_FILE)
        names = WINDOWS_FILE, "selected.parquet", ANNOTATIONS_FILE, _LABELLED_FILE
        self.windows, self.selected, self.annotations, self.labelled = (_contents(folder / n) for n in names)
        splits = [folder / "splits" / f"{name}.parquet" for name in SPLITS]
        self.splits = list(map(_contents, splits)) if all(map(Path.is_file, splits)) else []
        manifest = folder / "model" / MANIFEST
        self.model = read_json(manifest) if manifest.is_file() else None

    def is_newer(self, one: str, other: str) -> bool:
        paths = self.folder / one, self.folder / other
        return all(map(Path.exists, paths)) and paths[0].stat().st_mtime > paths[1].stat().st_mtime

    def stages(self) -> Iterator[Stage]:
        if self.windows.windows:
            size = f"{len(self.windows.dialogues):,} dialogues, {self.windows.windows:,} windows"
            ontology = read_header(self.folder / WINDOWS_FILE).ontology
            yield Stage(WINDOWS_FILE, f"{size}; ontology {ontology.name}")
        if self.people:
            done, left = sum(p.done for p in self.people), sum(p.left for p in self.people)
            yield Stage("Label Studio", f"{done:,} tasks done, {left:,} left")
        elif self.campaign:
            yield Stage("Label Studio", "progress is unknown without the server or export files")
        if self.annotations.windows or self.unpulled:
            stale = f"{self.unpulled:,} answers are not pulled" if self.unpulled else None
            yield Stage(ANNOTATIONS_FILE, f"answers for {len(self.annotations.labelled):,} dialogues", stale)
        if self.labelled.windows:
            ties = f"; {self.labelled.ties:,} windows are tied" if self.labelled.ties else ""
            stale = "older than the last pull" if self.is_newer(ANNOTATIONS_FILE, _LABELLED_FILE) else None
            yield Stage(_LABELLED_FILE, f"{len(self.labelled.labelled):,} dialogues{ties}", stale)
        if self.splits:
            sizes = " / ".join(f"{len(split.dialogues):,}" for split in self.splits)
            stale = "older than the labels" if outdated(self.folder / "splits") else None
            yield Stage("splits", f"{sizes} dialogues", stale)
        if self.model:
            score = self.model["training"].get("dev_f1")
            holds = self.model["model"] + (f"; dev F1 {100 * score['window']:.1f}" if score else "")
            yield Stage("model", holds, None if self.model["model"] in WITHOUT_LABELS else self.unlearned())

    def unlearned(self) -> str | None:
        if not self.splits or not self.is_newer("splits/train.parquet", f"model/{MANIFEST}"):
            return None
        train = read_split(self.folder / "splits", "train")
        learned = frozenset(read_json(self.folder / "model" / DIGESTS)["train"])
        new = len(set(train.dialogue_ids()) - seen_dialogues(train.windows, learned))
        return f"has not learned from {new:,} training dialogues" if new else "older than the splits"

    def next_step(self, stale: set[str]) -> tuple[str, str]:
        """The earliest step that has something to do, and why."""
        waiting = ", ".join(dict.fromkeys(p.annotator for p in self.people if p.left))
        tables = self.windows, self.annotations, self.labelled, *self.splits
        if not (any(table.windows for table in tables) or self.campaign or self.people):
            why = "Name your file or folder of raw consultations. `mieds demo` shows a whole project."
            return "mieds segment CONSULTATIONS", why
        if self.unpulled:
            return shlex.join(
                ["mieds", "pull-labelstudio", *map(str, self.exports)]
            ), "There are new answers."
        if self.annotations.labelled and (not self.labelled.windows or _LABELLED_FILE in stale):
            return "mieds adjudicate", "It settles the answers on one set of labels."
        unsplit = not self.splits or "splits" in stale
        if unsplit and self.labelled.ties and self.people and not waiting:
            return "mieds adjudicate --review NAME", "Tied windows have no labels until a reviewer decides."
        if unsplit and self.labelled.labelled:
            return "mieds build-splits", "Dialogues keep the splits that they have."
        if self.splits and (not self.model or "model" in stale):
            kind = self.model["model"] if self.model else "quick"
            return f"mieds train-baseline --model {kind}", "There are labels to learn from."
        if waiting:
            return "mieds status", f"Later: {waiting} still have work."
        return self.next_round()

    def next_round(self) -> tuple[str, str]:
        answered = self.annotations.dialogues | self.labelled.dialogues
        left, local = self.windows.dialogues - answered, load_local_server()
        if self.model and not left:
            source = WINDOWS_FILE if self.windows.windows else "splits"
            return (
                f"mieds predict model {source} --records findings.xlsx",
                "Everything is labelled and learned.",
            )
        names = ",".join(name for name in (local.accounts if local else ()) if name != LEAD)
        if not (os.environ.get(URL_VARIABLE) or (local and names and is_running(local))):
            why = "Leave it running, and go on in a second terminal."
            if self.campaign:
                why += " If people label task files, run `mieds pull-labelstudio EXPORT.json`."
            return "mieds serve-labelstudio" + ("" if names else " --annotators NAME,NAME"), why
        if self.campaign and self.unreachable:
            return "mieds pull-labelstudio", self.unreachable
        options = "" if self.campaign else " --by dialogue"
        if not (self.campaign and remembered(self.folder, self.campaign).get("annotators")):
            options += f" --annotators {shlex.quote(names or 'NAME,NAME')}"
        if self.selected.dialogues - answered:
            return (
                f"mieds export-labelstudio selected.parquet{options}",
                "A batch is chosen but not handed out.",
            )
        why = f"{len(left):,} dialogues are not labelled yet."
        if answered:
            return "mieds select", why
        return "mieds select --random" if len(
            left
        ) > _ONE_BATCH else f"mieds export-labelstudio{options}", why
