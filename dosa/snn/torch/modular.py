"""The general path: one seed as SpikingJelly modules, with any part, loss or step of the user's."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from dosa.snn.job import NetworkSettings, StartingPoint, State
from dosa.snn.torch.building import build_network
from dosa.snn.torch.encoding import Draws
from dosa.snn.torch.objective import Objective, checked_loss
from dosa.snn.torch.spiking_layers import SpikingLayers
from dosa.snn.torch.step import Step, StepContext
from dosa.snn.torch.tensors import to_arrays


class ModularSeed:
    """Offers what `dosa.snn.torch.stacking.StackedSeeds` does, for a single seed."""

    label_axis = 0

    def __init__(
        self, settings: NetworkSettings, starts: list[StartingPoint], device: torch.device
    ) -> None:
        (start,) = starts
        self._network = build_network(settings, start.weights, start.seed).to(device).train()
        if settings.fits_kernels and settings.neuron != "relu":
            for neurons in list(self._network.backbone.children())[1::2]:
                neurons.forward = partial(_fire, getattr(neurons, "w", None))
        if start.freeze_old:
            for part in (self._network.encoder, self._network.backbone):
                part.requires_grad_(False).eval()
        self.parameters: dict[str, Tensor] = dict(self._network.named_parameters())
        self.objective = Objective(settings, start, device)
        self.frozen, self._step = self.objective.frozen(), start.step
        own = list(self.objective.parameters())
        if start.step:
            self._context = StepContext(settings, start, self._network, self.objective, device)
            for part in start.step.modules.values():
                holder = part if isinstance(part, nn.Module) else nn.ParameterList([part])
                own += holder.to(device).parameters()
        # Without their names, weight decay spares them.
        self.own_parameters: dict[str, Tensor] = {str(n): each for n, each in enumerate(own)}

    def losses(self, batch: Tensor, indices: Tensor, draws: Draws) -> Tensor:
        if self._step:
            step = Step(self._context, draws, batch[0], indices[0])
            return checked_loss(self._step.loss(step), "step")[None]
        inputs, masks = draws(batch)
        outputs = self._network(inputs[:, 0], [] if masks is None else list(masks[:, 0]))
        return self.objective(*outputs, indices[0])[None]

    def weights(self) -> list[State]:
        return [to_arrays(self._network.state_dict())]

    def loss_states(self) -> list[State]:
        return [self.objective.state()]

    def set_label_weights(self, weights: list[np.ndarray]) -> None:
        self.objective.loss.label_weights.copy_(torch.from_numpy(weights[0]))


def _fire(w: Tensor | None, currents: Tensor) -> Tensor:
    """A built-in layer's spikes, in far fewer operations than SpikingJelly takes."""
    gain = currents.new_full((1, 1), 0.5) if w is None else w.sigmoid().view(1, 1)
    return SpikingLayers.apply(currents[None], gain, None)[0]
