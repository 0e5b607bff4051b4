"""What the training notes teach about wording: their terms, and the frames that they put around them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from mieds.notes.drafts import Example, section_names
from mieds.schemas.dialogue import DOCTOR, PATIENT
from mieds.text import quantities
from mieds.text.clauses import clauses, is_chinese
from mieds.text.cues import Flag, scan
from mieds.text.terms import TermFinder, fold, listed_terms, lower

DURATION, ONSET = "{duration}", "{onset}"
DENIED, SUSPECTED = "{denied}", "{suspected}"
UNEXPLAINED = "待查"

# A frame is made only of words that add no fact. That keeps "for no clear reason" and "otherwise well" out,
# however often the training notes say them.
_OPENING = (
    r"患儿|小儿|患者|出现|伴有|伴|于|服用|口服|给予|予|注意|建议|完善|检查|化验|查"
    r"|(?:the|this|patient|has|have|is|a|an|reports|presents|with|complains|of|significant|positive|for) "
)
_CLOSING = rf"{UNEXPLAINED}|症状|情况|检查|治疗"
_SLOT = r"\{duration\}前? ?|\{onset\} ?"
_MARKER = r"考虑|必要时|既往|否认|无|(?:no|denies|negative|known|any|history|he|she|and|or) "
_FRAMED = re.compile(
    rf"(?P<marker>(?:(?:{_OPENING})*(?:{_MARKER}))*)(?P<before>(?:{_OPENING}|{_SLOT})*)"
    rf"(?P<core>.*?)(?P<after>(?:{_CLOSING}|(?: for )?\{{duration\}})*)"
)
_FRAME_WORD = re.compile(rf"{_OPENING}|{_CLOSING}|{_SLOT}")
_LIST_JOINT = re.compile(r"[、和伴：:]|及(?!时)|或者?| (?:and|or|with) ")
TREATED = re.compile("[吃喝服用输打挂喂住照药]")
_NOT_A_TERM = re.compile(
    r"[\d\[]|[一二两三四五六七八九十半][岁天周月个次]|的$|^[没无]有?$|^没有"
    r"|\b(?:no|not|yes|none|he|she|it|they|but|however|well|so|lives?)\b"
)
_LONGEST_CLAUSE = 200
_FRAMES_PER_PLACE = 16


class Frame(NamedTuple):
    before: str
    after: str
    opens: bool  # whether it stands first in its section
    share: float = 0.0  # of the section's clauses in that place

    @property
    def pattern(self) -> str:
        return self.before + self.after


def joints(before: str, after: str) -> list[str]:
    """The words that touch a term on either side, with _ in the term's place."""
    left, right = _FRAME_WORD.findall(before)[-1:], _FRAME_WORD.findall(after)[:1]
    return [f"{word}_" for word in left] + [f"_{word}" for word in right]


class Usage(NamedTuple):
    """How one section of the training notes uses a term."""

    times: int = 0
    share: float = 1.0  # of its uses in all sections
    company: Mapping[str, int] = {}  # how often it has each joint, or is denied or suspected


@dataclass(frozen=True)
class SectionStyle:
    frames: Sequence[Frame]
    usage: Mapping[str, Usage]
    most_statements: int
    speakers: Sequence[str] = (PATIENT, DOCTOR)  # whose words the section reports


@dataclass(frozen=True)
class Phrasebook:
    terms: Mapping[str, int]  # how many dialogues' notes let each stand alone
    styles: Mapping[str, SectionStyle]

    @cached_property
    def finder(self) -> TermFinder:
        return TermFinder(self.terms)

    @cached_property
    def drugs(self) -> set[str]:
        used = (pair for style in self.styles.values() for pair in style.usage.items())
        return {term for term, usage in used if 10 * _taken(usage) > usage.times}

    def to_data(self) -> dict[str, Any]:
        return {"terms": self.terms, "styles": self.styles}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        def style(fields: dict[str, Any]) -> SectionStyle:
            frames = [Frame(**frame) for frame in fields["frames"]]
            usage = {term: Usage(**used) for term, used in fields["usage"].items()}
            return SectionStyle(frames, usage, fields["most_statements"], fields["speakers"])

        return cls(data["terms"], {name: style(fields) for name, fields in data["styles"].items()})


