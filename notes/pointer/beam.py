"""Beam search over a batch of dialogues at once. Shapes are named as in `network`."""

import torch
from torch import Tensor

from mieds.notes.pointer.network import PointerGenerator
from mieds.notes.pointer.vocabulary import END, PAD, START, TARGET_STEPS

BEAMS = 4


def _repeats(written: Tensor) -> Tensor:
    """The words that would repeat a run of three, for each beam; PAD elsewhere."""
    same = (written[..., :-2] == written[..., -2:-1]) & (written[..., 1:-1] == written[..., -1:])
    return written[..., 2:] * same


@torch.no_grad()
def beam_search(
    network: PointerGenerator, source: Tensor, copies: Tensor, beams: int = BEAMS
) -> list[tuple[list[int], list[int]]]:
    """Each dialogue's best note by mean log chance: its words, and the source step attended to for each.

    `source` (B, S) holds input numbers, and `copies` the output number that copying each step gives.
    """
    memory, state = network.encode(source), None
    generated, rows = network.output.out_features, torch.arange(len(source), device=source.device)[:, None]
    inputs = torch.cat([torch.arange(generated, device=source.device).expand(len(source), -1), source], 1)
    written = attended = source.new_full((len(source), beams, 1), START)
    totals = torch.full((len(source), beams), -torch.inf, device=source.device)
    totals[:, 0] = 0
    lengths, ended = torch.zeros_like(totals), torch.zeros_like(totals, dtype=torch.bool)
    for _ in range(TARGET_STEPS):
        generate, copy, state = network.decode(memory, inputs[rows, written[..., -1]][..., None], state)
        generate, copy = generate[:, :, 0], copy[:, :, 0]
        chances = torch.cat([generate, torch.zeros_like(copy)], -1)
        chances.scatter_add_(-1, copies[:, None].expand_as(copy), copy).scatter_(-1, _repeats(written), 0.0)
        chances[..., :END] = 0
        # A beam that has ended goes on with padding, at no cost.
        chances[ended] = 0
        chances[..., PAD] = ended
        chances, words = chances.topk(beams)  # B, K, K
        longer, sums = lengths + ~ended, totals[..., None] + chances.log()
        best = (sums / longer[..., None]).flatten(1).topk(beams).indices
        parents, words = best // beams, words.flatten(1)[rows, best]
        totals, lengths, state = sums.flatten(1)[rows, best], longer[rows, parents], state[rows, parents]
        written = torch.cat([written[rows, parents], words[..., None]], -1)
        attended = torch.cat([attended[rows, parents], copy.argmax(-1)[rows, parents][..., None]], -1)
        ended = (words == END) | (words == PAD)
        if ended.all():
            break
    return list(zip(written[:, 0, 1:].tolist(), attended[:, 0, 1:].tolist(), strict=True))
