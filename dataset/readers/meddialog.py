"""The text layout of the MedDialog corpus: an id, then a description and a dialogue under headings."""

import re
from collections.abc import Iterator
from pathlib import Path

from mieds.core.reading import read_blocks
from mieds.dataset.readers.records import Record, Run
from mieds.dataset.readers.transcript import Draft, filled_lines
from mieds.schemas.dialogue import PATIENT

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