def _taken(usage: Usage) -> int:
    return sum(count for joint, count in usage.company.items() if TREATED.search(joint))


def _note_clauses(text: str) -> Iterator[re.Match[str]]:
    text = quantities.ONSET.sub(ONSET, quantities.DURATION.sub(DURATION, lower(text)))
    for start, end, _ in clauses(text):
        if match := _FRAMED.fullmatch(text[start:end][:_LONGEST_CLAUSE]):
            yield match


def _listed_in(core: str) -> list[str]:
    """In "avoid spicy or oily food", the later items do not stand alone."""
    pieces = _LIST_JOINT.split(core)
    return pieces[:1] if scan(fold(pieces[0])).flags & (Flag.DENIED | Flag.SUPPOSED) else pieces


def _learn_terms(examples: Sequence[Example]) -> dict[str, int]:
    """Phrases that several notes take from their dialogues and let stand alone, with the listed terms."""
    alone: Counter[str] = Counter()
    copied: Counter[str] = Counter()
    for example in examples:
        cores = (m["core"] for note in example.notes for text in note.values() for m in _note_clauses(text))
        pieces = {piece.strip() for core in cores for piece in _listed_in(core)}
        said = lower("\n".join(text for _, text in example.dialogue.utterances))
        alone.update(pieces)
        copied.update(piece for piece in pieces if len(piece) > 1 and piece in said)
    found = [
        piece
        for piece, count in copied.items()
        if count >= 2 and not _NOT_A_TERM.search(piece) and set(scan(fold(piece)).people) <= {"child", "self"}
    ]
    finder, used = TermFinder([*found, *listed_terms()]), Counter[str]()
    for example in examples:
        used.update({m[2] for note in example.notes for text in note.values() for m in finder.find_all(text)})
    kept = [term for term in found if alone[term] >= (0.2 if is_chinese(term) else 0.5) * used[term]]
    return {term: alone[term] for term in sorted({*kept, *listed_terms()})}


def _learn_style(texts: Sequence[str], finder: TermFinder, everywhere: Counter[str]) -> SectionStyle:
    frames = {opens: Counter[tuple[str, str]]() for opens in (True, False)}
    company: defaultdict[str, Counter[str]] = defaultdict(Counter)
    times: Counter[str] = Counter()
    lengths = [1]
    for text in texts:
        matches = list(_note_clauses(text))
        lengths.append(len(matches) + len(_LIST_JOINT.findall(text)))
        for position, match in enumerate(matches):
            marker, before, core, after = match.groups()
            stances = [DENIED] * (Flag.DENIED in scan(marker).flags) + [SUSPECTED] * ("考虑" in marker)
            for start, end, term in finder.find_all(core):
                company[term].update(stances + joints(before * (start == 0), after * (end == len(core))))
                times[term] += 1
            # "Children's" is part of many a drug's name, and so only a frame where it stands first.
            if (
                core
                and DENIED not in stances
                and "小儿" not in before[1:]
                and not before.endswith("patient ")
            ):
                frames[position == 0][before, after] += 1
    kept = []
    for opens, counts in frames.items():
        common = [frame for frame, count in counts.most_common(_FRAMES_PER_PLACE) if count >= 2]
        for frame in dict.fromkeys([("", ""), *common]):
            kept.append(Frame(*frame, opens, counts[frame] / max(counts.total(), 1)))
    usage = {
        term: Usage(times[term], times[term] / max(times[term], total), company[term])
        for term, total in everywhere.items()
        if times[term] or total >= 3
    }
    return SectionStyle(kept, usage, int(np.percentile(lengths, 90, method="higher")))


def learn_phrasebook(examples: Sequence[Example]) -> Phrasebook:
    terms = _learn_terms(examples)
    finder, notes = TermFinder(terms), [note for example in examples for note in example.notes]
    texts = {name: [note[name] for note in notes if note.get(name)] for name in section_names(examples)}
    everywhere = Counter(m[2] for found in texts.values() for text in found for m in finder.find_all(text))
    return Phrasebook(terms, {name: _learn_style(found, finder, everywhere) for name, found in texts.items()})
