"""The paper's encoder: character embeddings, a BiLSTM and attention.

torch's own LSTM is slow on a CPU for text of mixed lengths, and runs one network at a time. Here a step is
one batched matrix product for all networks and both directions, and the backward pass is written out so that
the weights' gradient is one product at the end, not one per step. Rows are packed by step: first every text's
first character, longest text first, then every second character, and so on. Gates are ordered output, input,
forget, cell.

Shapes: N characters of U texts in B blocks of 16, E encoders with L LSTMs of H units, Q queries, width D.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mieds.baseline.mie.batches import SPEAKERS, Texts


@dataclass(frozen=True)
class Design:
    """The sizes are the paper's. Without `adapted`, so is everything else."""

    embedding: int = 300
    width: int = 400
    dropout: float = 0.2
    adapted: bool = True


def glorot(shape: Sequence[int], inputs: int, outputs: int) -> Tensor:
    """Weights as TensorFlow starts them."""
    return (2 * torch.rand(tuple(shape)) - 1).mul((6 / (inputs + outputs)) ** 0.5)


def run_lstms(inputs: Tensor, rows: Tensor, recurrent: Tensor, steps: Sequence[int]) -> Tensor:
    """The states [N, L, H].

    `inputs` [any, 4H] holds input projections, of which `rows` [N, L] picks one for each character and LSTM.
    `recurrent` is [L, H, 4H], and `steps` counts the texts that are still running at each step.
    """
    states: Tensor = _Lstms.apply(inputs, rows, recurrent, steps)  # type: ignore[no-untyped-call]
    return states


class _Lstms(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, rows: Tensor, recurrent: Tensor, steps: list[int]) -> Tensor:
        lstms, size, _ = recurrent.shape
        # The first rows are the zeros that every text starts from.
        states, cells = inputs.new_zeros(2, steps[0] + len(rows), lstms, size).unbind()
        state, cell = states[: steps[0]], cells[: steps[0]]
        all_gates = torch.embedding(inputs, rows)  # [N, L, 4H]
        by_step = (tensor[-len(rows) :].split(steps) for tensor in (all_gates, states, cells))
        for count, gates, new_state, new_cell in zip(steps, *by_step, strict=True):
            gates += torch.bmm(state[:count].transpose(0, 1), recurrent).transpose(0, 1)
            output, admit, forget = gates[..., : 3 * size].sigmoid_().chunk(3, -1)
            cell = torch.addcmul(forget * cell[:count], admit, gates[..., 3 * size :].tanh_(), out=new_cell)
            state = torch.mul(output, cell.tanh(), out=new_state)
        context.save_for_backward(rows, recurrent, states, cells, all_gates)
        context.steps, context.input_shape = steps, inputs.shape
        return states[steps[0] :]

    @staticmethod
    def backward(context: Any, d_states: Tensor) -> tuple[Tensor, None, Tensor, None]:
        rows, recurrent, states, cells, gates = context.saved_tensors
        steps = context.steps
        counts = torch.tensor([steps[0], *steps], device=rows.device)
        # The row of `states` and `cells` that each character starts from.
        previous = torch.arange(len(rows)).to(rows) + steps[0] - counts[:-1].repeat_interleave(counts[1:])

        # Each gate's gradient is a known factor times that of the state (output gate) or the cell (the rest).
        output, admit, forget, fresh = gates.chunk(4, -1)
        squashed = cells[steps[0] :].tanh()
        through_sigmoid, through_tanh = torch.ops.aten.sigmoid_backward, torch.ops.aten.tanh_backward
        factors = [
            through_sigmoid(squashed, output),
            through_sigmoid(fresh, admit),
            through_sigmoid(cells.index_select(0, previous), forget),
            through_tanh(admit, fresh),
        ]
        d_gates, state_to_cell = torch.stack(factors, 2), through_tanh(output, squashed)

        backwards = recurrent.transpose(1, 2).contiguous()
        d_state, d_cell = torch.zeros_like(states[: steps[0]]), torch.zeros_like(cells[: steps[0]])
        by_step = (tensor.split(steps) for tensor in (d_states, d_gates, state_to_cell, forget))
        for count, d_output, d_step, to_cell, remembered in reversed(list(zip(steps, *by_step, strict=True))):
            d_now = d_output + d_state[:count]
            d_cell_now = d_cell[:count].addcmul_(d_now, to_cell)
            d_step[:, :, 0].mul_(d_now)
            d_step[:, :, 1:].mul_(d_cell_now[:, :, None])
            d_cell_now.mul_(remembered)
            d_state[:count] = torch.bmm(d_step.flatten(2).transpose(0, 1), backwards).transpose(0, 1)

        d_gates = d_gates.flatten(2)  # [N, L, 4H]
        d_inputs = add_rows(d_gates.new_zeros(context.input_shape), rows.flatten(), d_gates.flatten(0, 1))
        earlier = states.index_select(0, previous).transpose(0, 1).contiguous()
        return d_inputs, None, torch.bmm(earlier.transpose(1, 2), d_gates.transpose(0, 1).contiguous()), None


