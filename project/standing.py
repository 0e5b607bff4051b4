"""Where a project's folder stands: what it holds, what is out of date, and what to run next."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mieds.annotate.labelstudio.campaign import load_campaign, remembered
from mieds.annotate.labelstudio.client import URL_VARIABLE, load_local_server
from mieds.annotate.labelstudio.status import PairSoFar, Progress, Status, campaign_status
from mieds.annotate.server.serving import LEAD, answers
from mieds.baseline.extractor import WITHOUT_LABELS
from mieds.baseline.model import DIGESTS, MANIFEST
from mieds.core.errors import MiedsError
from mieds.core.reading import read_json
from mieds.dataset.repeats import seen_dialogues
from mieds.dataset.split_folder import outdated
from mieds.schemas.parquet import SPLITS, is_table, read_header, read_split, stream_table
from mieds.schemas.table import Table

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


def project_status(
    exports: Sequence[str | Path] | str | Path = (), *, folder: str | Path = ".", **server: Any
) -> Standing:
    """Look at a folder's files, under their default names, and at its campaign if that can be reached.

    `exports` and `server` are as for `campaign_status`.
    """
    project = _Project(Path(folder))
    named = bool(exports) or any(map(server.get, ("url", "token", "campaign")))
    progress = Status(project.campaign.name if project.campaign else None, [], [])
    # Until a folder has pushed, the campaign on the server is another project's.
    is_own = named or project.campaign is not None
    try:
        if is_own or not project.windows:
            progress = campaign_status(exports, folder=folder, **server)
    except MiedsError as error:
        # Only a source that the user named has to be there.
        if named or os.environ.get(URL_VARIABLE):
            raise
        project.unreachable = error.message
    project.people = progress.annotators if is_own else []
    stages = [stage for stage in project.stages() if stage]
    command, why = project.next_step({stage.name for stage in stages if stage.stale})
    return Standing(stages, command, why, progress.campaign, progress.annotators, progress.pairs)


def _dialogues(table: Table | None) -> set[str]:
    return set(table.rows["dialogue_id"].unique().to_pylist()) if table else set()


def _without_text(path: Path) -> Table:
    header = read_header(path)
    parts = [part.rows for part in map(_bare, stream_table(path, rows=8192))]
    return replace(header, rows=pa.concat_tables(parts)) if parts else _bare(header)


def _bare(table: Table) -> Table:
    return replace(table, rows=table.rows.drop_columns(["speakers", "utterances", "mentions"]))


class _Project:
    people: Sequence[Progress] = ()
    unreachable = ""

    def __init__(self, folder: Path) -> None:
        self.folder, self.campaign = folder, load_campaign(folder)
        paths = (folder / f"{name}.parquet" for name in ("windows", "selected", "annotations", "labelled"))
        self.windows, self.selected, self.annotations, self.labelled = (
            _without_text(path) if is_table(path) else None for path in paths
        )
        has_splits = all((folder / "splits" / f"{name}.parquet").is_file() for name in SPLITS)
        self.splits = {
            name: _without_text(folder / "splits" / f"{name}.parquet") for name in SPLITS * has_splits
        }
        self.has_model = (folder / "model" / MANIFEST).is_file()

    def is_newer(self, one: str, other: str) -> bool:
        paths = self.folder / one, self.folder / other
        return all(map(Path.exists, paths)) and paths[0].stat().st_mtime > paths[1].stat().st_mtime

    @property
    def unpulled(self) -> int:
        answer = ["task_id", "annotator", "review", "dialogue_id"]
        pulled = len(self.annotations.rows.group_by(answer).aggregate([])) if self.annotations else 0
        return max(sum(p.done + p.skipped + p.invalid for p in self.people) - pulled, 0)

    @property
    def ties(self) -> int:
        return pc.sum(pc.equal(self.labelled.rows["decision"], "tie")).as_py() or 0 if self.labelled else 0

    def stages(self) -> list[Stage | None]:
        windows, annotations, labelled = self.windows, self.annotations, self.labelled
        stages: list[Stage | None] = []
        if windows:
            size = f"{len(_dialogues(windows)):,} dialogues, {len(windows):,} windows"
            stages.append(Stage("windows.parquet", f"{size}; ontology {windows.ontology.name}"))
        if self.people:
            done, left = (sum(getattr(p, count) for p in self.people) for count in ("done", "left"))
            stages.append(Stage("Label Studio", f"{done:,} tasks done, {left:,} left"))
        elif self.campaign:
            stages.append(Stage("Label Studio", "progress is unknown without the server or export files"))
        if annotations or self.unpulled:
            holds = (
                f"answers for {len(_dialogues(annotations.labelled() if annotations else None)):,} dialogues"
            )
            stages.append(
                Stage(
                    "annotations.parquet",
                    holds,
                    f"{self.unpulled:,} answers are not pulled" if self.unpulled else None,
                )
            )
        if labelled:
            holds = (
                f"{len(_dialogues(labelled.labelled())):,} dialogues"
                + f"; {self.ties:,} windows are tied" * bool(self.ties)
            )
            behind = self.is_newer("annotations.parquet", "labelled.parquet")
            stages.append(Stage("labelled.parquet", holds, "older than the last pull" if behind else None))
        if self.splits:
            sizes = " / ".join(f"{len(_dialogues(split)):,}" for split in self.splits.values())
            behind = outdated(self.folder / "splits") is not None
            stages.append(Stage("splits", f"{sizes} dialogues", "older than the labels" if behind else None))
        return [*stages, self.model() if self.has_model else None]

    def model(self) -> Stage:
        manifest = read_json(self.folder / "model" / MANIFEST)
        training, stale = manifest["training"], None
        learns = self.splits and manifest["model"] not in WITHOUT_LABELS
        if learns and self.is_newer("splits/train.parquet", f"model/{MANIFEST}"):
            train = read_split(self.folder / "splits", "train")
            learned = frozenset(read_json(self.folder / "model" / DIGESTS)["train"])
            new = len(_dialogues(train) - seen_dialogues(train.windows, learned))
            stale = f"has not learned from {new:,} training dialogues" if new else "older than the splits"
        score = f"; dev F1 {100 * training['dev_f1']['window']:.1f}" if training.get("dev_f1") else ""
        return Stage("model", f"{manifest['model']}{score}", stale)

    def next_step(self, stale: set[str]) -> tuple[str, str]:
        """The earliest step that has something to do."""
        waiting = [p for p in self.people if p.left]
        if not (
            self.windows or self.annotations or self.labelled or self.splits or self.campaign or self.people
        ):
            return (
                "mieds segment CONSULTATIONS",
                "Name your file or folder of raw consultations. `mieds demo` shows a whole project.",
            )
        if "annotations.parquet" in stale:
            return "mieds pull-labelstudio", "There are new answers."
        if (
            self.annotations
            and len(self.annotations.labelled())
            and (not self.labelled or "labelled.parquet" in stale)
        ):
            return "mieds adjudicate", "It settles the answers on one set of labels."
        if self.ties and self.people and not waiting:
            return "mieds adjudicate --review NAME", "Tied windows have no labels until a reviewer decides."
        if self.labelled and len(self.labelled.labelled()) and (not self.splits or "splits" in stale):
            return "mieds build-splits", "Dialogues keep the splits that they have."
        if self.splits and (not self.has_model or "model" in stale):
            kind = read_json(self.folder / "model" / MANIFEST)["model"] if self.has_model else "quick"
            return f"mieds train-baseline --model {kind}", "There are labels to learn from."
        if waiting:
            return (
                "mieds status",
                f"Later: {', '.join(dict.fromkeys(p.annotator for p in waiting))} still have work.",
            )
        return self.next_round()

    def next_round(self) -> tuple[str, str]:
        answered = _dialogues(self.annotations) | _dialogues(self.labelled)
        left, local = _dialogues(self.windows) - answered, load_local_server()
        if self.has_model and not left:
            source = "windows.parquet" if self.windows else "splits"
            return (
                f"mieds predict model {source} --records findings.xlsx",
                "Everything is labelled and learned.",
            )
        names = ",".join(name for name in (local.accounts if local else ()) if name != LEAD)
        if not (os.environ.get(URL_VARIABLE) or (local and names and answers(local))):
            by_hand = " If people label task files, run `mieds pull-labelstudio EXPORT.json`." * bool(
                self.campaign
            )
            command = "mieds serve-labelstudio" + " --annotators NAME,NAME" * (not names)
            return command, f"Leave it running, and go on in a second terminal.{by_hand}"
        if self.campaign and self.unreachable and not self.people:
            return "mieds pull-labelstudio", self.unreachable
        earlier = remembered(self.folder, self.campaign.name) if self.campaign else {}
        people = f" --annotators {shlex.quote(names or 'NAME,NAME')}"
        who = " --by dialogue" * (not self.campaign) + people * (not earlier.get("annotators"))
        if _dialogues(self.selected) - answered:
            return f"mieds export-labelstudio selected.parquet{who}", "A batch is chosen but not handed out."
        if answered or len(left) > _ONE_BATCH:
            return "mieds select" + " --random" * (
                not answered
            ), f"{len(left):,} dialogues are not labelled yet."
        return f"mieds export-labelstudio{who}", f"{len(left):,} dialogues are not labelled yet."
