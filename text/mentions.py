"""Reading dialogues: where items are named, how each is meant, and which status that suggests."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mieds.schemas.dialogue import DOCTOR, Dialogue, Mention, Utterance, Window, locate, rebuild_dialogue
from mieds.schemas.ontology import Category, Ontology, Role
from mieds.text.clauses import word_bounds
from mieds.text.cues import Flag, Scan, scan
from mieds.text.stance import People, Reading, Term, read_reply, read_terms
from mieds.text.terms import Match, Phrase, PhraseBook, fold

Indices = NDArray[np.intp]
Marks = Mapping[int, Sequence[Mention]]  # for each turn whose mentions are known
REPLY_REACH = 3  # a speaker may send this many turns in a row before the other's answer stops counting
# Marks a category whose items are advised and done, not diagnosed and had.
_PROCEDURE = re.compile("建议|检查|检验|化验|手术|治疗|药")


@dataclass(frozen=True)
class Transcript:
    """Dialogues laid end to end, so that a turn is read once. Window `w` shows `turns[start[w]:end[w]]`."""

    turns: list[Utterance]
    opening: Indices  # per turn: the first known turn of its dialogue
    depth: Indices  # per turn: its position in its dialogue
    start: Indices
    end: Indices
    size: Indices  # per window, with its padding

    @classmethod
    def of(cls, windows: Sequence[Window]) -> Self:
        """A window joins those of its dialogue that stand before it. One that goes back starts anew."""
        runs: list[list[int]] = []
        latest: dict[str, list[int]] = {}
        for row, window in enumerate(windows):
            run = latest.get(window.dialogue_id)
            if run is None or windows[run[-1]].window_index >= window.window_index:
                run = latest[window.dialogue_id] = []
                runs.append(run)
            run.append(row)
        turns: list[Utterance] = []
        opening: list[int] = []
        depth: list[int] = []
        end = np.zeros(len(windows), dtype=np.intp)
        for run in runs:
            group = [windows[row] for row in run]
            dialogue, newest = rebuild_dialogue(group)
            first = len(turns)
            for position, last in zip(locate(group), newest, strict=True):
                depth += range(position - (first + last - len(depth)), position + 1)
            end[run] = np.array(newest) + first + 1
            turns += dialogue.utterances
            opening += [first] * len(dialogue.utterances)
        size = np.array([len(window.speakers) for window in windows], dtype=np.intp)
        start = end - size + np.array([window.speakers.count("") for window in windows], dtype=np.intp)
        return cls(turns, np.array(opening, np.intp), np.array(depth, np.intp), start, end, size)

    @classmethod
    def whole(cls, *dialogues: Dialogue) -> Self:
        """Each dialogue as one window."""
        size = np.array([len(dialogue.utterances) for dialogue in dialogues], np.intp)
        end = np.cumsum(size)
        turns = [turn for dialogue in dialogues for turn in dialogue.utterances]
        opening = np.repeat(end - size, size)
        return cls(turns, opening, np.arange(len(turns)) - opening, end - size, end, size)

    @cached_property
    def texts(self) -> list[str]:
        """Each turn's text, folded."""
        return [fold(turn.text) for turn in self.turns]

    @cached_property
    def reply(self) -> Indices:
        """Per turn: the other speaker's next turn, or `len(turns)`, which no window reaches."""
        speakers = np.array([turn.speaker for turn in self.turns])
        reply = np.full(len(self.turns), len(self.turns))
        for distance in range(REPLY_REACH, 0, -1):
            other = speakers[distance:] != speakers[:-distance]
            answered = np.flatnonzero(other & (self.opening[distance:] == self.opening[:-distance]))
            reply[answered] = answered + distance
        return reply

    def text_before(self, turn: int) -> str:
        """The previous turn's folded text; empty at the start of a dialogue."""
        return self.texts[turn - 1] if turn > self.opening[turn] else ""

    def scan(self, turn: int) -> Scan:
        return scan(self.texts[turn], self.turns[turn].speaker)

    def marks(self, windows: Sequence[Window]) -> Marks:
        """The mentions of the labelled ones among the windows that this was made of."""
        found: dict[int, list[Mention]] = {}
        for row, window in enumerate(windows):
            if window.mentions is not None and window.labels is not None:
                for turn in range(self.start[row], self.end[row]):
                    if turn not in found:
                        place = int(self.depth[turn])
                        found[turn] = [m for m in window.mentions if m.utterance == place]
        return dict(sorted(found.items()))

    def shown(self, mentions: Sequence[tuple[int, Mention]]) -> list[tuple[Mention, ...]]:
        """Each window's share of the mentions, which come in order with their turns."""
        bounds = np.searchsorted([turn for turn, _ in mentions], [self.start, self.end]).T.tolist()
        plain = tuple(mention for _, mention in mentions)
        return [plain[first:stop] for first, stop in bounds]


def spread(start: Indices, end: Indices) -> tuple[Indices, Indices]:
    """Every number in the ranges `start[i]:end[i]`, in order: first its `i`, then the number."""
    lengths = end - start
    owner = np.repeat(np.arange(len(start)), lengths)
    return owner, np.arange(len(owner)) + (start - np.cumsum(lengths) + lengths)[owner]


