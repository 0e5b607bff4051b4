"""What the five published networks share: their sizes, the embedding, and a column for each label."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mieds.baseline.neural.alphabet import Alphabet
from mieds.baseline.neural.encoder import Embedding
from mieds.baseline.neural.packing import Batch
from mieds.baseline.neural.scorer import Verdict
from mieds.schemas.ontology import Ontology


@dataclass(frozen=True)
class Sizes:
    """The paper's, by default."""

    embedding: int = 300
    width: int = 400
    dropout: float = 0.2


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

    def encoder_dtype(self, dtype: torch.dtype) -> torch.dtype:
        """An LSTM compounds its rounding errors, so only training, which is noisy anyway, rounds there."""
        return dtype if self.training else self.prior.dtype

    @abstractmethod
    def forward(self, batch: Batch, labels: Tensor, dtype: torch.dtype) -> Verdict:
        """Logits [W, L] for the labels with these numbers, with the large matrix products in `dtype`."""

    @abstractmethod
    def heat_maps(self, batch: Batch, label: int) -> dict[str, Tensor]:
        """For a batch of one window, named weights for the rows of codes of its utterances, in order."""


def by_character(attention: Tensor, batch: Batch, scales: Tensor | None = None) -> Tensor:
    """Attention [B, 16] laid along the batch's one window, with each slot's part multiplied by its scale."""
    weights = attention[batch.texts.real].split(
        torch.bincount(batch.texts.owner, batch.texts.real.sum(1)).long().tolist()
    )
    slots = batch.real[0].nonzero()[:, 0]
    return torch.cat([weights[batch.slots[0, k]] * (1 if scales is None else scales[k]) for k in slots])
