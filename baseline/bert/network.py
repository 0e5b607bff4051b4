"""A pretrained encoder with one head for all items, and the passages that it reads.

A turn is read at most twice, before and after its reply, however many windows show it.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor, nn

from mieds.baseline.neural.fitting import load_tensors, save_tensors
from mieds.baseline.quick.candidates import Sightings
from mieds.core.errors import MiedsError
from mieds.core.progress import log
from mieds.schemas.dialogue import CHINESE_SPEAKERS
from mieds.schemas.ontology import Ontology
from mieds.text.transcript import Indices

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


def passages(candidates: Sightings, views: Indices) -> list[list[Passage]]:
    """For each run of mentions, its passage without the reply, with it, or both: as `views` asks."""
    transcript, shown = candidates.transcript, set(views.tolist())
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


def _runs(candidates: Sightings) -> Iterator[tuple[int, list[int]]]:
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


def _speaker(candidates: Sightings, turn: int) -> str:
    return CHINESE_SPEAKERS[candidates.transcript.turns[turn].speaker][0] + ":"


ENCODER_FOLDER, HEAD_FILE = "encoder", "head.safetensors"

_KEPT_LAYERS = 5 / 6  # the top ones serve masked-word prediction


class MentionReader(nn.Module):
    def __init__(self, encoder: Any, tokenizer: Any, ontology: Ontology) -> None:
        super().__init__()
        self.encoder, self.tokenizer = encoder, tokenizer
        # RoBERTa's positions start at 2.
        self.longest = getattr(encoder.config, "max_position_embeddings", 512) - 2
        self.head = nn.Linear(encoder.config.hidden_size, 1 + len(ontology.statuses))
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, passages: Sequence[Passage]) -> Tensor:
        """The logits of the passages' views, in order."""
        texts, replies = [passage.text for passage in passages], [passage.reply for passage in passages]
        tokens = self.tokenizer(
            texts,
            replies,
            padding=True,
            truncation=True,
            max_length=self.longest,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        offsets = tokens.pop("offset_mapping")  # passages x tokens x 2
        in_text = torch.tensor([[part == 0 for part in tokens.sequence_ids(n)] for n in range(len(passages))])
        owner = torch.tensor([n for n, passage in enumerate(passages) for _ in passage.spans])
        start, end = torch.tensor([span for passage in passages for span in passage.spans]).T[:, :, None]
        inside = in_text[owner] & (offsets[owner, :, 0] < end) & (offsets[owner, :, 1] > start)

        device = self.head.weight.device
        states = self.encoder(**tokens.to(device)).last_hidden_state  # passages x tokens x width
        shares = (inside / inside.sum(dim=1, keepdim=True).clamp(min=1)).to(device)  # views x tokens
        logits: Tensor = self.head(states.float()).float()[owner.to(device)]  # views x tokens x logits
        return torch.sum(shares[:, :, None] * logits, dim=1)

    def save(self, folder: Path) -> None:
        with _quietly():
            self.encoder.save_pretrained(folder / ENCODER_FOLDER)
            self.tokenizer.save_pretrained(folder / ENCODER_FOLDER)
        save_tensors(folder / HEAD_FILE, self.head.state_dict())


def pretrained_reader(source: str, ontology: Ontology) -> MentionReader:
    """A reader with a new head, from a Hugging Face name or folder."""
    try:
        with _quietly(keep_bars=log.isEnabledFor(logging.INFO)):  # the first use downloads it
            config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
            config.num_hidden_layers = round(config.num_hidden_layers * _KEPT_LAYERS)
            return _reader(source, ontology, config=config)
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise MiedsError(
            f"{source}: could not be opened as a Hugging Face encoder ({cause}). "
            "Check the name and the network, set HF_ENDPOINT to a mirror, or give --encoder a folder."
        ) from error


def saved_reader(folder: Path, ontology: Ontology) -> MentionReader:
    with _quietly():
        reader = _reader(str(folder / ENCODER_FOLDER), ontology, local_files_only=True)
    reader.head.load_state_dict(load_tensors(folder / HEAD_FILE))
    return reader.eval()


def _reader(source: str, ontology: Ontology, **options: Any) -> MentionReader:
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False, **options)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        # transformers would go on, and read every character as unknown.
        raise ValueError("its vocab.txt or tokenizer.json is missing")
    encoder = transformers.AutoModel.from_pretrained(source, trust_remote_code=False, **options)
    return MentionReader(encoder.float(), tokenizer, ontology)


@contextmanager
def _quietly(keep_bars: bool = False) -> Iterator[None]:
    """Without transformers' report on the layers that we drop on purpose."""
    verbosity, bars = transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    if not keep_bars:
        transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        if bars:
            transformers.logging.enable_progress_bar()
