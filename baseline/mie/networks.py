"""The five networks of Zhang et al. (ACL 2020), as published and adapted: three baselines, and MIE.

As published, each category has a scorer of its own. Adapted, they share one.
Shapes: U texts in B blocks of 16, W windows of K slots, C categories, I items, S statuses, L labels, width D.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from mieds.baseline.mie.batches import (
    CHARACTER,
    LOOSE_WORD,
    WORD,
    Alphabet,
    Batch,
    Texts,
    candidate_texts,
    pack_texts,
)
from mieds.baseline.mie.encoder import Design, Embedding, Encoders, softmax_by_text, sum_by_text
from mieds.baseline.mie.scorer import FeedForward, WindowScorer
from mieds.schemas.dialogue import Utterance
from mieds.schemas.ontology import Ontology

# When predicting, adapted MIE scores in full the items that a window names and this many more: its likeliest.
SHORTLIST = 3
_FEW_ITEMS = 12  # with no more than this, all are scored
_HIGHEST_GLANCE = -4.0  # the logit of an item that missed the shortlist


@dataclass(frozen=True)
class Verdict:
    logits: Tensor  # [W, L]
    winners: Tensor  # [W, L] the slot that gave each logit


class Network(nn.Module, ABC):
    joins_utterances = False
    # For each of the ontology's labels, the number of its category, item and status.
    category_of: Tensor
    item_of: Tensor
    status_of: Tensor

    def __init__(self, ontology: Ontology, alphabet: Alphabet, design: Design) -> None:
        super().__init__()
        self.adapted = design.adapted
        self.embedding = Embedding(alphabet.size, len(ontology.categories), design)
        self.prior = nn.Parameter(torch.zeros(len(ontology.labels)))
        categories = [category.name for category in ontology.categories]
        items = {item: number for number, item in enumerate(ontology.items)}
        self.keep("category_of", [categories.index(label.category) for label in ontology.labels])
        self.keep("item_of", [items[label[:2]] for label in ontology.labels])
        self.keep("status_of", [ontology.statuses.index(label.status) for label in ontology.labels])

    def keep(self, name: str, table: object) -> None:
        """Hold a table that follows from the ontology: it moves with the network, and is not saved."""
        self.register_buffer(name, torch.as_tensor(table), persistent=False)

    def per_category(self, make: Callable[[int], nn.Module]) -> nn.ModuleList:
        """A module for each category, made from its number of labels."""
        return nn.ModuleList(map(make, torch.bincount(self.category_of).tolist()))

    def start_at(self, rates: Tensor) -> None:
        """Begin by answering how often each label is given, which would otherwise take epochs to learn."""
        with torch.no_grad():
            self.prior.copy_(rates.logit())

    @abstractmethod
    def forward(
        self, batch: Batch, labels: Tensor, dtype: torch.dtype, wanted: Tensor | None = None
    ) -> Verdict:
        """Logits [W, L] for the labels with these numbers, with the large matrix products in `dtype`.

        Where `wanted` [W, all items] is false, a logit may be left at 0.
        """

    @abstractmethod
    def heat_maps(self, batch: Batch, label: int) -> dict[str, Tensor]:
        """For a batch of one window, named weights for the rows of codes of its utterances, in order."""


def by_character(attention: Tensor, batch: Batch) -> Tensor:
    """Attention [B, 16], laid along the utterances of the batch's one window."""
    texts = batch.texts
    blocks = [texts.owner == text for text in batch.slots[batch.real]]
    return torch.cat([attention[own][texts.real[own]] for own in blocks])


