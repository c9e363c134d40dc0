"""DOSA as SpikingJelly modules. Both engines train this model. Time is always the first axis."""

from collections.abc import Callable, Sequence

import torch
from spikingjelly.activation_based import functional
from torch import Tensor, nn

from dosa.snn.job import pooling_weights


class DualOutputHead(nn.Module):
    """A positive and a negative layer of neurons that add up their input and never spike.

    Maps (steps, rows, in_features) to y⁺ and y⁻, each (rows, labels): the mean over the steps
    of tanh of the potential. A label is predicted where y⁺ > y⁻.

    Parameters
    ----------
    in_features, n_labels : int
    leak : float, default=0.0
        Share of the potential that is lost at each step.
    dual : bool, default=True
        If False there is one layer, and y⁻ is −y⁺.
    readout : {"mean", "last"}, default="mean"
        "last" takes tanh of the last potential alone, over what a steady input of 1 would reach.

    Examples
    --------
    >>> positive, negative = DualOutputHead(20, 3)(torch.ones(10, 32, 20))
    >>> positive.shape
    torch.Size([32, 3])
    """

    def __init__(
        self,
        in_features: int,
        n_labels: int,
        *,
        leak: float = 0.0,
        dual: bool = True,
        readout: str = "mean",
    ) -> None:
        super().__init__()
        self.leak, self.readout = leak, readout
        self.positive = nn.Linear(in_features, n_labels)
        self.negative = nn.Linear(in_features, n_labels) if dual else None

    def forward(self, spikes: Tensor) -> tuple[Tensor, Tensor]:
        if self.readout == "last":  # the layers are linear, so their input can be pooled
            spikes = self.pool(spikes)[None]
        positive = self._accumulate(self.positive(spikes))
        if self.negative is None:
            return positive, -positive
        return positive, self._accumulate(self.negative(spikes))

    def pool(self, spikes: Tensor) -> Tensor:
        """The mean over the steps, each by its share in the last potential."""
        if self.leak == 0:
            return spikes.mean(dim=0)
        shares = pooling_weights(len(spikes), self.leak).tolist()
        return torch.stack([s * share for s, share in zip(spikes, shares, strict=True)]).sum(dim=0)

    def _accumulate(self, currents: Tensor) -> Tensor:
        if self.leak == 0:
            return currents.cumsum(dim=0).tanh().mean(dim=0)
        potentials = [currents[0]]
        for current in currents[1:]:
            potentials.append((1 - self.leak) * potentials[-1] + current)
        return torch.stack(potentials).tanh().mean(dim=0)


class DOSANetwork(nn.Module):
    """A backbone in front of a `DualOutputHead`. Every call starts from rest.

    The input is spikes, or, with an `encoder`, the scaled rows repeated at each step.

    Parameters
    ----------
    backbone : module
        From (steps, rows, ...) to (steps, rows, neurons).
    head : DualOutputHead
    encoder : module, optional
    row_shape : tuple of int, optional
        The shape in which the encoder or backbone gets one step of a row.
    """

    def __init__(
        self,
        backbone: nn.Module,
        head: DualOutputHead,
        *,
        encoder: nn.Module | None = None,
        row_shape: tuple[int, ...] | None = None,
    ) -> None:
        super().__init__()
        self.encoder = nn.Identity() if encoder is None else encoder
        self.backbone, self.head, self.row_shape = backbone, head, row_shape
        functional.set_step_mode(self, "m")

    def forward(self, inputs: Tensor, masks: Sequence[Tensor] = ()) -> tuple[Tensor, Tensor]:
        """y⁺ and y⁻. Dropout `masks`, (rows, neurons), multiply each pair of backbone modules."""
        return self.head(self.hidden(inputs, masks)[1])

    def hidden(self, inputs: Tensor, masks: Sequence[Tensor] = ()) -> tuple[Tensor, Tensor]:
        """The backbone's output, before and after its last mask."""
        functional.reset_net(self)
        if self.row_shape:
            inputs = inputs.reshape(*inputs.shape[:2], *self.row_shape)
        activity = kept = self.encoder(inputs)
        modules = list(self.backbone.children())
        if not isinstance(self.backbone, nn.Sequential) or len(modules) % 2:
            return (self.backbone(activity),) * 2
        for layer, (first, second) in enumerate(zip(modules[::2], modules[1::2], strict=True)):
            if type(first) is nn.Linear and kept.stride(0) == 0:  # a steady current
                activity = second(torch.cat([first(kept[:1])] * len(kept)))
            else:
                activity = second(first(kept))
            kept = activity * masks[layer] if masks else activity
        return activity, kept


def hidden_layers(
    in_features: int, n_layers: int, n_neurons: int, neuron: Callable[[], nn.Module]
) -> nn.Sequential:
    """The paper's backbone: linear maps, each followed by a layer of neurons."""
    layers = nn.Sequential()
    for layer in range(n_layers):
        layers.append(nn.Linear(n_neurons if layer else in_features, n_neurons))
        layers.append(neuron())
    return layers
