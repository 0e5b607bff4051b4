"""The page that shows each note beside its dialogue, with the evidence marked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from mieds.core.errors import MiedsError
from mieds.core.pages import write_page
from mieds.notes.drafts import DRAFT_NOTICE, Draft, Span, in_chinese

MAX_NOTES = 2000


class _Piece(NamedTuple):
    text: str
    cites: Sequence[int]  # the numbers of the statements that it supports


def write_notes_page(path: Path, writer: str, drafts: Iterable[Draft]) -> None:
    shown = list(islice(drafts, MAX_NOTES + 1))
    if len(shown) > MAX_NOTES:
        raise MiedsError(
            f"{path}: a page holds up to {MAX_NOTES:,} notes. Write JSON Lines, or split the input."
        )
    write_page(
        path, "mieds.notes", "notes.html", writer=writer, notice=DRAFT_NOTICE, cards=list(map(_card, shown))
    )


def _card(draft: Draft) -> dict[str, object]:
    cited: defaultdict[int, dict[Span, list[int]]] = defaultdict(lambda: defaultdict(list))
    numbers = count(1)
    sections = {name: [(next(numbers), s) for s in found] for name, found in draft.sections.items() if found}
    for number, statement in chain.from_iterable(sections.values()):
        for span in statement.evidence:
            cited[span.utterance][span].append(number)
    turns = [
        (speaker, list(_pieces(text, cited[at])))
        for at, (speaker, text) in enumerate(draft.dialogue.utterances)
    ]
    chinese = in_chinese(draft.dialogue)
    empty = [name for name in draft.sections if name not in sections]
    return {"id": draft.dialogue.id, "sections": sections, "empty": empty, "turns": turns, "chinese": chinese}


def _pieces(text: str, cited: Mapping[Span, Sequence[int]]) -> Iterator[_Piece]:
    edges = sorted({0, len(text), *(edge for span in cited for edge in span[1:])})
    for start, end in pairwise(edges):
        covering = (numbers for span, numbers in cited.items() if span.start <= start and end <= span.end)
        yield _Piece(text[start:end], sorted({number for numbers in covering for number in numbers}))
