"""Transcripts, whose lines start with a speaker or go on with the message above, in several layouts."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

from mieds.core.reading import read_blocks
from mieds.dataset.readers.records import Record, Run
from mieds.dataset.readers.speakers import TEXT
from mieds.schemas.dialogue import PATIENT

_TIME = r"(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?日?[ T]?)?\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?"
_STAMP = rf"(?:[\[(（【]?{_TIME}(?: ?(?:-->|[-~]) ?{_TIME})?[\])）】]?)"
_NAME = r"[^\W\d][\w. ]{0,23}?(?:[(（][^)）]{1,20}[)）])?|[?？]"
_PREFIX = re.compile(
    rf"\s*(?:{_STAMP}\s*|\d{{1,3}}[.、)）]\s*|[-*>]+ *)?"
    rf"(?:[\[【<](?P<bracketed>{_NAME})[\]】>] *[:：]?"
    rf"|(?P<name>{_NAME})\** *"
    rf"(?:(?:\[\w{{2,6}}\] *)?{_STAMP} *(?:[:：]|$)|[:：]\**(?<!\d:(?=\d\d))|(?P<tab>\t)))\s*"
)
# A chat program's export gives each message a line of its own for the time and the sender, whoever that is.
_MOMENT = r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日? +(?:[上下]午 ?)?\d\d?:\d\d(?::\d\d)?(?: [AP]M)?"
_SENDER = r"[^\s:：，。,][^:：，。,]{0,39}?"
_CHAT_HEADER = re.compile(
    rf"\s*(?:\[?{_MOMENT}\]? +(?P<after>{_SENDER})"
    rf"|(?P<before>{_SENDER}) +(?:\[\w{{2,6}}\] +)?[(（]?{_MOMENT}[)）]?)[:：]?\s*"
)
_QUOTATION = re.compile(r'「[^「」:：]{1,40}[:：]|"[^":：]{1,40}[:：]\s*$')
_QUOTATION_RULE = re.compile(r"\s*(?:- ?){3,}\s*")
_MOST_QUOTED_LINES = 30
_PULSE = re.compile(r"\s*P\s*[:：]\s*\d+\s*(?:次|bpm)")
_DIALOGUE_WORD = r"(?:dialogue|dialog|conversation|consultation|session|case|对话|会话|问诊|咨询|病例|案例)"
_HEADING = re.compile(
    r"[\s#=*\-\[【]*(?:"
    rf"(?:{_DIALOGUE_WORD}[ _]?(?:id|编号)|id|编号)\s*[=:：\t]\s*(?P<id>[\w.-]*\w)(?P<fields>\t.*)?"
    rf"|{_DIALOGUE_WORD}\s*[#:：]?\s*(?P<number>[a-z_-]*\d[a-z\d_-]*?|[一二三四五六七八九十百]+)[:：]?"
    r")[\s#=*\-\]】]*|\s*(?:[-=*_#—]{3,}|#+ \S.*|(?:={3,}|-{3,}).*(?:={3,}|-{3,}))\s*",
    re.IGNORECASE,
)
_OPENING = re.compile(r"\s*(?:病情描述|主诉|自述|问题描述|描述|description)\s*[:：]\s*", re.IGNORECASE)
# HET-MC's files end each line with a tag, and each dialogue with summaries.
_TAG = re.compile(r"\t\d$")
_SUMMARY = re.compile(r"SUM\d[\w.]*\t")
_SPEAKER_IN_LINE = re.compile(
    r"(?<=[\s。？！?!.])(?=(?:患者|病人|家属|医生|大夫|Doctor|Patient|Guest_[a-z]+)[:：])"
    r"|(?<=[^\n])(?=<(?:病人|患者|医生)>|\[(?:doctor|patient)\])"
)
_FILLED_LINE = re.compile(r"(\n*)([^\n]+)")


@dataclass
class Draft:
    """A dialogue whose lines are still being read."""

    id: str | None
    line: int
    speakers: list[str] = field(default_factory=list)
    parts: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def start(self, speaker: str, text: str, line: int) -> None:
        self.speakers.append(speaker)
        self.parts.append([text])
        self.lines.append(line)

    def record(self) -> Record:
        texts = ["\n".join(filter(None, parts)).strip() for parts in self.parts]
        return Record(self.id, self.line, self.speakers, texts, (), self.lines)


def filled_lines(blocks: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    for line, block in blocks:
        for breaks, text in _FILLED_LINE.findall(block.rstrip("\n")):
            line += len(breaks)
            if not text.isspace():
                yield line, text.lstrip("\ufeff")


def _prefixed(text: str, run: Run, chat: bool = False) -> tuple[str, str] | None:
    """The speaker and what follows, if the line starts a message. In a `chat`, only a header does."""
    if not chat and (match := _PREFIX.match(text)):
        name = match["name"] or match["bracketed"]
        if run.speakers.starts_message(name) and not _PULSE.match(text):
            rest = text[match.end() :]
            return name, _TAG.sub("", text[match.end("tab") :].rstrip()) if match["tab"] else rest
    if header := _CHAT_HEADER.fullmatch(text):
        name = header["after"] or header["before"]
        if run.speakers.starts_message(name) or (chat and run.speakers.role(name) != TEXT):
            return name, ""
    return None


def is_chat(start: str, run: Run) -> bool:
    """Whether most messages stand under a header with the time and the sender."""
    lines = [text for _, text in islice(filled_lines([(1, start)]), 400)]
    headers = sum(bool(_CHAT_HEADER.fullmatch(text)) for text in lines)
    return headers > max(1, sum(bool(_prefixed(text, run)) for text in lines) - headers)


def has_speakers(text: str, run: Run, known: bool = False) -> bool:
    """Whether a line starts with somebody or, if `known`, with somebody whose role is known."""
    messages = filter(None, (_prefixed(line, run) for _, line in filled_lines([(1, text)])))
    return any(not known or run.speakers.role(name) for name, _ in messages)


def _without_quotations(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """A chat's quotation and the rule under it, as one line of its message, for cleaning to remove.

    Its lines then start no message, and its rule parts no dialogues.
    """
    held: list[tuple[int, str]] = []
    for line, text in lines:
        closed = bool(held) and held[-1][1].rstrip().endswith(("」", '"'))
        if closed and _QUOTATION_RULE.fullmatch(text):
            yield held[0][0], "\n".join([*(text for _, text in held), text])
            yield line, ""
            held = []
            continue
        if closed or len(held) >= _MOST_QUOTED_LINES:
            yield from held
            held = []
        if held or _QUOTATION.search(text):
            held.append((line, text))
        else:
            yield line, text
    yield from held


def break_lines(transcript: str) -> str:
    """Put each speaker on a new line, in a transcript that was run together to fit a cell."""
    return _SPEAKER_IN_LINE.sub("\n", transcript)


def split_transcript(transcript: str, run: Run) -> tuple[list[str], list[str]]:
    """The speakers and texts of one dialogue. Raises ValueError if it does not start with a speaker."""
    draft = Draft(None, 1)
    for line, text in _without_quotations(enumerate(filter(str.strip, transcript.splitlines()))):
        if message := _prefixed(text, run):
            draft.start(*message, line)
        elif draft.parts:
            draft.parts[-1].append(text.strip())
        elif opening := _OPENING.match(text):
            draft.start(PATIENT, text[opening.end() :], line)
        else:
            raise ValueError(
                "the text starts with no known speaker. Start it like 患者：, name the speakers' column "
                "or key with --speaker-column, or explain the prefix with --speaker"
            )
    record = draft.record()
    return list(record.speakers), list(record.texts)


def read_transcript(path: Path, start: str, run: Run) -> Iterator[Record]:
    """`start` is the file's beginning, which shows how its dialogues are set apart."""
    chat = is_chat(start, run)
    gap = _gap_between_dialogues(start, run, chat)
    # Where other lines start with a speaker too, one that starts with > quotes.
    quotes = has_speakers(re.sub(r"(?m)^\s*>.*", "", start[:20_000]), run)
    draft, previous, tagged = Draft(None, 1), 0, False
    for line, text in _without_quotations(filled_lines(read_blocks(path))):
        after_gap, previous = line - previous > gap, line
        if not (quotes and text.startswith(">")) and (message := _prefixed(text, run, chat)):
            if after_gap and draft.parts:
                yield draft.record()
                draft = Draft(None, line)
            draft.start(*message, line)
        elif heading := _HEADING.fullmatch(text):
            name, tagged = heading["id"] or heading["number"], bool(heading["fields"])
            if draft.parts or (draft.id and name):
                yield draft.record()
                draft = Draft(None, line)
            draft.id = name or draft.id
        elif _SUMMARY.match(text):
            run.leave_out("summaries", text)
        elif (opening := _OPENING.match(text)) and (after_gap or not draft.parts):
            if draft.parts:
                yield draft.record()
                draft = Draft(None, line)
            draft.start(PATIENT, text[opening.end() :], line)
            previous += gap
        elif tagged and "\t" in text:
            draft.start(*_TAG.sub("", text).partition("\t")[::2], line)
        elif draft.parts:
            draft.parts[-1].append(text.strip())
        else:
            run.leave_out("lines above a dialogue", text)
    if draft.parts or draft.id:
        yield draft.record()