SHARING = 0.8  # how far the weights of encoders that read the same texts are drawn to their mean


class Embedding(nn.Module):
    """A character's frozen vector. Adapted, it learns, and gains its speaker's and its category's."""

    def __init__(self, characters: int, categories: int, design: Design) -> None:
        super().__init__()
        self.adapted, size = design.adapted, design.embedding
        start = torch.randn(characters, size) if self.adapted else torch.rand(characters, size) / 2
        self.character = nn.Parameter(start, requires_grad=self.adapted)
        if self.adapted:
            self.speaker = nn.Parameter(torch.randn(len(SPEAKERS) + 1, size) / 2)
            self.category = nn.Parameter(torch.randn(categories + 1, size) / 2)

    @torch.no_grad()
    def start_from(self, vectors: Tensor) -> None:
        """Take pretrained vectors for the last rows. Adapted, they are brought to the other tables' scale."""
        rows = self.character[-len(vectors) :]
        if self.adapted:
            scaled = functional.normalize(vectors - vectors.mean(0)) * vectors.shape[1] ** 0.5
            # Some of the random start stays, to tell apart rare characters, whose vectors are much alike.
            vectors = rows / 2 + 0.85 * scaled.to(rows)
        rows.copy_(vectors)

    def forward(self, tokens: Tensor) -> Tensor:
        tables = (self.character, self.speaker, self.category) if self.adapted else (self.character,)
        return torch.stack(list(map(functional.embedding, tokens.unbind(-1), tables))).sum(0)


class Encoders(nn.Module):
    """Several encoders that read the same texts, each with weights of its own."""

    def __init__(self, count: int, design: Design) -> None:
        super().__init__()
        self.dropout, self.adapted, inputs, units = (
            design.dropout,
            design.adapted,
            design.embedding,
            design.width // 2,
        )

        def start(rows: int) -> nn.Parameter:
            if not self.adapted:
                return nn.Parameter(glorot((2 * count, rows, 4 * units), inputs + units, 4 * units))
            # All start alike, so that a word looks the same to every encoder and matching works at once.
            return nn.Parameter((torch.randn(2, rows, 4 * units) * rows**-0.5 / 2).repeat(count, 1, 1))

        self.input, self.recurrent = start(inputs), start(units)
        forgetting = torch.tensor([0.0, 0.0, not self.adapted, 0.0]).repeat_interleave(units)
        self.bias = nn.Parameter(forgetting.repeat(2 * count, 1, 1))
        shape = count, 1, design.width
        self.pooling = nn.Parameter(torch.zeros(shape) if self.adapted else glorot(shape, design.width, 1))

    def start_like(self, other: "Encoders") -> None:
        with torch.no_grad():
            self.input.copy_(other.input[: len(self.input)])
            self.recurrent.copy_(other.recurrent[: len(self.recurrent)])

    def weights(self) -> list[Tensor]:
        """The input and recurrent weights. Through the mean, small categories learn from large ones."""
        if len(self.pooling) == 1 or not self.adapted:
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
        reading = texts.reading.repeat(1, count)
        if self.training and self.dropout and not self.adapted:
            # As published, dropout changes each character's input.
            embedded = functional.dropout(pick(embedded[0], reading.T), self.dropout)
            reading = torch.arange(len(reading), device=lstm.device)[:, None]
        inputs = torch.baddbmm(self.bias.to(dtype), embedded, input_weights).flatten(0, 1)
        reading = reading + lstm * embedded.shape[1]
        packed = run_lstms(inputs, reading, recurrent, texts.steps).flatten(0, 1)
        states = pick(packed, texts.rows * lstms + lstm.view(count, 1, 1, 2)).flatten(-2).to(self.input.dtype)
        if not self.adapted:
            return functional.dropout(states, self.dropout, self.training)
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
        if not self.adapted:
            return functional.dropout(vectors, self.dropout, self.training), attention
        return functional.layer_norm(vectors, vectors.shape[-1:]), attention


def pick(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, with a backward pass that is several times faster on a CPU."""
    if table.is_cuda:
        return table[rows]  # for the reason that `add_rows` gives
    return table.index_select(0, rows.flatten()).view(*rows.shape, *table.shape[1:])


def add_rows(table: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    """On a GPU, `index_add_` adds in any order, so one seed would not give one model."""
    return (
        table.index_put_((rows,), values, accumulate=True)
        if table.is_cuda
        else table.index_add_(0, rows, values)
    )


def sum_by_text(blocks: Tensor, texts: Texts) -> Tensor:
    """[B, ...] -> [U, ...]"""
    return add_rows(blocks.new_zeros(texts.count, *blocks.shape[1:]), texts.owner, blocks)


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
