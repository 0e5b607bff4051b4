"""Reading matches through a dialogue: how each is meant, given who is ill and what is replied."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from mieds.schemas.dialogue import DOCTOR, Dialogue, Mention
from mieds.schemas.ontology import Ontology
from mieds.text.cues import ILLNESS, Flag
from mieds.text.people import SELF, People
from mieds.text.reading import read_terms
from mieds.text.replies import ABSENT, QUESTION, UNASSERTED, Exchange
from mieds.text.stance import Reading, Term
from mieds.text.terms import Match, listed_categories, listed_terms
from mieds.text.transcript import Marks
from mieds.text.transcript import Transcript as Transcript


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
    if "occasion" in term.kinds and Flag.DENIED in flags:
        return  # 白天不咳嗽 leaves the nights open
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