def _gap_between_dialogues(start: str, run: Run, chat: bool) -> int:
    """The most that line numbers may advance within a dialogue: blank lines part them if no heading does."""
    lines = list(_without_quotations(filled_lines([(1, start)])))
    starts = [at for at, (_, text) in enumerate(lines) if _prefixed(text, run, chat)] or [0]
    headings = [(at, match) for at, (_, text) in enumerate(lines) if (match := _HEADING.fullmatch(text))]
    if any(match["id"] or match["number"] or starts[0] < at < starts[-1] for at, match in headings):
        return 1 << 40
    # In a double-spaced file, only a wider gap starts a dialogue.
    gaps = sorted(lines[at][0] - lines[at - 1][0] for _, at in pairwise(starts))
    return gaps[len(gaps) // 4] if gaps else 1


_CUE_TIMES = re.compile(
    r"^[ \t]*(?:\d+:)?\d\d?:\d\d(?:[.,]\d+)?\s*--> *[\d:.,]+(?: +[a-zXY\d]+:\S+)*[ \t]*$", re.MULTILINE
)
_VOICE = re.compile(r"<v(?:\.[\w.]+)? ([^>]+)>")
_MARKUP = re.compile(r"</?(?:[vcibu]|font|lang|ruby|rt)(?:[. ][^>]*)?>|<\d[\d:.]+>|\{\\[^}]*\}")
_ANY_SPEAKER = re.compile(
    r"\s*(?:- *)?(?:\[(?P<bracketed>[^\]]{1,40})\] *[:：]|(?P<name>[^:：，。,？?]{1,40})[:：])\s*"
)


def is_subtitles(start: str) -> bool:
    return bool(_CUE_TIMES.search(start[:20_000]))


def read_subtitles(path: Path, run: Run) -> Iterator[Record]:
    """SRT or WebVTT: one recording, and so one dialogue. A cue with no speaker is the last speaker's."""
    said: list[tuple[int, str]] = []
    in_cue = False
    lines = [text for _, block in read_blocks(path) for text in block.removesuffix("\n").split("\n")]
    for line, (text, following) in enumerate(pairwise([*lines, ""]), 1):
        if _CUE_TIMES.match(text) or not text.strip():
            in_cue = bool(text.strip())
        elif in_cue and not (text.strip().isdecimal() and _CUE_TIMES.match(following)):
            said.append((line, text.strip()))
    # Meeting programs put each participant's own name before nearly every cue.
    named = sum(bool(_ANY_SPEAKER.match(text)) for _, text in said) >= 0.8 * len(said)
    draft = Draft(None, 1)
    for line, marked in said:
        voice, text = _VOICE.search(marked), html.unescape(_MARKUP.sub("", marked)).strip()
        anybody = _ANY_SPEAKER.match(text) if named else None
        if message := (html.unescape(voice[1]), text) if voice else _prefixed(text, run):
            draft.start(*message, line)
        elif anybody and run.speakers.role(name := anybody["name"] or anybody["bracketed"]) != TEXT:
            draft.start(name, text[anybody.end() :], line)
        else:
            draft.start(draft.speakers[-1] if draft.speakers else "", text, line)
    yield draft.record()


_ID = re.compile(r"id\s*=\s*(\S+)", re.IGNORECASE)
_LAYOUT = re.compile(
    r"^\s*id\s*=.*\n(?:.*\n){0,12}?\s*(?:description|dialogue)\s*$", re.IGNORECASE | re.MULTILINE
)
_DESCRIPTION, _DIALOGUE = "description", "dialogue"
# What the doctor wrote up afterwards was not said in the dialogue.
_LEFT_OUT = {"diagnosis and suggestions": "summaries", "doctor faculty": "doctors' affiliations"}
_SPEAKER = re.compile(r"(\w{1,20})\s*[:：]\s*(.*)")


def is_meddialog(start: str) -> bool:
    return bool(_LAYOUT.search(re.sub(r"\n\s+", "\n", start[:20_000])))


def _prefix(text: str, speakers_alone: bool | None, run: Run) -> re.Match[str] | None:
    """Where speakers stand alone on their lines, 医生：你好 is not one of them but a patient's greeting."""
    found = _SPEAKER.fullmatch(text)
    if found and not (found[2] and speakers_alone) and run.speakers.starts_message(found[1]):
        return found
    return None


def read_meddialog(path: Path, run: Run) -> Iterator[Record]:
    """A record is one dialogue. Where it has several descriptions, the patient came back with more."""
    draft: Draft | None = None
    section, in_message, speakers_alone = "", False, None
    for line, typed in filled_lines(read_blocks(path)):
        text = typed.strip()
        heading = " ".join(text.lower().split()) if len(text) < 30 else ""
        if found := _ID.fullmatch(text):
            if draft:
                yield draft.record()
            draft, section = Draft(found[1], line), ""
        elif heading in (_DESCRIPTION, _DIALOGUE, *_LEFT_OUT):
            section, in_message = heading, False
        elif draft is None or section not in (_DESCRIPTION, _DIALOGUE):
            if not in_message and section in _LEFT_OUT:
                run.leave_out(_LEFT_OUT[section], text)
            in_message = True
        elif section == _DIALOGUE and (prefix := _prefix(text, speakers_alone, run)):
            draft.start(prefix[1], prefix[2], line)
            in_message = True
            speakers_alone = not prefix[2] if speakers_alone is None else speakers_alone
        elif in_message:
            draft.parts[-1].append(text)
        elif section == _DESCRIPTION:
            draft.start(PATIENT, text, line)
            in_message = True
        else:
            run.leave_out("lines above a dialogue", text)
    if draft:
        yield draft.record()
