"""The paper's aggregation and scorer: from each utterance's item and status vectors to a window's logits.

With an item vector c[k] and a status vector s[k] for the utterance in slot k:

    single:  f[k] = [c[k]; s[k]]
    multi:   f[k] = [c[k]; sum over m of a[k, m] s[m]], with positions added to c and s, where
             a[k, m] = softmax over m of (c[k] W s[m]), or adapted, of (c[k] W s[m] / D + nearness[m - k])
    logit  = max over k of feed_forward(f[k])

The net's first layer is linear, so its two halves are applied to c and s before they are paired and mixed.
Shapes: U texts, W windows of K slots, I items, P pairs of a window and an item, R distinct pairs of a text
and an item, S statuses, width D, O outputs.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from mieds.baseline.mie.batches import Batch
from mieds.baseline.mie.encoder import Design, glorot, pick

REACH = 4  # utterances further apart than this share one nearness
# How many rows go through the feed-forward net at a time: few enough to stay in the processor's cache.
ROWS = 2200
_MASKS = 4099  # dropout masks drawn for a step

# From the first layer's sum, which it overwrites, and a number for each row's dropout, to the outputs.
Layers = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Maximum:
    logits: Tensor  # [P, S, O]
    winners: Tensor  # [P, S, O] the slot that gave each logit
    by_slot: Tensor  # [P, S, K, O] what the maximum was taken over


def sinusoids(size: int, width: int, adapted: bool) -> Tensor:
    """[K, D]. Adapted, they are counted back from the newest utterance, so that padding shifts nothing."""
    exponents = torch.arange(0, width, 2) / width
    if adapted:
        angles = torch.arange(size - 1, -1, -1)[:, None] * 10_000**-exponents
        return torch.cat([angles.sin(), angles.cos()], -1) / 2
    angles = torch.arange(size)[:, None] * 1000**-exponents
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class FeedForward(nn.Module):
    """From `parts` vectors side by side to O outputs: four hidden layers with dropout, or adapted, three."""

    def __init__(self, design: Design, outputs: int, parts: int = 2) -> None:
        super().__init__()
        width, depth = design.width, 3 if design.adapted else 4
        self.dropout = 0.0 if design.adapted else design.dropout

        def start(*shape: int, inputs: int, to: int) -> nn.Parameter:
            return nn.Parameter(
                torch.randn(shape) * inputs**-0.5 if design.adapted else glorot(shape, inputs, to)
            )

        self.first = start(parts, width, width, inputs=parts * width, to=width)
        self.hidden = start(depth - 1, width, width, inputs=width, to=width)
        self.biases = nn.Parameter(torch.zeros(depth, width))
        self.output = start(outputs, width, inputs=width, to=outputs)

    def first_layer(self, part: int, vectors: Tensor) -> Tensor:
        return vectors @ self.first[part].to(vectors.dtype)

    def later_layers(self, dtype: torch.dtype) -> Layers:
        """A row that is run again under the same number meets the same dropout."""
        hidden, biases, output = self.hidden.to(dtype), self.biases.to(dtype), self.output.to(dtype)
        drops = self.training and self.dropout
        masks = (
            functional.dropout(
                biases.new_ones(len(biases), _MASKS, 1).expand(-1, -1, output.shape[1]), self.dropout
            )
            if drops
            else None
        )

        def layers(first: Tensor, numbers: Tensor) -> Tensor:
            rows = first.add_(biases[0]).relu_().flatten(0, -2)
            for layer in range(len(biases)):
                if layer:
                    rows = torch.addmm(biases[layer], rows, hidden[layer - 1]).relu_()
                if masks is not None:
                    rows = rows * pick(masks[layer], numbers.flatten() % _MASKS)
            return (rows @ output.T).view(*first.shape[:-1], -1).to(self.output.dtype)

        return layers


class WindowScorer(nn.Module):
    def __init__(self, design: Design, outputs: int, multi: bool) -> None:
        super().__init__()
        self.multi, self.adapted, square = multi, design.adapted, (design.width, design.width)
        self.net = FeedForward(design, outputs)
        if multi:
            self.bilinear = nn.Parameter(torch.zeros(square) if self.adapted else glorot(square, *square))
        if multi and self.adapted:
            # At first an utterance looks to itself and to the reply.
            self.nearness = nn.Parameter(2.0 * torch.isin(torch.arange(-REACH, REACH + 1), torch.arange(2)))

    def forward(
        self, items: Tensor, statuses: Tensor, batch: Batch, wanted: Tensor, dtype: torch.dtype
    ) -> Maximum:
        """From `items` [U, I, D] and `statuses` [U, S, D], for the `wanted` [W, I] pairs, in order."""
        window, item = wanted.nonzero().unbind(1)
        # Padding is a further text, whose vectors are zero.
        slots, count = batch.slots.where(batch.real, len(items)), items.shape[1]
        items, statuses = (functional.pad(each.to(dtype), (0, 0, 0, 0, 0, 1)) for each in (items, statuses))
        distinct, rows = (slots[window] * count + item[:, None]).unique(return_inverse=True)  # [R], [P, K]
        vectors = pick(items.flatten(0, 1), distinct)
        own, values = self.net.first_layer(0, vectors), self.net.first_layer(1, statuses)
        pairs: _SinglePairs | _MultiPairs = _SinglePairs(own, values, distinct // count, rows)
        if self.multi:
            positions = sinusoids(slots.shape[1], items.shape[-1], self.adapted).to(items)
            values = (pick(values, slots).transpose(1, 2) + self.net.first_layer(1, positions)).contiguous()
            attention = self.attention(vectors, statuses, positions, rows, slots[window], batch.real[window])
            pairs = _MultiPairs(own, self.net.first_layer(0, positions), values, attention, window, rows)

        # The gradient of a maximum passes through its winner alone. So find the winners without gradients,
        # and run only them again. With several outputs, each has its own winner and nothing would be saved.
        rerun = torch.is_grad_enabled() and len(self.net.output) == 1
        layers = self.net.later_layers(dtype)
        with torch.set_grad_enabled(torch.is_grad_enabled() and not rerun):
            by_slot = pairs.score_all(layers).masked_fill(~batch.real[window, None, :, None], -torch.inf)
            logits, winners = by_slot.max(2)
        return Maximum(pairs.score_at(layers, winners[..., 0]) if rerun else logits, winners, by_slot)

    def attention(
        self, vectors: Tensor, statuses: Tensor, positions: Tensor, rows: Tensor, slots: Tensor, real: Tensor
    ) -> Tensor:
        """a[k, m] as [P, S, K, K]. Each side is a vector plus a position, so the form is a sum of four."""
        size, (texts, count, width) = len(positions), statuses.shape
        bilinear = self.bilinear.to(vectors).T / (width if self.adapted else 1)
        forms = (
            torch.cat([vectors, positions]) @ (torch.cat([statuses.flatten(0, 1), positions]) @ bilinear).T
        )
        slot, status = (torch.arange(n, device=rows.device) for n in (size, count))
        queries = rows[:, None, :, None], len(vectors) + slot[:, None]
        keys = slots[:, None, None, :] * count + status[:, None, None], texts * count + slot
        terms = [pick(forms.flatten(), query * forms.shape[1] + key) for query in queries for key in keys]
        logits = sum(terms[1:], terms[0].to(self.bilinear))
        if self.adapted:
            logits = logits + self.nearness[(slot - slot[:, None]).clamp(-REACH, REACH) + REACH]
            logits = logits.masked_fill(~real[:, None, None], -torch.inf)
        return logits.softmax(-1).to(vectors.dtype)

    def glance(self, items: Tensor, statuses: Tensor, dtype: torch.dtype) -> Tensor:
        """[U, I]: each item's logit in each text alone, with its statuses averaged. It ranks the items."""
        newest = sinusoids(1, items.shape[-1], self.adapted).to(items) * self.multi
        mean = self.net.first_layer(1, (statuses.mean(1, keepdim=True) + newest).to(dtype))
        first = self.net.first_layer(0, (items + newest).to(dtype)).add_(mean)
        return self.net.later_layers(dtype)(first, _numbers(first))[..., 0]


