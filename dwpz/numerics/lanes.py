"""A vector of float32 lanes as a Numba type.

Kernels written with it compile quickly, use the widest registers there are, and add up in one fixed order, so their
results do not depend on what the compiler chose to vectorise. Arrays of shape (tiles, rows, LANES) hold the data.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 32  # two AVX-512 registers, or four of AVX2: enough independent work to hide an addition's latency
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)
intrinsic: Any = extending.intrinsic  # Numba's hints count the typing context as an argument, which callers omit


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def call_llvm(builder: Any, name: str, *arguments: Any) -> Any:
    """Call an LLVM intrinsic whose arguments and result are all float32, or all lanes."""
    kind = arguments[0].type
    suffix = f"v{LANES}f32" if kind == _VECTOR else "f32"
    signature = ir.FunctionType(kind, [kind] * len(arguments))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), arguments)


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    tile, row = (context.cast(builder, arguments[at], signature.args[at], types.intp) for at in (1, 2))
    rows = builder.extract_value(array.shape, 1)
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [builder.add(builder.mul(tile, rows), row)])


def _is_tiled(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.dtype, kind.ndim, kind.layout) == (types.float32, 3, "C")


@intrinsic
def load(_: Any, array: Any, tile: Any, row: Any) -> Any:
    """array[tile, row, :]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return (lanes(array, tile, row), generate) if _is_tiled(array) else None


@intrinsic
def store(_: Any, array: Any, tile: Any, row: Any, value: Any) -> Any:
    """array[tile, row, :] = value"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, tile, row, lanes), generate) if _is_tiled(array) else None


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(_VECTOR, None), arguments[0], _INDEX(0))
        return _shuffled(builder, first, [0] * LANES)

    return lanes(types.float32), generate


def _elementwise(build: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, arguments: build(builder, *arguments)


def _folded(combine: Callable[..., Any]) -> Callable[..., Any]:
    def build(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            low, high = (_shuffled(builder, vector, list(range(first, first + half))) for first in (0, half))
            vector = combine(builder, low, high)
        return builder.extract_element(vector, _INDEX(0))

    return _elementwise(build)


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    return lanes(lanes, lanes, lanes), _elementwise(lambda builder, *terms: call_llvm(builder, "fmuladd", *terms))


@intrinsic
def lesser(_: Any, left: Any, right: Any) -> Any:
    return lanes(lanes, lanes), _elementwise(_lesser)


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    return types.float32(lanes), _folded(ir.IRBuilder.fadd)


@intrinsic
def lane_min(_: Any, vector: Any) -> Any:
    return types.float32(lanes), _folded(_lesser)


for _operator, _build in (
    (operator.add, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
):
    type_callable(_operator)(lambda _: lambda left, right: lanes if left == right == lanes else None)
    lower_builtin(_operator, _Lanes, _Lanes)(_elementwise(_build))
