"""Export to NIR, the Neuromorphic Intermediate Representation."""

import os
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

import nir
import numpy as np
import torch
from spikingjelly.activation_based import neuron
from spikingjelly.activation_based.surrogate import SurrogateFunctionBase
from torch import nn

from dosa._utils.errors import InputError
from dosa._utils.files import atomic_write
from dosa.plus.network import SparseLinear

_DT = 1e-4  # seconds a step; snnTorch's importer assumes this value
_MOST_WEIGHTS = 2**30


def export_nir(model: Any, path: str | os.PathLike[str] | None = None) -> nir.NIRGraph:
    """The network of a fitted DOSA, SEA or DOSA+ classifier, also written to `path` if given.

    The graph takes one step of ``model.encode(X)`` and ends at an affine layer: the currents into
    every label's positive accumulator, then into every negative one. Encoding, accumulating and
    comparing are left to the caller.

    Parameters
    ----------
    model : DOSAClassifier, SEAClassifier or DOSAPlusClassifier
    path : path, optional

    Returns
    -------
    nir.NIRGraph
    """
    if not hasattr(model, "to_spikingjelly"):
        raise InputError(
            f"A {type(model).__name__} has no spiking network that can be exported. "
            "Export a DOSAClassifier, SEAClassifier or DOSAPlusClassifier."
        )
    network = model.to_spikingjelly()
    # A user's backbone is followed by a step that flattens, which a linear layer does not need.
    backbone = network.backbone if getattr(model, "backbone", None) is None else network.backbone[0]
    graph = nir.NIRGraph.from_list(*_hidden_nodes(backbone), _output_node(network.head))
    graph.metadata = {"dt": _DT, "labels": list(model.label_names_)}
    if path is not None:
        with atomic_write(Path(path).resolve()) as file:
            nir.write(file, graph)
    return graph


def _hidden_nodes(backbone: nn.Module) -> Iterator[nir.NIRNode]:
    layers = [layer for layer in backbone.modules() if not isinstance(layer, nn.Sequential)]
    # A neuron's surrogate gradient is a module too, but plays no part in prediction.
    layers = [layer for layer in layers if not isinstance(layer, SurrogateFunctionBase)]
    for linear, neurons in zip_longest(layers[::2], layers[1::2]):
        if not isinstance(linear, nn.Linear | SparseLinear):
            raise _unsupported(linear)
        gain, leak = _gain_and_leak(neurons)
        weight, bias = _dense(linear)
        if gain != 1:
            weight, bias = gain * weight, gain * bias
        yield nir.Affine(weight, bias)
        # With r = tau / dt, a forward Euler step adds the input unscaled, as importers want.
        ones = np.ones_like(bias)
        yield nir.LIF(
            tau=ones * _DT / leak,
            r=ones / leak,
            v_leak=0 * ones,
            v_threshold=ones * neurons.v_threshold,
            v_reset=0 * ones,
        )


def _gain_and_leak(neurons: Any) -> tuple[float, float]:
    """The numbers in ``v = (1 - leak) * v + gain * input``."""
    if type(neurons) not in (neuron.ParametricLIFNode, neuron.LIFNode) or neurons.v_reset != 0:
        raise _unsupported(neurons)
    leak = neurons.w.sigmoid().item() if hasattr(neurons, "w") else 1 / neurons.tau
    return leak if neurons.decay_input else 1.0, leak


def _output_node(head: Any) -> nir.Affine:
    weight, bias = _dense(head.positive)
    against = (-weight, -bias) if head.negative is None else _dense(head.negative)
    return nir.Affine(np.vstack([weight, against[0]]), np.hstack([bias, against[1]]))


def _dense(linear: Any) -> tuple[np.ndarray, np.ndarray]:
    n_outputs, n_inputs = linear.weight.shape
    if n_outputs * n_inputs > _MOST_WEIGHTS:
        raise InputError(
            f"NIR stores every weight, zeros too, and a layer of {n_outputs:,} by {n_inputs:,} is "
            f"past the limit of {_MOST_WEIGHTS:,}. Fit with fewer neurons, levels or features."
        )
    bias = torch.zeros(n_outputs) if linear.bias is None else linear.bias
    return linear.weight.detach().to_dense().numpy(), bias.detach().numpy()


def _unsupported(layer: Any) -> InputError:
    found = "a last layer with no neurons" if layer is None else f"this {type(layer).__name__}"
    return InputError(
        f"Cannot export {found}. The hidden layers must be linear maps, each followed by PLIF or "
        "LIF neurons that reset to 0."
    )
