"""Telling a fit's own work from the set-up that only a process's first fit pays for."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import _bootstrap
from typing import Any

from numba.core import event


class SetUpListener(event.Listener):
    """Calls `notify(True)` when an import or numba's compiling begins, and `False` at its end."""

    def __init__(self, notify: Callable[[bool], None]) -> None:
        self._notify = notify
        self._depth = 0  # they nest
        self._thread = threading.get_ident()

    @contextmanager
    def listening(self) -> Iterator[None]:
        # Python has no hook for the end of an import. Statements and `import_module` both go here.
        importer: Any = _bootstrap
        load = importer._find_and_load

        def announced_load(name: str, *rest: Any) -> Any:
            if name in sys.modules:
                return load(name, *rest)
            self.on_start()
            try:
                return load(name, *rest)
            finally:
                self.on_end()

        importer._find_and_load = announced_load
        try:
            with event.install_listener("numba:compiler_lock", self):
                yield
        finally:
            importer._find_and_load = load

    def on_start(self, _: object = None) -> None:
        if threading.get_ident() == self._thread:
            self._depth += 1
            if self._depth == 1:
                self._notify(True)

    def on_end(self, _: object = None) -> None:
        if threading.get_ident() == self._thread:
            self._depth -= 1
            if self._depth == 0:
                self._notify(False)


class Stopwatch:
    """Adds up the `seconds` spent within `running`, and stands still for any set-up."""

    def __init__(self) -> None:
        self.seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        self._switch(False)
        try:
            with SetUpListener(self._switch).listening():
                yield
        finally:
            self._switch(True)

    def _switch(self, stops: bool) -> None:
        self.seconds += time.perf_counter() * (1 if stops else -1)