class Classifier(Network):
    """The utterance encoders' pooled vectors stand in for MIE's item and status vectors."""

    def __init__(self, ontology: Ontology, alphabet: Alphabet, design: Design, multi: bool) -> None:
        super().__init__(ontology, alphabet, design)
        # An item encoder for each category, and last the status encoder.
        self.encoders = Encoders(len(ontology.categories) + 1, design)
        if self.adapted:
            self.scorer = WindowScorer(design, len(ontology.labels), multi)
        else:
            self.scorers = self.per_category(lambda labels: WindowScorer(design, labels, multi))

    def forward(
        self, batch: Batch, labels: Tensor, dtype: torch.dtype, wanted: Tensor | None = None
    ) -> Verdict:
        pooled, _ = self.encoders.pooled(self.embedding, batch.texts, dtype)  # [U, C + 1, D]
        items, status, windows = pooled[:, :-1], pooled[:, -1:], len(batch.slots)
        every = batch.real.new_ones(windows, items.shape[1])
        if self.adapted:
            best = self.scorer(items, status, batch, every, dtype)  # [W * C, 1, L]
            cells = slice(None), self.category_of[labels], labels
            logits, winners = (
                x.view(windows, items.shape[1], -1)[cells] for x in (best.logits, best.winners)
            )
            return Verdict(logits + self.prior[labels], winners)
        each = [
            scorer(items[:, [c]], status, batch, every[:, :1], dtype) for c, scorer in enumerate(self.scorers)
        ]
        logits = torch.cat([best.logits[:, 0] for best in each], 1) + self.prior
        return Verdict(logits[:, labels], torch.cat([best.winners[:, 0] for best in each], 1)[:, labels])

    def heat_maps(self, batch: Batch, label: int) -> dict[str, Tensor]:
        _, attention = self.encoders.pooled(self.embedding, batch.texts, self.prior.dtype)
        return {
            "Item pooling attention": by_character(attention[:, int(self.category_of[label])], batch),
            "Status pooling attention": by_character(attention[:, -1], batch),
        }


class PlainClassifier(Network):
    """Reads the window as one text. With no maximum to win, the evidence is the most attended utterance."""

    joins_utterances = True

    def __init__(self, ontology: Ontology, alphabet: Alphabet, design: Design) -> None:
        super().__init__(ontology, alphabet, design)
        self.encoders = Encoders(1 if self.adapted else len(ontology.categories), design)
        if self.adapted:
            self.net = FeedForward(design, len(ontology.labels), parts=1)
        else:
            self.nets = self.per_category(lambda labels: FeedForward(design, labels, parts=1))

    def forward(
        self, batch: Batch, labels: Tensor, dtype: torch.dtype, wanted: Tensor | None = None
    ) -> Verdict:
        pooled, attention = self.encoders.pooled(self.embedding, batch.texts, dtype)
        nets = cast(list[FeedForward], [self.net] if self.adapted else self.nets)
        rows = torch.arange(len(pooled), device=pooled.device)
        outputs = (
            net.later_layers(dtype)(net.first_layer(0, pooled[:, c].to(dtype)), rows)
            for c, net in enumerate(nets)
        )
        logits = torch.cat(list(outputs), 1) + self.prior
        slot = torch.repeat_interleave(batch.lengths.flatten())
        weights = attention.detach().transpose(0, 1)[:, batch.texts.real]
        attended = torch.stack(
            [torch.bincount(slot, own).view_as(batch.lengths).argmax(1) for own in weights], 1
        )
        return Verdict(logits[:, labels], attended[:, self.category_of[labels] * (not self.adapted)])

    def heat_maps(self, batch: Batch, label: int) -> dict[str, Tensor]:
        _, attention = self.encoders.pooled(self.embedding, batch.texts, self.prior.dtype)
        return {
            "Pooling attention": attention[:, 0 if self.adapted else int(self.category_of[label])][
                batch.texts.real
            ]
        }


@dataclass(frozen=True)
class Match:
    """What Q candidates found in each text."""

    vectors: Tensor  # [U, Q, D]
    attention: Tensor  # [B, Q, 16]


