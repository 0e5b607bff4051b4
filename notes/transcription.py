"""From recordings to transcripts that `segment` and `write-notes` read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mieds.core.errors import MiedsError, require_extra
from mieds.core.progress import log
from mieds.core.writing import write_bytes
from mieds.dataset.readers.speakers import Speakers
from mieds.notes.drafts import SPEECH_MODEL
from mieds.schemas.dialogue import CHINESE_SPEAKERS, DOCTOR, PATIENT
from mieds.text.clauses import is_chinese

if TYPE_CHECKING:
    from mieds.notes.audio import Samples

UNKNOWN_SPEAKER = "?"
_AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".aiff", ".aif", ".m4a", ".aac", ".amr", ".wma")


@dataclass(frozen=True)
class Transcript:
    path: Path
    lines: int
    needs_speakers: bool


@dataclass(frozen=True)
class Transcription:
    transcripts: list[Transcript]
    kept: list[Path]  # transcripts that were there already
    silent: list[Path]  # recordings in which no speech was found


class _Line(NamedTuple):
    seconds: float
    speaker: str
    samples: "Samples"


def transcribe(
    recordings: str | Path | Sequence[str | Path],
    output: str | Path = "transcripts",
    *,
    model: str | Path = SPEECH_MODEL,
    language: str | None = "zh",
    left: str = DOCTOR,
) -> Transcription:
    """Write a transcript for each recording into the folder `output`. No audio leaves the machine.

    A file is one consultation, with the speaker `left` on its left channel if it has a channel for each. A
    folder of clips named like 01-doctor.wav is one consultation too; any other folder holds whole recordings.
    An existing transcript may hold corrections, and is kept.
    """
    require_extra("speech", "torch", "transformers", "soundfile", "opencc")
    from mieds.notes.audio import check_recording

    output = Path(output)
    if left not in (DOCTOR, PATIENT):
        raise MiedsError(f"The speaker on the left channel is {DOCTOR} or {PATIENT}, not {left}.")
    sources = _consultations([recordings] if isinstance(recordings, str | Path) else recordings, output)
    kept = [target for target in sources if target.exists()]
    pending = {target: source for target, source in sources.items() if target not in kept}
    for source in pending.values():
        for path in _audio_files(source) if source.is_dir() else [source]:
            check_recording(path)
    transcripts, silent = [], []
    if pending:
        from mieds.notes.whisper import Whisper

        output.mkdir(parents=True, exist_ok=True)
        whisper = Whisper(str(model), language)
    for target, source in pending.items():
        log.info(f"Transcribing {source}.")
        lines = _clip_lines(source) if source.is_dir() else _recording_lines(source, left)
        texts = whisper.hear([line.samples for line in lines])
        heard = [(line, text) for line, text in zip(lines, texts, strict=True) if any(map(str.isalnum, text))]
        if heard:
            write_bytes(target, _as_text(heard).encode())
            transcripts.append(Transcript(target, len(heard), heard[0][0].speaker == UNKNOWN_SPEAKER))
        else:
            silent.append(source)
    return Transcription(transcripts, kept, silent)


def _audio_files(folder: Path) -> list[Path]:
    files = [
        p for p in folder.iterdir() if p.suffix.lower() in _AUDIO_SUFFIXES and not p.name.startswith(".")
    ]
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(20), path.name))


def _clip_speaker(path: Path) -> str | None:
    """The speaker in a name such as 01-doctor or 患者_2."""
    named = re.fullmatch(r"[\d\W_]*(\D+?)[\d\W_]*", path.stem)
    return Speakers({}).role(named[1]) if named and re.search(r"\d", path.stem) else None


def _consultations(paths: Sequence[str | Path], output: Path) -> dict[Path, Path]:
    """Each consultation's file or folder of clips, by the path of its transcript."""
    found: dict[Path, Path] = {}
    waiting = list(map(Path, paths))
    while waiting:
        path = waiting.pop(0)
        if path.is_dir():
            files = _audio_files(path)
            speakers = {file: _clip_speaker(file) for file in files}
            if not {DOCTOR, PATIENT} <= set(speakers.values()):
                waiting[:0] = files + sorted(p for p in path.iterdir() if p.is_dir() and not p.is_symlink())
                continue
            if nameless := next((file for file, speaker in speakers.items() if not speaker), None):
                raise MiedsError(
                    f"{nameless}: its name gives no turn and speaker. Name it like 03-doctor.wav."
                )
        target = output / f"{path.resolve().name if path.is_dir() else path.stem}.txt"
        if found.setdefault(target, path) != path:
            raise MiedsError(f"{path} and {found[target]} would both become {target}. Rename one.")
    if not found:
        raise MiedsError(
            f"{', '.join(map(str, paths))}: no recording was found. Give WAV, FLAC, MP3 or Ogg files."
        )
    return found


def _recording_lines(path: Path, left: str) -> list[_Line]:
    from mieds.notes.audio import read_recording

    recording = read_recording(path)
    if recording.has_a_channel_each():
        speakers = [left, PATIENT if left == DOCTOR else DOCTOR]
        log.info(f"Taking the left channel for the {left}. If that is wrong, use --left {speakers[1]}.")
    else:
        recording, speakers = recording.mixed(), [UNKNOWN_SPEAKER]
    return [_Line(s.seconds, speakers[s.channel], s.samples) for s in recording.stretches()]


def _clip_lines(folder: Path) -> list[_Line]:
    from mieds.notes.audio import RATE, read_recording

    lines, elapsed = [], 0.0
    for path in _audio_files(folder):
        clip, speaker = read_recording(path).mixed(), _clip_speaker(path) or UNKNOWN_SPEAKER
        stretches = clip.stretches()
        if not stretches:
            log.info(f"{path}: no speech was found.")
        lines += [_Line(elapsed + stretch.seconds, speaker, stretch.samples) for stretch in stretches]
        elapsed += clip.channels.shape[1] / RATE
    return lines


def _as_text(heard: Sequence[tuple[_Line, str]]) -> str:
    """It gets no id, since a recording is often named after its patient."""
    chinese = any(is_chinese(text) for _, text in heard)
    rows = []
    for line, text in heard:
        speaker = (
            f"{CHINESE_SPEAKERS.get(line.speaker, line.speaker)}："
            if chinese
            else f"{line.speaker.title()}: "
        )
        minutes, seconds = divmod(int(line.seconds), 60)
        rows.append(f"[{minutes // 60}:{minutes % 60:02}:{seconds:02}] {speaker}{text}")
    return "\n".join(rows) + "\n"
