"""Moving between a model's arrays and torch, and keeping torch's global state as it was."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

from dosa.snn.job import NetworkSettings, State


def to_arrays(tensors: Mapping[str, Tensor]) -> State:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def to_tensors(arrays: State) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generator, from which users' modules draw, for the length of a block."""
    gpus = [device] if device and device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def new_optimizer(
    settings: NetworkSettings, parameters: Iterable[Tensor], rate: Tensor, capturable: bool = False
) -> torch.optim.Optimizer:
    """It reads `rate` at each step. The trainer applies the weight decay."""
    if settings.optimizer == "adam":
        return torch.optim.Adam(parameters, lr=rate, fused=True, capturable=capturable)
    return torch.optim.SGD(parameters, lr=rate, fused=True)


def freeze_labels(parameter: Tensor, n_labels: int, axis: int) -> None:
    """Let no gradient reach the first `n_labels` entries along `axis`."""
    mask = torch.ones_like(parameter)
    mask.narrow(axis, 0, n_labels).zero_()
    parameter.register_hook(lambda gradient: gradient * mask)
