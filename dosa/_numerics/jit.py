"""Compiling with numba, once for each machine.

numba's own cache lives beside the source, which Ray unpacks afresh for every run, and it misses
an edit to a called function in another file. This one lives in the user's cache, in a folder
named by the content of the kernel's file and of all the package's files that this imports, however
indirectly. So a kernel imports the named tuples that it takes. numba keeps CPU types apart.
"""

import ast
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
from numba.core import caching, codegen, compiler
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


class _DeferredLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # Callers link the copy. Nothing in the original is then in use, so LLVM discards it all.
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "linkonce_odr"
        self._shared_module = self._final_module.clone()
        super()._optimize_final_module()


class DeferredCompiler(compiler.Compiler):
    """A `pipeline_class` for functions that only kernels call: the kernel optimises them, once.

    numba would optimise and assemble a function again for each caller above it.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _DeferredLibrary(self.state.targetctx.codegen(), "deferred")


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
def _imports(source: Path, root: Path) -> list[Path]:
    """The files under `root` that `source` imports at its top level."""
    names = []
    for statement in ast.parse(source.read_bytes()).body:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            module = statement.module or ""
            names += [module, *(f"{module}.{alias.name}" for alias in statement.names)]
    files = (root / f"{name.replace('.', '/')}.py" for name in names if "." in name)
    return [file for file in files if file.is_file()]


@cache
def _folder_for(source: Path, module: str) -> Path:
    root, sources = source.parents[module.count(".")], [source]
    for file in sources:
        sources += [found for found in dict.fromkeys(_imports(file, root)) if found not in sources]
    digest = hashlib.sha256(numba.__version__.encode())
    for file in sources:
        digest.update(file.read_bytes())
    home = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("dosa"))
    return home / "kernels" / f"{source.stem}-{digest.hexdigest()[:16]}"


@cache
def _announce() -> None:
    print("dosa: compiling kernels for this machine; this happens once.", file=sys.stderr)


class _Locator(caching.InTreeCacheLocator):
    def __init__(self, function: Callable[..., Any], source: str) -> None:
        super().__init__(function, source)
        self._folder = _folder_for(Path(source), function.__module__)

    def get_cache_path(self) -> str:
        return str(self._folder)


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
