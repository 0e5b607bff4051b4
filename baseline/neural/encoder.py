"""The paper's encoder: character embeddings, a BiLSTM and attention.

Shapes: E encoders, U texts in B blocks of 16 characters, Q queries, width D.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mieds.baseline.neural.alphabet import SPEAKERS
from mieds.baseline.neural.lstm import run_lstms
from mieds.baseline.neural.packing import Texts

SHARING = 0.8  # how far the weights of encoders that read the same texts are drawn to their mean


class Embedding(nn.Module):
    """A character's vector, plus one for its speaker and one for the category whose word it is part of."""

    def __init__(self, characters: int, categories: int, size: int) -> None:
        super().__init__()
        self.character = nn.Parameter(torch.randn(characters, size))
        self.speaker = nn.Parameter(torch.randn(len(SPEAKERS) + 1, size) / 2)
        self.category = nn.Parameter(torch.randn(categories + 1, size) / 2)

    def start_from(self, vectors: Tensor) -> None:
        """Take pretrained vectors for the last rows, centred and brought to the scale of the other tables."""
        centred = vectors - vectors.mean(0)
        scaled = functional.normalize(centred) * vectors.shape[1] ** 0.5
        with torch.no_grad():
            # Some of the random start stays, to tell apart rare characters, whose vectors are much alike.
            self.character[-len(vectors) :].mul_(0.5).add_(scaled.to(self.character), alpha=0.85)

    def forward(self, tokens: Tensor) -> Tensor:
        tables = self.character, self.speaker, self.category
        return torch.stack(list(map(functional.embedding, tokens.unbind(-1), tables))).sum(0)


class Encoders(nn.Module):
    """Several encoders that read the same texts, each with weights of its own."""

    def __init__(self, count: int, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        units = width // 2
        # All start alike, so that a word looks the same to every encoder and matching works from the start.
        self.input = nn.Parameter((torch.randn(2, inputs, 4 * units) * inputs**-0.5 / 2).repeat(count, 1, 1))
        self.recurrent = nn.Parameter(
            (torch.randn(2, units, 4 * units) * units**-0.5 / 2).repeat(count, 1, 1)
        )
        self.bias = nn.Parameter(torch.zeros(2 * count, 1, 4 * units))
        self.pooling = nn.Parameter(torch.zeros(count, 1, width))

    def start_like(self, other: "Encoders") -> None:
        with torch.no_grad():
            self.input.copy_(other.input[: len(self.input)])
            self.recurrent.copy_(other.recurrent[: len(self.recurrent)])

    def weights(self) -> list[Tensor]:
        """The input and recurrent weights. Through the mean, small categories learn from large ones."""
        if len(self.pooling) == 1:
            return [self.input, self.recurrent]
        by_encoder = (weights.unflatten(0, (-1, 2)) for weights in (self.input, self.recurrent))
        return [weights.lerp(weights.mean(0), SHARING).flatten(0, 1) for weights in by_encoder]

    def forward(self, embedding: Embedding, texts: Texts, dtype: torch.dtype) -> Tensor:
        """Each character's state [E, B, 16, D], with matrix products in `dtype`."""
        lstms, count = len(self.input), len(self.pooling)
        input_weights, recurrent = (weights.to(dtype) for weights in self.weights())
        lstm = torch.arange(lstms, device=self.input.device)
        # The input half of the gates is worked out once per distinct token, not once per character.
        embedded = embedding(texts.tokens).to(dtype).expand(lstms, -1, -1)
        inputs = torch.baddbmm(self.bias.to(dtype), embedded, input_weights).flatten(0, 1)
        reading = texts.reading.repeat(1, count) + lstm * len(texts.tokens)
        packed = run_lstms(inputs, reading, recurrent, texts.steps).flatten(0, 1)
        states = pick(packed, texts.rows * lstms + lstm.view(count, 1, 1, 2)).flatten(-2).to(self.input.dtype)
        states = functional.layer_norm(states, states.shape[-1:])
        if self.training and self.dropout:
            kept = functional.dropout(states.new_ones(count, texts.count, 1, states.shape[-1]), self.dropout)
            states = states * kept[:, texts.owner]
        return states

    def pooled(self, embedding: Embedding, texts: Texts, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Each text as one vector per encoder [U, E, D], and the attention that made it [B, E, 16]."""
        states = self(embedding, texts, dtype).transpose(0, 1)  # [B, E, 16, D]
        attention = softmax_by_text((states * self.pooling).sum(-1), texts)
        vectors = sum_by_text((attention[..., None] * states).sum(2), texts)
        return functional.layer_norm(vectors, vectors.shape[-1:]), attention


def pick(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, with a backward pass that is several times faster."""
    return table.index_select(0, rows.flatten()).view(*rows.shape, *table.shape[1:])


def sum_by_text(blocks: Tensor, texts: Texts) -> Tensor:
    """[B, ...] -> [U, ...]"""
    return blocks.new_zeros(texts.count, *blocks.shape[1:]).index_add_(0, texts.owner, blocks)


def softmax_by_text(logits: Tensor, texts: Texts) -> Tensor:
    """Weights [B, Q, 16] that sum to 1 over each text's characters, whichever blocks they are in."""
    logits = logits.masked_fill(~texts.real[:, None], -torch.inf)
    highest = logits.detach().amax(-1)
    owner = texts.owner[:, None].expand_as(highest)
    highest = highest.new_full((texts.count, highest.shape[1]), -torch.inf).scatter_reduce(
        0, owner, highest, "amax"
    )
    weights = (logits - highest[texts.owner, :, None]).exp()
    return weights / pick(sum_by_text(weights.sum(-1, keepdim=True), texts), texts.owner)
