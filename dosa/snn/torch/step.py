"""What a strategy's own training step can see and do."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch
from spikingjelly.activation_based import neuron
from torch import Tensor

from dosa._numerics.device_rows import DeviceRows
from dosa._numerics.devices import upload
from dosa._numerics.loss_switches import probability
from dosa._utils.errors import InputError
from dosa.snn.job import NetworkSettings, StartingPoint
from dosa.snn.network import DOSANetwork
from dosa.snn.torch.building import build_network
from dosa.snn.torch.encoding import Draws, encode
from dosa.snn.torch.objective import Objective


@dataclass(frozen=True)
class Outputs:
    """What the network did on some rows.

    Attributes
    ----------
    positive, negative : Tensor of shape (rows, labels)
        y⁺ and y⁻.
    spikes : list of Tensor of shape (steps, rows, neurons)
        Of each hidden layer, before dropout. In a backbone, of each SpikingJelly neuron.
    features : Tensor of shape (rows, neurons)
        What enters the head, pooled over the steps and before dropout, as `transform` gives it.
    """

    positive: Tensor
    negative: Tensor
    spikes: list[Tensor]
    features: Tensor

    @property
    def logits(self) -> Tensor:
        """The log-odds of the probability (2 + y⁺ − y⁻) / 4, which is kept 0.0001 from 0 and 1."""
        return probability(self.positive - self.negative).logit()


class Recalled(NamedTuple):
    """A batch from a memory, as tensors. A label that a row was not kept with is NaN."""

    X: Tensor
    Y: Tensor
    logits: Tensor


@dataclass
class StepContext:
    """What the steps of one task share."""

    settings: NetworkSettings
    start: StartingPoint
    network: DOSANetwork
    objective: Objective
    device: torch.device

    def __post_init__(self) -> None:
        assert self.start.step
        self.own, self.rows = self.start.step, upload(self.start.step.rows, self.device)
        self._memories: dict[Any, tuple[DeviceRows, Tensor, Tensor]] = {}

    @cached_property
    def old_network(self) -> DOSANetwork:
        if not self.own.old_weights:
            raise InputError("The first task has no old network. Check step.n_old before run_old.")
        network = build_network(self.settings, self.own.old_weights, self.start.seed)
        return network.to(self.device).requires_grad_(False).eval()

    def on_device(self, memory: Any) -> tuple[DeviceRows, Tensor, Tensor]:
        """A memory's scaled rows, and its labels and logits with a column for each label so far."""
        if memory not in self._memories:
            wide = memory.widened(self.start.targets.shape[1])
            Y, logits = (upload(each, self.device).float() for each in (wide.Y, wide.logits))
            self._memories[memory] = DeviceRows(self.own.scale(wide.X), self.device), Y, logits
        return self._memories[memory]


class Step:
    """One training batch, and the means to make a loss of it. `Strategy.step` receives it.

    Attributes
    ----------
    X : Tensor of shape (rows, features)
        The batch, scaled and on the network's device.
    Y : Tensor of shape (rows, labels so far)
        Its targets from 0 to 1, and NaN for a cell that is left out.
    rows : Tensor of shape (rows,)
        Where the batch's rows stand in the `X` that the network's `fit_task` was given.
    n_old : int
        The labels of earlier tasks, which come first. It is 0 in the first task.
    """

    def __init__(self, context: StepContext, draws: Draws, X: Tensor, indices: Tensor) -> None:
        self._context, self._draws, self._indices = context, draws, indices
        self.X, self.rows, self.n_old = X, context.rows[indices], context.start.n_old

    @property
    def Y(self) -> Tensor:
        targets = self._context.objective.targets[self._indices]
        return torch.where(targets == 0, torch.nan, (targets + 1) / 2)

    def run(self, X: Any) -> Outputs:
        """Run the network in training, with fresh spikes and dropout.

        Parameters
        ----------
        X : Tensor, ndarray or sparse matrix of shape (rows, features)
            A tensor holds scaled rows, as `X` and `draw` give them. Other rows are scaled first.
        """
        return _watch(self._context.network, *self._drawn(X))

    def run_with_old(self, X: Any) -> tuple[Outputs, Outputs]:
        """`run` and `run_old` on the same spikes and dropout, so that only learning parts them."""
        drawn = self._drawn(X)
        return _watch(self._context.network, *drawn), _watch(self._context.old_network, *drawn)

    def run_together(self, *batches: Any) -> list[Outputs]:
        """`run` on each batch, in a single pass, which is quicker."""
        scaled = [self._scaled(X) for X in batches]
        whole, ends = self.run(torch.cat(scaled)), [0, *accumulate(map(len, scaled))]
        return [
            Outputs(
                whole.positive[first:end],
                whole.negative[first:end],
                [layer[:, first:end] for layer in whole.spikes],
                whole.features[first:end],
            )
            for first, end in pairwise(ends)
        ]

    def run_old(self, X: Any) -> Outputs:
        """Run the frozen network from before the task, without dropout. It has `n_old` labels."""
        context = self._context
        with torch.no_grad():
            inputs = encode(context.settings, self._scaled(X)[None], self._draws.words)
            return _watch(context.old_network, inputs, [])

    def loss(self, outputs: Outputs, Y: Tensor | None = None) -> Tensor:
        """The network's own loss, summed over the rows.

        Parameters
        ----------
        outputs : Outputs
        Y : Tensor of shape (rows, labels so far), optional
            Targets from 0 to 1; NaN and exactly 0.5 leave a cell out. By default they are the
            batch's own, with its sample weights.
        """
        objective, sides = self._context.objective, (outputs.positive, outputs.negative)
        if Y is None:
            return objective(*sides, self._indices)
        return objective.on_targets(*sides, (2 * Y - 1).nan_to_num())

    def draw(self, memory: Any, n_rows: int | None = None) -> Recalled:
        """A fresh random batch from a `Memory`: its `X`, scaled, its `Y` and its `logits`.

        It has `n_rows` distinct rows, by default as many as this batch, or all if it is smaller.
        """
        if not len(memory):
            raise InputError("The memory is empty. Check len(memory) before you draw from it.")
        rows, Y, logits = self._context.on_device(memory)
        chosen = torch.randperm(len(memory), device=self.X.device)[: n_rows or len(self.X)]
        return Recalled(rows[chosen], Y[chosen], logits[chosen])

    def _drawn(self, X: Any) -> tuple[Tensor, list[Tensor]]:
        inputs, masks = self._draws(self._scaled(X)[None])
        return inputs, [] if masks is None else list(masks[:, 0])

    def _scaled(self, X: Any) -> Tensor:
        if isinstance(X, Tensor):
            return X
        rows = self._context.own.scale(X).dense()
        return upload(rows.values, self.X.device).view(rows.n_rows, -1)


def _watch(network: DOSANetwork, inputs: Tensor, masks: list[Tensor]) -> Outputs:
    layers = [each for each in network.backbone.modules() if isinstance(each, neuron.BaseNode)]
    spikes: list[Tensor] = []
    hooks = [
        layer.register_forward_hook(lambda _layer, _inputs, output: spikes.append(output))
        for layer in layers or list(network.backbone.children())[1::2]
    ]
    activity, kept = network.hidden(inputs[:, 0], masks)
    for hook in hooks:
        hook.remove()
    positive, negative = network.head(kept)
    return Outputs(positive, negative, spikes, network.head.pool(activity))