class Said(NamedTuple):
    """A term in a turn, as it is meant there and, if it is a question, as the reply leaves it."""

    item: int  # a position in `Ontology.items`, or any number that the terms for one thing share
    turn: int
    match: Match
    reading: Reading
    answer: Reading | None


def read_matches(
    transcript: Transcript, matches: Mapping[int, Sequence[Match]], groups: Sequence[str] = ()
) -> list[Said]:
    """Read the matches of each turn. Turns come in order, by whole dialogues; `groups` are the items'."""
    terms, readings = dict[int, list[Term]](), dict[int, list[Reading]]()
    people, opening = People(), -1
    for turn, found in matches.items():
        if transcript.opening[turn] != opening:
            people, opening = People(), transcript.opening[turn]
        if not found and people.patient:
            continue
        text = transcript.scan(turn)
        spans = [Term(*m[:2], m.phrase.text, groups[m.phrase.item] if groups else "") for m in found]
        # Doubtful matches must not hide the cues of certain ones.
        terms[turn] = [span for span, match in zip(spans, found, strict=True) if match.certain]
        certain = dict(zip(terms[turn], read_terms(text, terms[turn]), strict=True))
        others = dict(zip(spans, read_terms(text, spans), strict=True)) if len(certain) < len(spans) else {}
        readings[turn] = [certain.get(span) or others[span] for span in spans]
        people.attribute(text, transcript.turns[turn].speaker, readings[turn])

    def answer(turn: int, match: Match, reading: Reading) -> Reading | None:
        reply = int(transcript.reply[turn])
        if not reading.is_open or reply == len(transcript.turns):
            return None
        for other, echo in zip(matches.get(reply, ()), readings.get(reply, ()), strict=True):
            if other.phrase.item == match.phrase.item:
                return None if echo.is_open else echo
        return read_reply(reading, transcript.scan(reply), terms.get(reply, ()))

    return [
        Said(match.phrase.item, turn, match, reading, answer(turn, match, reading))
        for turn in readings
        for match, reading in zip(matches[turn], readings[turn], strict=True)
    ]


def marked_matches(
    transcript: Transcript, marks: Marks, ontology: Ontology
) -> tuple[dict[int, list[Match]], list[tuple[str, str]]]:
    """Mentions as matches, and each item's category and name. Words that nobody named count as an item."""
    numbers = {(*name, ""): number for number, name in enumerate(ontology.items)}

    def match(turn: int, mention: Mention) -> Match:
        words = transcript.texts[turn][mention.start : mention.end]
        item = numbers.setdefault((*mention.label[:2], "" if mention.item else words), len(numbers))
        return Match(mention.start, mention.end, Phrase(words, item, marked=True))

    return {turn: [match(turn, m) for m in marks[turn]] for turn in marks}, [key[:2] for key in numbers]


def restate(
    dialogues: Sequence[Dialogue],
    judge: Callable[[Transcript, Marks], Mapping[tuple[int, Mention], tuple[str, float]]],
) -> list[tuple[Mention, ...]]:
    """Each dialogue's mentions, with the status and probability that `judge` gives their bare spans."""
    transcript = Transcript.whole(*dialogues)
    bare = [
        [
            (first + m.utterance, m._replace(status="", answer=None, probability=None))
            for m in d.mentions or ()
        ]
        for first, d in zip(transcript.start.tolist(), dialogues, strict=True)
    ]
    marks: dict[int, list[Mention]] = {turn: [] for turn in range(len(transcript.turns))}
    for turn, mention in sorted({each for own in bare for each in own}):
        marks[turn].append(mention)
    judged = judge(transcript, marks)
    return [
        tuple(key[1]._replace(status=judged[key][0], probability=round(judged[key][1], 4)) for key in own)
        for own in bare
    ]


