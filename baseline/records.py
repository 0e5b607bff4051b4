"""A dialogue's record: its windows' predicted labels merged, each with the utterance behind it."""

from dataclasses import dataclass

from mieds.schemas.table import Table
from mieds.schemas.windows import Label, group_dialogues, rebuild_dialogue


@dataclass(frozen=True)
class Finding:
    category: str
    item: str
    status: str
    probability: float  # in the window that is surest of it
    utterance: int  # the evidence's position in the dialogue, from 0
    speaker: str
    text: str

    @property
    def label(self) -> Label:
        return Label(self.category, self.item, self.status)


@dataclass(frozen=True)
class Record:
    id: str
    findings: tuple[Finding, ...]


def dialogue_records(predictions: Table) -> list[Record]:
    """One record per dialogue of a predictions table, as `predict_table` returns it."""
    details = zip(predictions.column("probabilities"), predictions.column("evidence"), strict=True)
    details_of = {window.key: detail for window, detail in zip(predictions.windows, details, strict=True)}
    records = []
    for dialogue_id, windows in group_dialogues(predictions.windows).items():
        dialogue, newest = rebuild_dialogue(windows, predictions.step)
        surest: dict[Label, tuple[float, int]] = {}
        for window, last in zip(windows, newest, strict=True):
            for label, probability, slot in zip(window.labels or (), *details_of[window.key], strict=True):
                position = last - min(len(window.utterances) - 1 - slot, len(window.turns) - 1)
                surest[label] = max(surest.get(label, (-1, 0)), (round(probability, 4), position))
        labels = predictions.ontology.merge(window.labels or () for window in windows)
        findings = (Finding(*x, *surest[x], *dialogue.utterances[surest[x][1]]) for x in labels)
        records.append(Record(dialogue_id, tuple(findings)))
    return records
