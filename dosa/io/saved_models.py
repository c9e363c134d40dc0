"""Saved models: a zip archive of model.json and NumPy arrays, with no pickle in it."""

import json
import os
import re
import sys
import warnings
import zipfile
from dataclasses import asdict
from importlib import import_module
from inspect import signature
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import dosa
from dosa._numerics.sequences import as_rows
from dosa._utils.errors import InputError, suggest
from dosa._utils.files import atomic_write
from dosa._utils.state import Arrays, group_of, join_groups

if TYPE_CHECKING:
    from dosa.base import MultiLabelClassifier
    from dosa.datasets.preprocessing.preprocessor import Preprocessor

FORMAT_VERSION = 3
_CLASSIFIERS = {  # and the package that exports each
    **dict.fromkeys(("DOSAClassifier", "SEAClassifier"), "dosa"),
    **dict.fromkeys(("CIFDMClassifier", "DOSAPlusClassifier", "DOSASequenceClassifier"), "dosa"),
    **dict.fromkeys(("FineTuning", "LwF", "EWC", "L3A"), "dosa.continual"),
    **dict.fromkeys(("Replay", "PRS", "DERPlusPlus", "StatisticsReplay"), "dosa.continual"),
}
_INNER = "estimator_"  # the fitted network of a strategy, which is saved as a model of its own
_PLAIN_ATTRIBUTES = ("label_names_", "n_tasks_", "seed_", "flat_target_", "n_features_in_")
_FAULTS = (LookupError, TypeError, ValueError, AttributeError, RuntimeError)
_MOST_BYTES = 2**33  # decompressed


def save_model(
    model: "MultiLabelClassifier",
    path: str | os.PathLike[str],
    *,
    preprocessor: "Preprocessor | None" = None,
    learning_state: bool = True,
) -> None:
    """Write a fitted classifier to one file, which is replaced only once it is complete.

    Parameters
    ----------
    model : classifier
        One that `dosa` or `dosa.continual` exports. A strategy's memory of rows is saved too.
    path : path
        A symbolic link is followed, and an earlier file's permissions are kept.
    preprocessor : Preprocessor, optional
        That of a data set from `dosa.datasets.read`, so that ``dosa predict`` can take raw files.
        It names the labels of a model that was fitted on all of them without names. A model that
        was loaded with one keeps it.
    learning_state : bool, default=True
        If False, leave out what only further learning needs. DOSA+ then takes far less room, and
        can only predict.
    """
    kind = type(model).__name__
    check_saveable(model)
    if not hasattr(model, "n_tasks_"):
        raise InputError(f"This {kind} has learned nothing yet. Call fit before save_model.")
    preprocessor = preprocessor or getattr(model, "preprocessor_", None)
    if preprocessor and len(preprocessor.feature_names) != model.n_features_in_:
        raise InputError(
            f"The preprocessor gives {len(preprocessor.feature_names)} features, but the model "
            f"takes {model.n_features_in_}. Pass the one of the data set that it was fitted on."
        )
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file, such as model.dosa.")
    for name, fitted in model.fitted_arguments_.items():
        if _describe(fitted) != _describe(now := getattr(model, name)):
            raise InputError(
                f"This {kind} was fitted with {name}={fitted!r}, but has {name}={now!r} now, which "
                "its weights were not trained for. Set it back, or fit again."
            )
    if not learning_state and hasattr(model, "without_learning_state"):
        model = model.without_learning_state()
    state = _state_of(model)
    try:
        _check(model, state)
    except _FAULTS as error:
        raise InputError(f"Cannot save this {kind}: {error}") from error
    if learning_state:
        state = state | join_groups(fingerprints=getattr(model, "fingerprints_", {}))
    description = _description(model, preprocessor) | {"arrays": list(state)}
    with atomic_write(Path(path).resolve()) as file, zipfile.ZipFile(file, "w") as archive:
        _add(archive, "model.json", json.dumps(description, indent=1).encode())
        for name, array in state.items():
            np.save(content := BytesIO(), array, allow_pickle=False)
            _add(archive, f"{name}.npy", content.getvalue())


def check_saveable(model: Any) -> None:
    """Refuse a kind of model that `save_model` does not take. It need not be fitted."""
    kind = type(model).__name__
    if kind not in _CLASSIFIERS or type(model) is not _class_named(kind):
        raise InputError(
            f"Cannot save a {kind}; only {', '.join(_CLASSIFIERS)}. Pickle it instead."
        )
    if hasattr(model, "estimator"):
        check_saveable(model.estimator)