def _numbers(first: Tensor, start: int = 0) -> Tensor:
    shape = first.shape[:-1]
    return (start * shape[1:].numel() + torch.arange(shape.numel(), device=first.device)).view(shape)


@dataclass(frozen=True)
class _SinglePairs:
    """f[k] depends on one utterance alone, so each distinct one is scored once."""

    own: Tensor  # [R, D]
    values: Tensor  # [U, S, D]
    texts: Tensor  # [R]
    rows: Tensor  # [P, K]

    def score_all(self, layers: Layers) -> Tensor:
        """[P, S, K, O]"""
        step, parts = max(1, ROWS // self.values.shape[1]), []
        for start in range(0, len(self.own), step):
            first = pick(self.values, self.texts[start : start + step]) + self.own[start : start + step, None]
            parts.append(layers(first, _numbers(first, start)))
        return pick(torch.cat(parts), self.rows).transpose(1, 2)

    def score_at(self, layers: Layers, slots: Tensor) -> Tensor:
        """[P, S, O], for one slot [P, S] per candidate."""
        rows, count = self.rows.gather(1, slots), slots.shape[1]
        status = torch.arange(count, device=slots.device)
        first = pick(self.own, rows) + pick(self.values.flatten(0, 1), self.texts[rows] * count + status)
        return layers(first, rows * count + status)


@dataclass(frozen=True)
class _MultiPairs:
    own: Tensor  # [R, D]
    positions: Tensor  # [K, D], their share of the item half
    values: Tensor  # [W, S, K, D]
    attention: Tensor  # [P, S, K, K]
    window: Tensor  # [P]
    rows: Tensor  # [P, K]

    def score_all(self, layers: Layers) -> Tensor:
        """[P, S, K, O]"""
        step, parts = max(1, ROWS // self.values.shape[1:3].numel()), []
        for start in range(0, len(self.rows), step):
            part = slice(start, start + step)
            own = pick(self.own, self.rows[part]) + self.positions
            first = (self.attention[part] @ pick(self.values, self.window[part])).add_(own[:, None])
            parts.append(layers(first, _numbers(first, start)))
        return torch.cat(parts)

    def score_at(self, layers: Layers, slots: Tensor) -> Tensor:
        """[P, S, O], for one slot [P, S] per candidate."""
        attention = self.attention.take_along_dim(slots[:, :, None, None], 2)
        mixed = (attention @ pick(self.values, self.window))[:, :, 0]
        first = pick(self.own, self.rows.gather(1, slots)) + pick(self.positions, slots) + mixed
        return layers(first, _numbers(first) * len(self.positions) + slots)
