"""SRT, SBV and WebVTT, as meeting programs and speech recognisers write them."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from mieds.core.reading import read_blocks
from mieds.dataset.readers.records import Record, Run
from mieds.dataset.readers.speakers import TEXT
from mieds.dataset.readers.transcript import Draft, prefixed

_CUE_TIMES = re.compile(
    r"^[ \t]*(?:(?:\d+:)?\d\d?:\d\d(?:[.,]\d+)?\s*--> *[\d:.,]+(?: +[a-zXY\d]+:\S+)*"
    r"|\d+:\d\d:\d\d\.\d{3},[\d:.]+)[ \t]*$",
    re.MULTILINE,
)
_VOICE = re.compile(r"<v(?:\.[\w.]+)? ([^>]+)>")
_MARKUP = re.compile(r"</?(?:[vcibu]|font|lang|ruby|rt)(?:[. ][^>]*)?>|<\d[\d:.]+>|\{\\[^}]*\}")
_ANY_SPEAKER = re.compile(
    r"\s*(?:- *)?(?:\[(?P<bracketed>[^\]]{1,40})\] *[:：]|(?P<name>[^:：，。,？?]{1,40})[:：])\s*"
)


def is_subtitles(start: str) -> bool:
    return bool(_CUE_TIMES.search(start[:20_000]))


def read_subtitles(path: Path, run: Run) -> Iterator[Record]:
    """A file is one recording, and so one dialogue. A cue with no speaker is the last speaker's."""
    said: list[tuple[int, str]] = []
    in_cue = False
    lines = [text for _, block in read_blocks(path) for text in block.removesuffix("\n").split("\n")]
    for line, (text, following) in enumerate(pairwise([*lines, ""]), 1):
        if _CUE_TIMES.match(text) or not text.strip():
            in_cue = bool(text.strip())
        elif in_cue and not (text.strip().isdecimal() and _CUE_TIMES.match(following)):
            said += [(line, voice) for voice in re.split("(?=<v[ .])", text.strip()) if voice]
    # Meeting programs put each participant's own name before nearly every cue.
    named = sum(bool(_ANY_SPEAKER.match(text)) for _, text in said) >= 0.8 * len(said)
    draft = Draft(None, 1)
    for line, marked in said:
        voice, text = _VOICE.search(marked), html.unescape(_MARKUP.sub("", marked)).strip()
        anybody = _ANY_SPEAKER.match(text) if named else None
        if message := (html.unescape(voice[1]), text) if voice else prefixed(text, run):
            draft.start(*message, line)
        elif anybody and run.speakers.role(name := anybody["name"] or anybody["bracketed"]) != TEXT:
            draft.start(name, text[anybody.end() :], line)
        else:
            draft.start(draft.speakers[-1] if draft.speakers else "", text, line)
    yield draft.record()
