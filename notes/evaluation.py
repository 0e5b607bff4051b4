"""Scoring notes against people's notes, and against their dialogues."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mieds import __version__
from mieds.core.bootstrap import RESAMPLES, interval, resampled_sums
from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.core.writing import to_frame
from mieds.notes.corpus import read_examples, read_notes
from mieds.notes.drafts import Example, Note, section_names
from mieds.notes.rouge import MEASURES, joined, rouge
from mieds.notes.training import load_writer
from mieds.schemas.dialogue import Dialogue
from mieds.schemas.ontology import Ontology
from mieds.schemas.ontology_file import load_ontology
from mieds.text.clauses import HAN
from mieds.text.quantities import find_numbers
from mieds.text.terms import TermFinder, listed_terms, lower, outermost

# Names that no list holds, known by their endings. Before a dosage form, it is the drug's name that counts.
_BY_ENDING = re.compile(
    rf"[{HAN}]{{2}}(?=颗粒|口服液|口服溶液|混悬液|注射液|胶囊|糖浆|合剂|冲剂|软膏|滴剂)"
    rf"|(?![消发抗有])[{HAN}](?:炎(?!症)|癌|瘤|综合征|霉素|西林|沙星|他汀|地平|沙坦|普利|洛尔|拉唑)"
    r"|\b(?!diagnosis|prognosis)[a-z]{3,}"
    r"(?:itis|osis|oma|emia|algia|pathy|ectomy|otomy|plasty|scopy|cillin|mycin|pril|sartan|olol|statin|azole|pam)\b"
)


class Claim(NamedTuple):
    text: str
    supported: bool
    verbatim: bool  # the dialogue has these very words, not only a synonym or another way to write the number


class SupportCheck:
    """Reads only the note and the dialogue: no writer's evidence, and nothing that a writer has learned."""

    def __init__(self, ontology: Ontology | None = None) -> None:
        """`ontology` adds its items to the built-in terms, each supported by any of its synonyms."""
        self._synonyms: dict[str, set[str]] = {}
        groups: dict[str, set[str]] = {}
        for term, concept in listed_terms().items():
            groups.setdefault(concept, set()).add(term)
        items = (
            [{lower(name) for name in (item.name, *item.synonyms)} for item in ontology.items.values()]
            if ontology
            else []
        )
        for group in (*groups.values(), *items):
            for term in group:
                self._synonyms.setdefault(term, set()).update(group)
        self._finder = TermFinder(self._synonyms)

    def claims(self, text: str, dialogue: Dialogue) -> Iterator[Claim]:
        """Every term and number in a note's text, each time that it stands there."""
        text, said = lower(text), lower("\n".join(text for _, text in dialogue.utterances))
        heard, listed = (
            {term for _, _, term in self._finder.find_all(said)},
            outermost(self._finder.find_all(text)),
        )
        for _, _, term in listed:
            yield Claim(term, bool(self._synonyms[term] & heard), term in heard)
        for match in _BY_ENDING.finditer(text):
            if not any(start < match.end() and match.start() < end for start, end, _ in listed):
                yield Claim(match[0], match[0] in said, match[0] in said)
        given = list(find_numbers(said))
        for number in find_numbers(text):
            if number.certain:
                supported = any(map(number.agrees_with, given))
                yield Claim(number.text, supported, any(number.text == other.text for other in given))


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

    def to_pandas(self) -> Any:
        """A row for the whole note, and one per section."""
        return to_frame({"section": name, **vars(s)} for name, s in {"": self.whole, **self.sections}.items())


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
