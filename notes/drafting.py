"""Drafting notes for dialogues, with a trained writer or from an extractor's findings, as lines or a page."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from mieds.baseline.model import MANIFEST as EXTRACTOR_MANIFEST
from mieds.baseline.model import Model, ModelSource, predict_table
from mieds.baseline.prediction import Input, open_inputs
from mieds.core.errors import MiedsError
from mieds.core.pages import check_page, is_page
from mieds.core.progress import track
from mieds.core.writing import check_own_lines, check_suffix, to_frame, write_json_lines
from mieds.dataset.identity import identities
from mieds.dataset.segmenting import stream_dialogues
from mieds.notes.drafts import DRAFT_NOTICE, TRAIN, Draft, Example, Span, Statement, in_chinese
from mieds.notes.page import TEMPLATE, write_notes_page
from mieds.notes.training import NoteModel, NoteTraining, open_writer
from mieds.schemas.dialogue import Dialogue, Finding
from mieds.schemas.ontology import Category
from mieds.schemas.parquet import Usual, destination, name_of
from mieds.schemas.table import Table
from mieds.text.clauses import clauses, is_chinese


def record_drafts(model: Model, tables: Iterable[Table]) -> Iterator[Draft]:
    """A section per category, and in it a line per finding, in the words that annotators see."""
    for table in tables:
        predicted, dialogues = predict_table(model, table), table.dialogues()
        seen = set(predicted.rows["dialogue_id"].filter(predicted.rows["trained_on"]).to_pylist())
        found = predicted.findings()
        for dialogue, digest in zip(dialogues, identities(dialogues), strict=True):
            sections = {c.name: _lines(c, found[dialogue.id], dialogue) for c in model.ontology.categories}
            yield Draft(dialogue, sections, TRAIN if dialogue.id in seen else "", digest)


def _lines(category: Category, findings: Sequence[Finding], dialogue: Dialogue) -> list[Statement]:
    lines = []
    for status, meaning in category.statuses.items():
        for finding in findings:
            if (finding.category, finding.status) == (category.name, status):
                form = "{}：{}。" if is_chinese(finding.item + meaning) else "{}: {}."
                text = form.format(meaning or status, finding.item)
                lines.append(Statement(text, *_evidence(finding, dialogue)))
    return lines


def _evidence(finding: Finding, dialogue: Dialogue) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    """The finding's utterance, with the answer to it; and in them, the mention and the answer's words."""
    whole = [Span(finding.utterance, 0, len(finding.text))]
    words = [Span(finding.utterance, finding.start or 0, finding.end or len(finding.text))]
    if finding.answer is not None:
        answer = dialogue.utterances[finding.answer].text
        parts = [Span(finding.answer, start, end) for start, end, _ in clauses(answer)]
        echoes = [part for part in parts if words[0].quote(dialogue) in part.quote(dialogue)]
        whole.append(Span(finding.answer, 0, len(answer)))
        words += (echoes or parts or whole[1:])[:1]
    return tuple(whole), tuple(words)


_DIALOGUES_AT_ONCE = 4000


@dataclass(frozen=True)
class Drafting:
    model: str
    notes: int
    empty_notes: int
    statements: int
    statements_without_evidence: int
    _drafts: Sequence[Draft] = field(default=(), repr=False, compare=False)

    @property
    def drafts(self) -> Sequence[Draft]:
        """Empty if they were written to a file, which may hold more than fit in memory."""
        return self._drafts

    def to_pandas(self) -> Any:
        """A row per draft, and a column per section."""
        return to_frame({"id": draft.dialogue.id, **draft.note} for draft in self._drafts)


def _dialogues(source: Any, folder: Path | None) -> Iterator[Dialogue]:
    if isinstance(source, list | tuple) and source and isinstance(source[0], Dialogue | Example):
        return (each.dialogue if isinstance(each, Example) else each for each in source)
    return stream_dialogues(source, folder)


def _drafts_of(
    model: ModelSource | NoteModel | NoteTraining,
    source: Input,
    ontology: str | Path | None,
    folder: Path | None,
) -> tuple[str, Iterator[Draft]]:
    """The writer's name, and a draft for each dialogue in turn. `folder` remembers how raw files are read."""
    if isinstance(model, str | Path):
        if str(model) in ("lexicon", "record") and not Path(model).exists():
            model = "lexicon"
        elif not (Path(model) / EXTRACTOR_MANIFEST).is_file():
            model = open_writer(model)
    if not isinstance(model, NoteModel | NoteTraining):
        extractor, _, tables = open_inputs(model, source, ontology)
        return "record", record_drafts(extractor, tables)
    trained = open_writer(model)
    if ontology:
        raise MiedsError(f"{trained.name}: a note writer uses no ontology. Leave out --ontology.")
    return trained.name, trained_drafts(trained, _dialogues(source, folder), name_of(source))


