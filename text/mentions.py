"""Reading dialogues: where items are named, how each is meant, and which status that suggests."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mieds.schemas.dialogue import DOCTOR, Dialogue, Mention, Utterance, Window, locate, rebuild_dialogue
from mieds.schemas.ontology import Category, Ontology, Role
from mieds.text.clauses import straddles_words
from mieds.text.cues import DRUG, ILLNESS, REPLY, Cue, Flag, Scan, scan
from mieds.text.people import SELF, People
from mieds.text.reading import read_terms
from mieds.text.replies import ABSENT, QUESTION, UNASSERTED, Exchange
from mieds.text.stance import ECHOES, OVER, Reading, Term, sort_of
from mieds.text.terms import (
    Match,
    Phrase,
    PhraseBook,
    fold,
    is_part_of_word,
    listed_categories,
    listed_terms,
    unshared,
)
from mieds.text.words import grammar

Indices = NDArray[np.intp]
Marks = Mapping[int, Sequence[Mention]]  # for each turn whose mentions are known
REPLY_REACH = 3  # a speaker may send this many turns in a row before the other's answer stops counting
_ECHO_WITHIN = 30  # characters of the start of a reply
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

    @cached_property
    def as_lists(self) -> tuple[list[int], list[int]]:
        """`opening` and `reply`, for loops."""
        return self.opening.tolist(), self.reply.tolist()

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


class _Turn(NamedTuple):
    terms: list[Term]  # the certain ones
    readings: list[Reading]  # one for each match
    patient: str  # who that is, as far as is known after this turn


_UNREAD = _Turn([], [], SELF)


def read_matches(
    transcript: Transcript, matches: Mapping[int, Sequence[Match]], groups: Sequence[str] = ()
) -> list[Said]:
    """Read the matches of each turn. Turns come in order, by whole dialogues.

    `groups` are the items' categories. Without them, a term has the one that the general ontology gives it.
    """
    turns = dict(_read_turns(transcript, matches, groups))
    openings, replies = transcript.as_lists
    said = []
    # Both are by a dialogue's first turn and an item.
    complaints: dict[tuple[int, int], str] = {}
    had: dict[tuple[int, int], bool] = {}
    for turn, (_, readings, _) in turns.items():
        if not readings:
            continue
        by_doctor, reply, exchange = transcript.turns[turn].speaker == DOCTOR, replies[turn], None
        replied = reply < len(replies)
        # 这些都有 also answers a list that was no question.
        all_answered = replied and by_doctor and len(readings) > 1 and "都" in transcript.texts[reply]
        for match, reading in zip(matches[turn], readings, strict=True):
            item, certain, answer = match.phrase.item, match.certain, None
            key = openings[turn], item
            if certain and reading.sort == ILLNESS:
                _keep_topic(had, key, reading, by_doctor)
            if replied and (all_answered or reading.flags & QUESTION) and Flag.ANSWERED not in reading.flags:
                exchange = exchange or _exchange(transcript, matches, turns, turn)
                answer = exchange.answer(item, reading)
            if answer and certain and not answer.flags & (ABSENT | UNASSERTED):
                had[key] = True
            if not by_doctor:
                _keep_complaint(complaints, key, reading, reading, certain)
            elif answer and Flag.ANSWERED in answer.flags:
                _keep_complaint(complaints, key, reading, answer, certain)
            said.append(Said(item, turn, match, reading, answer))
    return said


def _read_turns(
    transcript: Transcript, matches: Mapping[int, Sequence[Match]], groups: Sequence[str]
) -> Iterator[tuple[int, _Turn]]:
    """Each turn as it is meant before any reply."""
    people, opening, openings = People(), -1, transcript.as_lists[0]
    for turn, found in matches.items():
        if openings[turn] != opening:
            people, opening = People(), openings[turn]
        certain, readings = [], []
        if found or not people.passes_over(transcript.texts[turn]):
            text, terms = transcript.scan(turn), [_as_term(match, groups) for match in found]
            certain = [term for term, match in zip(terms, found, strict=True) if match.certain]
            readings = read_terms(text, terms)
            if 0 < len(certain) < len(terms):
                # Doubtful matches must not hide the cues of certain ones.
                unhidden = dict(zip(certain, read_terms(text, certain), strict=True))
                readings = list(map(unhidden.get, terms, readings))
            people.attribute(text, transcript.turns[turn].speaker, readings)
        yield turn, _Turn(certain, readings, people.patient or SELF)


def _as_term(match: Match, groups: Sequence[str]) -> Term:
    words, item = match.phrase[:2]
    return Term(match.start, match.end, words, groups[item] if groups else listed_categories().get(words, ""))


def _exchange(
    transcript: Transcript, matches: Mapping[int, Sequence[Match]], turns: Mapping[int, _Turn], asking: int
) -> Exchange:
    reply = transcript.as_lists[1][asking]
    terms, readings, patient = turns.get(reply, _UNREAD)
    return Exchange(
        question=transcript.scan(asking),
        by_doctor=transcript.turns[asking].speaker == DOCTOR,
        asked={match.phrase.item for match in matches[asking]},
        first=turns[asking].readings[0].start,
        reply=transcript.scan(reply),
        terms=terms,
        echoes={m.phrase.item: reading for m, reading in zip(matches.get(reply, ()), readings, strict=True)},
        patient=patient,
    )


def _keep_topic(
    had: dict[tuple[int, int], bool], key: tuple[int, int], term: Reading, by_doctor: bool
) -> None:
    """冠心病怎么治 takes the illness as given, but not once it has come up as a mere possibility."""
    flags = term.flags
    if (
        not by_doctor
        and flags & (QUESTION | ABSENT) == Flag.QUERIED
        and had.get(key) is False
        and not term.person
    ):
        term.flags |= Flag.SUPPOSED
    elif flags & (ABSENT | Flag.SUPPOSED) or term.is_open:
        had.setdefault(key, False)
    elif not by_doctor or flags & Flag.DIAGNOSED:
        had[key] = True


def _keep_complaint(
    complaints: dict[tuple[int, int], str], key: tuple[int, int], term: Reading, meant: Reading, certain: bool
) -> None:
    """Note the patient's words for an item, or flag a denial that does not take them back."""
    if meant.flags & UNASSERTED or meant.is_open:
        return
    if not meant.flags & ABSENT:
        if certain:
            complaints[key] = term.words
    elif earlier := complaints.get(key):
        things = {_thing(earlier), _thing(term.words)} if term.words not in earlier else set()
        # An item may gather several things: denying 腹泻 does not deny 肚子痛.
        if ("occasion" in term.kinds and Flag.DENIED in meant.flags) or (
            len(things) == 2 and None not in things
        ):
            meant.flags |= Flag.PARTIAL
        else:
            del complaints[key]


