"""The named features of a mention's two views. Few name the item, so what is learned serves every item."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from mieds.baseline.light.cues import Cue, cues_in
from mieds.baseline.light.mentions import Candidates, Mention

WEAK = "~"  # starts the names of character n-grams, which are many and are trusted less than cues
_REPLY_LENGTH = 24


def view_features(candidates: Candidates) -> Iterator[list[str]]:
    """Three lists per mention: what its views share, what awaiting a reply adds, and what the reply adds."""
    transcript = candidates.transcript
    items = list(candidates.ontology.items)
    crowd = Counter(candidates.mention_turn.tolist())
    named = {(mention.item, mention.turn): mention for mention in candidates.mentions}
    replies = transcript.reply.tolist()
    for mention in candidates.mentions:
        category, item = items[mention.item]
        speaker = transcript.turns[mention.turn].speaker[0]
        role, mood = f"{speaker}{category}", f"{speaker}{mention.stance}"
        text, previous = transcript.texts[mention.turn], transcript.text_before(mention.turn)
        asked = named.get((mention.item, mention.turn - 1)) if previous else None
        depth = _size(int(transcript.depth[mention.turn]))
        yield [
            *_identity(mention, speaker, category, item),
            *_context(mention, speaker, role),
            *(f"depth {speaker}{depth}", f"depth {mood}{depth}", f"length {speaker}{_size(len(text))}"),
            *(f"crowd {mood}{_size(crowd[mention.turn])}", f"echo {mood}{asked and asked.stance}"),
            *_cue_names(f"turn {speaker}", cues_in(text)),
            *_cue_names(f"previous {speaker}", cues_in(previous[-_REPLY_LENGTH:])),
            *_grams(f"{WEAK}p{speaker}", previous[-8:], 2),
            f"{WEAK}end {speaker}{text[-1:]}",
            f"{WEAK}end {speaker}{text[-2:]}",
        ]
        yield [f"waiting {mood}", f"waiting {mood}{category}"]
        reply = replies[mention.turn]
        if reply == len(replies):
            yield []
        else:
            yield _reply(
                mention, transcript.texts[reply], named.get((mention.item, reply)), speaker, category
            )


def _identity(mention: Mention, speaker: str, category: str, item: str) -> list[str]:
    match, (_, before, inside, after, _) = mention.match, mention.around
    kind = f"{match.nested:d}{min(match.skipped, 3)}{int(match.phrase.precision * 5)}"
    phrase = f"{item} {match.phrase.text} {match.nested:d}{match.skipped > 0:d}"
    return [
        *(f"kind {kind}", f"speaker {speaker}", f"role {speaker}{category}", f"category {category}"),
        *(f"item {item}", f"item {speaker}{item}", f"phrase {phrase}", f"words {item} {inside}"),
        *(f"stance {mention.stance}", f"stance {speaker}{category}{mention.stance}"),
        *(f"guess {mention.guess}", f"guess {speaker}{category}{mention.guess}"),
        *(f"{WEAK}left {item} {before[-1:]}", f"{WEAK}right {item} {after[:1]}"),
        *(f"{WEAK}guess {item} {speaker}{mention.guess}", f"{WEAK}phrase {speaker}{phrase}"),
        *(_grams(f"{WEAK}i", inside[1:-1], 2) if match.skipped else ()),
        *(() if match.certain else _grams(f"{WEAK}{item} ", f"{before[-4:]}{inside}{after[:4]}", 1)),
    ]


def _context(mention: Mention, speaker: str, role: str) -> list[str]:
    earlier, before, _, after, later = around = mention.around
    left, right = f"^{earlier}{before}", f"{after}{later}$"
    names: list[str] = []
    for part, text in zip(around._fields, around, strict=True):
        names += _cue_names(f"{part} {speaker}", cues_in(text))
    names += _cue_names(f"clause {role}", cues_in(before) | cues_in(after))
    for n in 1, 2, 3:
        names += f"{WEAK}<{left[-n:]}", f"{WEAK}<{role}{left[-n:]}"
        names += f"{WEAK}>{right[:n]}", f"{WEAK}>{role}{right[:n]}"
    names += _grams(f"{WEAK}b{speaker}", before[-12:], 2) + _grams(f"{WEAK}a{speaker}", after[:12], 2)
    names += _grams(f"{WEAK}c{role}", f"{before[-6:]} {after[:6]}", 1)
    names += _grams(f"{WEAK}e{speaker}", earlier[-10:], 2) + _grams(f"{WEAK}l{speaker}", later[:10], 2)
    return names


def _reply(mention: Mention, text: str, echo: Mention | None, speaker: str, category: str) -> list[str]:
    mood, opening = f"{speaker}{mention.stance}", text[:_REPLY_LENGTH]
    if echo:
        # The reply names the item too, so its other words are about other things.
        return [
            f"echoed {speaker}{echo.guess}",
            f"reply {mood}{echo.guess}",
            f"reply {mood}{category}{echo.guess}",
        ]
    return [
        *(f"reply {mood}", f"reply {mood}{category}", f"reply length {mood}{_size(len(text))}"),
        *_cue_names(f"reply {speaker}", cues_in(opening)),
        *_cue_names(f"reply {mood}", cues_in(opening)),
        f"answer {mention.guess}{mention.answered_guess}",
        *_cue_names(f"reply {mood}{category}", cues_in(opening)),
        *(f"{WEAK}reply {mood}{(text + '$')[:n]}" for n in (1, 2, 3)),
        *_grams(f"{WEAK}r{mood}", opening, 2),
    ]


def _grams(prefix: str, text: str, longest: int) -> list[str]:
    return [prefix + text[i : i + n] for n in range(1, longest + 1) for i in range(len(text) - n + 1)]


@cache
def _cue_names(prefix: str, cues: int) -> tuple[str, ...]:
    return tuple(f"{prefix} {cue.name}" for cue in Cue(cues))


def _size(count: int) -> int:
    return min(count.bit_length(), 7)
