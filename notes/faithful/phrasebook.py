"""What the training notes teach about wording: their terms, and the frames that they put around them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from mieds.notes.drafts import Example, section_names
from mieds.notes.rouge import units_of
from mieds.schemas.dialogue import DOCTOR, PATIENT, Dialogue
from mieds.schemas.ontology_file import general
from mieds.text import quantities
from mieds.text.clauses import clauses, is_chinese
from mieds.text.cues import Flag, scan
from mieds.text.terms import DOSAGE_FORM, TermFinder, fold, listed_terms, lower, outermost

DURATION, ONSET = "{duration}", "{onset}"
DENIED, SUSPECTED = "{denied}", "{suspected}"
UNEXPLAINED = "待查"
BROADER = {"高热": "发热", "低热": "发热", "干咳": "咳嗽"}

# A frame is made only of words that add no fact. That keeps "for no clear reason" and "otherwise well" out,
# however often the training notes say them.
_OPENING = (
    r"患儿|小儿|新生儿|患者|出现|伴有|伴|于|服用|口服|给予|予|注意|建议|完善|检查|化验|查"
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
ENDS_AS_DRUG = re.compile(rf"(?:{DOSAGE_FORM.pattern}|药物|[液剂散丸栓膏])$")
_LONGEST_CLAUSE = 200
_FRAMES_PER_PLACE = 16
_LONG_WORD = re.compile("[a-z]{5,}")
_LEAST_SWAPS = 3
_LEAST_RATE = 0.02
_ENOUGH_TO_COMPARE = 1200  # dialogues, to tell whose words a section reports and in which terms
_SIDES = PATIENT, DOCTOR
_Find = Callable[[str], list[tuple[int, int, str]]]


class Kind(IntEnum):
    """What a term names."""

    SYMPTOM = auto()
    DISEASE = auto()
    TREATMENT = auto()
    TEST = auto()
    OTHER = auto()


class Purpose(Enum):
    """What a reader takes a bare term for, when it stands in a section."""

    HISTORY = auto()
    PAST = auto()
    TESTS = auto()
    ASSESSMENT = auto()
    PLAN = auto()
    MIXED = auto()


# Headings that say what their section is for. Any other is judged by its terms, and by who said them.
_HEADINGS = {
    Purpose.PAST: re.compile("既往|过去"),
    Purpose.TESTS: re.compile("辅助检查|实验室|化验|检验|影像"),
    Purpose.ASSESSMENT: re.compile("诊断|印象"),
    Purpose.PLAN: re.compile("建议|医嘱|处[理置方]|计划|方案"),
    Purpose.HISTORY: re.compile("主诉|现病史"),
}
_KINDS = {"症状": Kind.SYMPTOM, "疾病": Kind.DISEASE, "证候": Kind.DISEASE, "检查": Kind.TEST}
_RENAMED_KINDS = Kind.SYMPTOM, Kind.DISEASE, Kind.TEST  # a drug's brand says more than its listed name
_KINDS |= dict.fromkeys(("药物", "手术"), Kind.TREATMENT)


@cache
def _listed_kinds() -> dict[str, Kind]:
    items = [*general().items.items(), *general(english=True).items.items()]
    return {
        lower(term): _KINDS.get(category, Kind.OTHER)
        for (category, _), item in items
        for term in (item.name, *item.synonyms)
        # Other single characters are mostly parts of words.
        if len(term) > 1 or term in "烧咳吐喘"
    }


class Frame(NamedTuple):
    before: str
    after: str
    opens: bool  # whether it stands first in its section
    share: float = 0.0  # of the section's clauses in that place

    @property
    def pattern(self) -> str:
        return self.before + self.after


@cache
def joints(before: str, after: str) -> list[str]:
    """The words that touch a term on either side, with _ in the term's place."""
    left, right = _FRAME_WORD.findall(before)[-1:], _FRAME_WORD.findall(after)[:1]
    return [f"{word}_" for word in left] + [f"_{word}" for word in right]


class Usage(NamedTuple):
    """How one section of the training notes uses a term."""

    times: int = 0
    share: float = 1.0  # of its uses in all sections
    company: Mapping[str, int] = {}  # how often it has each joint, or is denied or suspected


