"""Checking a device name."""

import torch

from dosa._utils.errors import InputError


def torch_device(name: str) -> torch.device:
    """The device called `name`, if this machine has it."""
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise InputError(f"device={name!r} is not known. Use 'cpu', 'cuda' or 'cuda:N'.") from None
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device={name!r}, but torch sees {torch.cuda.device_count()} GPU(s) here. "
            "Use device='cpu', or check the driver and CUDA_VISIBLE_DEVICES."
        )
    return device
