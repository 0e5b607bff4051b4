"""What every neural model needs: a device, weights on disk, and an epoch loop that stops and resumes."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import orjson
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from mieds.core.errors import MiedsError
from mieds.core.progress import log, track
from mieds.core.writing import atomic_file, to_json

# The CPU's bfloat16 library keeps half a megabyte of code for each of the last 1,024 shapes that it has seen,
# in two caches. Text gives new shapes at every step, and so would cost a gigabyte for nothing.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "256")


def best_device() -> torch.device:
    """A CUDA GPU if there is one. An empty CUDA_VISIBLE_DEVICES keeps the work on the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def autocast(device: torch.device) -> torch.autocast:
    """A block in which matrix products use `fast_dtype`. Weights stay float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    """Write a file inside one of `core.writing`'s atomic blocks, which explain a failure to the user."""
    path.touch()
    mode = path.stat().st_mode
    try:
        save_file(
            {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, path, metadata
        )
    except SafetensorError as error:
        raise OSError(str(error)) from error
    path.chmod(mode)  # safetensors leaves a file that only its owner can read


def load_tensors(path: Path) -> dict[str, Tensor]:
    try:
        # Copies, because Windows cannot replace a file that is still mapped into memory.
        return {name: tensor.clone() for name, tensor in load_file(path).items()}
    except (SafetensorError, OSError) as error:
        raise MiedsError(f"{path}: missing or damaged ({error}). Copy it again, or train again.") from error


Batch = TypeVar("Batch")
Weights = dict[str, Tensor]

CHECKPOINT_FILE = "checkpoint.safetensors"
CHECKPOINT_VERSION = 1


@dataclass(frozen=True)
class Plan:
    epochs: int  # the most to run
    patience: int = 3  # stop after this many epochs without a better dev score
    seed: int = 0
    clip: float | None = None  # the largest norm of the gradient
    # Multiplies the optimizer's learning rates, given the epochs done so far, such as 2.25.
    rate: Callable[[float], float] = lambda epochs_done: 1.0
    # If above 0, what is scored and kept is a running mean of the weights over about this many epochs.
    averaging: float = 0.0


@dataclass(frozen=True)
class Epoch:
    loss: float
    score: float | None  # on dev; higher is better


@contextmanager
def seeded(*seed: int) -> Iterator[np.random.Generator]:
    """Seed torch for the block and leave the caller's random state as it was. Build networks inside one."""
    generator = np.random.default_rng([part % 2**64 for part in seed])
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(int(generator.integers(2**63)))
        yield generator


def fit_module(
    module: nn.Module,
    optimizer: torch.optim.Optimizer,
    batches: Callable[[np.random.Generator], Sequence[Batch]],
    loss: Callable[[Batch], Tensor],
    dev_score: Callable[[], float] | None,
    plan: Plan,
    checkpoint: Path | None = None,
) -> list[Epoch]:
    """Train `module`, and leave it in eval mode with its best epoch's weights (the last, without dev).

    `batches` makes one epoch's batches, drawing only on the generator that it is given. Each epoch is seeded
    afresh, so a run that resumes from the folder `checkpoint` ends exactly as an unbroken one would.
    """
    history: list[Epoch] = []
    best: Weights = {}
    mean = _copy(module) if plan.averaging else {}
    rates = [group["lr"] for group in optimizer.param_groups]
    if checkpoint and (checkpoint / CHECKPOINT_FILE).exists():
        history, best, mean = _resume(checkpoint / CHECKPOINT_FILE, module, optimizer)
        log.info(f"Resuming after epoch {len(history)}.")

    while len(history) < plan.epochs and _epochs_since_best(history) < plan.patience:
        done = len(history)
        with seeded(plan.seed, done) as generator:
            module.train()
            steps, total = batches(generator), 0.0
            for step, batch in enumerate(track(steps, f"Epoch {done + 1}"), 1):
                for group, rate in zip(optimizer.param_groups, rates, strict=True):
                    group["lr"] = rate * plan.rate(done + (step - 0.5) / len(steps))
                total += _descend(module, optimizer, loss(batch), plan.clip)
                if mean:
                    span = min(plan.averaging * len(steps), (done * len(steps) + step) / 4)
                    _move_towards(mean, module, 1 / max(span, 1))
            module.eval()
            with _holding(module, mean), torch.no_grad():
                history.append(Epoch(total / max(len(steps), 1), dev_score() if dev_score else None))
                if dev_score and _epochs_since_best(history) == 0:
                    best = _copy(module)
        if checkpoint:
            _save(checkpoint / CHECKPOINT_FILE, module, optimizer, history, best, mean)
        score = "" if history[-1].score is None else f", dev score {history[-1].score:.4f}"
        log.info(f"Epoch {done + 1} of at most {plan.epochs}: loss {history[-1].loss:.4f}{score}")

    optimizer.zero_grad()
    if best or mean:
        module.load_state_dict(best or mean)
    module.eval()
    return history


def _descend(module: nn.Module, optimizer: torch.optim.Optimizer, loss: Tensor, clip: float | None) -> float:
    value = loss.item()
    if not math.isfinite(value):
        raise MiedsError(f"Training diverged: the loss is {value}. Try again with another --seed.")
    optimizer.zero_grad()
    loss.backward()
    if clip:
        nn.utils.clip_grad_norm_(module.parameters(), clip)
    optimizer.step()
    return value


def _epochs_since_best(history: Sequence[Epoch]) -> int:
    scores = [epoch.score for epoch in history if epoch.score is not None]
    # A score that has never moved means that learning has not begun, not that it is over.
    return len(scores) - 1 - scores.index(max(scores)) if len(set(scores)) > 1 else 0


def _copy(module: nn.Module) -> Weights:
    return {name: tensor.clone() for name, tensor in module.state_dict().items()}


def _move_towards(mean: Weights, module: nn.Module, share: float) -> None:
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            mean[name].lerp_(tensor, share)


@contextmanager
def _holding(module: nn.Module, weights: Weights) -> Iterator[None]:
    """Give the module these weights, if there are any, for the length of the block."""
    own = _copy(module) if weights else {}
    module.load_state_dict(weights, strict=False)
    yield
    module.load_state_dict(own, strict=False)


def _save(
    path: Path,
    module: nn.Module,
    optimizer: torch.optim.Optimizer,
    history: Sequence[Epoch],
    best: Weights,
    mean: Weights,
) -> None:
    """One file, with the JSON in its header, so that an interrupt cannot leave parts of different epochs."""
    parts = {"module": _copy(module), "best": best, "mean": mean}
    parts |= {str(number): state for number, state in optimizer.state_dict()["state"].items()}
    tensors = {f"{part}/{name}": tensor for part, named in parts.items() for name, tensor in named.items()}
    with atomic_file(path) as partial:
        progress = to_json({"version": CHECKPOINT_VERSION, "epochs": history})
        save_tensors(partial, tensors, {"progress": progress.decode()})


def _resume(
    path: Path, module: nn.Module, optimizer: torch.optim.Optimizer
) -> tuple[list[Epoch], Weights, Weights]:
    device = next(module.parameters()).device
    parts: dict[str, Any] = {"module": {}, "best": {}, "mean": {}}
    try:
        with safe_open(path, "pt") as file:
            progress = orjson.loads(file.metadata()["progress"])
        if progress["version"] != CHECKPOINT_VERSION:
            raise ValueError("another format version")
        for key, tensor in load_tensors(path).items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = tensor if part.isdigit() else tensor.to(device)
        module.load_state_dict(parts["module"])
        state = {int(part): named for part, named in parts.items() if part.isdigit()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return [Epoch(**epoch) for epoch in progress["epochs"]], parts["best"], parts["mean"]
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise MiedsError(
            f"{path}: this checkpoint is damaged or is from another run. Delete it to train from the start."
        ) from error