UNUSED = Usage()


@dataclass(frozen=True)
class SectionStyle:
    frames: Sequence[Frame]
    usage: Mapping[str, Usage]
    most_statements: int
    rates: Mapping[str, float]  # for the characters or English words of frames: the share of notes with each
    speakers: Sequence[str] = (PATIENT, DOCTOR)  # whose words the section reports


@dataclass(frozen=True)
class Phrasebook:
    terms: Mapping[str, int]  # how many dialogues' notes let each stand alone
    styles: Mapping[str, SectionStyle]

    renamed: Mapping[str, str] = field(default_factory=dict)  # the notes' word for a patient's: 发热 for 发烧

    @cached_property
    def finder(self) -> TermFinder:
        """Without such phrases as 咳嗽流鼻涕, whose parts may each be dated, denied or taken back."""
        listed, every = _listed_kinds(), TermFinder(self.terms)

        def is_list(term: str) -> bool:
            parts = [m[2] for m in outermost(m for m in every.find_all(term) if m[2] in listed)]
            return len(parts) > 1 and "".join(parts) == term and listed[parts[0]] is not Kind.TREATMENT

        return TermFinder(term for term in self.terms if term in listed or not is_list(term))

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """A phrase that was learned is of the kind of the listed term that it ends in, as 普通感冒 is."""
        listed = _listed_kinds()
        used = (pair for style in self.styles.values() for pair in style.usage.items())
        taken = {term for term, usage in used if 10 * _taken(usage) > usage.times}

        def learned(term: str) -> Kind:
            inside = [(end, listed[t]) for _, end, t in self.finder.find_all(term) if t in listed]
            if term in taken or ENDS_AS_DRUG.search(term) or Kind.TREATMENT in (kind for _, kind in inside):
                return Kind.TREATMENT
            ending = next((kind for end, kind in inside if end == len(term)), Kind.OTHER)
            return Kind.OTHER if ending == Kind.DISEASE and scan(fold(term)).flags else ending

        return {term: listed.get(term) or learned(term) for term in self.terms}

    def covers(self, term: str) -> frozenset[str]:
        """The concepts that a term speaks of: 反复高烧 needs no 发热 beside it."""
        listed = listed_terms()
        inside = {listed[t] for _, _, t in outermost(m for m in self.finder.find_all(term) if m[2] in listed)}
        return frozenset({listed.get(term, term), *(BROADER.get(concept, concept) for concept in inside)})

    @cached_property
    def purposes(self) -> dict[str, Purpose]:
        return {name: self._purpose(name, style) for name, style in self.styles.items()}

    def _purpose(self, name: str, style: SectionStyle) -> Purpose:
        uses = Counter[Kind]()
        for term, usage in style.usage.items():
            uses[self.kinds[term]] += usage.times
        if len(named := [purpose for purpose, heading in _HEADINGS.items() if heading.search(name)]) == 1:
            return named[0]
        if PATIENT not in style.speakers:
            ills = uses[Kind.SYMPTOM] + uses[Kind.DISEASE]
            if ills > 0.6 * uses.total():
                return Purpose.ASSESSMENT
            if uses[Kind.TEST] <= 0.6 * uses.total():
                return Purpose.PLAN
        if uses[Kind.TEST] > 0.4 * uses.total():
            return Purpose.TESTS
        return Purpose.MIXED if DOCTOR in style.speakers else Purpose.HISTORY

    @cached_property
    def is_paediatric(self) -> bool:
        return any("child" in scan(f.pattern).people for style in self.styles.values() for f in style.frames)

    def to_data(self) -> dict[str, Any]:
        return {"terms": self.terms, "styles": self.styles, "renamed": self.renamed}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        def style(fields: dict[str, Any]) -> SectionStyle:
            frames = [Frame(**frame) for frame in fields["frames"]]
            usage = {term: Usage(**used) for term, used in fields["usage"].items()}
            rates = fields.get("rates") or _rates((frame.pattern, frame.share) for frame in frames)
            return SectionStyle(frames, usage, fields["most_statements"], rates, fields["speakers"])

        styles = {name: style(fields) for name, fields in data["styles"].items()}
        return cls(data["terms"], styles, data.get("renamed", {}))


