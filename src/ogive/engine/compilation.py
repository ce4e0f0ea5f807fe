"""The one way in which hot loops are compiled."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Kernel = Callable[..., Any]

_REORDER = {"reassoc", "contract", "nsz"}


def kernel(function: Kernel) -> Kernel:
    """Compile a loop whose sums may be reordered, and so vectorised. NaN and infinity still propagate."""
    return _compile(function, fastmath=_REORDER)


def ordered_kernel(function: Kernel) -> Kernel:
    """Compile a loop whose accuracy depends on the order of its operations."""
    return _compile(function, fastmath={"contract"})


def inlined(function: Kernel) -> Kernel:
    """Compile a scalar formula that must melt into its callers' loops for them to vectorise."""
    return _compile(function, fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True)


def inlined_sums(function: Kernel) -> Kernel:
    """As `inlined`, for sums that may be reordered."""
    return _compile(function, fastmath=_REORDER, forceinline=True, no_cpython_wrapper=True)


def helper(function: Kernel) -> Kernel:
    """A kernel that only other kernels call, and that allocates nothing."""
    return _compile(function, fastmath=_REORDER, no_cpython_wrapper=True, _nrt=False)


def roomless_kernel(function: Kernel) -> Kernel:
    """A kernel that is given all its memory. Without counts of references, it compiles far sooner."""
    return _compile(function, fastmath=_REORDER, _nrt=False)


def compilable(function: Kernel) -> Kernel:
    """A plain function that kernels may call as well."""
    return register_jitable(error_model="numpy")(function)


def template(function: Kernel) -> Kernel:
    """Paste a function into its callers before they are typed, so that its arguments can be constants."""
    return _compile(function, inline="always")


def read_only(array: Array) -> Array:
    """A read-only view. Numba would otherwise compile once for writable input and once for read-only."""
    view = array.view()
    view.flags.writeable = False
    return view


def aligned(shape: tuple[int, int], dtype: Any, make: Kernel = np.empty) -> Array:
    """An array that starts a cache line, so that no load of a register straddles two."""
    room = make(shape[0] * shape[1] * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % 64)


def _compile(function: Kernel, **options: Any) -> Kernel:
    # Numba notices edits to a cached kernel's own file only, but a kernel holds its callees and constants.
    stamp = _engine_checksum()
    function.__qualname__ += f"_{stamp:08x}"
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable: compile in each process
        return numba.njit(**options)(function)


@cache
def _engine_checksum() -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))