def _thing(words: str) -> str | None:
    return listed_terms().get(words) or listed_terms().get(words.replace("痛", "疼"))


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
        self._ontology = ontology
        self._known: dict[tuple[object, ...], str] = {}
        self.groups = [category.name for category in self._categories]

    def of(self, item: int, speaker: str, reading: Reading) -> str:
        key = self.groups[item], speaker, reading.flags, reading.complains
        if key not in self._known:
            self._known[key] = self._status(self._categories[item], *key[1:])
        return self._known[key]

    def answered(self, said: Said, transcript: Transcript) -> str:
        """The status once the other speaker has replied."""
        turn = transcript.reply[said.turn] if said.answer else said.turn
        reading = said.answer or said.reading
        if said.answer and Flag.ANSWERED in said.answer.flags:
            reading = Reading(said.answer.flags, complains=said.reading.complains)
        return self.of(said.item, transcript.turns[turn].speaker, reading)

    def _status(self, category: Category, speaker: str, flags: Flag, complaint: bool) -> str:
        """Without a role to go by, the category's first status."""
        by_role = {self._ontology.roles.get(status): status for status in reversed(list(category.statuses))}
        unsaid = Flag.SOMEONE_ELSES | Flag.NAMING | Flag.PARTIAL
        if flags & unsaid or flags & (Flag.ASKED | Flag.ANSWERED) == Flag.ASKED:
            fitting = [Role.UNKNOWN]
        elif (kind := category_kind(category, self._ontology)) == "function":
            fitting = _function_roles(speaker, flags, complaint)
        elif sort_of(category.name) == DRUG and speaker == DOCTOR and not flags & ~Flag.GENERAL:
            fitting = [Role.DOCTOR_POSITIVE]  # a doctor who only names a drug prescribes it
        else:
            fitting = (_procedure_roles if kind == "procedure" else _illness_roles)(speaker, flags)
        return next((by_role[role] for role in fitting if role in by_role), next(iter(category.statuses)))


def category_kind(category: Category, ontology: Ontology) -> Literal["illness", "procedure", "function"]:
    """Whether its items are had and diagnosed, are done and advised, or are normal or not, as sleep is."""
    meanings = {
        ontology.roles.get(status): meaning for status, meaning in reversed(list(category.statuses.items()))
    }
    if meanings.get(Role.PATIENT_POSITIVE) == "正常":
        return "function"
    return (
        "procedure"
        if _PROCEDURE.search(category.name + meanings.get(Role.DOCTOR_POSITIVE, ""))
        else "illness"
    )