def _rates(texts: Iterable[tuple[str, float]]) -> dict[str, float]:
    """From texts with their weights. Writers of formats 1 and 2 have only their frames to go by."""
    rates: defaultdict[str, float] = defaultdict(float)
    for text, weight in texts:
        for unit in dict.fromkeys(units_of(text)):
            rates[unit] += weight
    return {unit: round(rate, 3) for unit, rate in rates.items() if rate >= _LEAST_RATE}


def _taken(usage: Usage) -> int:
    return sum(count for joint, count in usage.company.items() if TREATED.search(joint))


def _note_clauses(text: str) -> list[tuple[str, ...]]:
    """Each clause's marker, the words before its core, the core and the words after it."""
    text = quantities.ONSET.sub(ONSET, quantities.DURATION.sub(DURATION, lower(text)))
    return [parts for start, end, _ in clauses(text) if (parts := _framed(text[start:end][:_LONGEST_CLAUSE]))]


@lru_cache(maxsize=1 << 14)
def _framed(clause: str) -> tuple[str, ...]:
    return match.groups() if (match := _FRAMED.fullmatch(clause)) else ()


def _listed_in(core: str) -> list[str]:
    """In "avoid spicy or oily food", the later items do not stand alone."""
    pieces = _LIST_JOINT.split(core)
    led = len(pieces) > 1 and scan(fold(pieces[0])).flags & (Flag.DENIED | Flag.SUPPOSED)
    return [piece.strip() for piece in (pieces[:1] if led else pieces)]


class _Text(NamedTuple):
    """A section of one training note."""

    section: str
    text: str
    clauses: list[tuple[str, ...]]


def _learn_terms(notes: Sequence[Sequence[_Text]], said: Sequence[Sequence[str]]) -> dict[str, int]:
    """Phrases that several notes take from their dialogues and let stand alone, with the listed terms."""
    alone: Counter[str] = Counter()
    copied: Counter[str] = Counter()
    listed_in = cache(_listed_in)
    for texts, (patient, doctor) in zip(notes, said, strict=True):
        pieces = {piece for text in texts for parts in text.clauses for piece in listed_in(parts[2])}
        alone.update(pieces)
        copied.update([piece for piece in pieces if len(piece) > 1 and (piece in patient or piece in doctor)])
    found = [
        piece
        for piece, count in copied.items()
        if count >= 2 and not _NOT_A_TERM.search(piece) and set(scan(fold(piece)).people) <= {"child", "self"}
    ]
    finder, used = TermFinder(found), Counter[str]()
    for texts in notes:
        used.update({match[2] for match in finder.find_all("\n".join(text.text for text in texts))})
    kept = [term for term in found if alone[term] >= (0.2 if is_chinese(term) else 0.5) * used[term]]
    return {term: alone[term] for term in sorted({*kept, *_listed_kinds()})}


def _learn_style(texts: Sequence[_Text], find: _Find, everywhere: Counter[str]) -> SectionStyle:
    frames = {opens: Counter[tuple[str, str]]() for opens in (True, False)}
    company: defaultdict[str, Counter[str]] = defaultdict(Counter)
    times: Counter[str] = Counter()
    lengths = [1] + [len(text.clauses) + len(_LIST_JOINT.findall(text.text)) for text in texts]
    written = Counter((at == 0, parts) for text in texts for at, parts in enumerate(text.clauses))
    for (opens, (marker, before, core, after)), count in written.items():
        stances = [DENIED] * _denies(marker) + [SUSPECTED] * ("考虑" in marker)
        for start, end, term in find(core):
            times[term] += count
            for word in stances + joints(before * (start == 0), after * (end == len(core))):
                company[term][word] += count
        # "Children's" is part of many a drug's name, and so only a frame where it stands first.
        if core and DENIED not in stances and "小儿" not in before[1:] and not before.endswith("patient "):
            frames[opens][before, after] += count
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
    most = int(np.percentile(lengths, 90, method="higher"))
    return SectionStyle(kept, usage, most, _rates((text.text, 1 / len(texts)) for text in texts))


