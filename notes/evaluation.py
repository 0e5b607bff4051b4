"""Scoring notes against people's notes, and against their dialogues."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mieds import __version__
from mieds.baseline.evaluation.evaluate import Seen, dialogues_to_leave_out
from mieds.core.bootstrap import RESAMPLES, interval, resampled_sums
from mieds.core.errors import MiedsError
from mieds.core.progress import collector_paused, log
from mieds.core.writing import to_frame
from mieds.dataset.identity import identities
from mieds.notes.corpus import Written, read_examples, read_written
from mieds.notes.drafting import Drafting, trained_drafts
from mieds.notes.drafts import DEV, TRAIN, Draft, Example, Note, in_parts, section_names
from mieds.notes.rouge import MEASURES, joined, rouge
from mieds.notes.support import FAULTS, Claim, SupportCheck
from mieds.notes.training import NoteModel, NoteTraining, open_writer
from mieds.schemas.dialogue import Dialogue
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.parquet import is_path

# A file of notes or a writer's folder; a writer; drafts; or notes by id, also as a DataFrame with `id`.
Notes: TypeAlias = str | Path | NoteTraining | NoteModel | Drafting | Sequence[Draft] | Mapping[str, Note]


@dataclass(frozen=True)
class Estimate:
    f1: float
    ci: tuple[float, float] | None


@dataclass(frozen=True)
class Rouge:
    dialogues: int
    rouge1: Estimate
    rouge2: Estimate
    rougeL: Estimate


@dataclass(frozen=True)
class Unsupported:
    """Of the notes' clinical terms and numbers, those that their dialogues do not support."""

    checked: int
    count: int
    share: float | None
    ci: tuple[float, float] | None
    share_not_verbatim: float | None  # counting synonyms and other ways to write a number as unsupported
    commonest: list[tuple[str, int]]
    by_fault: dict[str, int]  # absent from the dialogue, or there with another negation, person or route


@dataclass(frozen=True)
class NoteEvaluation:
    whole: Rouge
    sections: dict[str, Rouge]  # each on the dialogues where the note or a reference has text in it
    unsupported: Unsupported
    missing_notes: int  # dialogues with no note, which are scored as empty
    unmatched_notes: int  # notes with no reference, which are left out
    signature: str
    training_dialogues_left_out: int = 0
    training_dialogues_scored: int = 0
    dev_dialogues_scored: int = 0

    def caveats(self) -> list[str]:
        counts = {
            "dialogues have no note, and were scored as empty": self.missing_notes,
            "notes have no reference and were left out": self.unmatched_notes,
            "dialogues repeat training dialogues and were left out": self.training_dialogues_left_out,
            "dialogues were trained on, so this is no test": self.training_dialogues_scored,
            "dialogues are from the writer's dev set, which flatters it": self.dev_dialogues_scored,
        }
        return [f"{count:,} {caveat}." for caveat, count in counts.items() if count]

    def to_pandas(self) -> Any:
        """A row for the whole note, and one per section."""
        return to_frame({"section": name, **vars(s)} for name, s in {"": self.whole, **self.sections}.items())


