"""The two kinds of file that the stages hand on: JSON, and arrays with a JSON note. Versioned."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dosa._utils.errors import InputError
from dosa._utils.files import atomic_write

VERSION = 2
_PAIRS = "__pairs__"


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps({"version": VERSION, **content}, indent=1).encode() + b"\n")


def read_json(path: Path) -> dict[str, Any]:
    return _checked(json.loads(_existing(path).read_bytes()), path)


def to_json(value: Any) -> Any:
    """Arguments in a form that JSON keeps whole. It would turn the keys of {0: 1} into text."""
    if isinstance(value, list):
        return [to_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    pairs = [[name, to_json(item)] for name, item in value.items()]
    return dict(pairs) if all(isinstance(name, str) for name in value) else {_PAIRS: pairs}


def from_json(value: Any) -> Any:
    """The inverse of `to_json`."""
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {name: from_json(item) for name, item in value.get(_PAIRS, value.items())}


def pack_arrays(arrays: Mapping[str, Any], note: Mapping[str, Any]) -> bytes:
    """An .npz file; the same content gives the same bytes."""
    text = json.dumps({"version": VERSION, **note}).encode()
    buffer = io.BytesIO()
    np.savez(buffer, note=np.frombuffer(text, np.uint8), **arrays)
    return buffer.getvalue()


def read_arrays(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with np.load(io.BytesIO(_existing(path).read_bytes())) as file:
        arrays = dict(file)
    return arrays, _checked(json.loads(arrays.pop("note").tobytes()), path)


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path} is missing. `dvc repro` runs the stage that writes it.")
    return path


def _checked(content: dict[str, Any], path: Path) -> dict[str, Any]:
    if (version := content.pop("version")) > VERSION:
        raise InputError(
            f"{path} has format {version}, but this DOSA reads up to {VERSION}. Upgrade dosa-snn."
        )
    return content
