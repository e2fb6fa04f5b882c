"""Short vectors that live in registers, for use inside Numba kernels.

Numba's own loop vectoriser guards every loop with alias checks and a scalar tail, which cost
more than the work when a loop has thirty steps. These vectors are LLVM's portable ones, so the
same kernel compiles to AVX-512, AVX2 or NEON. They support `+`, `-`, `*`, `/` and `max`,
with a scalar on either side, and `abs`. Nothing checks bounds: pad arrays to whole vectors.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_FAST = ("contract", "reassoc", "nsz")


class Vector(types.Type):
    """The Numba type of `width` numbers of one `dtype`."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.width))


def _instruction(define: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(define)


def _call(builder: Any, name: str, result: Any, *args: Any, flags: tuple[str, ...] = _FAST) -> Any:
    """Call one of LLVM's vector functions, whose names end in their last argument's type."""
    vector = args[-1].type
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(result, [arg.type for arg in args]),
        f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}",
    )
    return builder.call(function, args, fastmath=flags)


def _spread(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    """Return a vector as it is, and repeat a scalar in every lane."""
    if isinstance(given, Vector):
        return value
    blank = ir.Constant(context.get_value_type(wanted), None)
    lane = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(blank, lane, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), wanted.width)(None))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    """Point at the vector that starts at `array[index]`, given as the first two arguments."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    if isinstance(index_type, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    else:
        parts = zip([args[1]], [index_type], strict=True)
    index = [context.cast(builder, part, given, types.intp) for part, given in parts]
    start = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(start, context.get_value_type(vector).as_pointer())


@_instruction
def zeros(_: Any, like: Any, width: Any) -> Any:
    """A vector of zeros with the dtype of the array `like`."""
    vector = Vector(like.dtype, width.literal_value)
    return vector(like, width), lambda context, *_: context.get_value_type(vector)(None)


@_instruction
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """The `width` numbers that start at `array[index]`."""
    vector = Vector(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, index, width), emit


@_instruction
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from `array[index]` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return (types.none(array, index, vector), emit) if array.dtype == vector.dtype else None


@_instruction
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lane = args[0].type.element
        return _call(builder, "vector.reduce.fadd", lane, lane(0), args[0])

    return vector.dtype(vector), emit


@_instruction
def root(_: Any, vector: Any) -> Any:
    """The square root of each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "sqrt", args[0].type, args[0])

    return vector(vector), emit


@_instruction
def binary_parts(_: Any, vector: Any) -> Any:
    """Each positive float64 lane as m * 2**e, with m from 1 to 2: the vectors m and e."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, integers = args[0].type, ir.VectorType(ir.IntType(64), vector.width)
        fraction, one, shift, bias = (
            integers([each] * vector.width) for each in (2**52 - 1, 1023 << 52, 52, 1023)
        )
        bits = builder.bitcast(args[0], integers)
        mantissa = builder.bitcast(builder.or_(builder.and_(bits, fraction), one), floats)
        exponent = builder.sitofp(builder.sub(builder.lshr(bits, shift), bias), floats)
        return context.make_tuple(builder, signature.return_type, [mantissa, exponent])

    return types.UniTuple(vector, 2)(vector), emit


@_instruction
def largest(_: Any, vector: Any) -> Any:
    """The largest lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lane = args[0].type.element
        if isinstance(vector.dtype, types.Integer):
            return _call(builder, "vector.reduce.smax", lane, args[0], flags=())
        return _call(builder, "vector.reduce.fmax", lane, args[0], flags=("nnan", "nsz"))

    return vector.dtype(vector), emit


@_instruction
def tagged(_: Any, vector: Any, first: Any, mask: Any) -> Any:
    """Integers that sort as the positive lanes do in float32, with positions in the `mask` bits.

    Positions count up from `first`. A plain maximum of such keys is an arg-max.
    """
    keys = Vector(types.int32, vector.width)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = context.get_value_type(keys)
        start, low = (_spread(context, builder, args[i], signature.args[i], keys) for i in (1, 2))
        lanes, floats = args[0], ir.VectorType(ir.FloatType(), keys.width)
        lanes = lanes if lanes.type == floats else builder.fptrunc(lanes, floats)
        high = builder.and_(builder.bitcast(lanes, integers), builder.not_(low))
        return builder.or_(high, builder.add(start, integers(list(range(keys.width)))))

    return keys(vector, first, mask), emit


def _lanewise(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Make an instruction of two operands, either of which may be a scalar."""

    def define(_: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, Vector) else right

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            return combine(builder, *(_spread(context, builder, *pair, vector) for pair in pairs))

        return vector(left, right), emit

    return _instruction(define)


def _less(builder: Any, a: Any, b: Any) -> Any:
    is_integer = isinstance(a.type.element, ir.IntType)
    return (builder.icmp_signed if is_integer else builder.fcmp_ordered)("<", a, b)


# Lanes below the second operand stay, and the others become zero.
only_below = _lanewise(lambda builder, a, b: builder.select(_less(builder, a, b), a, a.type(None)))


def _extend(functions: list[Any], combine: Callable[[Any, Any, Any], Any]) -> None:
    """Teach Python's own functions of two operands to take vectors."""
    instruction = _lanewise(combine)

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: instruction(left, right)
        return None

    for function in functions:
        overload(function)(choose)


_extend([operator.add, operator.iadd], lambda builder, a, b: builder.fadd(a, b, flags=_FAST))
_extend([operator.sub, operator.isub], lambda builder, a, b: builder.fsub(a, b, flags=_FAST))
_extend([operator.mul], lambda builder, a, b: builder.fmul(a, b, flags=_FAST))
_extend([operator.truediv], lambda builder, a, b: builder.fdiv(a, b, flags=_FAST))
_extend([max], lambda builder, a, b: builder.select(_less(builder, a, b), b, a))
overload(abs)(lambda x: (lambda x: max(x, 0.0 - x)) if isinstance(x, Vector) else None)
