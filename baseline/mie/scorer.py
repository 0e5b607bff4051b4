"""The paper's aggregation and scorer: from each utterance's item and status vectors to a window's logits.

With an item vector c[k] and a status vector s[k] for the utterance in slot k:

    single:  f[k] = [c[k]; s[k]]
    multi:   f[k] = [c[k]; sum over m of a[k, m] s[m]], with positions added to c and s, where
             a[k, m] = softmax over m of (c[k] W s[m] / D + nearness[m - k])
    logit  = max over k of feed_forward(f[k])

The net's first layer is linear, so its two halves are applied to c and s before they are paired and mixed.
Shapes: U texts, W windows of K slots, I items, S statuses, width D, O outputs.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mieds.baseline.mie.batches import Batch
from mieds.baseline.mie.encoder import pick

REACH = 4  # utterances further apart than this share one nearness
POSITION_SCALE = 0.5
# How many rows go through the feed-forward net at a time: few enough to stay in the processor's cache.
ROWS = 2200

Layers = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Maximum:
    logits: Tensor  # [W, S, I, O]
    winners: Tensor  # [W, S, I, O] the slot that gave each logit
    by_slot: Tensor  # [W, K, S, I, O] what the maximum was taken over


def sinusoids(size: int, width: int) -> Tensor:
    """[K, D], counted back from the newest utterance, so that padding shifts nothing."""
    angles = torch.arange(size - 1, -1, -1)[:, None] * 10_000 ** -(torch.arange(0, width, 2) / width)
    return POSITION_SCALE * torch.cat([angles.sin(), angles.cos()], -1)


class FeedForward(nn.Module):
    """Four layers, from `parts` vectors side by side to O outputs."""

    def __init__(self, width: int, outputs: int, parts: int = 2) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.randn(parts, width, width) * (parts * width) ** -0.5)
        self.hidden = nn.Parameter(torch.randn(2, width, width) * width**-0.5)
        self.biases = nn.Parameter(torch.zeros(3, width))
        self.output = nn.Parameter(torch.randn(outputs, width) * width**-0.5)

    def first_layer(self, part: int, vectors: Tensor) -> Tensor:
        return vectors @ self.first[part].to(vectors.dtype)

    def later_layers(self, dtype: torch.dtype) -> Layers:
        """The function from the sum of the first layer's parts, which it overwrites, to the outputs."""
        hidden, biases, output = self.hidden.to(dtype), self.biases.to(dtype), self.output.to(dtype)

        def layers(first: Tensor) -> Tensor:
            rows = first.add_(biases[0]).relu_().flatten(0, -2)
            for weight, bias in zip(hidden, biases[1:], strict=True):
                rows = torch.addmm(bias, rows, weight).relu_()
            return (rows @ output.T).view(*first.shape[:-1], -1).to(self.output.dtype)

        return layers