class Mie(Network):
    word_names_item: Tensor
    character_in_item: Tensor

    def __init__(self, ontology: Ontology, alphabet: Alphabet, design: Design, multi: bool) -> None:
        super().__init__(ontology, alphabet, design)
        # In both, an item encoder for each category, and last the status encoder.
        sides = len(ontology.categories) + 1
        self.utterance_encoders = Encoders(sides, design)
        candidate_encoders = [Encoders(1, design) for _ in range(sides)]
        self.candidate_encoders = nn.ModuleList(candidate_encoders)
        if self.adapted:
            for encoder in candidate_encoders:
                encoder.start_like(self.utterance_encoders)
            # Three clues per character: it is in a word of the item, a loose match, or their spelling.
            self.clue_weights = nn.Parameter(torch.tensor([6.0, 4.0, 2.0]))
            self.clue_vectors = nn.Parameter(torch.randn(4, design.width))
            self.scorer = WindowScorer(design, 1, multi)
        else:
            self.prior = nn.Parameter(torch.zeros(len(ontology.categories)))
            self.scorers = self.per_category(lambda _: WindowScorer(design, 1, multi))

        self.keep("word_names_item", alphabet.word_names_item)
        self.keep("character_in_item", alphabet.character_in_item)
        self.item_category = alphabet.item_categories
        self.item_codes, self.status_codes = (
            [alphabet.encode(Utterance("", text)) for text in texts]
            for texts in candidate_texts(ontology, self.adapted)
        )
        self._candidates: dict[object, Tensor] = {}  # kept while predicting, when the weights stand still

    def train(self, mode: bool = True) -> "Mie":
        self._candidates.clear()
        return super().train(mode)

    def start_at(self, rates: Tensor) -> None:
        # One rate for all: once it is mentioned, a rare item is as likely to be labelled as a common one.
        super().start_at(rates.mean().expand_as(rates))

    def forward(
        self, batch: Batch, labels: Tensor, dtype: torch.dtype, wanted: Tensor | None = None
    ) -> Verdict:
        numbers, item = self.item_of[labels].unique(return_inverse=True)
        items, statuses = self.match(batch.texts, numbers.tolist(), dtype)
        logits = self.prior.new_zeros(len(batch.slots), len(numbers), len(self.status_codes))  # [W, I, S]
        winners, bias = logits.long(), self.bias(labels)
        if wanted is not None:
            wanted = wanted[:, numbers]
        elif self.adapted and len(numbers) > _FEW_ITEMS and not torch.is_grad_enabled():
            glance = self.scorer.glance(items.vectors, statuses.vectors, dtype)[batch.slots]
            guess, slot = glance.masked_fill(~batch.real[..., None], -torch.inf).max(1)
            wanted = self.shortlist(batch, numbers, guess)
            logits += guess.clamp(max=_HIGHEST_GLANCE - float(bias.max()))[..., None]
            winners += slot[..., None]
        else:
            wanted = torch.ones_like(logits[..., 0], dtype=torch.bool)
        for scorer, own in self.scorers_for(numbers.tolist()):
            best = scorer(items.vectors[:, own], statuses.vectors, batch, wanted[:, own], dtype)
            window, place = wanted[:, own].nonzero().unbind(1)
            logits = logits.index_put((window, own.start + place), best.logits[..., 0])
            winners[window, own.start + place] = best.winners[..., 0]
        cells = slice(None), item, self.status_of[labels]
        return Verdict(logits[cells] + bias, winners[cells])

    def bias(self, labels: Tensor) -> Tensor:
        """As published, each category's scorer has one."""
        return self.prior[labels if self.adapted else self.category_of[labels]]

    def scorers_for(self, items: Sequence[int]) -> list[tuple[nn.Module, slice]]:
        """The scorers of these items, each with its share of them."""
        if self.adapted:
            return [(self.scorer, slice(0, len(items)))]
        own = [self.item_category[item] for item in items]
        return [(self.scorers[c], slice(own.index(c), own.index(c) + own.count(c))) for c in sorted(set(own))]

    def shortlist(self, batch: Batch, items: Tensor, guess: Tensor) -> Tensor:
        """[W, I]. Nearly all of the scorer's work would go into items of which a window says nothing."""
        texts = batch.texts
        words = self.word_names_item[:, items][texts.codes[..., [WORD, LOOSE_WORD]]].flatten(1, 2).any(1)
        named = ((sum_by_text(words.float(), texts) > 0)[batch.slots] & batch.real[..., None]).any(1)
        return named.scatter(1, guess.masked_fill(named, -torch.inf).topk(SHORTLIST).indices, True)

    def match(self, texts: Texts, items: Sequence[int], dtype: torch.dtype) -> tuple[Match, Match]:
        """Match these items, given in rising order, and every status."""
        states = self.utterance_encoders(self.embedding, texts, dtype).unbind()  # C + 1 of [B, 16, D]
        matches = []
        for category in sorted({self.item_category[item] for item in items}):
            own = [item for item in items if self.item_category[item] == category]
            candidates, clues = self.candidates(category, own, dtype), None
            if self.adapted:
                words = self.word_names_item[:, own][texts.codes[..., [WORD, LOOSE_WORD]]]
                characters = self.character_in_item[:, own][texts.codes[..., [CHARACTER]]]
                clues = torch.cat([words, characters], 2).permute(0, 3, 1, 2).to(self.prior)  # [B, I, 16, 3]
            matches.append(self.attend(candidates, states[category], texts, clues))
        joined = Match(
            torch.cat([m.vectors for m in matches], 1), torch.cat([m.attention for m in matches], 1)
        )
        statuses = self.candidates(-1, range(len(self.status_codes)), dtype)
        return joined, self.attend(statuses, states[-1], texts)

    def candidates(self, side: int, numbers: Sequence[int], dtype: torch.dtype) -> Tensor:
        """The pooled vectors [Q, D] of some of a category's items or, on side -1, of the statuses."""
        key = side, dtype, tuple(numbers)
        if key in self._candidates:
            return self._candidates[key]
        codes = self.status_codes if side < 0 else self.item_codes
        texts = pack_texts([codes[number] for number in numbers], self.prior.device)
        vectors = cast(Encoders, self.candidate_encoders[side]).pooled(self.embedding, texts, dtype)[0][:, 0]
        if not self.training and not torch.is_grad_enabled():
            self._candidates[key] = vectors
        return vectors

    def attend(self, candidates: Tensor, states: Tensor, texts: Texts, clues: Tensor | None = None) -> Match:
        """q = sum of p[j] h[j], where p = softmax of (c h[j]). Adapted, c h is scaled, and q gains c."""
        scale = candidates.shape[-1] ** -0.5 if self.adapted else 1
        likeness = (states @ (candidates * scale).T).transpose(1, 2)  # [B, Q, 16]
        attention = softmax_by_text(
            likeness if clues is None else likeness + clues @ self.clue_weights, texts
        )
        vectors = sum_by_text(attention @ states, texts)
        if self.adapted:
            vectors += candidates
        if clues is not None:
            # The scorer is also told how good the match was.
            signs = torch.cat([clues, likeness[..., None] * scale * 2], -1)
            vectors += sum_by_text((attention[..., None] * signs).sum(2), texts) @ self.clue_vectors
        return Match(vectors, attention)

    def heat_maps(self, batch: Batch, label: int) -> dict[str, Tensor]:
        items, statuses = self.match(batch.texts, [int(self.item_of[label])], self.prior.dtype)
        status = int(self.status_of[label])
        # Attention sums to 1 even where there is nothing to find, so fade it by the utterance's own score.
        ((scorer, _),) = self.scorers_for([int(self.item_of[label])])
        scores = scorer(items.vectors, statuses.vectors, batch, batch.real[:, -1:], self.prior.dtype).by_slot
        logits = scores[0, status, :, 0] + self.bias(torch.tensor(label))
        chances = logits.sigmoid().repeat_interleave(batch.lengths[0])
        return {
            "Item attention": by_character(items.attention[:, 0], batch) * chances,
            "Status attention": by_character(statuses.attention[:, status], batch),
        }
