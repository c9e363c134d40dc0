"""The arguments that DOSA and SEA share, with their defaults and checks."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from dosa._numerics.loss_switches import LOSSES
from dosa._numerics.scaling import SCALINGS
from dosa._utils.checks import check_choice, check_count, check_number, check_positive
from dosa._utils.errors import InputError, suggest

NEURONS = ("plif", "lif", "relu")
ENCODERS = ("poisson", "direct", "spikes")


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkArguments:
    """The constructor of `DOSAClassifier`, which describes them."""

    n_layers: int = 3
    n_neurons: int = 20
    loss: Any = "fmm"
    n_epochs: int = 100
    learning_rate: float = 1e-3
    batch_size: int = 32
    n_steps: int = 10
    optimizer: str = "adam"
    scaling: str = "minmax"
    output_leak: float = 0.0
    initial_margin: float | str = 1.0
    dual_output: bool = True
    neuron: Any = "plif"
    surrogate: Any = None
    encoder: Any = "poisson"
    backbone: Any = None
    readout: str = "mean"
    hidden_bias: float = 0.0
    output_bias: str = "random"
    dropout: float = 0.0
    input_dropout: float = 0.0
    weight_decay: float = 0.0
    schedule: str = "constant"
    threshold_folds: int = 0
    engine: str = "auto"
    device: str = "cpu"
    n_jobs: int | None = 1
    random_state: Any = None


def check_arguments(model: NetworkArguments) -> None:
    check_count("n_layers", model.n_layers, least=0)
    for name in ("n_neurons", "n_epochs", "batch_size", "n_steps"):
        check_count(name, getattr(model, name))
    check_positive("learning_rate", model.learning_rate)
    check_number("output_leak", model.output_leak, least=0, most=1)
    if isinstance(model.initial_margin, str):
        check_choice("initial_margin", model.initial_margin, ["random"])
    else:
        check_number("initial_margin", model.initial_margin)
    check_number("hidden_bias", model.hidden_bias)
    check_number("weight_decay", model.weight_decay, least=0, most=1 / model.learning_rate)
    for name in ("dropout", "input_dropout"):
        check_number(name, getattr(model, name), least=0, most=0.99)
    check_count("threshold_folds", model.threshold_folds, least=0)
    if model.threshold_folds == 1:
        raise InputError("threshold_folds must be at least 2, or 0 to cut each label's score at 0.")
    check_choice("readout", model.readout, ("mean", "last"))
    check_choice("output_bias", model.output_bias, ("random", "prior"))
    check_choice("schedule", model.schedule, ("constant", "one_cycle"))
    check_choice("optimizer", model.optimizer, ("adam", "sgd"))
    check_choice("scaling", model.scaling, SCALINGS)
    check_choice("dual_output", model.dual_output, (True, False))
    check_choice("engine", model.engine, ("auto", "fused", "torch"))
    _check_part("loss", model.loss, LOSSES)
    _check_part("neuron", model.neuron, NEURONS)
    _check_part("encoder", model.encoder, ENCODERS)
    _check_part("surrogate", model.surrogate, [None])
    _check_part("backbone", model.backbone, [None])
    if not (model.n_jobs is None or (isinstance(model.n_jobs, Integral) and model.n_jobs != 0)):
        raise InputError(f"n_jobs must be a number of threads or -1, not {model.n_jobs!r}.")
    if model.surrogate is not None and (model.neuron == "relu" or model.backbone is not None):
        raise InputError(
            "surrogate would have no effect, as it serves only spiking hidden layers. "
            "Leave it out, or set it inside your backbone."
        )


def _check_part(name: str, value: Any, built_in: Collection[Any]) -> None:
    is_path = isinstance(value, str) and ("." in value or ":" in value)
    if not (callable(value) or is_path or value in list(built_in)):
        raise InputError(
            f"{name}={value!r} is not known. {suggest(value, built_in)} "
            "Your own goes in as an object, or as an import path such as my_file.my_name."
        )
