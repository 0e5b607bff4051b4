"""What the encoder reads: the part of a turn that holds mentions, with the ends of the turns around it.

A turn is read at most twice, before and after its reply, however many windows show it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from mieds.baseline.light.mentions import Candidates
from mieds.schemas.windows import CHINESE_SPEAKERS

# In characters. Together they keep a passage far below any encoder's limit.
_PREVIOUS, _MARGIN, _REPLY, _LONGEST_RUN = 10, 16, 20, 80


@dataclass(frozen=True)
class Passage:
    text: str
    reply: str  # empty while it is awaited
    views: tuple[int, ...]
    spans: tuple[tuple[int, int], ...]  # where each view's mention stands in `text`

    def __len__(self) -> int:
        return len(self.text) + len(self.reply)


def passages(candidates: Candidates) -> list[list[Passage]]:
    """For each run of mentions, its passage without the reply, with it, or both: whichever a window shows."""
    transcript, shown = candidates.transcript, set(candidates.pair_view.tolist())
    found = []
    for turn, run in _runs(candidates):
        text, matches = transcript.texts[turn], [candidates.mentions[number].match for number in run]
        start, end = max(0, matches[0].start - _MARGIN), max(match.end for match in matches) + _MARGIN
        lead = "" if start else transcript.text_before(turn)[-_PREVIOUS:]
        lead += f"|{_speaker(candidates, turn)}"
        spans = tuple((len(lead) + match.start - start, len(lead) + match.end - start) for match in matches)
        # A question mark or particle at the very end colours the whole turn.
        body = lead + text[start:end] + text[end:][-2:]
        choices = []
        for replied in 0, 1:
            if 2 * run[0] + replied in shown:
                answer = transcript.reply[turn]
                reply = _speaker(candidates, answer) + transcript.texts[answer][:_REPLY] if replied else ""
                choices.append(Passage(body, reply, tuple(2 * number + replied for number in run), spans))
        found.append(choices)
    return found


def batched(passages: Sequence[Passage], characters: int) -> list[list[Passage]]:
    """Batches of passages of like length, each about this large with its padding."""
    batches: list[list[Passage]] = []
    for passage in sorted(passages, key=len):
        if not batches or (len(batches[-1]) + 1) * len(passage) > characters:
            batches.append([])
        batches[-1].append(passage)
    return batches


def _runs(candidates: Candidates) -> Iterator[tuple[int, list[int]]]:
    """Each turn's mentions, split where they lie far apart."""
    mentions = candidates.mentions
    order = sorted(range(len(mentions)), key=lambda number: (mentions[number].turn, mentions[number].match))
    for turn, numbers in groupby(order, lambda number: mentions[number].turn):
        run: list[int] = []
        for number in numbers:
            start = mentions[number].match.start
            if run and (
                start - mentions[run[-1]].match.end > 3 * _MARGIN
                or start - mentions[run[0]].match.start > _LONGEST_RUN
            ):
                yield turn, run
                run = []
            run.append(number)
        yield turn, run


def _speaker(candidates: Candidates, turn: int) -> str:
    return CHINESE_SPEAKERS[candidates.transcript.turns[turn].speaker][0] + ":"
