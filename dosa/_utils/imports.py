"""Objects named by import path."""

from pkgutil import resolve_name
from typing import Any

from dosa._utils.errors import InputError, suggest


def import_object(path: str) -> Any:
    """The object that `path` names, as in ``my_losses.hinge``.

    An error inside the named module passes through, so that its author sees the traceback.
    """
    try:
        return resolve_name(path)
    except ModuleNotFoundError as error:
        if not f"{path.replace(':', '.')}.".startswith(f"{error.name}."):
            raise
        raise InputError(
            f"Cannot import {path!r}: there is no module {error.name!r}. "
            f"Put {error.name}.py in the working folder, or install its package."
        ) from None
    except AttributeError as error:
        if error.name not in path.replace(":", ".").split("."):
            raise
        public = [name for name in dir(error.obj) if not name.startswith("_")]
        raise InputError(
            f"Cannot import {path!r}: {error}. {suggest(error.name, public)}"
        ) from None
