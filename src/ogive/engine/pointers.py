"""Bare pointers into arrays. A kernel that uses them in place of slices compiles in half the time."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ogive.engine.compilation import helper

Pointer = Any
_intrinsic: Any = intrinsic


@_intrinsic
def pointer(_: Any, array: Any, *index: Any) -> Any:
    """The address of `array[index]`, with missing indices at zero. It does not keep the array alive."""
    kinds: Any = index[0] if len(index) == 1 and isinstance(index[0], types.BaseTuple) else index

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = cgutils.unpack_tuple(builder, arguments[1], len(kinds))
        places = [context.cast(builder, at, kind, types.intp) for at, kind in zip(given, kinds, strict=True)]
        places += [context.get_constant(types.intp, 0)] * (array.ndim - len(places))
        structure = context.make_array(array)(context, builder, arguments[0])
        return cgutils.get_item_pointer(context, builder, array, structure, places)

    return types.CPointer(array.dtype)(array, types.StarArgTuple.from_types(kinds)), generate


@helper
def copy(source: Pointer, target: Pointer, count: int) -> None:
    for at in range(count):
        target[at] = source[at]


@helper
def fill(target: Pointer, count: int, value: int) -> None:
    for at in range(count):
        target[at] = value