@cache
def _denies(marker: str) -> bool:
    return Flag.DENIED in scan(marker).flags


def _sides(dialogue: Dialogue) -> list[str]:
    """The patient's words and the doctor's. In English, a question counts as the patient's."""
    sides: dict[str, list[str]] = {side: [] for side in _SIDES}
    for speaker, text in dialogue.utterances:
        asked, _, told = ("", "", text) if is_chinese(text) else text.rpartition("?")
        sides[PATIENT].append(asked)
        sides[speaker].append(told)
    return [lower("\n".join(side)) for side in sides.values()]


def learn_phrasebook(examples: Sequence[Example]) -> Phrasebook:
    read = cache(_note_clauses)
    notes = [[_Text(s, t, read(t)) for note in e.notes for s, t in note.items() if t] for e in examples]
    said = [_sides(example.dialogue) for example in examples]
    terms = _learn_terms(notes, said)
    finder = TermFinder(terms)
    find = cache(finder.find_all)
    by_section: dict[str, list[_Text]] = {name: [] for name in section_names(examples)}
    for text in chain.from_iterable(notes):
        by_section[text.section].append(text)
    everywhere = Counter(
        m[2] for text in chain.from_iterable(notes) for c in text.clauses for m in find(c[2])
    )
    every = -(-len(notes) // _ENOUGH_TO_COMPARE)
    stated = [
        {
            (t.section, m[2])
            for t in texts
            for c in t.clauses
            if not _denies(c[0])
            for m in outermost(find(c[2]))
        }
        for texts in notes[::every]
    ]
    heard = [[{m[2] for m in outermost(finder.find_all(text))} for text in sides] for sides in said[::every]]
    if 2 * sum(is_chinese(patient) for patient, _ in said) > len(said):
        speakers = _speakers(stated, heard)
    else:  # English notes hold few listed terms, so every long word counts
        words = [
            {(t.section, w) for t in texts for w in _LONG_WORD.findall(lower(t.text))} for texts in notes
        ]
        speakers = _speakers(words, [[set(_LONG_WORD.findall(text)) for text in sides] for sides in said])
    styles = {
        name: replace(_learn_style(texts, find, everywhere), speakers=speakers.get(name, _SIDES))
        for name, texts in by_section.items()
    }
    return Phrasebook(terms, styles, _renamed(stated, heard))


# Per dialogue: the terms that its notes state, with their sections; and those that each side says.
_Stated = Sequence[set[tuple[str, str]]]
_Heard = Sequence[Sequence[set[str]]]


def _speakers(stated: _Stated, heard: _Heard) -> dict[str, list[str]]:
    """A section is one speaker's if, of its terms that only one speaker brought up, most were theirs."""
    concepts, credit = listed_terms(), defaultdict[str, Counter[str]](Counter)
    for written, sides in zip(stated, heard, strict=True):
        patient, doctor = ({concepts.get(term, term) for term in side} for side in sides)
        for section, concept in {(section, concepts.get(term, term)) for section, term in written}:
            if (concept in patient) != (concept in doctor):
                credit[section][PATIENT if concept in patient else DOCTOR] += 1
    return {name: [s for s in _SIDES if own[s] >= 0.5 * max(own.values())] for name, own in credit.items()}


def _renamed(stated: _Stated, heard: _Heard) -> dict[str, str]:
    """A term goes by its listed name if notes often write that where the dialogue has only another word."""
    concepts, kinds, said, swapped = listed_terms(), _listed_kinds(), Counter[str](), Counter[str]()
    for written, (patient, doctor) in zip(stated, heard, strict=True):
        terms = {term for _, term in written}
        for term in patient | doctor:
            if kinds.get(term) in _RENAMED_KINDS and concepts[term] not in patient | doctor:
                said[term] += 1
                swapped[term] += (concepts[term] in terms) - (term in terms)
    return {t: concepts[t] for t in sorted(said) if swapped[t] >= max(_LEAST_SWAPS, 0.1 * said[t])}
