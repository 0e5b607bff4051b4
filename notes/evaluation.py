"""Scoring notes against people's notes, and against their dialogues."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mieds import __version__
from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.core.resampling import RESAMPLES, interval, resampled_sums
from mieds.notes.corpus import read_examples, read_notes
from mieds.notes.drafts import Example, Note, section_names
from mieds.notes.rouge import MEASURES, joined, rouge
from mieds.notes.support import SupportCheck
from mieds.notes.training import load_writer
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import load_ontology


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
    """Of the notes' clinical terms and numbers, those that their dialogues lack."""

    checked: int
    count: int
    share: float | None
    ci: tuple[float, float] | None
    share_not_verbatim: float | None  # counting synonyms and other ways to write a number as unsupported
    commonest: list[tuple[str, int]]


@dataclass(frozen=True)
class NoteEvaluation:
    whole: Rouge
    sections: dict[str, Rouge]  # each on the dialogues where the note or a reference has text in it
    unsupported: Unsupported
    missing_notes: int  # dialogues with no note, which are scored as empty
    unmatched_notes: int  # notes with no reference, which are left out
    signature: str


def evaluate_notes(
    notes: str | Path,
    references: str | Path,
    *,
    ontology: str | Path | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> NoteEvaluation:
    """Score a file of notes, or a writer's folder, against a file of dialogues with reference notes.

    `ontology` adds its items and synonyms to the terms that are checked for support.
    """
    examples = read_examples(references)
    if Path(notes).is_dir():
        writer, _ = load_writer(notes)
        written: dict[str, Note] = {
            d.dialogue.id: d.note for d in writer.write([e.dialogue for e in examples])
        }
    else:
        found = read_notes(notes)
        if several := next((name for name, own in found.items() if len(own) > 1), None):
            raise MiedsError(
                f"{notes}: has several notes for {several}. Give the drafts first, then the references."
            )
        written = {name: own[0] for name, own in found.items()}
    if not any(example.dialogue.id in written for example in examples):
        raise MiedsError(
            f"{notes}: none of its ids, such as {next(iter(written))}, is in {references}. "
            "Run write-notes on that file."
        )
    return score_notes(written, examples, load_ontology(ontology) if ontology else None, resamples, seed)


def score_notes(
    notes: Mapping[str, Note],
    examples: Sequence[Example],
    ontology: Ontology | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> NoteEvaluation:
    """Score notes, given by dialogue id. Intervals come from resampling dialogues."""
    order, check = section_names(examples), SupportCheck(ontology)
    whole, counts, unsupported = [], [], Counter[str]()
    by_section: dict[str, list[tuple[float, float, float]]] = {name: [] for name in order}
    for example in track(examples, "Scoring"):
        note = notes.get(example.dialogue.id, {})
        text = joined(note, order)
        whole.append(rouge(text, [joined(reference, order) for reference in example.notes]))
        for name, scores in by_section.items():
            # Two empty texts say nothing about a writer, so that pair is not scored.
            theirs = [r.get(name, "") for r in example.notes if r.get(name) or note.get(name)]
            if theirs:
                scores.append(rouge(note.get(name, ""), theirs))
        claims = list(check.claims(text, example.dialogue)) if example.dialogue.utterances else []
        unsupported.update(claim.text for claim in claims if not claim.supported)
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
        Unsupported(checked, count, share, ci, literal, unsupported.most_common(10)),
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
