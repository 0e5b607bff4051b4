"""Speech to text, with a Whisper model that runs on this machine."""

import logging
from collections.abc import Sequence

import opencc
import torch
import transformers

from mieds.baseline.neural.fitting import best_device, fast_dtype
from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.notes.audio import RATE, Samples
from mieds.text.clauses import is_chinese

_CLIPS_AT_ONCE = 8
# Whisper can loop on noise. Nobody says more than this, so the loop is cut short.
_TOKENS_PER_SECOND = 14
_FULL_WIDTH = str.maketrans("?!;", "？！；")


class Whisper:
    def __init__(self, model: str, language: str | None) -> None:
        """`model` is a Hugging Face name or a folder. Without a language, each clip's is guessed."""
        # transformers warns at length about settings that are Whisper's own.
        transformers.logging.set_verbosity_error()
        if not log.isEnabledFor(logging.INFO):
            transformers.logging.disable_progress_bar()
        self._device, self._simplify = best_device(), opencc.OpenCC("t2s")
        try:
            self._processor = transformers.WhisperProcessor.from_pretrained(model)
            self._network = transformers.WhisperForConditionalGeneration.from_pretrained(
                model, dtype=fast_dtype(self._device), use_safetensors=True
            ).to(self._device)
        except (OSError, ValueError, TypeError) as error:
            raise MiedsError(
                f"{model}: could not be loaded as a Whisper model ({str(error).splitlines()[0][:150]}). "
                "Check the name and the connection, set HF_ENDPOINT to a mirror, or give --model a folder."
            ) from error
        known = getattr(self._network.generation_config, "lang_to_id", None)
        if language and f"<|{language}|>" not in (known or ["<|en|>"]):
            raise MiedsError(
                f"{model}: does not know the language {language}. Give --language a code such as zh or en."
            )
        self._options = {"language": language, "task": "transcribe"} if known else {}

    @torch.inference_mode()
    def hear(self, clips: Sequence[Samples]) -> list[str]:
        """The text of each clip of up to 30 seconds, on one line. Chinese is in simplified characters."""
        texts = [""] * len(clips)
        by_length = sorted(range(len(clips)), key=lambda at: len(clips[at]))
        for start in track(range(0, len(clips), _CLIPS_AT_ONCE), "Transcribing"):
            batch = by_length[start : start + _CLIPS_AT_ONCE]
            heard = self._processor([clips[at] for at in batch], sampling_rate=RATE, return_tensors="pt")
            tokens = self._network.generate(
                heard.input_features.to(self._device, self._network.dtype),
                max_new_tokens=min(10 + _TOKENS_PER_SECOND * len(clips[batch[-1]]) // RATE, 430),
                **self._options,
            )
            for at, text in zip(
                batch, self._processor.batch_decode(tokens, skip_special_tokens=True), strict=True
            ):
                text = " ".join(self._simplify.convert(text).replace("\ufffd", "").split())
                texts[at] = text.translate(_FULL_WIDTH).replace(",", "，") if is_chinese(text) else text
        return texts
