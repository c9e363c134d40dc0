"""Compiling with numba, once for each machine.

numba's own cache lives beside the source, which Ray unpacks afresh for every run, and it misses
an edit to a called function in another file. This one lives in the user's cache, in a folder
named by the content of the kernel's whole directory. numba keeps CPU types apart within it.
"""

import gc
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_path


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Like ``numba.njit``, cached on disk and releasing the GIL."""
    if function is None:
        return partial(kernel, **options)
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", **options)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # nowhere to write, so each process compiles for itself
        return dispatcher
    lock = FileLock(Path(dispatcher._cache.cache_path) / "compiling.lock", is_singleton=True)
    compile_alone = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        # Workers that start together wait for the first one's result.
        with global_compiler_lock, lock, _without_collector():
            return compile_alone(signature)

    dispatcher.compile = compile_in_turn
    return dispatcher


@contextmanager
def _without_collector() -> Iterator[None]:
    """numba makes so many objects that looking for garbage slows it noticeably."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _folder_for(sources: Path) -> Path:
    digest = hashlib.sha256(numba.__version__.encode())
    for source in sorted(sources.glob("*.py")):
        digest.update(source.read_bytes())
    home = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("dosa"))
    return home / "kernels" / f"{sources.name}-{digest.hexdigest()[:16]}"


@cache
def _announce() -> None:
    print("dosa: compiling kernels for this machine; this happens once.", file=sys.stderr)


class _Locator(caching.InTreeCacheLocator):
    def get_cache_path(self) -> str:
        return str(_folder_for(Path(self._py_file).parent))


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):
    _impl_class = _CacheImpl

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        compiled = super().load_overload(sig, target_context)
        if compiled is None:
            _announce()
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs a later compilation, not this fit
            super().save_overload(sig, data)