def load_model(path: str | os.PathLike[str], *, trust_code: bool = False, **arguments: Any) -> Any:
    """The classifier in a saved file, ready to predict and to go on learning.

    Parameters
    ----------
    path : path
    trust_code : bool, default=False
        Needed if the file names code by import path, such as a loss.
    **arguments
        Replace saved ones, such as `engine` or `device`. An argument that was an object with no
        import path has to be given again. Those of a strategy's network start with ``estimator__``.

    Returns
    -------
    classifier
        Its `preprocessor_` is the saved one, or None.
    """
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    with file:
        description, state = _unpack(path, file)
    try:
        model = _construct(path, description, arguments, trust_code)
    except InputError:
        raise
    except _FAULTS as error:
        raise _damaged(path, error) from error
    try:
        _restore(model, description, state)
        _check(model, state)
    except _FAULTS as error:
        if arguments or isinstance(error, InputError):
            given = f" with the given {', '.join(arguments)}" if arguments else ""
            raise InputError(f"{path} cannot be loaded{given}: {error}") from error
        raise _damaged(path, error) from error
    for name in arguments.keys() & model.fitted_arguments_:
        saved = description["arguments"].get(name, {})
        if saved != _describe(arguments[name]) and not _is_code(name, saved):
            warnings.warn(f"The weights of {path} were trained for {name}={saved!r}.", stacklevel=2)
    return model


def is_saved_model(path: Path) -> bool:
    """Whether the file starts as one does, with the name of its first member. It may be damaged."""
    with path.open("rb") as file:
        return file.read(40)[30:] == b"model.json"


def _class_named(kind: str) -> Any:
    return getattr(import_module(_CLASSIFIERS[kind]), kind)


def _state_of(model: Any) -> Arrays:
    inner = {_INNER: _state_of(getattr(model, _INNER))} if hasattr(model, _INNER) else {}
    return model._export_state() | join_groups(**inner)


def _check(model: Any, state: Arrays) -> None:
    """Arguments and shapes come first, since the compiled kernels trust them."""
    model.check_arguments()
    for name, array in state.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name} holds NaN or infinity")
    model._check_state()
    if hasattr(model, _INNER):
        _check(getattr(model, _INNER), {})
    names = model.label_names_
    if len(set(names)) != len(names) or not all(isinstance(name, str) for name in names):
        raise ValueError("its labels lack distinct names")
    if len(getattr(model, "feature_names_in_", ())) not in (0, model.n_features_in_):
        raise ValueError("it names too few or too many features")
    row = np.zeros((1, model.n_features_in_))
    (block,) = model._blocks(as_rows([row]) if model._takes_sequences() else row)
    scores = model._scores(block)
    if scores.shape != (1, len(names)):
        raise ValueError(f"it scores {scores.shape[-1]} labels, but names {len(names)}")
    if np.isnan(scores).any():
        raise ValueError("its scores are NaN")


def _description(model: Any, preprocessor: "Preprocessor | None") -> dict[str, Any]:
    attributes = {name: getattr(model, name) for name in _PLAIN_ATTRIBUTES}
    names = getattr(preprocessor, "label_names", [])
    unnamed = model.label_names_ == [f"label{number}" for number in range(len(names))]
    if unnamed and model.n_tasks_ == 1 and not model.label_classes_:
        attributes["label_names_"] = names
    return {
        "format": "dosa-model",
        "version": FORMAT_VERSION,
        "written_by": dosa.__version__,
        **_describe(model),
        _INNER: _description(getattr(model, _INNER), None) if hasattr(model, _INNER) else None,
        "attributes": attributes,
        "classes": {"values": model.classes_.tolist(), "dtype": model.classes_.dtype.str},
        "label_classes": model.label_classes_,
        "row_shape": model.row_shape_,
        "at_each_step": model.at_each_step_,
        "feature_names": list(getattr(model, "feature_names_in_", [])),
        "preprocessor": asdict(preprocessor) if preprocessor else None,
    }


