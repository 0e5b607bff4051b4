"""The paper's three baselines, which skip matching and have one output for each label.

Shapes: U texts, W windows of K utterances, C categories, L labels, width D.
"""

import torch
from torch import Tensor

from mieds.baseline.neural.alphabet import Alphabet
from mieds.baseline.neural.encoder import Encoders
from mieds.baseline.neural.network import Network, Sizes, Verdict, by_character
from mieds.baseline.neural.packing import Batch
from mieds.baseline.neural.scorer import FeedForward, WindowScorer
from mieds.schemas.ontology import Ontology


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
