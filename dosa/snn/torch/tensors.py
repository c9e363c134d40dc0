"""Moving between a model's arrays and torch."""

from collections.abc import Mapping

import torch
from torch import Tensor

from dosa.snn.job import State


def to_arrays(tensors: Mapping[str, Tensor]) -> State:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def to_tensors(arrays: State) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
