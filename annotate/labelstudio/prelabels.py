"""Filling forms before anybody opens them, from a model or from another system's output."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from mieds.annotate.labelstudio import dialogue_form, forms
from mieds.annotate.labelstudio.campaign import DIALOGUE, Campaign
from mieds.annotate.labelstudio.tasks import Key
from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.core.reading import file_digest
from mieds.schemas.dialogue import Window, group_dialogues, rebuild_dialogue
from mieds.schemas.ontology import Ontology
from mieds.schemas.parquet import is_table, read_table
from mieds.schemas.scores import Scorer, to_label_sets, windows_at_once
from mieds.schemas.table import Kind, Table

LEXICON, NO_MODEL = "lexicon", "none"


class VersionedScorer(Scorer, Protocol):
    @property
    def version(self) -> str: ...


# A model, its folder or `lexicon`, or a function that makes one for the campaign's ontology.
ModelSource = VersionedScorer | str | Path | Callable[[Ontology], VersionedScorer]


def model_name(source: ModelSource, folder: Path) -> str | None:
    """What a campaign remembers a model by, if it has a name. A path inside `folder` moves with it."""
    if not isinstance(source, str | Path):
        return None
    if isinstance(source, str) and not Path(source).exists():
        return source
    path, home = Path(source).resolve(), folder.resolve()
    return f"./{path.relative_to(home)}" if path.is_relative_to(home) else str(path)


def named_model(name: str | None, folder: Path) -> str | Path | None:
    if name is None or not (name.startswith("./") or Path(name).is_absolute()):
        return name
    if not (folder / name).exists():
        raise MiedsError(
            f"{folder / name}: filled this campaign's forms, but is gone. "
            f"Pass --model with another, or {LEXICON}, or {NO_MODEL}."
        )
    return folder / name


def model_for(source: ModelSource, ontology: Ontology) -> VersionedScorer:
    """A model from before a change of ontology is still of use; one from another speciality is not."""
    given: Any = getattr(source, "trained", source)
    if isinstance(given, str | Path):
        # By name and only now, so that annotate/ does not depend on the extractors.
        given = import_module("mieds.baseline.model").load_model(given, ontology)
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


@dataclass(frozen=True)
class Prelabeller:
    campaign: Campaign
    model: VersionedScorer | None  # for the dialogues that `output` does not cover
    output: Path | None
    version: str

    def predictions(self, windows: Sequence[Window], tasks: set[Key]) -> dict[Key, dict[str, Any]]:
        """One for each of these tasks. `windows` holds all of the campaign's."""
        ontology, history = self.campaign.ontology, self.campaign.history()
        wanted, results = {name for name, _ in tasks}, {}
        windows = windows if self.output else [window for window in windows if window.dialogue_id in wanted]
        for group in self._labelled(Table.from_windows(Kind.WINDOWS, windows, ontology), wanted):
            if self.campaign.by == DIALOGUE:
                dialogue, _ = rebuild_dialogue(group)
                mentions = history.current_mentions(dialogue.mentions or ())
                results[dialogue.id, 0] = dialogue_form.to_result(dialogue, mentions, ontology)
            else:
                results |= {w.key: forms.to_result(history.offered(w.labels or ())) for w in group}
        return {
            key: {"model_version": self.version, "result": results[key]} for key in tasks & results.keys()
        }

    def _labelled(self, table: Table, wanted: set[str]) -> Iterator[Sequence[Window]]:
        """Each dialogue's windows, with their labels and, where they are needed, their mentions."""
        if self.output:
            from mieds.dataset.spans import read_system_output

            theirs = read_system_output(self.output, table)
            groups = group_dialogues(theirs.table.of_dialogues(wanted).windows)
            log.info(
                "%s covers %d of %d dialogues. Left out: %d labels not in the form, %d not in the text.",
                *(self.output, len(groups), len(wanted), theirs.invented.total(), theirs.unplaced),
            )
            yield from groups.values()
            wanted = wanted - groups.keys()
        if not self.model:
            return
        table = table.of_dialogues(wanted)
        for rows in track(table.parts(windows_at_once(self.model.ontology)), "Pre-labelling"):
            batch = table.take(rows).windows
            scores = self.model.score(batch)
            if self.campaign.by != DIALOGUE:
                labels = to_label_sets(scores.chosen, self.model.ontology)
                batch = [window._replace(labels=own) for window, own in zip(batch, labels, strict=True)]
            elif scores.mentions:
                batch = [w._replace(mentions=own) for w, own in zip(batch, scores.mentions(), strict=True)]
            else:
                raise MiedsError(
                    "This model labels whole windows, and marks nothing in the text. "
                    "Pass --model lexicon, or the folder of a quick model."
                )
            yield from group_dialogues(batch).values()


def prelabeller(source: ModelSource | None, campaign: Campaign) -> Prelabeller | None:
    """With no source, dialogues are marked by `lexicon` and windows are left blank."""
    output = Path(source) if isinstance(source, str | Path) and Path(source).is_file() else None
    if output and is_table(output) and (rows := read_table(output).rows)["mentions"].null_count == len(rows):
        raise MiedsError(f"{output}: holds no mentions. Give --model a table that does, or a model's folder.")
    if output or source is None:
        source = LEXICON if campaign.by == DIALOGUE else NO_MODEL
    model = None if source == NO_MODEL else model_for(source, campaign.ontology)
    if not model and not output:
        return None
    # A new version renews the waiting tasks' predictions, as a changed ontology must.
    parts = [model and model.version, output and file_digest(output)[:12], len(campaign.outgrown)]
    return Prelabeller(campaign, model, output, "+".join(str(part) for part in parts if part))