class Statuses:
    """The extractors' policy: which of a category's statuses a reading suggests."""

    def __init__(self, ontology: Ontology, names: Iterable[tuple[str, str]] = ()) -> None:
        """`names` are the items' categories and names, where they are not the ontology's own."""
        known = {category.name: category for category in ontology.categories}
        self._categories = [known.get(name, ontology.categories[0]) for name, _ in names or ontology.items]
        self._roles = ontology.roles
        self._known: dict[tuple[object, ...], str] = {}
        self.groups = [category.name for category in self._categories]

    def of(self, item: int, speaker: str, reading: Reading) -> str:
        key = self.groups[item], speaker, reading.flags, "complaint" in reading.kinds
        if key not in self._known:
            self._known[key] = self._status(self._categories[item], *key[1:])
        return self._known[key]

    def answered(self, said: Said, transcript: Transcript) -> str:
        """The status once the other speaker has replied."""
        turn = transcript.reply[said.turn] if said.answer else said.turn
        reading = said.reading
        if said.answer and Flag.ANSWERED in said.answer.flags:
            complaints = [cue for cue in reading.cues if cue.rule.kind == "complaint"]
            reading = Reading(said.answer.flags, cues=complaints)
        elif said.answer:
            reading = said.answer
        return self.of(said.item, transcript.turns[turn].speaker, reading)

    def _status(self, category: Category, speaker: str, flags: Flag, complaint: bool) -> str:
        """Without a role to go by, the category's first status."""
        by_role = {self._roles.get(status): status for status in reversed(list(category.statuses))}
        meanings = {role: category.statuses[status] for role, status in by_role.items()}
        if meanings.get(Role.PATIENT_POSITIVE) == "正常":
            fitting = _function_roles(speaker, flags, complaint)
        elif _PROCEDURE.search(category.name + meanings.get(Role.DOCTOR_POSITIVE, "")):
            fitting = _procedure_roles(speaker, flags)
        else:
            fitting = _illness_roles(speaker, flags)
        if flags & Flag.SOMEONE_ELSES or flags & (Flag.ASKED | Flag.ANSWERED) == Flag.ASKED:
            fitting = [Role.UNKNOWN]
        return next((by_role[role] for role in fitting if role in by_role), next(iter(category.statuses)))


def _illness_roles(speaker: str, flags: Flag) -> list[Role]:
    absent = flags & (Flag.DENIED | Flag.RESOLVED | Flag.NORMAL)
    if flags & Flag.SUPPOSED or flags & (Flag.DENIED | Flag.ADVISED) == Flag.DENIED | Flag.ADVISED:
        return [Role.UNKNOWN]
    if speaker != DOCTOR:
        if flags & Flag.HEDGED and not flags & (Flag.DIAGNOSED | Flag.DENIED):
            return [Role.UNKNOWN]
        return [Role.PATIENT_NEGATIVE if absent else Role.PATIENT_POSITIVE]
    if flags & Flag.QUERIED:
        return [Role.UNKNOWN]
    if absent:
        return [Role.DOCTOR_NEGATIVE, Role.UNKNOWN]
    diagnosed = flags & (Flag.DIAGNOSED | Flag.ANSWERED)
    return [Role.DOCTOR_POSITIVE, Role.PATIENT_POSITIVE] if diagnosed else [Role.UNKNOWN]


def _procedure_roles(speaker: str, flags: Flag) -> list[Role]:
    done = flags & (Flag.DONE | Flag.NORMAL | Flag.ABNORMAL)
    if speaker != DOCTOR:
        if flags & (Flag.SUPPOSED | Flag.PLANNED | Flag.ADVISED | Flag.QUERIED) and not done:
            return [Role.UNKNOWN]
        return [Role.PATIENT_NEGATIVE if flags & Flag.DENIED else Role.PATIENT_POSITIVE]
    if flags & Flag.QUERIED or (flags & Flag.SUPPOSED and not flags & Flag.ADVISED):
        return [Role.UNKNOWN]
    if flags & Flag.DENIED:
        return [Role.DOCTOR_NEGATIVE if flags & (Flag.ADVISED | Flag.ANSWERED) else Role.PATIENT_NEGATIVE]
    return [Role.PATIENT_POSITIVE if done else Role.DOCTOR_POSITIVE]


def _function_roles(speaker: str, flags: Flag, complaint: bool) -> list[Role]:
    """For sleep, appetite and the like, where positive means normal. People mostly bring up what is not."""
    if flags & Flag.SUPPOSED or (speaker == DOCTOR and not flags & Flag.DIAGNOSED):
        return [Role.UNKNOWN]
    normal = flags & Flag.NORMAL or (complaint and flags & (Flag.DENIED | Flag.RESOLVED))
    return [Role.PATIENT_POSITIVE if normal else Role.PATIENT_NEGATIVE]


def listed_matches(book: PhraseBook, text: str) -> list[Match]:
    """The phrases that a folded text surely names."""
    return [match for match in book.find_whole(text) if not _straddles_words(text, match)]


def _straddles_words(text: str, match: Match) -> bool:
    """Whether the match is only the end of one word and the start of the next, as 先心 is in 首先心电图."""
    if match.end - match.start != 2:
        return False  # longer phrases do not arise by chance
    boundaries = word_bounds(text, match.start, match.end)
    return match.start not in boundaries and match.end not in boundaries and match.start + 1 in boundaries


def as_mentions(
    found: Iterable[tuple[Said, str, float]], transcript: Transcript, ontology: Ontology
) -> Iterator[tuple[int, Mention]]:
    """Terms with a status and its probability, as mentions in the order of the text, each with its turn."""
    items = list(ontology.items)
    for said, status, probability in sorted(found, key=lambda each: (each[0].turn, each[0].match)):
        category, item = items[said.item]
        reply = transcript.reply[said.turn]
        answered = (
            said.reading.is_open and reply < len(transcript.turns) and status != ontology.unknown(category)
        )
        place, answer = int(transcript.depth[said.turn]), int(transcript.depth[reply]) if answered else None
        yield (
            said.turn,
            Mention(place, *said.match[:2], category, item, status, answer, round(probability, 4)),
        )
