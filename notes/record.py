"""A structured note from an extractor's merged labels. It needs no notes to learn from."""

from collections.abc import Iterable, Iterator, Sequence

from mieds.baseline.model import Model
from mieds.baseline.prediction import predict_table
from mieds.baseline.records import Finding, dialogue_records
from mieds.notes.drafts import Draft, Span, Statement
from mieds.notes.text import is_chinese
from mieds.schemas.ontology import Category
from mieds.schemas.table import Table
from mieds.schemas.windows import Dialogue


def record_drafts(model: Model, tables: Iterable[Table]) -> Iterator[Draft]:
    """A section per category, and in it a line per finding, in the words that annotators see."""
    for table in tables:
        records = dialogue_records(predict_table(model, table))
        for dialogue, record in zip(table.dialogues(), records, strict=True):
            categories = model.ontology.categories
            yield Draft(dialogue, {c.name: _lines(c, record.findings, dialogue) for c in categories})


def _lines(category: Category, findings: Sequence[Finding], dialogue: Dialogue) -> list[Statement]:
    lines = []
    for status, meaning in category.statuses.items():
        for finding in findings:
            if (finding.category, finding.status) == (category.name, status):
                form = "{}：{}。" if is_chinese(finding.item + meaning) else "{}: {}."
                span = Span(finding.utterance, 0, len(dialogue.utterances[finding.utterance].text))
                lines.append(Statement(form.format(meaning or status, finding.item), (span,)))
    return lines
