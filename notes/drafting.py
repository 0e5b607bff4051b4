"""Drafting notes for a file of dialogues, as JSON Lines or as a page."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from mieds.baseline.model import MANIFEST as EXTRACTOR_MANIFEST
from mieds.baseline.prediction import open_inputs
from mieds.core.errors import MiedsError
from mieds.core.pages import is_page
from mieds.core.progress import track
from mieds.core.writing import check_own_lines, write_json_lines
from mieds.dataset.raw.segmenting import read_dialogues
from mieds.notes.drafts import DRAFT_NOTICE, Draft, Writer, in_chinese
from mieds.notes.page import write_notes_page
from mieds.notes.record import record_drafts
from mieds.notes.training import load_writer
from mieds.schemas.parquet import WINDOW_KINDS, is_table, stream_table
from mieds.schemas.windows import Dialogue

_DIALOGUES_AT_ONCE = 120


@dataclass(frozen=True)
class Drafting:
    model: str
    notes: int
    empty_notes: int
    statements: int
    statements_without_evidence: int


def stream_dialogues(source: Path) -> Iterator[Dialogue]:
    """The dialogues of a windows table, or of raw consultations, cleaned and masked as `segment` does."""
    if is_table(source):
        return chain.from_iterable(table.dialogues() for table in stream_table(source, *WINDOW_KINDS))
    return read_dialogues([source])


def draft_notes(
    model: str | Path, source: str | Path, ontology: str | Path | None = None
) -> tuple[str, Iterator[Draft]]:
    """The writer's name, and a draft for each dialogue in turn. Nothing is saved."""
    folder = Path(model)
    if (folder / EXTRACTOR_MANIFEST).is_file() or (
        str(model) in ("lexicon", "record") and not folder.exists()
    ):
        extractor, _, tables = open_inputs(folder if folder.exists() else "lexicon", source, ontology)
        return "record", record_drafts(extractor, tables)
    writer, manifest = load_writer(folder)
    if ontology:
        raise MiedsError(f"{folder}: a note writer uses no ontology. Leave out --ontology.")
    return manifest["model"], _drafts(writer, Path(source), manifest["chinese"])


def _drafts(writer: Writer, source: Path, chinese: bool) -> Iterator[Draft]:
    dialogues, understood = stream_dialogues(source), False
    while batch := list(islice(dialogues, _DIALOGUES_AT_ONCE)):
        if not (understood := understood or chinese in map(in_chinese, batch)):
            raise MiedsError(
                f"{source}: is {'not ' * chinese}in Chinese, unlike the notes that this writer learned from. "
                "Train one on notes in the same language."
            )
        yield from writer.write(batch)


def write_notes(
    model: str | Path,
    source: str | Path,
    output: str | Path = "notes.jsonl",
    *,
    ontology: str | Path | None = None,
) -> Drafting:
    """Draft a note for each dialogue of a windows table or of raw consultations.

    `model` is a note writer's folder; or, for a structured record, an extractor's folder or `lexicon`, which
    looks up the synonyms of `ontology`. An `output` that ends in .html gets a page, any other JSON Lines.
    """
    output = Path(output)
    as_page = is_page(output)
    if not as_page:
        check_own_lines(output, DRAFT_NOTICE.encode(), "drafts")
    name, drafts = draft_notes(model, source, ontology)
    counts = [0, 0, 0, 0]

    def counted(found: Iterable[Draft]) -> Iterator[Draft]:
        for draft in track(found, "Drafting"):
            statements = [statement for section in draft.sections.values() for statement in section]
            for at, count in enumerate(
                (1, not statements, len(statements), sum(not s.evidence for s in statements))
            ):
                counts[at] += count
            yield draft

    if as_page:
        write_notes_page(output, name, counted(drafts))
    else:
        write_json_lines(output, (_line(draft, name) for draft in counted(drafts)))
    return Drafting(name, *counts)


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
    }
