"""MIE (Zhang et al., ACL 2020): each candidate attends over each utterance, and one scorer judges them all.

Shapes: U texts in B blocks of 16 characters, C categories, I items, S statuses, width D.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from mieds.baseline.neural.alphabet import CHARACTER, LOOSE_WORD, WORD, Alphabet, item_texts, status_texts
from mieds.baseline.neural.encoder import Encoders, softmax_by_text, sum_by_text
from mieds.baseline.neural.network import Network, Sizes, Verdict, by_character
from mieds.baseline.neural.packing import Batch, Texts, pack_texts
from mieds.baseline.neural.scorer import WindowScorer
from mieds.schemas.ontology import Ontology
from mieds.schemas.windows import Utterance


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