class WindowScorer(nn.Module):
    def __init__(self, width: int, outputs: int, multi: bool) -> None:
        super().__init__()
        self.multi = multi
        self.net = FeedForward(width, outputs)
        if multi:
            self.bilinear = nn.Parameter(torch.zeros(width, width))
            # At first an utterance looks to itself and to the reply.
            self.nearness = nn.Parameter(2.0 * torch.isin(torch.arange(-REACH, REACH + 1), torch.arange(2)))

    def forward(self, items: Tensor, statuses: Tensor, batch: Batch, dtype: torch.dtype) -> Maximum:
        """From `items` [U, I, D] and `statuses` [U, S, D], multiplied in `dtype`."""
        items, statuses = items.to(dtype), statuses.to(dtype)
        own, values = self.net.first_layer(0, items), self.net.first_layer(1, statuses)
        pairs: _SinglePairs | _MultiPairs = _SinglePairs(own, values, batch)
        if self.multi:
            positions = sinusoids(batch.slots.shape[1], items.shape[-1]).to(items)
            values = pick(values, batch.slots).transpose(1, 2) + self.net.first_layer(1, positions)
            attention = self.attention(items, statuses, batch)
            pairs = _MultiPairs(
                own, self.net.first_layer(0, positions), values.contiguous(), attention, batch
            )

        # The gradient of a maximum passes through its winner alone. So find the winners without gradients,
        # and run only them again. With several outputs, each has its own winner and nothing would be saved.
        rerun = torch.is_grad_enabled() and len(self.net.output) == 1
        layers = self.net.later_layers(dtype)
        with torch.set_grad_enabled(torch.is_grad_enabled() and not rerun):
            by_slot = pairs.score_all(layers).masked_fill(~batch.real[:, :, None, None, None], -torch.inf)
            logits, winners = by_slot.max(1)
        return Maximum(layers(pairs.at(winners[..., 0])) if rerun else logits, winners, by_slot)

    def attention(self, items: Tensor, statuses: Tensor, batch: Batch) -> Tensor:
        """a[k, m] as [W, K, S, I, K]."""
        size, width = batch.slots.shape[1], items.shape[-1]
        positions, bilinear = sinusoids(size, width).to(items), self.bilinear.to(items).T / width
        queries = pick(items, batch.slots) + positions[:, None]  # [W, K, I, D]
        keys = pick(statuses @ bilinear, batch.slots) + (positions @ bilinear)[:, None]  # [W, K, S, D]
        logits = keys.flatten(1, 2) @ queries.flatten(1, 2).transpose(1, 2)
        slot = torch.arange(size, device=items.device)
        nearness = self.nearness[(slot[:, None] - slot).clamp(-REACH, REACH) + REACH]  # [m, k]
        offsets = nearness.masked_fill(~batch.real[:, :, None], -torch.inf)[:, :, None, :, None]
        logits = logits.view(len(keys), size, -1, size, items.shape[1]) + offsets  # [W, m, S, k, I]
        return logits.softmax(1).permute(0, 3, 2, 4, 1).to(items.dtype).contiguous()


@dataclass(frozen=True)
class _SinglePairs:
    """f[k] depends on one utterance alone, so each distinct one is scored once."""

    own: Tensor  # [U, I, D]
    values: Tensor  # [U, S, D]
    batch: Batch

    def score_all(self, layers: Layers) -> Tensor:
        """[W, K, S, I, O]"""
        step = max(1, ROWS // (self.own.shape[1] * self.values.shape[1]))
        parts = zip(self.own.split(step), self.values.split(step), strict=True)
        return pick(
            torch.cat([layers(own[:, None] + values[:, :, None]) for own, values in parts]), self.batch.slots
        )

    def at(self, slots: Tensor) -> Tensor:
        """The first layer [W, S, I, D] for one slot [W, S, I] per candidate."""
        statuses = _from_slots(self.values, slots.transpose(1, 2), self.batch).transpose(1, 2)
        return _from_slots(self.own, slots, self.batch) + statuses


@dataclass(frozen=True)
class _MultiPairs:
    own: Tensor  # [U, I, D]
    positions: Tensor  # [K, D], their share of the item half
    values: Tensor  # [W, S, K, D]
    attention: Tensor  # [W, K, S, I, K]
    batch: Batch

    def score_all(self, layers: Layers) -> Tensor:
        """[W, K, S, I, O], skipping padding."""
        window, slot = self.batch.real.nonzero().unbind(1)
        step = max(1, ROWS // (self.own.shape[1] * self.values.shape[1]))
        parts = []
        for w, k in zip(window.split(step), slot.split(step), strict=True):
            own = pick(self.own, self.batch.slots[w, k]) + self.positions[k, None]
            parts.append(layers((self.attention[w, k] @ pick(self.values, w)).add_(own[:, None])))
        scores = torch.cat(parts)
        return scores.new_zeros(*self.batch.real.shape, *scores.shape[1:]).index_put_((window, slot), scores)

    def at(self, slots: Tensor) -> Tensor:
        """The first layer [W, S, I, D] for one slot [W, S, I] per candidate."""
        attention = self.attention.take_along_dim(slots[:, None, :, :, None], 1)[:, 0]
        return (
            _from_slots(self.own, slots, self.batch) + pick(self.positions, slots) + attention @ self.values
        )


def _from_slots(vectors: Tensor, slots: Tensor, batch: Batch) -> Tensor:
    """From `vectors` [U, X, D] and `slots` [W, Y, X], the vectors of the texts there [W, Y, X, D]."""
    texts, count = batch.slots.gather(1, slots.flatten(1)).view(slots.shape), vectors.shape[1]
    return pick(vectors.flatten(0, 1), texts * count + torch.arange(count, device=slots.device))
