"""Explicit vector arithmetic, for rows too short for LLVM to vectorise a loop over them.

`Lanes` is a few numbers held in a register. LLVM splits it to suit the processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype} x {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _operation(function: Any) -> Any:
    return intrinsic(prefer_literal=True)(function)


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, lanes: Lanes) -> Any:
    assert kind.layout == "C" and kind.dtype == lanes.dtype
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [at])
    return builder.bitcast(start, context.get_value_type(lanes).as_pointer())


@_operation
def load(_: Any, array: Any, at: Any, width: Any) -> Any:
    """`array.ravel()[at : at + width]`, for a constant width."""
    lanes = Lanes(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments[0], arguments[1], lanes), align=4)

    return lanes(array, types.intp, width), generate


@_operation
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(
            arguments[2], _address(context, builder, array, arguments[0], arguments[1], lanes), align=4
        )

    return types.none(array, types.intp, lanes), generate


@_operation
def add_scaled(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """total + factor * lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors = ir.Constant(arguments[0].type, ir.Undefined)
        for lane in range(lanes.width):
            factors = builder.insert_element(factors, arguments[1], ir.IntType(32)(lane))
        return builder.fadd(
            arguments[0], builder.fmul(factors, arguments[2], flags=["contract"]), flags=["contract"]
        )

    return lanes(total, lanes.dtype, lanes), generate
