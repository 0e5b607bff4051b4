"""What the five published networks share: their sizes, the embedding, and a column for each label.

The paper's three baselines, which skip matching and have one output for each label.

Shapes: U texts, W windows of K utterances, C categories, L labels, width D.

MIE (Zhang et al., ACL 2020): each candidate attends over each utterance, and one scorer judges them all.

Shapes: U texts in B blocks of 16 characters, C categories, I items, S statuses, width D.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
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
    item_texts,
    pack_texts,
    status_texts,
)
from mieds.baseline.mie.encoder import Embedding, Encoders, softmax_by_text, sum_by_text
from mieds.baseline.mie.scorer import FeedForward, WindowScorer
from mieds.schemas.dialogue import Utterance
from mieds.schemas.ontology import Ontology


@dataclass(frozen=True)
class Sizes:
    """The paper's, by default."""

    embedding: int = 300
    width: int = 400
    dropout: float = 0.2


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

    def __init__(self, ontology: Ontology, alphabet: Alphabet, sizes: Sizes) -> None:
        super().__init__()
        self.embedding = Embedding(alphabet.size, len(ontology.categories), sizes.embedding)
        self.prior = nn.Parameter(torch.zeros(len(ontology.labels)))
        categories = [category.name for category in ontology.categories]
        items = {item: number for number, item in enumerate(ontology.items)}
        self.keep("category_of", [categories.index(label.category) for label in ontology.labels])
        self.keep("item_of", [items[label[:2]] for label in ontology.labels])
        self.keep("status_of", [ontology.statuses.index(label.status) for label in ontology.labels])

    def keep(self, name: str, table: object) -> None:
        """Hold a table that follows from the ontology: it moves with the network, and is not saved."""
        self.register_buffer(name, torch.as_tensor(table), persistent=False)

    def start_at(self, rates: Tensor) -> None:
        """Begin by answering how often each label is given, which would otherwise take epochs to learn."""
        with torch.no_grad():
            self.prior.copy_(rates.logit())

    @abstractmethod
    def forward(self, batch: Batch, labels: Tensor, dtype: torch.dtype) -> Verdict:
        """Logits [W, L] for the labels with these numbers, with the large matrix products in `dtype`."""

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

    def __init__(self, ontology: Ontology, alphabet: Alphabet, sizes: Sizes, multi: bool) -> None:
        super().__init__(ontology, alphabet, sizes)
        # An item encoder for each category, and last the status encoder.
        self.encoders = Encoders(len(ontology.categories) + 1, sizes.embedding, sizes.width, sizes.dropout)
        self.scorer = WindowScorer(sizes.width, len(ontology.labels), multi)

    def forward(self, batch: Batch, labels: Tensor, dtype: torch.dtype) -> Verdict:
        pooled, _ = self.encoders.pooled(self.embedding, batch.texts, dtype)  # [U, C + 1, D]
        best = self.scorer(pooled[:, :-1], pooled[:, -1:], batch, dtype)  # [W, 1, C, L]
        cells = slice(None), 0, self.category_of[labels], labels
        return Verdict(best.logits[cells] + self.prior[labels], best.winners[cells])

    def heat_maps(self, batch: Batch, label: int) -> dict[str, Tensor]:
        _, attention = self.encoders.pooled(self.embedding, batch.texts, self.prior.dtype)
        return {
            "Item pooling attention": by_character(attention[:, int(self.category_of[label])], batch),
            "Status pooling attention": by_character(attention[:, -1], batch),
        }


class PlainClassifier(Network):
    """Reads the window as one text. With no maximum to win, the evidence is the most attended utterance."""

    joins_utterances = True

    def __init__(self, ontology: Ontology, alphabet: Alphabet, sizes: Sizes) -> None:
        super().__init__(ontology, alphabet, sizes)
        self.encoders = Encoders(1, sizes.embedding, sizes.width, sizes.dropout)
        self.net = FeedForward(sizes.width, len(ontology.labels), parts=1)

    def forward(self, batch: Batch, labels: Tensor, dtype: torch.dtype) -> Verdict:
        pooled, attention = self.encoders.pooled(self.embedding, batch.texts, dtype)
        logits = self.net.later_layers(dtype)(self.net.first_layer(0, pooled[:, 0].to(dtype))) + self.prior
        slot = torch.repeat_interleave(batch.lengths.flatten())
        attended = torch.bincount(slot, attention[:, 0].detach()[batch.texts.real]).view_as(batch.lengths)
        return Verdict(logits[:, labels], attended.argmax(1, keepdim=True).expand(-1, len(labels)))

    def heat_maps(self, batch: Batch, label: int) -> dict[str, Tensor]:
        _, attention = self.encoders.pooled(self.embedding, batch.texts, self.prior.dtype)
        return {"Pooling attention": attention[:, 0][batch.texts.real]}


