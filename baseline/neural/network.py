"""What the five published networks share: their sizes, the embedding, and a column for each label."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mieds.baseline.neural.alphabet import Alphabet
from mieds.baseline.neural.encoder import Embedding
from mieds.baseline.neural.packing import Batch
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
