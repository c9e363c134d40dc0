"""From an estimator's arguments and weights to a `dosa.snn.network.DOSANetwork`."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from spikingjelly.activation_based import functional, neuron
from torch import Tensor, nn

from dosa._utils.errors import InputError
from dosa._utils.imports import import_object
from dosa.snn.job import ENCODERS, NetworkSettings, State
from dosa.snn.network import DOSANetwork, DualOutputHead, hidden_layers
from dosa.snn.torch.tensors import seeded, to_tensors
from dosa.snn.weights import linear_layers

_NEURONS = {"plif": neuron.ParametricLIFNode, "lif": neuron.LIFNode, "relu": nn.ReLU}


class _Function(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


def build_network(settings: NetworkSettings, weights: State, seed: int) -> DOSANetwork:
    """A user's modules keep their own starting weights until `weights` has trained ones."""
    n_labels, width = weights["head.positive.weight"].shape
    backbone: nn.Module
    with seeded(seed):
        if settings.backbone is None:
            shapes = [weights[f"{name}.weight"].shape for name in linear_layers(weights)]
            n_inputs = shapes[0][1] if shapes else width
            backbone = hidden_layers(n_inputs, len(shapes), width, lambda: _neuron(settings))
        else:
            backbone = _own_backbone(settings)
        dual = "head.negative.weight" in weights
        head = DualOutputHead(
            width, n_labels, leak=settings.output_leak, dual=dual, readout=settings.readout
        )
        network = DOSANetwork(
            backbone, head, encoder=_own_encoder(settings), row_shape=settings.row_shape
        )
    strays = network.load_state_dict(to_tensors(weights), strict=False).unexpected_keys
    if strays:
        raise InputError(f"The weights {strays} do not fit this network. Fit it afresh.")
    return network


def first_width(settings: NetworkSettings, n_features: int) -> int:
    """How many values the user's encoder and backbone hand on, found by a trial run."""
    with seeded(0), torch.no_grad():
        front = nn.Sequential(_own_encoder(settings))
        if settings.backbone is not None:
            front.append(_own_backbone(settings))
        functional.set_step_mode(front, "m")
        output = front.eval()(torch.zeros(settings.n_steps, 2, *settings.row_shape or [n_features]))
    if not isinstance(output, Tensor) or output.ndim != 3 or output.shape[1] != 2:
        raise InputError(
            "An encoder or backbone takes a (steps, rows, features) tensor and must return one, "
            f"but gave {getattr(output, 'shape', type(output))} for {settings.n_steps} steps and "
            "2 rows."
        )
    return int(output.shape[2])


def _own_encoder(settings: NetworkSettings) -> nn.Module:
    if settings.encoder in ENCODERS:
        return nn.Identity()
    encoder = _instance(settings.encoder)
    return encoder if isinstance(encoder, nn.Module) else _Function(encoder)


def _own_backbone(settings: NetworkSettings) -> nn.Module:
    flatten = _Function(_flatten_features)
    return nn.Sequential(_module("backbone", settings.backbone), flatten)


def _flatten_features(x: Tensor) -> Tensor:
    return x.flatten(2) if x.ndim > 3 else x


def _neuron(settings: NetworkSettings) -> nn.Module:
    module: Any = _module("neuron", _NEURONS.get(settings.neuron, settings.neuron))
    if settings.surrogate is not None:
        module.surrogate_function = _module("surrogate", settings.surrogate)
    return module


def _module(name: str, given: Any) -> nn.Module:
    """`given` is a module, a class or function that makes one, or the import path of either."""
    module = _instance(given)
    if callable(module) and not isinstance(module, nn.Module):
        module = module()
    if not isinstance(module, nn.Module):
        raise InputError(f"{name}={given!r} must be a torch module or make one.")
    return module


def _instance(given: Any) -> Any:
    found = import_object(given) if isinstance(given, str) else given
    return found() if isinstance(found, type) else deepcopy(found)
