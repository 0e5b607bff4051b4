"""The GRU encoder-decoder with attention and a switch between generating and copying a word.

Shapes: B dialogues, S source steps, K notes or beams per dialogue, T target steps, G words to generate.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from mieds.baseline.neural.fitting import autocast, fast_dtype
from mieds.notes.pointer.vocabulary import (
    END,
    PAD,
    PASSAGE_STEPS,
    PUBLISHED_TARGET_STEPS,
    START,
    TARGET_STEPS,
)

EMBEDDING_SIZE = 128
HIDDEN_SIZE = 256


class Memory(NamedTuple):
    values: Tensor  # B, S, 2 * hidden
    keys: Tensor  # B, S, hidden
    padding: Tensor  # B, S
    first_state: Tensor  # B, hidden


class Prediction(NamedTuple):
    """The chances of generating each word and of copying each source step. Together they sum to 1."""

    generate: Tensor  # B, K, T, G
    copy: Tensor  # B, K, T, S
    state: Tensor  # B, K, hidden


class PointerGenerator(nn.Module):
    """The adapted network: dot-product attention after the decoder, and a soft switch."""

    published = False

    def __init__(self, known_words: int, generated_words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(known_words, EMBEDDING_SIZE, padding_idx=PAD)
        self.encoder = nn.GRU(EMBEDDING_SIZE, HIDDEN_SIZE, 2, batch_first=True, bidirectional=True)
        self.bridge = nn.Linear(2 * HIDDEN_SIZE, HIDDEN_SIZE)
        self.decoder = nn.GRU(
            EMBEDDING_SIZE + 2 * HIDDEN_SIZE * self.published, HIDDEN_SIZE, batch_first=True
        )
        self.key = nn.Linear(2 * HIDDEN_SIZE, HIDDEN_SIZE, bias=False)
        self.combine = nn.Linear(3 * HIDDEN_SIZE, HIDDEN_SIZE)
        self.output = nn.Linear(HIDDEN_SIZE, generated_words)
        self.switch = nn.Linear(HIDDEN_SIZE, 1)
        self.dropout = nn.Dropout(0.0 if self.published else 0.2)

    def _embed(self, words: Tensor) -> Tensor:
        embedded: Tensor = self.dropout(self.embedding(words))
        return embedded.to(fast_dtype(words.device))

    def encode(self, source: Tensor) -> Memory:
        """Read `source` (B, S) in passages of the paper's 60 steps, all at once.

        That is faster than one long pass, and a dialogue's encoding does not depend on its batch's padding.
        """
        passages, padding = source.view(-1, PASSAGE_STEPS), source == PAD
        used = passages[:, 0] != PAD
        with autocast(source.device):
            read = self.encoder(self._embed(passages[used]))[0]
            values = read.new_zeros(*passages.shape, 2 * HIDDEN_SIZE).index_put((used,), read)
            values = values.view(*source.shape, -1).masked_fill(padding[..., None], 0)
            mean = values.sum(1) / (~padding).sum(1, keepdim=True)
            return Memory(values, self.key(values), padding, self.bridge(mean).tanh())

    def _attend(self, memory: Memory, embedded: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From `embedded` (B * K, T, E): states and attention, (B, K * T, ...), and the last state."""
        states, last = self.decoder(embedded, state)
        states = states.reshape(len(memory.keys), -1, HIDDEN_SIZE)
        return states, _weights((states @ memory.keys.mT).float() * HIDDEN_SIZE**-0.25, memory), last

    def decode(self, memory: Memory, previous: Tensor, state: Tensor | None = None) -> Prediction:
        """Predict the word after each of `previous` (B, K, T)."""
        dialogues, notes, steps = shape = previous.shape
        if state is None:
            state = memory.first_state[:, None].expand(-1, notes, -1)
        with autocast(previous.device):
            embedded = self._embed(previous.reshape(-1, steps))
            states, attention, last = self._attend(
                memory, embedded, state.reshape(1, -1, HIDDEN_SIZE).to(embedded.dtype)
            )
            mixed = self.dropout(self.combine(torch.cat([states, attention @ memory.values], -1)).tanh())
            logits, generating = self.output(mixed).float(), self.switch(mixed).float().sigmoid()
        return Prediction(
            (generating * logits.softmax(-1)).view(*shape, -1),
            ((1 - generating) * attention).view(*shape, -1),
            last.view(dialogues, notes, -1),
        )


def _weights(scores: Tensor, memory: Memory) -> Tensor:
    return scores.masked_fill(memory.padding[:, None], -torch.inf).softmax(-1)