def _illness_roles(speaker: str, flags: Flag) -> list[Role]:
    absent = flags & ABSENT
    if flags & (Flag.SUPPOSED | Flag.UNDONE) or (Flag.DENIED | Flag.ADVISED) in flags:
        return [Role.UNKNOWN]
    if speaker != DOCTOR:
        if flags & Flag.HEDGED and not flags & (Flag.DIAGNOSED | Flag.DENIED | Flag.ANSWERED):
            return [Role.UNKNOWN]
        return [Role.PATIENT_NEGATIVE if absent else Role.PATIENT_POSITIVE]
    if flags & Flag.QUERIED or (flags & Flag.HEDGED and not flags & Flag.DIAGNOSED):
        return [Role.UNKNOWN]
    if absent == Flag.RESOLVED and not flags & Flag.ANSWERED:
        return [Role.UNKNOWN]  # to be over is not to be ruled out, and a doctor mostly says it of the future
    if absent:
        return [Role.DOCTOR_NEGATIVE, Role.PATIENT_NEGATIVE]
    diagnosed = flags & Flag.DIAGNOSED or flags & (Flag.ANSWERED | Flag.ADVISED) == Flag.ANSWERED
    return [Role.DOCTOR_POSITIVE, Role.PATIENT_POSITIVE] if diagnosed else [Role.UNKNOWN]


def _procedure_roles(speaker: str, flags: Flag) -> list[Role]:
    result = flags & (Flag.NORMAL | Flag.ABNORMAL)
    done = result or flags & Flag.DONE
    if speaker != DOCTOR:
        if flags & (Flag.SUPPOSED | Flag.PLANNED) or (
            flags & (Flag.ADVISED | Flag.QUERIED | Flag.HEDGED) and not done
        ):
            return [Role.PATIENT_NEGATIVE if Flag.UNDONE in flags else Role.UNKNOWN]
        return [Role.PATIENT_NEGATIVE if flags & Flag.DENIED and not result else Role.PATIENT_POSITIVE]
    if flags & Flag.QUERIED or (flags & Flag.SUPPOSED and (result or not flags & Flag.ADVISED)):
        return [Role.UNKNOWN]
    if flags & Flag.DENIED:
        return [
            Role.DOCTOR_NEGATIVE
            if flags & (Flag.ADVISED | Flag.ANSWERED | Flag.DIAGNOSED)
            else Role.PATIENT_NEGATIVE
        ]
    if flags & (Flag.ADVISED | Flag.ANSWERED) and not result:
        return [Role.DOCTOR_POSITIVE]
    return [Role.PATIENT_POSITIVE if done else Role.UNKNOWN]


def _function_roles(speaker: str, flags: Flag, complaint: bool) -> list[Role]:
    """Positive means normal. 失眠 names a trouble, but 睡眠 says nothing until it is called good or bad."""
    if flags & Flag.SUPPOSED or (speaker == DOCTOR and not flags & Flag.DIAGNOSED):
        return [Role.UNKNOWN]
    if flags & Flag.ABNORMAL:
        return [Role.PATIENT_POSITIVE if Flag.DENIED in flags else Role.PATIENT_NEGATIVE]
    if flags & Flag.NORMAL or (complaint and flags & (Flag.DENIED | Flag.RESOLVED)):
        return [Role.PATIENT_POSITIVE]
    return [Role.PATIENT_NEGATIVE if complaint or flags & Flag.DENIED else Role.UNKNOWN]


def find_matches(
    transcript: Transcript, turns: Iterable[int], book: PhraseBook, doubtful: bool = True
) -> dict[int, list[Match]]:
    """Each turn's matches, by default doubtful ones too. Turns come in order, by whole dialogues."""
    found: dict[int, list[Match]] = {}
    for turn in turns:
        matches = book.read(transcript.texts[turn], doubtful)
        found[turn] = _unmistaken(matches, transcript.scan(turn)) if matches else []
        if found[turn] and found.get(turn - 1) and transcript.as_lists[1][turn - 1] == turn:
            found[turn] = [m for m in found[turn] if not _is_echo(m, transcript.scan(turn), found[turn - 1])]
        if (
            found.get(turn - 2)
            and _FOLLOW_UP.fullmatch(transcript.texts[turn - 1])
            and not any(m.certain for m in (*found[turn - 1], *matches))
        ):
            found[turn] = _followed_up(transcript, turn, found[turn - 2]) or found[turn]
    return found


