"""The general path: one member as SpikingJelly modules, with any part or loss of the user's."""

import numpy as np
import torch
from torch import Tensor

from dosa.snn.job import NetworkMember, NetworkSettings, State
from dosa.snn.torch.building import build_network
from dosa.snn.torch.objective import Objective
from dosa.snn.torch.tensors import to_arrays


class ModularMember:
    """Offers what `dosa.snn.torch.stacking.StackedMembers` does, for a single member."""

    label_axis = 0

    def __init__(
        self, settings: NetworkSettings, members: list[NetworkMember], device: torch.device
    ) -> None:
        (member,) = members
        self._network = build_network(settings, member.weights, member.seed).to(device).train()
        if member.freeze_old:
            for part in (self._network.encoder, self._network.backbone):
                part.requires_grad_(False).eval()
        self.parameters: dict[str, Tensor] = dict(self._network.named_parameters())
        self.objective = Objective(settings, member, device)

    def losses(self, inputs: Tensor, masks: Tensor | None, indices: Tensor) -> Tensor:
        outputs = self._network(inputs[:, 0], [] if masks is None else list(masks[:, 0]))
        return self.objective(*outputs, indices[0])[None]

    def weights(self) -> list[State]:
        return [to_arrays(self._network.state_dict())]

    def loss_states(self) -> list[State]:
        return [self.objective.state()]

    def set_label_weights(self, weights: list[np.ndarray]) -> None:
        self.objective.loss.label_weights.copy_(torch.from_numpy(weights[0]))
