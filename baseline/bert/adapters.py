"""Low-rank adapters (Hu et al., 2021), and those that fictional consultations taught the default encoder.

The encoder's own weights stand still, which saves a third of the work, and what is learned is small enough to
ship. pretraining/ makes the shipped ones.
"""

import re
from pathlib import Path

import torch
from torch import Tensor, nn

from mieds.baseline.bert.network import MentionReader
from mieds.baseline.neural.fitting import load_tensors
from mieds.baseline.quick.regression import ROLE_COLUMNS
from mieds.schemas.ontology import Ontology

PRETRAINED = Path(__file__).with_name("pretrained.safetensors")
_RANK, _SCALE = 8, 2.0
_UNADAPTED_LAYERS = 0.3  # the lowest, which then need no backward pass
_LAYER_NUMBER = re.compile(r"\.(\d+)\.")


class Adapted(nn.Module):
    """W x + B A x, where only A and B learn."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear
        self.down = nn.Linear(linear.in_features, _RANK, bias=False, device=linear.weight.device)
        self.up = nn.Parameter(linear.weight.new_zeros(_RANK, linear.out_features))

    def forward(self, states: Tensor) -> Tensor:
        rows = states.flatten(0, -2)
        summed = torch.addmm(self.linear(rows), self.down(rows), self.up, alpha=_SCALE)
        return summed.view(*states.shape[:-1], -1)


def add_adapters(reader: MentionReader) -> None:
    encoder = reader.encoder.requires_grad_(False)
    lowest = int(_UNADAPTED_LAYERS * encoder.config.num_hidden_layers)
    for name, module in list(encoder.named_modules()):
        if (
            isinstance(module, nn.Linear)
            and (layer := _LAYER_NUMBER.search(name))
            and int(layer[1]) >= lowest
        ):
            encoder.set_submodule(name, Adapted(module))


def merge_adapters(reader: MentionReader) -> None:
    """Leave a plain encoder, which reads as the adapted one did."""
    for name, module in list(reader.encoder.named_modules()):
        if isinstance(module, Adapted):
            module.linear.weight.data += _SCALE * module.up.data.T @ module.down.weight.data
            reader.encoder.set_submodule(name, module.linear)


def learned(reader: MentionReader) -> dict[str, nn.Parameter]:
    return {name: weights for name, weights in reader.named_parameters() if weights.requires_grad}


def start_from_fiction(reader: MentionReader, ontology: Ontology) -> None:
    """Take the shipped adapters. A status takes the head's row for its role, or starts from nothing."""
    weights = load_tensors(PRETRAINED)
    rows = [0, *(ROLE_COLUMNS.get(ontology.roles.get(status), -1) for status in ontology.statuses)]
    for name in "head.weight", "head.bias":
        weights[name] = torch.cat([weights[name], torch.zeros_like(weights[name][:1])])[rows]
    for name, own in learned(reader).items():
        own.data.copy_(weights[name])
