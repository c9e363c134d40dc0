"""Timing a fit without what only the first one in a process pays for: imports and compiling."""

import builtins
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class Stopwatch(event.Listener):
    """Adds up the `seconds` spent within `running`, and stands still for imports and numba."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._pauses = 0  # they nest
        self._thread = threading.get_ident()

    @contextmanager
    def running(self) -> Iterator[None]:
        plain_import = builtins.__import__

        def untimed_import(*args: Any, **kwargs: Any) -> Any:
            self.on_start()
            try:
                return plain_import(*args, **kwargs)
            finally:
                self.on_end()

        builtins.__import__ = untimed_import
        self.seconds -= time.perf_counter()
        try:
            with event.install_listener("numba:compiler_lock", self):
                yield
        finally:
            self.seconds += time.perf_counter()
            builtins.__import__ = plain_import

    def on_start(self, _: object = None) -> None:
        if threading.get_ident() == self._thread:
            self._pauses += 1
            self.seconds += time.perf_counter() * (self._pauses == 1)

    def on_end(self, _: object = None) -> None:
        if threading.get_ident() == self._thread:
            self.seconds -= time.perf_counter() * (self._pauses == 1)
            self._pauses -= 1
