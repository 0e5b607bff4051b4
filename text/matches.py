"""Where a transcript's turns name items, without what only looks like a term."""

import re
from collections.abc import Iterable, Mapping, Sequence

from mieds.schemas.dialogue import DOCTOR, Mention
from mieds.schemas.ontology import Ontology
from mieds.text.clauses import straddles_words
from mieds.text.cues import REPLY, Cue, Flag, Scan, scan
from mieds.text.stance import ECHOES, OVER, Reading
from mieds.text.terms import Match, Phrase, PhraseBook, is_part_of_word, unshared
from mieds.text.transcript import Marks, Transcript
from mieds.text.words import grammar

_ECHO_WITHIN = 30  # characters of the start of a reply
_FOLLOW_UP = grammar(r"\W*(?:那么?|[你您]好\W?)?<follow-up>\W*")
_CANNOT_BRING_UP = re.compile("痰[^。!?]{0,8}不会$")  # 有痰不会吐 denies no vomiting
_NO_DRUG_NAME = re.compile("药|灵|疫苗|门诊|科(?!学)|室")  # 胶囊 and the like may follow a drug's own name


def find_matches(
    transcript: Transcript, turns: Iterable[int], book: PhraseBook, doubtful: bool = True
) -> dict[int, list[Match]]:
    """Each turn's matches, by default doubtful ones too. Turns come in order, by whole dialogues."""
    found: dict[int, list[Match]] = {}
    for turn in turns:
        matches = book.read(transcript.texts[turn], doubtful)
        found[turn] = unmistaken(matches, transcript.scan(turn)) if matches else []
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


def listed_matches(book: PhraseBook, text: str) -> list[Match]:
    """The phrases that a folded text surely names."""
    matches = book.read(text, doubtful=False)
    return (
        [m for m in unmistaken(matches, scan(text)) if not _NO_DRUG_NAME.match(text, m.end)]
        if matches
        else []
    )


def unmistaken(matches: Sequence[Match], found: Scan) -> list[Match]:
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
    if start and text[start] in "没不" and end - start > 1 and text[start - 1] == text[start + 1]:
        return True  # 有没有食欲 does not ask about 没有食欲, to which a yes would mean the opposite
    if text[start:end] in ("吐", "咳") and _CANNOT_BRING_UP.search(text, max(start - 11, 0), start):
        return True
    if end - start == 1 and text.endswith((f"{phrase.text}不", ":不"), 0, start):
        return True  # only an echo: 痒不痒, 咳嗽：不咳
    if end - start > 2 or close or phrase.marked or not match.certain:
        return False
    # Short phrases also arise by chance.
    return straddles_words(text, start) if end - start == 2 else is_part_of_word(text, start, end)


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
