"""Transcripts, whose lines start with a speaker or go on with the message above, in several layouts."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

from mieds.core.reading import read_blocks
from mieds.dataset.readers.records import Record, Run
from mieds.dataset.readers.speakers import TEXT
from mieds.schemas.dialogue import PATIENT

_DAY = r"(?:\d{1,4}[-/.年])?\d\d?[-/.月]\d{1,4}日?"
_TIME = rf"(?:{_DAY},?[ T]?)?(?:[上下]午 ?)?\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?: [AP]M)?"
_STAMP = rf"(?:[\[(（【]?{_TIME}(?: ?(?:-->|[-~]) ?{_TIME})?[\])）】]?)"
_NAME = r"[^\W\d][\w. ]{0,23}?(?:[(（][^)）]{1,20}[)）])?|[?？]"
_PREFIX = re.compile(
    rf"\s*(?:{_STAMP}\s*(?:- )?|\d{{1,3}}[.、)）]\s*|[-*>]+ *)?"
    rf"(?:[\[【<](?P<bracketed>{_NAME})[\]】>] *[:：]?|[(（](?P<aside>[^\W\d]{{2,8}})[)）] *[:：]?"
    rf"|(?P<name>{_NAME})\** *"
    rf"(?:(?:\[\w{{2,6}}\] *)?{_STAMP} *(?:[:：]|$)|[:：]\**(?<!\d:(?=\d\d))|(?P<tab>\t)))\s*"
)
# A chat program's export gives each message a line of its own for the time and the sender, whoever that is.
# Without a year it must have seconds, or a patient's diary of readings would pass for one.
_MOMENT = rf"(?=\d{{4}}|\S+ \d+:\d\d:){_DAY} +(?:[上下]午 ?)?\d\d?:\d\d(?::\d\d)?(?: [AP]M)?"
_SENDER = r"[^\s:：，。,][^:：，。,]{0,39}?"
_CHAT_HEADER = re.compile(
    rf"\s*(?:\[?{_MOMENT}\]? +(?P<after>{_SENDER})"
    rf"|(?P<before>{_SENDER}) +(?:\[\w{{2,6}}\] +)?[(（]?{_MOMENT}[)）]?)[:：]?\s*"
)
# What a chat program shows between messages.
_BETWEEN = re.compile(
    rf"(?:[昨前]天 ?|(?:星期|周). ?)?{_STAMP}|—+ *{_DAY} *—+"
    r"|.{1,30}(?:撤回了一条消息(?: ?重新编辑)?|[\"”你我] ?拍了拍 ?[\"“自].{1,30})"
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

    def chat_record(self, run: Run) -> Record:
        """Without the times and notices that stand under messages. After a colon, a time is speech."""
        for parts in self.parts:
            while len(parts) > 1 and parts[-2][-1:] not in ":：" and _BETWEEN.fullmatch(parts[-1]):
                run.leave_out("times and notices between messages", parts.pop())
        return self.record()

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


def prefixed(text: str, run: Run, chat: bool = False) -> tuple[str, str] | None:
    """The speaker and what follows, if the line starts a message. In a `chat`, only a header does."""
    if not chat and (match := _PREFIX.match(text)):
        name = match["name"] or match["bracketed"] or match["aside"]
        # Round brackets also hold remarks, so only a known speaker counts there.
        speaks = run.speakers.role(name) if match["aside"] else True
        if speaks and run.speakers.starts_message(name) and not _PULSE.match(text):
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
    return headers > max(1, sum(bool(prefixed(text, run)) for text in lines) - headers)


def has_speakers(text: str, run: Run, known: bool = False) -> bool:
    """Whether a line starts with somebody or, if `known`, with somebody whose role is known."""
    messages = filter(None, (prefixed(line, run) for _, line in filled_lines([(1, text)])))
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
        if message := prefixed(text, run):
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
    record = draft.chat_record(run)
    return list(record.speakers), list(record.texts)


def read_transcript(path: Path, start: str, run: Run) -> Iterator[Record]:
    """`start` is the file's beginning, which shows how its dialogues are set apart."""
    return (draft.chat_record(run) for draft in _drafts(path, start, run))


def _drafts(path: Path, start: str, run: Run) -> Iterator[Draft]:
    chat = is_chat(start, run)
    gap = _gap_between_dialogues(start, run, chat)
    # Where other lines start with a speaker too, one that starts with > quotes.
    quotes = has_speakers(re.sub(r"(?m)^\s*>.*", "", start[:20_000]), run)
    draft, previous, tagged = Draft(None, 1), 0, False
    for line, text in _without_quotations(filled_lines(read_blocks(path))):
        after_gap, previous = line - previous > gap, line
        if not (quotes and text.startswith(">")) and (message := prefixed(text, run, chat)):
            if after_gap and draft.parts:
                yield draft
                draft = Draft(None, line)
            draft.start(*message, line)
        elif heading := _HEADING.fullmatch(text):
            name, tagged = heading["id"] or heading["number"], bool(heading["fields"])
            if draft.parts or (draft.id and name):
                yield draft
                draft = Draft(None, line)
            draft.id = name or draft.id
        elif _SUMMARY.match(text):
            run.leave_out("summaries", text)
        elif (opening := _OPENING.match(text)) and (after_gap or not draft.parts):
            if draft.parts:
                yield draft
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
        yield draft


def _gap_between_dialogues(start: str, run: Run, chat: bool) -> int:
    """The most that line numbers may advance within a dialogue: blank lines part them if no heading does."""
    lines = list(_without_quotations(filled_lines([(1, start)])))
    starts = [at for at, (_, text) in enumerate(lines) if prefixed(text, run, chat)] or [0]
    headings = [(at, match) for at, (_, text) in enumerate(lines) if (match := _HEADING.fullmatch(text))]
    if any(match["id"] or match["number"] or starts[0] < at < starts[-1] for at, match in headings):
        return 1 << 40
    # In a double-spaced file, only a wider gap starts a dialogue.
    gaps = sorted(lines[at][0] - lines[at - 1][0] for _, at in pairwise(starts))
    return gaps[len(gaps) // 4] if gaps else 1
