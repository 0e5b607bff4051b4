"""All speech here is synthesised by espeak-ng."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

from mieds.dataset.segmenting import read_dialogues
from mieds.notes import whisper
from mieds.notes.audio import RATE, Recording
from mieds.notes.training import train_notes

TINY = "openai/whisper-tiny"
ENGLISH = ["--model", TINY, "--language", "en"]


@pytest.fixture(scope="module")
def speech(tmp_path_factory, unavailable):
    """The doctor's question, the patient's answer, and their sample rate."""
    if not shutil.which("espeak-ng"):
        unavailable("needs espeak-ng")
    path, clips = tmp_path_factory.mktemp("speech") / "clip.wav", []
    for text in "What is wrong with you today?", "I have a headache.":
        subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", path, text], check=True)
        samples, rate = soundfile.read(path)
        clips.append(np.pad(samples, rate // 2))
    return *clips, rate


def test_a_stereo_recording_goes_through_to_a_note(cli, speech, corpora):
    question, answer, rate = speech
    apart = np.stack([np.pad(question, (0, len(answer))), np.pad(answer, (len(question), 0))], axis=1)
    soundfile.write("visit 1.wav", apart + 0.2 * apart[:, ::-1], rate)  # each microphone hears both
    cli("transcribe", "visit 1.wav", *ENGLISH)
    (dialogue,) = read_dialogues("transcripts")
    assert [turn.speaker for turn in dialogue.utterances] == ["doctor", "patient"]
    assert "visit" not in Path("transcripts/visit 1.txt").read_text(encoding="utf-8")
    cli("segment", "transcripts")
    train_notes(corpora / "train.csv")
    cli("write-notes", "note-model", "transcripts")
    assert "headache" in json.loads(Path("notes.jsonl").read_bytes())["note"]["HISTORY"]


def test_mono_speakers_are_filled_in_and_never_overwritten(cli, speech):
    question, answer, rate = speech
    soundfile.write("visit.flac", np.concatenate([question, answer]), rate)
    assert "Replace each ?" in cli("transcribe", "visit.flac", *ENGLISH).stderr
    assert "Fill in" in cli("segment", "transcripts", fails=True).stderr
    path = Path("transcripts/visit.txt")
    filled = path.read_text(encoding="utf-8").replace("] ?", "] Doctor", 1).replace("] ?", "] Patient")
    path.write_text(filled, encoding="utf-8")
    assert "kept" in cli("transcribe", "visit.flac", *ENGLISH).stderr
    assert [turn.speaker for turn in next(read_dialogues(path)).utterances] == ["doctor", "patient"]


def test_clips_are_read_in_order_and_chinese_is_simplified(cli, speech, monkeypatch):
    question, answer, rate = speech
    Path("visits/first").mkdir(parents=True)
    soundfile.write("visits/first/9-医生.wav", question, rate)
    soundfile.write("visits/first/10-patient.wav", answer, rate)
    # The fault to inject is Whisper's habit of answering in traditional characters.
    heard = ["我頭痛,還發燒", "哪裡不舒服?"]
    monkeypatch.setattr(whisper.transformers.WhisperProcessor, "batch_decode", lambda *_, **__: heard)
    cli("transcribe", "visits", "--model", TINY)
    (dialogue,) = read_dialogues("transcripts")
    assert dialogue.utterances == (("doctor", "哪里不舒服？"), ("patient", "我头痛，还发烧"))


def test_silence_doubled_mono_and_long_speech():
    noise = np.random.default_rng(0).normal(0, 0.01, (1, 70 * RATE)).astype(np.float32)
    assert Recording(noise).stretches() == Recording(noise[:, :0]).stretches() == []
    talking = noise * (1 + 20 * (np.arange(70 * RATE) % RATE < 0.7 * RATE))
    assert not Recording(np.concatenate([talking, talking])).has_a_channel_each()
    lengths = [len(stretch.samples) / RATE for stretch in Recording(talking).stretches()]
    assert max(lengths) <= 30
    assert sum(lengths) == pytest.approx(70, abs=1)


def test_mistakes(cli):
    Path("visit.m4a").write_bytes(b"not audio")
    assert "ffmpeg" in cli("transcribe", "visit.m4a", fails=True).stderr
    Path("empty").mkdir()
    assert "no recording" in cli("transcribe", "empty", fails=True).stderr
    soundfile.write("visit.wav", np.zeros(RATE), RATE)
    assert "Rename one" in cli("transcribe", "visit.wav", "visit.m4a", fails=True).stderr
    assert "as a Whisper model" in cli("transcribe", "visit.wav", "--model", "empty", fails=True).stderr
