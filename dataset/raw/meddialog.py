"""MedDialog's text layout: `id=1`, a link, then sections under English headings."""

import re
from collections.abc import Iterator
from pathlib import Path

from mieds.core.reading import read_blocks
from mieds.dataset.raw.records import Record, Run
from mieds.dataset.raw.transcripts import Draft, filled_lines
from mieds.schemas.windows import PATIENT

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


def read_meddialog(path: Path, run: Run) -> Iterator[Record]:
    """A record is one dialogue. Where it has several descriptions, the patient came back with more."""
    draft: Draft | None = None
    section, in_message, prefixes_inline = "", False, None
    for line, typed in filled_lines(read_blocks(path)):
        text = typed.strip()
        heading = text.lower()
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
        elif (
            section == _DIALOGUE
            and (prefix := _SPEAKER.fullmatch(text))
            # Where speakers stand on lines of their own, "医生：你好" is a patient's greeting.
            and not (prefix[2] and prefixes_inline is False)
            and (run.speakers.role(prefix[1]) or not in_message or not (draft.parts[-1] == [""] or prefix[2]))
            and run.speakers.starts_message(prefix[1])
        ):
            draft.start(prefix[1], prefix[2], line)
            in_message, prefixes_inline = True, bool(prefix[2]) or bool(prefixes_inline)
        elif in_message:
            draft.parts[-1].append(text)
        elif section == _DESCRIPTION:
            draft.start(PATIENT, text, line)
            in_message = True
        else:
            run.leave_out("lines above a dialogue", text)
    if draft:
        yield draft.record()
