"""The two kinds of file that the stages hand on: JSON, and arrays with a JSON note. Versioned."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from dosa._utils.errors import InputError
from dosa._utils.files import atomic_write

VERSION = 2
_PAIRS = "__pairs__"


class DamagedFileError(InputError):
    """A stored file cannot be read, as when a copy of it was cut short."""


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps({"version": VERSION, **content}, indent=1).encode() + b"\n")


def read_json(path: Path, content: bytes | None = None) -> dict[str, Any]:
    """The file, or a copy of its `content` that is at hand."""
    with _explained(path):
        return _checked(json.loads(path.read_bytes() if content is None else content), path)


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


def read_arrays(
    path: Path, content: bytes | None = None, *, only: Iterable[str] | None = None
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays, or `only` some of them, and the note. `content` is as for `read_json`."""
    with (
        _explained(path),
        path.open("rb") if content is None else io.BytesIO(content) as source,
        np.load(source) as file,
    ):
        names = file if only is None else ["note", *only]
        arrays = {name: file[name] for name in names if name in file}
        return arrays, _checked(json.loads(arrays.pop("note").tobytes()), path)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} is missing. `dvc repro` runs the stage that writes it.") from None
    except InputError:
        raise
    except (BadZipFile, EOFError, KeyError, ValueError):
        raise DamagedFileError(
            f"{path} is damaged. Delete it, and `dvc repro` restores it or makes it anew."
        ) from None


def _checked(content: dict[str, Any], path: Path) -> dict[str, Any]:
    if (version := content.pop("version")) > VERSION:
        raise InputError(
            f"{path} has format {version}, but this DOSA reads up to {VERSION}. Upgrade dosa-snn."
        )
    return content