def _add(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    # An entry without a date, so that equal models give equal files.
    archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def _describe(value: Any) -> Any:
    """An argument as JSON. Code is not saved: it is named by its import path, if it has one."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | np.ndarray):
        return [_describe(item) for item in value]
    if type(value).__name__ in _CLASSIFIERS:
        arguments = value.get_params(deep=False)
        if isinstance(arguments["random_state"], np.random.RandomState):
            arguments["random_state"] = getattr(value, "seed_", None)
        described = {name: _describe(argument) for name, argument in arguments.items()}
        return {"classifier": type(value).__name__, "arguments": described}
    module, name = getattr(value, "__module__", ""), getattr(value, "__qualname__", "")
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is value:
        return f"{module}.{name}"
    return {"object": name or type(value).__name__}


def _is_code(name: str, described: Any) -> bool:
    """An object or an import path. `check_arguments` refuses any other unknown word."""
    is_path = isinstance(described, str) and name != "device" and re.search("[.:]", described)
    return bool(is_path) or isinstance(described, dict)


def _unpack(path: object, file: Any) -> tuple[dict[str, Any], Arrays]:
    """Reading a member checks its CRC, so damage anywhere in the content shows."""
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {_MOST_BYTES:,} bytes.")
            description = json.loads(archive.read("model.json"))
            if description["format"] != "dosa-model":
                raise ValueError("its format is unknown")
            if description["version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} is in model format {description['version']}, but this dosa reads "
                    f"formats up to {FORMAT_VERSION}. Upgrade dosa-snn."
                )
            return description, {
                name: np.load(BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
                for name in description["arrays"]
            }
    except InputError:
        raise
    except Exception as error:  # zipfile alone raises six kinds on a damaged archive
        raise _damaged(path, error) from None


def _construct(
    path: object,
    description: dict[str, Any],
    given: dict[str, Any],
    trust_code: bool,
    prefix: str = "",
) -> Any:
    if description["classifier"] not in _CLASSIFIERS:
        raise InputError(f"{path} holds a {description['classifier']}. Upgrade dosa-snn.")
    classifier = _class_named(description["classifier"])
    known, saved = signature(classifier).parameters, description["arguments"]
    inner = {k.removeprefix("estimator__"): v for k, v in given.items() if "estimator__" in k}
    given = {k: v for k, v in given.items() if "estimator__" not in k or "estimator" not in known}
    for name in given.keys() - known:
        raise InputError(f"{classifier.__name__} has no argument {name!r}. {suggest(name, known)}")
    for name in saved.keys() - known:
        raise InputError(f"{path} sets {name!r}, which this dosa does not know. Upgrade dosa-snn.")
    saved = {name: value for name, value in saved.items() if name not in given}
    for name, value in saved.items():
        if isinstance(value, list):
            saved[name] = tuple(value)
        elif isinstance(value, dict) and "classifier" in value:
            saved[name] = _construct(path, value, inner, trust_code, "estimator__")
        elif isinstance(value, dict):
            raise InputError(
                f"The {name} of {path} was the object {value['object']}, whose code is not saved. "
                f"Give it again, as in load_model(path, {prefix}{name}=...), or fit with its "
                "import path."
            )
        elif _is_code(name, value) and not trust_code:
            raise InputError(
                f"{path} runs the code {value!r} as its {name}. If you trust the file, allow that "
                "with --trust-code, or trust_code=True in Python."
            )
    model = classifier(**saved, **given)
    if description.get(_INNER):
        setattr(model, _INNER, _construct(path, description[_INNER], inner, trust_code))
    return model


def _restore(model: Any, description: dict[str, Any], state: Arrays) -> None:
    """Format 1 has no classes by label, shape of a row or fingerprints."""
    vars(model).update({name: description["attributes"][name] for name in _PLAIN_ATTRIBUTES})
    model.label_classes_ = description.get("label_classes", {})
    model.row_shape_ = tuple(description.get("row_shape") or ()) or None
    model.at_each_step_ = description.get("at_each_step", False)
    classes = np.array(description["classes"]["values"], description["classes"]["dtype"])
    model._note_classes(model.label_names_[0], classes if model.flat_target_ else None)
    model._note_arguments()
    model.fingerprints_ = group_of(state, "fingerprints")
    if description["feature_names"]:
        model.feature_names_in_ = np.array(description["feature_names"], object)
    model.preprocessor_ = None
    if description["preprocessor"]:
        from dosa.datasets.preprocessing.preprocessor import Preprocessor

        model.preprocessor_ = Preprocessor(**description["preprocessor"])
    if description.get(_INNER):
        _restore(getattr(model, _INNER), description[_INNER], group_of(state, _INNER))
    model._import_state({k: a for k, a in state.items() if not k.startswith("fingerprints.")})


def _damaged(path: object, error: Exception) -> InputError:
    return InputError(
        f"{path} is damaged or is not a saved model ({error}). Copy it again, or fit it anew."
    )
