"""A float32 exponential made of plain arithmetic. Numba's own is a library call, which stops a loop vectorising."""

import math
from typing import Any

from llvmlite import ir
from numba import types

from dwpz.numerics.lanes import LANES, call_llvm, intrinsic, lanes

# Anything smaller gives exactly 0, which keeps later products clear of slow subnormal numbers.
LOWEST_EXPONENT = -60.0
# 2**f for f in [-0.5, 0.5], highest power first: a least-squares fit of the relative error, with 2**0 held at 1.
_POLYNOMIAL = (0.00132186773, 0.00967170722, 0.0555089306, 0.240222379, 0.693146856, 1.0)


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (exponent,) = arguments
    real = exponent.type
    wide = isinstance(real, ir.VectorType)
    whole = ir.VectorType(ir.IntType(32), LANES) if wide else ir.IntType(32)

    def constant(kind: Any, value: float) -> Any:
        return ir.Constant(kind, [value] * LANES if wide else value)

    vanishes = builder.fcmp_ordered("<", exponent, constant(real, LOWEST_EXPONENT))
    power = builder.fmul(exponent, constant(real, math.log2(math.e)))
    rounded = call_llvm(builder, "rint", power)
    fraction = builder.fsub(power, rounded)
    value = constant(real, _POLYNOMIAL[0])
    for coefficient in _POLYNOMIAL[1:]:
        value = call_llvm(builder, "fmuladd", value, fraction, constant(real, coefficient))
    doublings = builder.shl(builder.fptosi(rounded, whole), constant(whole, 23))
    scaled = builder.bitcast(builder.add(builder.bitcast(value, whole), doublings), real)
    return builder.select(vanishes, constant(real, 0.0), scaled)


@intrinsic
def fast_exp(_: Any, exponent: Any) -> Any:
    """exp of a float32, or of lanes, inside a kernel. For exponents from -inf to 88; never give it NaN."""
    kind = lanes if exponent == lanes else types.float32
    return kind(kind), _generate
