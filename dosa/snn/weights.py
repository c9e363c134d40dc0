"""Starting and growing the weights, named as in the state_dict of `DOSANetwork`."""

import numpy as np

from dosa._numerics.loss_switches import label_shares
from dosa.snn.job import NetworkSettings, State


def grown_weights(
    settings: NetworkSettings, old: State, n_inputs: int, n_labels: int, rng: np.random.Generator
) -> State:
    """`old` with new output neurons up to `n_labels`; all layers are new if `old` is empty."""
    weights = dict(old) or _first_weights(settings, n_inputs, rng)
    for side in head_sides(weights):
        n_old, width = weights[f"{side}.weight"].shape
        for name, new in _linear(side, width, n_labels - n_old, rng).items():
            weights[name] = np.concatenate([weights[name], new])
    return weights


def with_prior_biases(settings: NetworkSettings, weights: State, targets: np.ndarray) -> State:
    """For the last labels, whose `targets` these are, y⁺ = −y⁻ starts near 2π − 1.

    π is a label's share of the rows, so that this is where cross-entropy would rest without input.
    """
    n_steps, shares = settings.n_steps, label_shares(targets)
    potentials = np.cumsum((1.0 - settings.output_leak) ** np.arange(n_steps))  # for a bias of 1
    bias = np.arctanh(2 * shares - 1) / (1 if settings.readout == "last" else potentials.mean())
    weights = dict(weights)
    for side, sign in zip(head_sides(weights), (1, -1), strict=False):
        earlier = weights[f"{side}.bias"][: len(weights[f"{side}.bias"]) - len(bias)]
        weights[f"{side}.bias"] = np.concatenate([earlier, sign * bias], dtype=np.float32)
    return weights


def without_features(weights: State, features: np.ndarray, n_old: int) -> State:
    """With zero weights from these features, which were never trained, to all that is old."""
    weights, hidden = dict(weights), linear_layers(weights)
    for layer in hidden[:1] or head_sides(weights):
        weights[f"{layer}.weight"] = matrix = weights[f"{layer}.weight"].copy()
        matrix[: None if hidden else n_old, features] = 0
    return weights


def with_labels(weights: State, n_labels: int) -> State:
    """With the output neurons of the first labels alone."""
    return {name: a[:n_labels] if name.startswith("head.") else a for name, a in weights.items()}


def head_sides(weights: State) -> list[str]:
    return [side for side in ("head.positive", "head.negative") if f"{side}.bias" in weights]


def linear_layers(weights: State) -> list[str]:
    """The hidden linear maps of a network without a backbone of the user's."""
    names = (f"backbone.{2 * layer}" for layer in range(len(weights)))
    return [name for name in names if f"{name}.weight" in weights]


def _first_weights(settings: NetworkSettings, width: int, rng: np.random.Generator) -> State:
    """A user's own modules bring their weights, so those are left out."""
    weights: State = {}
    for layer in range(settings.n_layers if settings.backbone is None else 0):
        weights |= _linear(f"backbone.{2 * layer}", width, settings.n_neurons, rng)
        weights[f"backbone.{2 * layer}.bias"] += np.float32(settings.hidden_bias)
        if settings.neuron == "plif":
            weights[f"backbone.{2 * layer + 1}.w"] = np.zeros((), np.float32)
        width = settings.n_neurons
    for side in ("positive", "negative")[: 1 + settings.dual_output]:
        weights |= _linear(f"head.{side}", width, 0, rng)
    return weights


def _linear(name: str, n_inputs: int, n_outputs: int, rng: np.random.Generator) -> State:
    """As `torch.nn.Linear` starts."""
    bound = n_inputs**-0.5
    return {
        f"{name}.weight": rng.uniform(-bound, bound, (n_outputs, n_inputs)).astype(np.float32),
        f"{name}.bias": rng.uniform(-bound, bound, n_outputs).astype(np.float32),
    }
