"""Checking the arguments that DOSA and SEA share, and choosing the engine from them."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import psutil

from dosa._numerics.loss_recipes import RECIPES
from dosa._utils.checks import check_choice, check_count, check_number, check_positive
from dosa._utils.errors import InputError, suggest
from dosa.snn.job import ENCODERS, NEURONS, NetworkSettings
from dosa.snn.scaling import SCALINGS

_COPIES = (
    7  # of a weight: at the start, in training and at the end, a gradient, a role, two moments
)


def check_arguments(model: Any) -> None:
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
    _check_part("loss", model.loss, RECIPES)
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
    choose_engine(model.engine, model._settings())


def check_memory(settings: NetworkSettings, n_features: int, n_rows: int, n_labels: int) -> None:
    """Refuse a network that cannot fit, before the system would kill the process for it."""
    n_layers = int(settings.n_layers) if settings.backbone is None else 0
    width, n_outputs = int(settings.n_neurons), n_labels * (1 + settings.dual_output)
    n_weights = n_features * n_outputs
    if n_layers:
        n_weights = width * (n_features + (n_layers - 1) * width + n_outputs)
    n_samples = int(settings.n_steps) * min(int(settings.batch_size), n_rows)
    n_activities = n_samples * (2 * n_layers * width + n_outputs)
    needed = 4 * (_COPIES * n_weights + n_activities) + n_samples * n_features
    if needed > (free := psutil.virtual_memory().available):
        raise InputError(
            f"This network has {n_weights:,} weights and needs at least {needed / 1e9:,.1f} GB of "
            f"memory to train, but {free / 1e9:,.1f} GB are free. Lower n_neurons, n_layers, "
            "n_steps or batch_size, or use fewer features."
        )


def choose_engine(engine: str, settings: NetworkSettings) -> str:
    can_fuse = settings.fits_kernels and str(settings.device) == "cpu"
    if engine == "fused" and not can_fuse:
        raise InputError(
            "engine='fused' runs on the CPU, with a built-in neuron, the 'poisson' or 'direct' "
            "encoder, and no surrogate or backbone of your own. Use engine='auto'."
        )
    return "fused" if can_fuse and engine != "torch" else "torch"


def _check_part(name: str, value: Any, built_in: Collection[Any]) -> None:
    is_path = isinstance(value, str) and ("." in value or ":" in value)
    if not (callable(value) or is_path or value in list(built_in)):
        raise InputError(
            f"{name}={value!r} is not known. {suggest(value, built_in)} "
            "Your own goes in as an object, or as an import path such as my_file.my_name."
        )
