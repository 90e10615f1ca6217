"""Sixteen 32-bit integers as one value inside a Numba kernel, so that a kernel can treat 16 voxels at once.

Rows of a region are short, and LLVM will not vectorise loops over them by itself. These types compile to whatever
vector instructions the processor has. `+ - * & == <= >` work between lanes, and between lanes and an integer;
a comparison gives 1 or 0 in each lane. Nothing checks bounds: an array needs `LANES` elements from the place given.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_VECTOR = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _operands(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments as vectors, with each plain integer copied into every lane."""
    vectors = []
    for value, kind in zip(arguments, signature.args, strict=True):
        if kind != _lanes:
            scalar = context.cast(builder, value, kind, types.int32)
            first = builder.insert_element(_VECTOR(None), scalar, _VECTOR.element(0))
            value = builder.shuffle_vector(first, first, _VECTOR(None))
        vectors.append(value)
    return vectors


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """The pointer to `array[place]`, given as the first two arguments, and the type of the 16 elements there."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    stored = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    place = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [place]), stored.as_pointer()), stored


@intrinsic
def load(_typing: Any, array: Any, place: Any) -> Any:
    """`array[place : place + 16]`, of a flat uint16 or uint32 array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, stored = _address(context, builder, signature, arguments)
        return builder.zext(builder.load(pointer, align=1, typ=stored), _VECTOR)

    return _lanes(array, place), emit


@intrinsic
def store(_typing: Any, array: Any, place: Any, values: Any) -> Any:
    """`array[place : place + 16] = values`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, stored = _address(context, builder, signature, arguments)
        builder.store(builder.trunc(arguments[2], stored), pointer, align=1)

    return types.none(array, place, values), emit


@intrinsic
def where(_typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags, *choices = _operands(context, builder, signature, arguments)
        return builder.select(builder.icmp_signed("!=", flags, _VECTOR(None)), *choices)

    return _lanes(condition, chosen, otherwise), emit


@intrinsic
def running_maximum(_typing: Any, values: Any) -> Any:
    """In each lane, the largest value up to that lane."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        best = arguments[0]
        for shift in (1, 2, 4, 8):
            earlier = builder.shuffle_vector(best, best, _VECTOR([max(lane - shift, 0) for lane in range(LANES)]))
            best = builder.select(builder.icmp_signed(">", earlier, best), earlier, best)
        return best

    return _lanes(values), emit


@intrinsic
def lane_numbers(_typing: Any) -> Any:
    """0 to 15."""
    return _lanes(), lambda *_: _VECTOR(list(range(LANES)))


@intrinsic
def zeros(_typing: Any) -> Any:
    return _lanes(), lambda *_: _VECTOR(None)


def _define(operation: Callable[..., Any], emit: Callable[..., Any]) -> None:
    @type_callable(operation)
    def result_type(_context: Any) -> Any:
        return lambda left, right: _lanes if left == _lanes else None

    @lower_builtin(operation, _LanesType, _LanesType)
    @lower_builtin(operation, _LanesType, types.Integer)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature, arguments))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.zext(builder.icmp_signed(sign, left, right), _VECTOR)


_define(operator.add, ir.IRBuilder.add)
_define(operator.iadd, ir.IRBuilder.add)
_define(operator.sub, ir.IRBuilder.sub)
_define(operator.mul, ir.IRBuilder.mul)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.eq, _comparison("=="))
_define(operator.le, _comparison("<="))
_define(operator.gt, _comparison(">"))
