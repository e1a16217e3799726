"""Numba compilation that keeps a function's type."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compiled on first use, cached on disk, and run without the interpreter's lock."""
    jit: Any = numba.njit
    return cast(Function, jit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function))
