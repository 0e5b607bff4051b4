"""A model's labels, stored with the tasks so that they fill the form."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from mieds.annotate.labelstudio.assignment import Key
from mieds.annotate.labelstudio.destinations import ServerProjects
from mieds.annotate.labelstudio.tasks import Task, to_prediction
from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import Scorer, to_label_sets
from mieds.schemas.windows import Window, group_dialogues

_DIALOGUES_AT_ONCE = 500


class VersionedScorer(Scorer, Protocol):
    @property
    def version(self) -> str: ...


# A model, or a function that makes one for the campaign's ontology.
ModelSource = VersionedScorer | Callable[[Ontology], VersionedScorer]


def model_for(source: ModelSource, ontology: Ontology) -> VersionedScorer:
    """A model from before a change of ontology is still of use; one from another speciality is not."""
    model = source(ontology) if callable(source) else source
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
    dialogues = list(group_dialogues(w for w in context.values() if w.dialogue_id in ids).values())
    predictions = {}
    for start in track(range(0, len(dialogues), _DIALOGUES_AT_ONCE), "Pre-labelling"):
        batch = [window for dialogue in dialogues[start : start + _DIALOGUES_AT_ONCE] for window in dialogue]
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