class PublishedPointerGenerator(PointerGenerator):
    """Nakano's: Bahdanau's attention, whose context feeds the decoder, a hard switch and no dropout."""

    published = True

    def __init__(self, known_words: int, generated_words: int) -> None:
        super().__init__(known_words, generated_words)
        self.query = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
        self.energy = nn.Linear(HIDDEN_SIZE, 1, bias=False)

    def encode(self, source: Tensor) -> Memory:
        padding = source == PAD
        with autocast(source.device):
            packed = pack_padded_sequence(self._embed(source), (~padding).sum(1).cpu(), True, False)
            read, last = self.encoder(packed)
            values = pad_packed_sequence(read, True, total_length=source.shape[1])[0]
            return Memory(
                values, self.key(values), padding, self.bridge(torch.cat([last[-2], last[-1]], -1)).tanh()
            )

    def _attend(self, memory: Memory, embedded: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        dialogues, states, attention = len(memory.keys), [], []
        for word in embedded.split(1, dim=1):
            query = self.query(state).view(dialogues, -1, 1, HIDDEN_SIZE)  # B, K, 1, hidden
            weights = _weights(self.energy((query + memory.keys[:, None]).tanh())[..., 0].float(), memory)
            context = (weights @ memory.values).view(len(word), 1, -1)  # B * K, 1, 2 * hidden
            _, state = self.decoder(torch.cat([word, context], -1), state)
            states.append(state.view(dialogues, -1, HIDDEN_SIZE))
            attention.append(weights)
        return torch.stack(states, 2).flatten(1, 2), torch.stack(attention, 2).flatten(1, 2), state


BEAMS = 4


def _repeats(written: Tensor) -> Tensor:
    """The words that would repeat a run of three, for each beam; PAD elsewhere."""
    same = (written[..., :-2] == written[..., -2:-1]) & (written[..., 1:-1] == written[..., -1:])
    return written[..., 2:] * same


@torch.no_grad()
def beam_search(
    network: PointerGenerator, source: Tensor, copies: Tensor
) -> list[tuple[list[int], list[int]]]:
    """Each dialogue's best note by mean log chance: its words, and the source step attended to for each.

    `source` (B, S) holds input numbers, and `copies` the output number that copying each step gives.
    The published network takes the likeliest word on the side that its switch picks.
    """
    beams, steps = (1, PUBLISHED_TARGET_STEPS) if network.published else (BEAMS, TARGET_STEPS)
    memory, state = network.encode(source), None
    generated, rows = network.output.out_features, torch.arange(len(source), device=source.device)[:, None]
    inputs = torch.cat([torch.arange(generated, device=source.device).expand(len(source), -1), source], 1)
    written = attended = source.new_full((len(source), beams, 1), START)
    totals = torch.full((len(source), beams), -torch.inf, device=source.device)
    totals[:, 0] = 0
    lengths, ended = torch.zeros_like(totals), torch.zeros_like(totals, dtype=torch.bool)
    for _ in range(steps):
        generate, copy, state = network.decode(memory, inputs[rows, written[..., -1]][..., None], state)
        generate, copy = generate[:, :, 0], copy[:, :, 0]
        attention = copy.argmax(-1)
        if network.published:
            generating = generate.sum(-1, keepdim=True) > 0.5
            generate, copy = generate * generating, copy * ~generating
        chances = torch.cat([generate, torch.zeros_like(copy)], -1)
        chances.scatter_add_(-1, copies[:, None].expand_as(copy), copy)
        if not network.published:
            chances.scatter_(-1, _repeats(written), 0.0)
        chances[..., :END] = 0
        chances[..., END] += 1e-30  # where there is nothing to copy
        # A beam that has ended goes on with padding, at no cost.
        chances[ended] = 0
        chances[..., PAD] = ended
        chances, words = chances.topk(beams)  # B, K, K
        longer, sums = lengths + ~ended, totals[..., None] + chances.log()
        best = (sums / longer[..., None]).flatten(1).topk(beams).indices
        parents, words = best // beams, words.flatten(1)[rows, best]
        totals, lengths, state = sums.flatten(1)[rows, best], longer[rows, parents], state[rows, parents]
        written = torch.cat([written[rows, parents], words[..., None]], -1)
        attended = torch.cat([attended[rows, parents], attention[rows, parents][..., None]], -1)
        ended = (words == END) | (words == PAD)
        if ended.all():
            break
    return list(zip(written[:, 0, 1:].tolist(), attended[:, 0, 1:].tolist(), strict=True))