def _is_echo(match: Match, reply: Scan, asked: Sequence[Match]) -> bool:
    """肚子痛吗？不痛。The last word answers for the belly, and names no pain of its own."""
    if match.end - match.start > 1 or match.end > _ECHO_WITHIN:
        return False
    items = {m.phrase.item for m in asked if m.certain and match.phrase.text in m.phrase.text}
    if not items or match.phrase.item in items:
        return False
    return any(
        c.rule.reads == REPLY and c.start <= match.start < c.end for c in reply.within(0, _ECHO_WITHIN)
    )


def _followed_up(transcript: Transcript, turn: int, earlier: Sequence[Match]) -> list[Match]:
    """我前天发烧。现在呢？已经退了。The last words are a mention of the complaint."""
    speakers = [transcript.turns[number].speaker == DOCTOR for number in range(turn - 2, turn + 1)]
    if speakers != [False, True, False] or transcript.opening[turn] > turn - 2:
        return []
    text, had = transcript.texts[turn], {m.phrase.item: m.phrase for m in earlier if m.certain}
    asks_if_better = "好" in transcript.texts[turn - 1]
    for cue in transcript.scan(turn).cues:
        if (
            cue.rule.reads == REPLY
            and cue.rule.kind == "no"
            and cue.rule.sure >= 0
            and Flag.UNDONE not in cue.rule.sets
        ):
            said = text[cue.start : cue.end]
            if asks_if_better and Flag.DENIED in cue.rule.sets and ECHOES.isdisjoint(said):
                continue  # 好了吗？没有
            meant = [p for p in had.values() if Reading(words=p.text).is_echoed_by(said.replace("退", "烧"))]
            if len(meant) == 1 or "都" in text[: cue.end]:
                return [Match(cue.start, cue.end, p._replace(text=OVER), close=True) for p in meant]
    return []


_FOLLOW_UP = grammar(r"\W*(?:那么?|[你您]好\W?)?<follow-up>\W*")
_NO_DRUG_NAME = re.compile("药|灵|疫苗|门诊|科(?!学)|室")  # 胶囊 and the like may follow a drug's own name


def listed_matches(book: PhraseBook, text: str) -> list[Match]:
    """The phrases that a folded text surely names."""
    matches = book.read(text, doubtful=False)
    return (
        [m for m in _unmistaken(matches, scan(text)) if not _NO_DRUG_NAME.match(text, m.end)]
        if matches
        else []
    )


def _unmistaken(matches: Sequence[Match], found: Scan) -> list[Match]:
    """Without what only looks like a term: 供血不足 in 脑供血不足."""
    others = [cue for cue in found.cues if cue.rule.kind == "look-alike"]
    covered = {at: cue for cue in others for at in range(cue.start, cue.end)}
    kept = [match for match in matches if not _is_mistaken(match, found.text, covered)]
    return unshared(kept) if len(kept) > 1 else kept


def _is_mistaken(match: Match, text: str, look_alikes: Mapping[int, Cue]) -> bool:
    start, end, phrase, _, close = match
    for at in range(start, end) if look_alikes else ():
        if at in look_alikes and (look_alikes[at].start < start or end < look_alikes[at].end):
            return True
    if end - start == 1 and text.endswith((f"{phrase.text}不", ":不"), 0, start):
        return True  # only an echo: 痒不痒, 咳嗽：不咳
    if end - start > 2 or close or phrase.marked or not match.certain:
        return False
    # Short phrases also arise by chance.
    return straddles_words(text, start) if end - start == 2 else is_part_of_word(text, start, end)


def as_mentions(
    found: Iterable[tuple[Said, str, float]], transcript: Transcript, ontology: Ontology
) -> Iterator[tuple[int, Mention]]:
    """Terms with a status and its probability, as mentions in the order of the text, each with its turn."""
    items = list(ontology.items)
    replies, depth = transcript.as_lists[1], transcript.depth.tolist()
    unknown = {category.name: ontology.unknown(category.name) for category in ontology.categories}
    for said, status, probability in sorted(found, key=lambda each: each[0][1:3]):
        category, item = items[said.item]
        reply = replies[said.turn]
        answered = (
            (said.reading.is_open or said.answer)
            and reply < len(transcript.turns)
            and status != unknown[category]
        )
        place, answer = depth[said.turn], depth[reply] if answered else None
        yield (
            said.turn,
            Mention(place, *said.match[:2], category, item, status, answer, round(probability, 4)),
        )
