"""Just-in-time compilation of hot loops: without the GIL, for the thread pool, and cached on disk."""

import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import typeof_impl

from ridgeflow.runtime.kernel_cache import hash_dependencies, skip_scipy_import

F = TypeVar("F", bound=Callable[..., Any])

# No kernel is called through a C pointer, and that wrapper takes a tenth of the compile time.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# What Numba raises for an empty, truncated, unreadable or unwritable cache file. A kernel itself raises none of them,
# so it has not run yet and the call can be repeated.
_CACHE_ERRORS = (EOFError, pickle.UnpicklingError, OSError)


def kernel(function: F) -> F:
    """Decorate `function` to be compiled for this CPU on first use.

    It can be called from Python and from other kernels. It must not rely on NaN or infinity. The compiler may
    reassociate and fuse its floating-point operations, so their results depend on the CPU.
    """
    return cast(F, Kernel(function, fastmath=True))


def exact_kernel(function: F) -> F:
    """As `kernel`, but with IEEE 754 arithmetic in source order, for results that reach a template or a score."""
    return cast(F, Kernel(function, fastmath=False))


class Kernel:
    """A compiled function whose disk cache is never stale and never the cause of a failure.

    Only calls from Python use the cache: the machine code of a kernel includes that of the kernels it calls.
    """

    def __init__(self, function: Callable[..., Any], fastmath: bool) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self._options = _OPTIONS | {"fastmath": fastmath}
        self._entry_point: Callable[..., Any] = self._call_first

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self._entry_point(*arguments, **keywords)
        except _CACHE_ERRORS:
            return self._call_after_cache_error(*arguments, **keywords)

    @cached_property
    def callee_dispatcher(self) -> Any:
        """The dispatcher for calls from other kernels, which compiles faster without a wrapper for Python."""
        return numba.njit(no_cpython_wrapper=True, **self._options)(self.py_func)

    def _create_cached_dispatcher(self) -> Any:
        # Numba names a cache file after the function, and invalidates it only when the function's own file changes.
        self.py_func.__qualname__ = f"{self.py_func.__name__}_{hash_dependencies(self.py_func)}"
        try:
            return numba.njit(cache=True, **self._options)(self.py_func)
        except RuntimeError:  # no cache directory is writable
            return numba.njit(**self._options)(self.py_func)

    def _call_first(self, *arguments: Any, **keywords: Any) -> Any:
        # `setdefault` is atomic, so concurrent first calls share one dispatcher and compile once.
        dispatcher = vars(self).setdefault("_first_dispatcher", self._create_cached_dispatcher())
        with skip_scipy_import():
            result = dispatcher(*arguments, **keywords)
        self._entry_point = dispatcher
        return result

    def _call_after_cache_error(self, *arguments: Any, **keywords: Any) -> Any:
        with suppress(*_CACHE_ERRORS):
            self._entry_point = dispatcher = self._create_cached_dispatcher()
            dispatcher.recompile()  # a new dispatcher has no signatures, so this only resets the cache index
            return dispatcher(*arguments, **keywords)
        self._entry_point = numba.njit(**self._options)(self.py_func)
        return self._entry_point(*arguments, **keywords)


@typeof_impl.register(Kernel)  # type: ignore[untyped-decorator]
def _get_kernel_type(callee: Kernel, _context: Any) -> Any:
    return numba.typeof(callee.callee_dispatcher)


class _CompilationListener(event.Listener):  # type: ignore[misc]
    """Logs once why a first run is slow. Loading a kernel from the cache raises no event."""

    has_logged = False

    def on_start(self, compilation: Any) -> None:
        if not self.has_logged:
            self.has_logged = True
            is_cached = compilation.data["dispatcher"].stats.cache_path
            advice = "later runs do not need to" if is_cached else "set NUMBA_CACHE_DIR to a writable directory"
            logging.getLogger("ridgeflow").info("compiling for this processor; %s", advice)

    def on_end(self, _compilation: object) -> None:
        pass


event.register("numba:compile", _CompilationListener())
