"""Several networks of one shape as one, so that each operation is launched once for all."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from dosa.snn.network import DOSANetwork


class _StackedLinear(nn.Module):
    def __init__(self, layers: list[nn.Module]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.stack([one.get_parameter("weight") for one in layers]))
        self.bias = nn.Parameter(torch.stack([one.get_parameter("bias") for one in layers]))

    def forward(self, x: Tensor) -> Tensor:
        n_steps, n_members, n_rows, n_inputs = x.shape
        samples = x.transpose(0, 1).reshape(n_members, -1, n_inputs)
        currents = torch.baddbmm(self.bias[:, None], samples, self.weight.mT)
        return currents.view(n_members, n_steps, n_rows, -1).transpose(0, 1)


def stack_networks(networks: list[DOSANetwork]) -> DOSANetwork:
    """Takes (steps, members, rows, features). Each parameter gains a first axis of members."""
    stack = deepcopy(networks[0])
    for name, module in list(stack.named_modules()):
        members = [network.get_submodule(name) for network in networks]
        if isinstance(module, nn.Linear):
            stack.set_submodule(name, _StackedLinear(members))
            continue
        for key, _ in list(module.named_parameters(recurse=False)):  # a layer's time constant
            values = torch.stack([member.get_parameter(key) for member in members])
            setattr(module, key, nn.Parameter(values.view(len(members), 1, -1)))
    return stack
