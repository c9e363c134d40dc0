"""From an estimator's arguments and weights to a `dosa.snn.network.DOSANetwork`."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from spikingjelly.activation_based import functional, neuron
from torch import Tensor, nn

from dosa._numerics.descent import seeded
from dosa._utils.errors import InputError
from dosa._utils.imports import import_object
from dosa.snn.arguments import ENCODERS
from dosa.snn.job import NetworkSettings, State
from dosa.snn.network import DOSANetwork, DualOutputHead, hidden_layers
from dosa.snn.torch.tensors import to_tensors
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
    with seeded(0):
        front = nn.Sequential(_own_encoder(settings))
        if settings.backbone is not None:
            front.append(_own_backbone(settings))
        elif settings.n_layers:
            _try_twice(_neuron(settings), (settings.n_steps, 2, settings.n_neurons))
        return _try_twice(front, (settings.n_steps, 2, *(settings.row_shape or [n_features])))


def _try_twice(module: nn.Module, shape: tuple[int, ...]) -> int:
    """The width of the output. The second batch shows state that outlives the first."""
    remedy = (
        "A neuron that takes one step at a time, as snnTorch's do, needs a module around it that "
        "resets it and loops over the steps; see docs/extending.md."
    )
    functional.set_step_mode(module.eval(), "m")
    for is_second in (False, True):
        functional.reset_net(module)
        output = module(torch.zeros(shape, requires_grad=True).clone())
        if not isinstance(output, Tensor) or output.ndim != 3 or output.shape[1] != 2:
            raise InputError(
                "An encoder, neuron or backbone takes a (steps, rows, features) tensor and must "
                f"return one, but gave {getattr(output, 'shape', type(output))} for {shape[0]} "
                f"steps and 2 rows. {remedy}"
            )
        try:
            if output.requires_grad:
                output.sum().backward()
        except RuntimeError as error:
            if not is_second:
                raise
            raise InputError(f"A module of yours keeps state between batches. {remedy}") from error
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
    return x.flatten(2) if isinstance(x, Tensor) and x.ndim > 3 else x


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
    return module.cpu()  # the trainer moves it, and it predicts on the CPU


def _instance(given: Any) -> Any:
    found = import_object(given) if isinstance(given, str) else given
    instance = found() if isinstance(found, type) else deepcopy(found)
    return instance.cpu() if isinstance(instance, nn.Module) else instance