def evaluate_notes(
    notes: Notes,
    references: str | Path | Sequence[Example],
    *,
    ontology: str | Path | Ontology | None = None,
    seen: Seen = "refuse",
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> NoteEvaluation:
    """Score notes, or a writer, against dialogues with reference notes. They are matched by their text.

    `ontology` adds its items and synonyms to the terms that are checked for support. A few training dialogues
    are left out and counted. More are refused, unless `seen` is "skip" or "include".
    """
    examples = read_examples(references) if isinstance(references, str | Path) else list(references)
    place = str(references) if is_path(references) else "The references"
    written = _written(notes, examples, place)
    matched = _matched(written, examples, str(notes) if is_path(notes) else "The notes", place)
    trained_on = {str(at) for at, note in matched.items() if note.seen == TRAIN}
    left_out = dialogues_to_leave_out(trained_on, len(examples), seen, place)
    # Ids need not be unique in memory, so each example goes by its place.
    kept = [
        replace(example, dialogue=replace(example.dialogue, id=str(at)))
        for at, example in enumerate(examples)
        if str(at) not in left_out
    ]
    by_place = {str(at): found.note for at, found in matched.items()}
    result = score_notes(by_place, kept, load_ontology(ontology) if ontology else None, resamples, seed)
    return replace(
        result,
        unmatched_notes=len(written) - len(set(map(id, matched.values()))),
        signature=result.signature + "|seen:included" * bool(trained_on - left_out),
        training_dialogues_left_out=len(left_out),
        training_dialogues_scored=len(trained_on - left_out),
        dev_dialogues_scored=sum(note.seen == DEV for note in matched.values()),
    )


def _written(notes: Any, examples: Sequence[Example], place: str) -> list[Written]:
    if is_path(notes) and not Path(notes).is_dir():
        return read_written(notes)
    if is_path(notes) or isinstance(notes, NoteTraining | NoteModel):
        model = open_writer(notes)
        if not model.seen:
            log.info(
                "This writer is from mieds 0.1, and cannot tell whether it learned from these dialogues."
            )
        if not any(example.dialogue.utterances for example in examples):
            raise MiedsError(f"{place}: holds no dialogues to draft notes for. Add them, or give the notes.")
        notes = list(trained_drafts(model, (example.dialogue for example in examples), place))
    if hasattr(notes, "columns") and "id" in notes.columns:
        notes = {str(row.pop("id")): row for row in notes.fillna("").to_dict("records")}
    if isinstance(notes, Mapping):
        return [Written(str(name), note) for name, note in notes.items()]
    drafts = notes.drafts if isinstance(notes, Drafting) else notes
    if not (isinstance(drafts, Sequence) and drafts and all(isinstance(draft, Draft) for draft in drafts)):
        raise MiedsError("There are no drafts to score. Give a writer, drafts, or the file that holds them.")
    texts = identities([draft.dialogue for draft in drafts])
    return [Written(d.dialogue.id, d.note, text, d.seen) for d, text in zip(drafts, texts, strict=True)]


def _matched(
    written: Sequence[Written], examples: Sequence[Example], source: str, place: str
) -> dict[int, Written]:
    """Each example's note, by the example's place. An id counts only where either side lacks the text."""
    by_id, by_text = {note.id: note for note in written}, {note.digest: note for note in reversed(written)}
    texts = identities([example.dialogue for example in examples])
    known, matched = set(texts), {}
    for at, (example, text) in enumerate(zip(examples, texts, strict=True)):
        dialogue, namesake = example.dialogue, by_id.get(example.dialogue.id)
        if namesake and (namesake.digest == text or not dialogue.utterances):
            matched[at] = namesake
        elif dialogue.utterances and text in by_text:
            matched[at] = by_text[text]
        elif namesake and namesake.digest not in known:
            said = "\n".join(utterance.text for utterance in dialogue.utterances)
            if namesake.digest or 2 * sum(quote not in said for quote in namesake.quotes) > len(
                namesake.quotes
            ):
                raise MiedsError(
                    f"{source}: the note for {namesake.id} was drafted from other text than "
                    f"it has in {place}. Run `mieds write-notes` on the references."
                )
            matched[at] = namesake
    if not matched:
        raise MiedsError(
            f"{source}: none of its ids or dialogues is in {place}. Run `mieds write-notes` on that."
        )
    return matched


def _claims(written: Sequence[tuple[str, Dialogue]], ontology: Ontology | None) -> list[list[Claim]]:
    check = SupportCheck(ontology)
    with collector_paused():
        return [
            list(check.claims(text, dialogue)) if dialogue.utterances else [] for text, dialogue in written
        ]


def score_notes(
    notes: Mapping[str, Note],
    examples: Sequence[Example],
    ontology: Ontology | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> NoteEvaluation:
    """Score notes, given by dialogue id. Intervals come from resampling dialogues."""
    order, dialogues = section_names(examples), [example.dialogue for example in examples]
    written = [(joined(notes.get(dialogue.id, {}), order, "\n"), dialogue) for dialogue in dialogues]
    checks = chain.from_iterable(in_parts(_claims, written, dialogues, "Checking", ontology))
    whole, counts, unsupported = [], [], Counter[str]()
    faults = Counter[str]()
    by_section: dict[str, list[tuple[float, float, float]]] = {name: [] for name in order}
    for example, claims in zip(examples, checks, strict=True):
        note = notes.get(example.dialogue.id, {})
        text = joined(note, order)
        whole.append(rouge(text, [joined(reference, order) for reference in example.notes]))
        for name, scores in by_section.items():
            # Two empty texts say nothing about a writer, so that pair is not scored.
            theirs = [r.get(name, "") for r in example.notes if r.get(name) or note.get(name)]
            if theirs:
                scores.append(rouge(note.get(name, ""), theirs))
        unsupported.update(claim.text for claim in claims if not claim.supported)
        faults.update(claim.fault for claim in claims)
        counts.append(
            (len(claims), sum(not c.supported for c in claims), sum(not c.verbatim for c in claims))
        )
    if absent := sum(not example.dialogue.utterances for example in examples):
        log.info(f"Notes not checked for support, as their references hold no dialogue: {absent:,}.")
    if strangers := {name for note in notes.values() for name in note if note[name]} - set(order):
        log.info(f"Scored only in the whole note, as no reference has them: {', '.join(sorted(strangers))}.")

    checked, count, not_verbatim = np.sum(counts, axis=0).tolist()
    sums = resampled_sums(np.array(counts, float), resamples, seed)
    ci = interval(sums[:, 1] / np.where(sums[:, 0], sums[:, 0], np.nan))
    share, literal = (count / checked, not_verbatim / checked) if checked else (None, None)
    ids = {example.dialogue.id for example in examples}
    return NoteEvaluation(
        _summary(whole, resamples, seed),
        {name: _summary(scores, resamples, seed) for name, scores in by_section.items() if scores},
        Unsupported(
            checked, count, share, ci, literal, unsupported.most_common(10), {f: faults[f] for f in FAULTS}
        ),
        len(ids - notes.keys()),
        len(notes.keys() - ids),
        f"mieds:{__version__}|headings:no|chinese:characters|english:words|references:mean|resamples:{resamples}|seed:{seed}",
    )


def _summary(scores: Sequence[Sequence[float]], resamples: int, seed: int) -> Rouge:
    rows = np.array(scores)
    means = resampled_sums(rows, resamples, seed) / len(rows)
    return Rouge(
        len(rows),
        *(Estimate(float(rows[:, at].mean()), interval(means[:, at])) for at in range(len(MEASURES))),
    )
