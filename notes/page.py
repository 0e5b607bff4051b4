"""The page of drafts: each note beside its dialogue, with the words behind each statement marked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from mieds.core.errors import MiedsError
from mieds.core.pages import write_page
from mieds.notes.drafts import Draft, Span, in_chinese

TEMPLATE = "notes.html"
MAX_NOTES = 2000
_GIST = 40  # characters


class _Piece(NamedTuple):
    text: str
    cites: Sequence[int]  # the numbers of the statements that it supports


def write_notes_page(path: Path, writer: str, drafts: Iterable[Draft]) -> None:
    shown = list(islice(drafts, MAX_NOTES + 1))
    if len(shown) > MAX_NOTES:
        raise MiedsError(
            f"{path}: a page holds up to {MAX_NOTES:,} notes. Write JSON Lines, or split the input."
        )
    write_page(path, "mieds.notes", TEMPLATE, writer=writer, cards=list(map(_card, shown)))


def _card(draft: Draft) -> dict[str, object]:
    cited: defaultdict[int, dict[Span, list[int]]] = defaultdict(lambda: defaultdict(list))
    numbers, note = count(1), {name: text for name, text in draft.note.items() if text}
    sections = {name: [(next(numbers), s) for s in found] for name, found in draft.sections.items() if found}
    for number, statement in chain.from_iterable(sections.values()):
        for span in statement.words or statement.evidence:
            cited[span.utterance][span].append(number)
    turns = enumerate(draft.dialogue.utterances)
    gist = next(iter(note.values()), "")
    return {
        "id": draft.dialogue.id,
        "gist": gist[:_GIST] + "…" * (len(gist) > _GIST),
        "note": note,
        "sections": sections,
        "empty": [name for name in draft.sections if name not in sections],
        "turns": [(speaker, list(_pieces(text, cited[at]))) for at, (speaker, text) in turns],
        "chinese": in_chinese(draft.dialogue),
    }


def _pieces(text: str, cited: Mapping[Span, Sequence[int]]) -> Iterator[_Piece]:
    edges = sorted({0, len(text), *(edge for span in cited for edge in span[1:])})
    for start, end in pairwise(edges):
        covering = (numbers for span, numbers in cited.items() if span.start <= start and end <= span.end)
        yield _Piece(text[start:end], sorted({number for numbers in covering for number in numbers}))
