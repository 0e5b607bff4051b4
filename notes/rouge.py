"""ROUGE-1, ROUGE-2 and ROUGE-L F1 for Chinese and English."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from rapidfuzz.distance import LCSseq

from mieds.notes.drafts import Draft, Example, Note
from mieds.text.clauses import is_chinese

MEASURES = ("rouge1", "rouge2", "rougeL")

_WORD = re.compile(r"[^\W_]+")


def units(text: str, chinese: bool) -> Sequence[str]:
    """What ROUGE counts: in Chinese every character but spaces; in English lower-case words, unstemmed."""
    return "".join(text.lower().split()) if chinese else _WORD.findall(text.lower())


def _f1(shared: int, lengths: int) -> float:
    return 2 * shared / lengths if lengths else 0.0


def rouge_l(written: Sequence[str], reference: Sequence[str]) -> float:
    return _f1(LCSseq.similarity(written, reference), len(written) + len(reference))


def _overlap(written: Counter[object], reference: Counter[object]) -> float:
    return _f1((written & reference).total(), written.total() + reference.total())


def rouge(written: str, references: Sequence[str]) -> tuple[float, float, float]:
    """The three F1 scores of one text, each the mean over the references."""
    chinese = any(map(is_chinese, (written, *references)))
    ours = units(written, chinese)
    one = two = longest = 0.0
    for reference in references:
        theirs = units(reference, chinese)
        one += _overlap(Counter(ours), Counter(theirs))
        two += _overlap(Counter(pairwise(ours)), Counter(pairwise(theirs)))
        longest += rouge_l(ours, theirs)
    return one / len(references), two / len(references), longest / len(references)


def joined(note: Note, order: Sequence[str] = (), gap: str = " ") -> str:
    """The sections' text without headings, which any note would get right. Those in `order` come first."""
    return gap.join(note[name] for name in dict.fromkeys((*order, *note)) if note.get(name))


def mean_rouge(drafts: Sequence[Draft], examples: Sequence[Example]) -> dict[str, float]:
    scores = [
        rouge(joined(d.note), list(map(joined, e.notes))) for d, e in zip(drafts, examples, strict=True)
    ]
    return {name: sum(score[at] for score in scores) / len(scores) for at, name in enumerate(MEASURES)}


def units_of(text: str) -> Sequence[str]:
    return units(text, is_chinese(text))


def mean_rouge_l(drafts: Sequence[Draft], examples: Sequence[Example]) -> float:
    total = 0.0
    for draft, example in zip(drafts, examples, strict=True):
        texts = [joined(note) for note in (draft.note, *example.notes)]
        chinese = any(map(is_chinese, texts))
        ours, *theirs = (units(text, chinese) for text in texts)
        total += sum(rouge_l(ours, reference) for reference in theirs) / len(theirs)
    return total / len(drafts)
