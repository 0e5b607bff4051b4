"""Simulated annotators, who answer task files with the sample's labels and a few mistakes."""

import random
from collections.abc import Sequence
from pathlib import Path

from mieds.annotate.labelstudio.results import to_result
from mieds.annotate.labelstudio.tasks import read_window
from mieds.core.reading import read_json
from mieds.core.writing import write_json
from mieds.demo.sample import labelled_sample
from mieds.schemas.ontology import Ontology
from mieds.schemas.windows import Label


def answer_tasks(tasks: Path, exports: Path, mistakes: float, seed: int) -> None:
    """Answer each task file in the folder `tasks`, and write what Label Studio would export."""
    sample = labelled_sample()
    truth = {window.key: window.labels or () for window in sample.windows}
    for path in sorted(tasks.glob("*.json")):
        chance = random.Random(f"{seed} {path.name}")
        answered = read_json(path)
        for number, task in enumerate(answered, 1):
            labels = _with_mistakes(truth[read_window(task["data"]).key], sample.ontology, mistakes, chance)
            annotation = {
                "id": number,
                "result": to_result(labels),
                "lead_time": round(chance.uniform(4, 20), 1),
            }
            task |= {"id": number, "annotations": [annotation | {"parent_prediction": None}]}
        write_json(exports / path.name, answered)


def _with_mistakes(
    labels: Sequence[Label], ontology: Ontology, rate: float, chance: random.Random
) -> list[Label]:
    """Half of the mistakes miss a label, and half give it a random status."""
    answer = []
    for label in labels:
        draw = chance.random()
        if draw >= rate:
            answer.append(label)
        elif draw >= rate / 2:
            answer.append(
                label._replace(status=chance.choice(list(ontology.category(label.category).statuses)))
            )
    return list(dict.fromkeys(answer))
