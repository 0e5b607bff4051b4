"""Many LSTMs run side by side over unpadded text.

torch's own LSTM is slow on a CPU for text of mixed lengths, and runs one network at a time. Here a step is
one batched matrix product for all networks and both directions, and the backward pass is written out so that
the weights' gradient is one product at the end, not one per step.

Shapes: N characters in all, L LSTMs, H units. Rows are packed by step: first every text's first character,
longest text first, then every second character, and so on. Gates are ordered output, input, forget, cell.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def run_lstms(inputs: Tensor, rows: Tensor, recurrent: Tensor, steps: Sequence[int]) -> Tensor:
    """The states [N, L, H].

    `inputs` [any, 4H] holds input projections, of which `rows` [N, L] picks one for each character and LSTM.
    `recurrent` is [L, H, 4H], and `steps` counts the texts that are still running at each step.
    """
    states: Tensor = _Lstms.apply(inputs, rows, recurrent, steps)  # type: ignore[no-untyped-call]
    return states


class _Lstms(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, rows: Tensor, recurrent: Tensor, steps: list[int]) -> Tensor:
        lstms, size, _ = recurrent.shape
        # The first rows are the zeros that every text starts from.
        states, cells = inputs.new_zeros(2, steps[0] + len(rows), lstms, size).unbind()
        state, cell = states[: steps[0]], cells[: steps[0]]
        all_gates = torch.embedding(inputs, rows)  # [N, L, 4H]
        by_step = (tensor[-len(rows) :].split(steps) for tensor in (all_gates, states, cells))
        for count, gates, new_state, new_cell in zip(steps, *by_step, strict=True):
            gates += torch.bmm(state[:count].transpose(0, 1), recurrent).transpose(0, 1)
            output, admit, forget = gates[..., : 3 * size].sigmoid_().chunk(3, -1)
            cell = torch.addcmul(forget * cell[:count], admit, gates[..., 3 * size :].tanh_(), out=new_cell)
            state = torch.mul(output, cell.tanh(), out=new_state)
        context.save_for_backward(rows, recurrent, states, cells, all_gates)
        context.steps, context.input_shape = steps, inputs.shape
        return states[steps[0] :]

    @staticmethod
    def backward(context: Any, d_states: Tensor) -> tuple[Tensor, None, Tensor, None]:
        rows, recurrent, states, cells, gates = context.saved_tensors
        steps = context.steps
        counts = torch.tensor([steps[0], *steps], device=rows.device)
        # The row of `states` and `cells` that each character starts from.
        previous = torch.arange(len(rows)).to(rows) + steps[0] - counts[:-1].repeat_interleave(counts[1:])

        # Each gate's gradient is a known factor times that of the state (output gate) or the cell (the rest).
        output, admit, forget, fresh = gates.chunk(4, -1)
        squashed = cells[steps[0] :].tanh()
        through_sigmoid, through_tanh = torch.ops.aten.sigmoid_backward, torch.ops.aten.tanh_backward
        factors = [
            through_sigmoid(squashed, output),
            through_sigmoid(fresh, admit),
            through_sigmoid(cells.index_select(0, previous), forget),
            through_tanh(admit, fresh),
        ]
        d_gates, state_to_cell = torch.stack(factors, 2), through_tanh(output, squashed)

        backwards = recurrent.transpose(1, 2).contiguous()
        d_state, d_cell = torch.zeros_like(states[: steps[0]]), torch.zeros_like(cells[: steps[0]])
        by_step = (tensor.split(steps) for tensor in (d_states, d_gates, state_to_cell, forget))
        for count, d_output, d_step, to_cell, remembered in reversed(list(zip(steps, *by_step, strict=True))):
            d_now = d_output + d_state[:count]
            d_cell_now = d_cell[:count].addcmul_(d_now, to_cell)
            d_step[:, :, 0].mul_(d_now)
            d_step[:, :, 1:].mul_(d_cell_now[:, :, None])
            d_cell_now.mul_(remembered)
            d_state[:count] = torch.bmm(d_step.flatten(2).transpose(0, 1), backwards).transpose(0, 1)

        d_gates = d_gates.flatten(2)  # [N, L, 4H]
        d_inputs = d_gates.new_zeros(context.input_shape).index_add_(0, rows.flatten(), d_gates.flatten(0, 1))
        earlier = states.index_select(0, previous).transpose(0, 1).contiguous()
        return d_inputs, None, torch.bmm(earlier.transpose(1, 2), d_gates.transpose(0, 1).contiguous()), None
