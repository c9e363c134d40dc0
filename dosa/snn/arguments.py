"""Checking the arguments that DOSA and SEA share, and choosing the engine from them."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

from dosa._numerics.loss_recipes import RECIPES
from dosa._numerics.scaling import SCALINGS
from dosa._utils.checks import check_choice, check_count, check_number, check_positive
from dosa._utils.errors import InputError, suggest
from dosa.snn.job import ENCODERS, NEURONS, NetworkSettings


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