def trained_drafts(model: NoteModel, dialogues: Iterator[Dialogue], place: str) -> Iterator[Draft]:
    understood = False
    while batch := list(islice(dialogues, _DIALOGUES_AT_ONCE)):
        if not (understood := understood or model.chinese in map(in_chinese, batch)):
            raise MiedsError(
                f"{place}: is {'not ' * model.chinese}in Chinese, unlike the notes that this writer "
                "learned from. Train one on notes in the same language."
            )
        for draft, digest in zip(model.writer.write(batch), identities(batch), strict=True):
            yield replace(draft, seen=model.seen.get(digest, ""), digest=digest)


def write_notes(
    model: ModelSource | NoteModel | NoteTraining,
    source: Input,
    output: str | Path | None = Usual("notes.jsonl"),
    *,
    ontology: str | Path | None = None,
) -> Drafting:
    """Draft a note for each dialogue of a windows table or of raw consultations.

    `model` is a note writer's folder; or, for a structured record, an extractor's folder or `lexicon`, which
    looks up the synonyms of `ontology`. An `output` that ends in .html gets a page, any other JSON Lines.
    """
    output = destination(output, source)
    if output and is_page(output):
        check_page(output, TEMPLATE)
    elif output:
        check_suffix(output, "notes are JSON Lines or a page", ".jsonl", ".json", ".html", ".htm")
        check_own_lines(output, DRAFT_NOTICE.encode(), "drafts")
    name, drafts = _drafts_of(model, source, ontology, output.parent if output else None)
    tally, kept = Counter[str](), list[Draft]()
    drafts = _tallied(drafts, tally)
    if output is None:
        kept = list(drafts)
    elif is_page(output):
        write_notes_page(output, name, drafts)
    else:
        write_json_lines(output, (_line(draft, name) for draft in drafts))
    return Drafting(
        name, tally["notes"], tally["empty"], tally["statements"], tally["without evidence"], kept
    )


def _tallied(drafts: Iterable[Draft], tally: Counter[str]) -> Iterator[Draft]:
    for draft in track(drafts, "Drafting"):
        statements = [statement for section in draft.sections.values() for statement in section]
        tally["notes"] += 1
        tally["empty"] += not statements
        tally["statements"] += len(statements)
        tally["without evidence"] += sum(not statement.evidence for statement in statements)
        yield draft


def _line(draft: Draft, writer: str) -> dict[str, object]:
    evidence = {
        name: [
            {
                "statement": statement.text,
                "utterances": sorted({span.utterance for span in statement.evidence}),
                "quotes": [span.quote(draft.dialogue) for span in statement.evidence],
            }
            for statement in section
        ]
        for name, section in draft.sections.items()
        if section
    }
    return {
        "id": draft.dialogue.id,
        "note": draft.note,
        "draft": DRAFT_NOTICE,
        "writer": writer,
        "evidence": evidence,
        "digest": draft.digest,
        "seen": draft.seen,
    }
