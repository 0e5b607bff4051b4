"""Reading a recording, and finding where somebody speaks in it."""

from dataclasses import dataclass
from itertools import pairwise
from math import gcd
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray
from scipy.ndimage import binary_closing
from scipy.signal import resample_poly

from mieds.core.errors import MiedsError

RATE = 16_000  # what Whisper hears
MAX_HOURS = 4

_FRAME = RATE // 50
_PAUSE_FRAMES = 35  # a silence this long ends a stretch of speech
_SHORTEST_FRAMES = 6
_LONGEST_FRAMES = 28 * 50  # Whisper hears 30 seconds at a time
_MARGIN_FRAMES = 8
_SILENCE = 1e-3

Samples = NDArray[np.float32]


class Stretch(NamedTuple):
    seconds: float  # at which it starts
    channel: int
    samples: Samples


@dataclass(frozen=True)
class Recording:
    channels: Samples  # a row per channel

    def mixed(self) -> "Recording":
        return Recording(self.channels.mean(axis=0, keepdims=True))

    def _loudness(self) -> Samples:
        frames = self.channels[:, : self.channels.shape[1] // _FRAME * _FRAME]
        return np.asarray(frames.reshape(len(frames), frames.shape[1] // _FRAME, _FRAME).std(axis=2))

    def has_a_channel_each(self) -> bool:
        """Whether two channels take turns at being the louder. A room's stereo, or doubled mono, does not."""
        loudness = self._loudness()
        if len(loudness) != 2 or not loudness.size:
            return False
        speaking = loudness.max(axis=0) > _threshold(loudness.max(axis=0))
        leads = [np.sum(speaking & (own > 2 * other)) for own, other in (loudness, loudness[::-1])]
        return bool(min(leads) >= _SHORTEST_FRAMES and sum(leads) > speaking.sum() / 2)

    def stretches(self) -> list[Stretch]:
        """The speech, in order of time. Silence is never passed on, since Whisper makes up words for it."""
        loudness, found = self._loudness(), []
        for channel, own in enumerate(loudness if loudness.size else ()):
            # What is much louder on the other channel is the other speaker, heard through this microphone.
            speaking = (own > _threshold(own)) & (2 * own >= loudness.max(axis=0))
            closed = binary_closing(np.pad(speaking, _PAUSE_FRAMES), np.ones(_PAUSE_FRAMES))
            for start, end in (np.flatnonzero(np.diff(closed)) + 1 - _PAUSE_FRAMES).reshape(-1, 2).tolist():
                if speaking[start:end].sum() >= _SHORTEST_FRAMES:
                    edges = _cuts(own, max(start - _MARGIN_FRAMES, 0), end + _MARGIN_FRAMES)
                    for first, last in pairwise(edge * _FRAME for edge in edges):
                        found.append(Stretch(first / RATE, channel, self.channels[channel, first:last]))
        return sorted(found, key=lambda stretch: stretch[:2])


def _threshold(loudness: Samples) -> float:
    """Above the background, but below speech even where a clip has no pause to measure the background in."""
    quiet, loud = np.percentile(loudness, [5, 99.5])
    if loud < 1.5 * quiet:  # a steady hum or hiss
        return float(np.inf)
    return float(max(_SILENCE, loud / 40, min(2.5 * quiet, loud / 3)))


def _cuts(loudness: Samples, start: int, end: int) -> list[int]:
    """Edges that part a long stretch at its quietest moments."""
    edges = [start]
    while end - edges[-1] > _LONGEST_FRAMES:
        earliest = edges[-1] + _LONGEST_FRAMES // 2
        edges.append(earliest + int(loudness[earliest : edges[-1] + _LONGEST_FRAMES].argmin()))
    return [*edges, end]


def check_recording(path: Path) -> None:
    try:
        with path.open("rb") as file:
            details = soundfile.info(file)
    except soundfile.SoundFileError as error:
        raise _unreadable(path) from error
    if details.duration > MAX_HOURS * 3600:
        raise MiedsError(f"{path}: lasts more than {MAX_HOURS} hours. Cut it into one file per consultation.")


def read_recording(path: Path) -> Recording:
    try:
        with path.open("rb") as file:
            samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        raise _unreadable(path) from error
    common = gcd(RATE, rate)
    return Recording(resample_poly(samples.T, RATE // common, rate // common, axis=1).astype(np.float32))


def _unreadable(path: Path) -> MiedsError:
    return MiedsError(
        f"{path}: not a whole WAV, FLAC, MP3 or Ogg recording. "
        f"Convert it, as with: ffmpeg -i {path.name} converted.wav"
    )
