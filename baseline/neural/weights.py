"""Tensors on disk, as safetensors."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from mieds.core.errors import MiedsError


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
