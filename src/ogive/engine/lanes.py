"""Explicit vector arithmetic, for rows too short for LLVM to vectorise a loop over them.

`Lanes` is a few numbers held in registers. LLVM splits it to suit the processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_REORDER = ["contract", "reassoc"]


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype} x {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_data_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _operation(function: Any) -> Any:
    return intrinsic(prefer_literal=True)(function)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **options)


def _broadcast(builder: Any, value: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, width)(ir.Undefined), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, width)(None))


def _access(context: Any, builder: Any, lanes: Lanes, start: Any, at: Any, count: Any, *value: Any) -> Any:
    """Load the first `count` lanes or, given a value, store them. A constant full count needs no mask."""
    vector, limit = context.get_value_type(lanes), builder.trunc(count, cgutils.int32_t)
    places = ir.VectorType(cgutils.int32_t, lanes.width)(list(range(lanes.width)))
    mask = builder.icmp_signed("<", places, _broadcast(builder, limit, lanes.width))
    where = builder.bitcast(builder.gep(start, [at]), vector.as_pointer()), cgutils.int32_t(1), mask
    letter = "f" if isinstance(lanes.dtype, types.Float) else "i"
    suffix = f"v{lanes.width}{letter}{8 * context.get_abi_sizeof(vector.element)}.p0"
    if value:
        return _call(builder, f"llvm.masked.store.{suffix}", ir.VoidType(), *value, *where)
    return _call(builder, f"llvm.masked.load.{suffix}", vector, *where, vector(None))


def _loading(start: Any, constant: Any, width: int) -> Any:
    lanes = Lanes(start.dtype, width)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _access(context, builder, lanes, *arguments[:3])

    return lanes(start, types.intp, types.intp, constant), generate


@_operation
def load(_: Any, start: Any, at: Any, count: Any, width: Any) -> Any:
    """`count` numbers from `start[at]` on, padded with zeros to a constant width."""
    return _loading(start, width, width.literal_value)


@_operation
def load_bytes(_: Any, start: Any, at: Any, count: Any, size: Any) -> Any:
    """As `load`, for a constant size in bytes."""
    return _loading(start, size, size.literal_value * 8 // start.dtype.bitwidth)


@_operation
def store(_: Any, start: Any, at: Any, count: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        _access(context, builder, lanes, *arguments)

    return types.none(start, types.intp, types.intp, lanes), generate


@_operation
def less(_: Any, lanes: Any, centre: Any) -> Any:
    """Lanes of any type, less lanes of float64."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        values, shift = arguments
        if lanes.dtype != types.float64:
            from_whole = builder.sitofp if getattr(lanes.dtype, "signed", False) else builder.uitofp
            values = (builder.fpext if lanes.dtype == types.float32 else from_whole)(values, shift.type)
        return builder.fsub(values, shift)

    return centre(lanes, centre), generate


@_operation
def add_scaled(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """total + factor * lanes, for a factor that is one number or has lanes too."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        factors = arguments[1] if factor == lanes else _broadcast(builder, arguments[1], lanes.width)
        product = builder.fmul(factors, arguments[2], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return lanes(total, lanes if factor == lanes else lanes.dtype, lanes), generate


@_operation
def add_up(_: Any, first: Any, lanes: Any) -> Any:
    """A number plus the sum of the lanes."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{lanes.width}f{lanes.dtype.bitwidth}"
        return _call(builder, name, arguments[0].type, *arguments, fastmath=_REORDER)

    return lanes.dtype(lanes.dtype, lanes), generate


@_operation
def prefetch(_: Any, start: Any, at: Any, size: Any) -> Any:
    """Ask for a constant number of bytes to be brought near. Any address is safe."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        first = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), cgutils.voidptr_t)
        for offset in range(0, size.literal_value, 64):
            place = builder.gep(first, [cgutils.int32_t(offset)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, *map(cgutils.int32_t, (0, 2, 1)))

    return types.none(start, types.intp, size), generate