@dataclass(frozen=True)
class Match:
    """What Q candidates found in each text."""

    vectors: Tensor  # [U, Q, D]
    attention: Tensor  # [B, Q, 16]


class Mie(Network):
    word_names_item: Tensor
    character_in_item: Tensor

    def __init__(self, ontology: Ontology, alphabet: Alphabet, sizes: Sizes, multi: bool) -> None:
        super().__init__(ontology, alphabet, sizes)
        shape = sizes.embedding, sizes.width, sizes.dropout
        # In both, an item encoder for each category, and last the status encoder.
        sides = len(ontology.categories) + 1
        self.utterance_encoders = Encoders(sides, *shape)
        candidate_encoders = [Encoders(1, *shape) for _ in range(sides)]
        for encoder in candidate_encoders:
            encoder.start_like(self.utterance_encoders)
        self.candidate_encoders = nn.ModuleList(candidate_encoders)
        # Three clues per character: it is in one of the item's words, in a loose match, or in their spelling.
        self.clue_weights = nn.Parameter(torch.tensor([6.0, 4.0, 2.0]))
        self.clue_vectors = nn.Parameter(torch.randn(4, sizes.width))
        self.scorer = WindowScorer(sizes.width, 1, multi)

        self.keep("word_names_item", alphabet.word_names_item)
        self.keep("character_in_item", alphabet.character_in_item)
        self.item_category = alphabet.item_categories
        self.item_codes = [alphabet.encode(Utterance("", text)) for text in item_texts(ontology)]
        self.status_codes = [alphabet.encode(Utterance("", text)) for text in status_texts(ontology)]
        self._candidates: dict[object, Tensor] = {}  # kept while predicting, when the weights stand still

    def train(self, mode: bool = True) -> "Mie":
        self._candidates.clear()
        return super().train(mode)

    def start_at(self, rates: Tensor) -> None:
        # One rate for all: once it is mentioned, a rare item is as likely to be labelled as a common one.
        super().start_at(rates.mean().expand_as(rates))

    def forward(self, batch: Batch, labels: Tensor, dtype: torch.dtype) -> Verdict:
        wanted, item = self.item_of[labels].unique(return_inverse=True)
        items, statuses = self.match(batch.texts, wanted.tolist(), dtype)
        best = self.scorer(items.vectors, statuses.vectors, batch, dtype)
        cells = slice(None), self.status_of[labels], item, 0
        return Verdict(best.logits[cells] + self.prior[labels], best.winners[cells])

    def match(self, texts: Texts, items: Sequence[int], dtype: torch.dtype) -> tuple[Match, Match]:
        """Match these items, given in rising order, and every status."""
        states = self.utterance_encoders(self.embedding, texts, dtype).unbind()  # C + 1 of [B, 16, D]
        matches = []
        for category in sorted({self.item_category[item] for item in items}):
            own = [item for item in items if self.item_category[item] == category]
            words = self.word_names_item[:, own][texts.codes[..., [WORD, LOOSE_WORD]]]
            characters = self.character_in_item[:, own][texts.codes[..., [CHARACTER]]]
            clues = torch.cat([words, characters], 2).permute(0, 3, 1, 2).to(self.prior)  # [B, I, 16, 3]
            matches.append(self.attend(self.candidates(category, own, dtype), states[category], texts, clues))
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
        """q = c + sum over j of p[j] h[j], where p = softmax over j of (c h[j] / sqrt(D))."""
        scale = candidates.shape[-1] ** -0.5
        likeness = (states @ (candidates * scale).T).transpose(1, 2)  # [B, Q, 16]
        attention = softmax_by_text(
            likeness if clues is None else likeness + clues @ self.clue_weights, texts
        )
        vectors = sum_by_text(attention @ states, texts).add_(candidates)
        if clues is not None:
            # The scorer is also told how good the match was.
            signs = torch.cat([clues, likeness[..., None] * scale * 2], -1)
            vectors += sum_by_text((attention[..., None] * signs).sum(2), texts) @ self.clue_vectors
        return Match(vectors, attention)

    def heat_maps(self, batch: Batch, label: int) -> dict[str, Tensor]:
        items, statuses = self.match(batch.texts, [int(self.item_of[label])], self.prior.dtype)
        status = int(self.status_of[label])
        # Attention sums to 1 even where there is nothing to find, so fade it by the utterance's own score.
        scores = self.scorer(items.vectors, statuses.vectors, batch, self.prior.dtype).by_slot
        chances = (
            (scores[0, :, status, 0, 0] + self.prior[label]).sigmoid().repeat_interleave(batch.lengths[0])
        )
        return {
            "Item attention": by_character(items.attention[:, 0], batch) * chances,
            "Status attention": by_character(statuses.attention[:, status], batch),
        }
