"""Eight float32 lanes as a numba type.

LLVM will not vectorise loops that scatter forces, so kernels spell the vectors out. The type maps
to LLVM's portable `<8 x float>`: one AVX register, or two on Arm. Loads and stores are unchecked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gwchrom._jit import inlined

LANES = 8

_intrinsic: Any = intrinsic  # its own annotations describe the typer, not the call

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_ROOT_HALF = 0x3F3504F3  # the bits of sqrt(1/2)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(_INTEGERS, list(lanes)))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _vector:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    one = builder.insert_element(ir.Constant(_FLOATS, None), scalar, ir.IntType(32)(0))
    return _shuffle(builder, one, one, [0] * LANES)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's lowering of `emit(builder, *vectors)`, with scalar arguments broadcast."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair) for pair in pairs))

    return lower


def _define_operator(functions: tuple[Any, Any], instruction: str) -> None:
    def typer(context: Any) -> Any:
        return lambda left, right: _vector if _vector in (left, right) else None

    # Fused multiply-add only: reassociation would lose the small arguments of log1p.
    lower = _lanewise(lambda b, x, y: getattr(b, instruction)(x, y, flags=["contract"]))
    for function in functions:
        type_callable(function)(typer)
        for kinds in ((_vector, _vector), (_vector, types.Number), (types.Number, _vector)):
            lower_builtin(function, *kinds)(lower)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv, operator.itruediv), "fdiv")


def _unary(emit: Callable[..., Any]) -> Any:
    return _intrinsic(lambda typing, x: (_vector(x), _lanewise(emit)))


def _binary(emit: Callable[..., Any]) -> Any:
    return _intrinsic(lambda typing, x, y: (_vector(x, y), _lanewise(emit)))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
        return builder.call(function, [x])

    return emit


def _integers(value: int) -> Any:
    return ir.Constant(_INTEGERS, [value] * LANES)


def _bits_above_root_half(builder: Any, x: Any) -> Any:
    return builder.sub(builder.bitcast(x, _INTEGERS), _integers(_ROOT_HALF))


def _emit_exponent(builder: Any, x: Any) -> Any:
    return builder.sitofp(builder.ashr(_bits_above_root_half(builder, x), _integers(23)), _FLOATS)


def _emit_mantissa(builder: Any, x: Any) -> Any:
    fraction = builder.and_(_bits_above_root_half(builder, x), _integers((1 << 23) - 1))
    return builder.bitcast(builder.add(fraction, _integers(_ROOT_HALF)), _FLOATS)


def _emit_scale(builder: Any, x: Any) -> Any:
    exponent = builder.and_(_bits_above_root_half(builder, x), _integers(-1 << 23))
    return builder.bitcast(builder.sub(_integers(127 << 23), exponent), _FLOATS)


def _emit_power_of_two(builder: Any, x: Any) -> Any:
    biased = builder.add(builder.fptosi(x, _INTEGERS), _integers(127))
    return builder.bitcast(builder.shl(biased, _integers(23)), _FLOATS)


def _estimate(name: str, exact: Callable[..., Any]) -> Any:
    """AVX's instruction of this name, good to 11 bits. Other processors get the exact value."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        has_avx = "+avx" in context.codegen().magic_tuple()[2].split(",")
        return (_llvm(f"x86.avx.{name}.ps.256") if has_avx else exact)(builder, *values)

    return _intrinsic(lambda typing, x: (_vector(_vector), lower))


def _emit_reciprocal(builder: Any, x: Any) -> Any:
    return builder.fdiv(ir.Constant(_FLOATS, [1.0] * LANES), x)


splat = _unary(lambda builder, x: x)
sqrt = _unary(_llvm("sqrt.v8f32"))
rough_reciprocal = _estimate("rcp", _emit_reciprocal)
rough_rsqrt = _estimate("rsqrt", lambda b, x: _emit_reciprocal(b, _llvm("sqrt.v8f32")(b, x)))
maximum = _binary(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
minimum = _binary(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
evens = _binary(lambda b, x, y: _shuffle(b, x, y, range(0, 2 * LANES, 2)))
odds = _binary(lambda b, x, y: _shuffle(b, x, y, range(1, 2 * LANES, 2)))
zip_low = _binary(lambda b, x, y: _shuffle(b, x, y, [0, 8, 1, 9, 2, 10, 3, 11]))
zip_high = _binary(lambda b, x, y: _shuffle(b, x, y, [4, 12, 5, 13, 6, 14, 7, 15]))
_round = _unary(_llvm("rint.v8f32"))
# x = mantissa * 2^exponent, with the mantissa in [sqrt(1/2), sqrt(2))
_exponent, _mantissa = _unary(_emit_exponent), _unary(_emit_mantissa)
_scale = _unary(_emit_scale)  # 2^-exponent
_power_of_two = _unary(_emit_power_of_two)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), _FLOATS.as_pointer())


def _is_contiguous_float32(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@_intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`array.flat[index : index + LANES]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_vector(array, index), lower) if _is_contiguous_float32(array) else None


@_intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """`array.flat[index : index + LANES] = value`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return (types.none(array, index, _vector), lower) if _is_contiguous_float32(array) else None


@_intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, as a float64."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x = values[0]
        for shift in (4, 2, 1):
            x = builder.fadd(x, _shuffle(builder, x, x, [i ^ shift for i in range(LANES)]))
        return builder.fpext(builder.extract_element(x, ir.IntType(32)(0)), ir.DoubleType())

    return types.float64(_vector), lower


@inlined
def add_to(array: Any, index: int, value: Any) -> None:
    store(array, index, load(array, index) + value)


@inlined
def _log(exponent: Any, excess: Any) -> Any:
    """log(2^exponent (1 + excess)), by the series of 2 artanh(excess / (2 + excess))."""
    t = excess / (excess + 2)
    t2 = t * t
    return t * (2 + t2 * (2 / 3 + t2 * (2 / 5 + t2 * (2 / 7)))) + exponent * 0.6931471805599453


@inlined
def log(x: Any) -> Any:
    """Natural logarithm of positive numbers."""
    return _log(_exponent(x), _mantissa(x) - 1)


@inlined
def log1p(x: Any) -> Any:
    scale = _scale(x + 1)
    return _log(_exponent(x + 1), x * scale + (scale - 1))


@inlined
def exp(x: Any) -> Any:
    """Exponential by Taylor's series about the nearest power of two; saturates at e^±80."""
    x = minimum(maximum(x, -80), 80)
    exponent = _round(x * 1.4426950408889634)
    r = x - exponent * 0.6931471805599453
    series = 1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))
    return (1 + r * (1 + r * (1 / 2 + r * series))) * _power_of_two(exponent)
