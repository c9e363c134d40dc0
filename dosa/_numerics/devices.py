"""Checking a device's name, and arrays that are NumPy's on the host and torch's on a device."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from dosa._utils.errors import InputError

if TYPE_CHECKING:
    import torch

Array = Any  # an ndarray or a tensor, used only in the ways that both allow

_CHOICES = "Use 'cpu', 'cuda' or 'cuda:N'."
# Estimates, not measured on a GPU. docs/gpu.md gives the reasoning, and `make gpu` the real point.
_GPU_PRODUCTS_PER_STEP = 3e7
_GPU_PRODUCTS_PER_FIT = 2e11


def torch_device(name: str) -> "torch.device":
    """The device called `name`, if this machine has it. "meta", with no data, serves tests."""
    import torch

    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise InputError(f"device={name!r} is not known. {_CHOICES}") from None
    if device.type not in ("cpu", "cuda", "meta"):
        raise InputError(f"device={name!r} is not supported: the only GPUs are CUDA's. {_CHOICES}")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device={name!r}, but torch sees {torch.cuda.device_count()} GPU(s) here. "
            "Use device='cpu', or check CUDA_VISIBLE_DEVICES and the driver: this torch is built "
            f"for CUDA {torch.version.cuda}, and `nvidia-smi` must show at least that version."
        )
    return device


def library_of(array: Array) -> ModuleType:
    return np if isinstance(array, np.ndarray) else import_module("torch")


def take_rows(matrix: Array, indices: Array) -> Array:
    """``matrix[indices]``, which both libraries do faster by another name."""
    if isinstance(matrix, np.ndarray):
        return matrix.take(indices, axis=0)
    return matrix.index_select(0, indices.flatten()).unflatten(0, indices.shape)


def upload(array: np.ndarray, device: "torch.device | None") -> Array:
    """Without a device it stays an ndarray."""
    array = np.ascontiguousarray(array)
    return array if device is None else import_module("torch").from_numpy(array).to(device)


def download(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def is_worth_a_gpu(products: float, n_rows: int, batch_size: int, n_epochs: int) -> bool:
    """For a model whose forward pass takes `products` multiply-accumulates for a row.

    A step must outweigh launching its operations, and the fit must outweigh starting CUDA.
    """
    return bool(
        products * min(batch_size, n_rows) >= _GPU_PRODUCTS_PER_STEP
        and products * n_rows * n_epochs >= _GPU_PRODUCTS_PER_FIT
    )
