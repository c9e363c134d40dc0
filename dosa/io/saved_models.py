"""Saved models: a zip archive of model.json and NumPy arrays, with no pickle in it."""

import json
import os
import re
import sys
import zipfile
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import dosa
from dosa._utils.errors import InputError, suggest
from dosa._utils.files import atomic_write

if TYPE_CHECKING:
    from dosa.base import MultiLabelClassifier
    from dosa.datasets.preprocessing.preprocessor import Preprocessor

FORMAT_VERSION = 1
_CLASSIFIERS = ("DOSAClassifier", "SEAClassifier", "CIFDMClassifier", "DOSAPlusClassifier")
_PLAIN_ATTRIBUTES = ("label_names_", "n_tasks_", "seed_", "flat_target_", "n_features_in_")
_MOST_BYTES = 2**33  # decompressed


def save_model(
    model: "MultiLabelClassifier",
    path: str | os.PathLike[str],
    *,
    preprocessor: "Preprocessor | None" = None,
) -> None:
    """Write a fitted classifier to one file, which is replaced only once it is complete.

    With the `preprocessor` of a data set from `dosa.datasets.read`, ``dosa predict`` can take
    raw files. A model that was loaded with one keeps it.
    """
    kind = type(model).__name__
    if kind not in _CLASSIFIERS or type(model) is not getattr(dosa, kind):
        raise InputError(f"Cannot save a {kind}; only {', '.join(_CLASSIFIERS)}.")
    if not hasattr(model, "n_tasks_"):
        raise InputError(f"This {kind} has learned nothing yet. Call fit before save_model.")
    preprocessor = preprocessor or getattr(model, "preprocessor_", None)
    if preprocessor and len(preprocessor.feature_names) != model.n_features_in_:
        raise InputError(
            f"The preprocessor gives {len(preprocessor.feature_names)} features, but the model "
            f"takes {model.n_features_in_}. Pass the one of the data set that it was fitted on."
        )
    state, arguments = model._export_state(), model.get_params(deep=False)
    if isinstance(arguments["random_state"], np.random.RandomState):
        arguments["random_state"] = model.seed_
    description = {
        "format": "dosa-model",
        "version": FORMAT_VERSION,
        "written_by": dosa.__version__,
        "classifier": kind,
        "arguments": {name: _describe(value) for name, value in arguments.items()},
        "attributes": {name: getattr(model, name) for name in _PLAIN_ATTRIBUTES},
        "classes": {"values": model.classes_.tolist(), "dtype": model.classes_.dtype.str},
        "feature_names": list(getattr(model, "feature_names_in_", [])),
        "preprocessor": asdict(preprocessor) if preprocessor else None,
        "arrays": list(state),
    }
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file, such as model.dosa.")
    with atomic_write(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        _add(archive, "model.json", json.dumps(description, indent=1).encode())
        for name, array in state.items():
            np.save(content := BytesIO(), array, allow_pickle=False)
            _add(archive, f"{name}.npy", content.getvalue())


def load_model(path: str | os.PathLike[str], *, trust_code: bool = False, **arguments: Any) -> Any:
    """The classifier in a saved file, ready to predict and to go on learning.

    `arguments` replace saved ones, such as `engine` or `device`. An argument that was an object
    with no import path has to be given again. A file that names code by import path, such as a
    loss, needs `trust_code`. The model's `preprocessor_` is the saved one, or None.
    """
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    with file:
        description, state = _unpack(path, file)
    try:
        model = _construct(path, description, arguments, trust_code)
        _restore(model, description, state)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise _damaged(path, error) from error
    return model


def is_saved_model(path: Path) -> bool:
    """Whether the file starts as one does, with the name of its first member. It may be damaged."""
    with path.open("rb") as file:
        return file.read(40)[30:] == b"model.json"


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
    module, name = getattr(value, "__module__", ""), getattr(value, "__qualname__", "")
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is value:
        return f"{module}.{name}"
    return {"object": name or type(value).__name__}


def _unpack(path: object, file: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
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
    path: object, description: dict[str, Any], given: dict[str, Any], trust_code: bool
) -> Any:
    if description["classifier"] not in _CLASSIFIERS:
        raise InputError(f"{path} holds a {description['classifier']}. Upgrade dosa-snn.")
    classifier = getattr(dosa, description["classifier"])
    known, saved = classifier().get_params(deep=False), description["arguments"]
    for name in given.keys() - known:
        raise InputError(f"{classifier.__name__} has no argument {name!r}. {suggest(name, known)}")
    for name in saved.keys() - known:
        raise InputError(f"{path} sets {name!r}, which this dosa does not know. Upgrade dosa-snn.")
    saved = {name: value for name, value in saved.items() if name not in given}
    for name, value in saved.items():
        if isinstance(value, list):
            saved[name] = tuple(value)
        is_import_path = isinstance(value, str) and name != "device" and re.search("[.:]", value)
        if is_import_path and not trust_code:
            raise InputError(
                f"{path} runs the code {value!r} as its {name}. If you trust the file, allow that "
                "with --trust-code, or trust_code=True in Python."
            )
        if isinstance(value, dict):
            raise InputError(
                f"The {name} of {path} was the object {value['object']}, whose code is not saved. "
                f"Give it again, as in load_model(path, {name}=...), or fit with its import path."
            )
    return classifier(**saved, **given)


def _restore(model: Any, description: dict[str, Any], state: dict[str, np.ndarray]) -> None:
    vars(model).update({name: description["attributes"][name] for name in _PLAIN_ATTRIBUTES})
    model.classes_ = np.array(description["classes"]["values"], description["classes"]["dtype"])
    if description["feature_names"]:
        model.feature_names_in_ = np.array(description["feature_names"], object)
    model.preprocessor_ = None
    if description["preprocessor"]:
        from dosa.datasets.preprocessing.preprocessor import Preprocessor

        model.preprocessor_ = Preprocessor(**description["preprocessor"])
    model._import_state(state)


def _damaged(path: object, error: Exception) -> InputError:
    return InputError(
        f"{path} is damaged or is not a saved model ({error}). Copy it again, or fit it anew."
    )
