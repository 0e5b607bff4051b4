"""Which known dialogue a changed text is, so that one which was edited or has gone on keeps its id."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq, Levenshtein

from mieds.dataset.identity import Words, alike


class Origin(NamedTuple):
    file: str  # empty for a dialogue that is known only from a table
    source_id: str


class _Proof(NamedTuple):
    """What makes a changed text the same dialogue. A miss costs some labelling; a false match misleads."""

    continued: int  # characters that the shorter must have, where the other only goes on
    edited: int  # characters that the patient must have said, where words differ
    percent: int  # how alike each side's words must then be


_SAME_RECORD, _SAME_FILE, _ELSEWHERE = _Proof(4, 0, 70), _Proof(12, 12, 85), _Proof(30, 60, 95)
# These rank above any percentage.
_ONLY_MASKED, _CONTINUED, _CONTAINED = 300, 200, 100
_MOST_EDITS = 3
_MOST_NAMESAKES = 20


def likenesses(
    earlier: Mapping[str, Words],
    later: Mapping[int, Words],
    was: Mapping[str, Origin],
    now: Sequence[Origin],
    replaced: Collection[str],
) -> Iterator[tuple[float, int, str]]:
    """Each new number and known id that may be one dialogue, after a figure that is lowest for the likeliest.

    `replaced` holds the ids in the table that is being made again.
    """
    holders = defaultdict[object, list[str]](list)
    for name, words in earlier.items():
        for key in (*_anchors(words), was[name]):
            holders[key].append(name)
    for number, words in later.items():
        origin = now[number]
        # mieds 0.1 put the file's stem before a position, or before an id that was taken.
        prefix = Path(origin.file).name.removesuffix(".gz").rsplit(".", 1)[0] + "-"
        released = origin.source_id, prefix + origin.source_id
        keys = (*_anchors(words), origin, *(Origin("", name) for name in released))
        found = (holders.get(key, ()) for key in keys)
        for name in dict.fromkeys(name for some in found if len(some) <= _MOST_NAMESAKES for name in some):
            unrecorded = not was[name].file and name in replaced
            if origin.source_id and (was[name] == origin or (unrecorded and name in released)):
                proof = _SAME_RECORD
            elif not origin.source_id and (was[name] == origin or (unrecorded and name.startswith(prefix))):
                proof = _SAME_FILE
            else:
                proof = _ELSEWHERE
            if likeness := _likeness(earlier[name], words, proof):
                yield -likeness - (proof == _SAME_RECORD), number, name


def _anchors(words: Words) -> list[tuple[int, str]]:
    """An edit in one place leaves most of these as they were."""
    patient, doctor = words.bare()
    pieces = [f"{patient}\n{doctor}", patient[:4], patient[:12], patient[:40], patient[-12:]]
    pieces += [doctor[:12], doctor[12:30]]
    return [(kind, piece) for kind, piece in enumerate(pieces) if piece.strip()]


def _likeness(one: Words, other: Words, proof: _Proof) -> float:
    if alike(one, other):
        return _ONLY_MASKED
    short, long = sorted((one.bare(), other.bare()), key=lambda words: len("".join(words)))
    if short.patient and len("".join(short)) >= proof.continued and all(map(str.startswith, long, short)):
        return _CONTINUED
    # Messages were put in or taken out, or a reader no longer takes times and quotations for speech.
    within = all(
        LCSseq.similarity(ours, theirs) == len(ours) for ours, theirs in zip(short, long, strict=True)
    )
    if within and proof != _ELSEWHERE and len(short.patient) >= _SAME_FILE.edited:
        return _CONTAINED
    if len(short.patient) < proof.edited:
        return 0
    scores, edits = [], 0
    for ours, theirs in zip(short, long, strict=True):
        # It may have gone on as well.
        score, part = max((fuzz.ratio(ours, part), part) for part in (theirs, theirs[: len(ours)]))
        if score < proof.percent:
            return 0
        scores.append(score)
        edits += sum(change.tag != "equal" for change in Levenshtein.opcodes(ours, part))
    # Two patients' answers to one form differ a little everywhere.
    return min(scores) if edits <= _MOST_EDITS or min(scores) >= _ELSEWHERE.percent else 0
