"""Where a network runs, and in which number format."""

import os

import torch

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
