"""Short vectors that live in registers (SIMD), for use inside Numba kernels.

Numba's own loop vectoriser guards every loop with alias checks and a scalar tail, which cost
more than the work when a loop has thirty steps. These vectors are LLVM's portable ones, so the
same kernel compiles to AVX-512, AVX2 or NEON. They support `+`, `-`, `*`, `/` and `max`,
with a scalar on either side, and `abs`. Nothing checks bounds: pad arrays to whole vectors.

Each instruction here is a Numba intrinsic. Its definition gets the types of the arguments, and
returns a signature and a function that emits LLVM code. Its docstring says what a kernel gets by
calling it, which is done without the first argument.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model

Lanes: TypeAlias = Any
"""A vector's value inside a kernel. It exists only in compiled code, so it has no Python class."""

_Values: TypeAlias = Sequence[ir.Value]
_Definition: TypeAlias = tuple[Signature, Callable[..., ir.Value]]
_BinaryOperation: TypeAlias = Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]

_FAST_MATH = ("contract", "reassoc", "nsz")  # the same as `jit` allows for scalars

# The layout of an IEEE 754 float64.
_FRACTION_BITS = 52
_EXPONENT_BIAS = 1023


class Vector(types.Type):
    """This is the Numba type of `width` numbers of one `dtype`."""

    def __init__(self, dtype: types.Number, width: int) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    """This tells Numba to hold a `Vector` as one LLVM vector."""

    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.width))


def _instruction(define: Callable[..., _Definition | None]) -> Callable[..., Lanes]:
    """Make an intrinsic that sees constant arguments, such as a width, when it is compiled."""
    return intrinsic(prefer_literal=True)(define)


def _call(
    builder: ir.IRBuilder,
    name: str,
    result: ir.Type,
    *args: ir.Value,
    flags: tuple[str, ...] = _FAST_MATH,
) -> ir.Value:
    """Call one of LLVM's vector functions, whose names end in their last argument's type."""
    vector = args[-1].type
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(result, [arg.type for arg in args]),
        f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}",
    )
    return builder.call(function, args, fastmath=flags)


def _broadcast(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, given: types.Type, wanted: Vector
) -> ir.Value:
    """Return a vector as it is, and repeat a scalar in every lane."""
    if isinstance(given, Vector):
        return value
    blank = ir.Constant(context.get_value_type(wanted), None)
    lane = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(blank, lane, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), wanted.width)(None))


def _address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values, vector: Vector
) -> ir.Value:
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
def zeros(_: TypingContext, like: types.Array, width: types.IntegerLiteral) -> _Definition:
    """Return a vector of `width` zeros, with the dtype of the array `like`."""
    vector = Vector(like.dtype, width.literal_value)
    return vector(like, width), lambda context, *_: context.get_value_type(vector)(None)


@_instruction
def load(
    _: TypingContext, array: types.Array, index: types.Type, width: types.IntegerLiteral
) -> _Definition:
    """Return the `width` numbers that start at `array[index]`."""
    vector = Vector(array.dtype, width.literal_value)

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, index, width), emit


@_instruction
def store(
    _: TypingContext, array: types.Array, index: types.Type, vector: Vector
) -> _Definition | None:
    """Write a vector from `array[index]` on. The two must have the same dtype."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return (types.none(array, index, vector), emit) if array.dtype == vector.dtype else None


@_instruction
def reduce_sum(_: TypingContext, vector: Vector) -> _Definition:
    """Return the sum of the lanes."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        lane = args[0].type.element
        return _call(builder, "vector.reduce.fadd", lane, lane(0), args[0])

    return vector.dtype(vector), emit


@_instruction
def sqrt(_: TypingContext, vector: Vector) -> _Definition:
    """Return the square root of each lane."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        return _call(builder, "sqrt", args[0].type, args[0])

    return vector(vector), emit


@_instruction
def binary_parts(_: TypingContext, vector: Vector) -> _Definition:
    """Write each positive float64 lane as m * 2**e, with m from 1 to 2, and return m and e."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        floats = args[0].type
        integers = ir.VectorType(ir.IntType(64), vector.width)

        def constant(value: int) -> ir.Value:
            return integers([value] * vector.width)

        bits = builder.bitcast(args[0], integers)
        fraction = builder.and_(bits, constant(2**_FRACTION_BITS - 1))
        bits_of_one = constant(_EXPONENT_BIAS << _FRACTION_BITS)
        mantissa = builder.bitcast(builder.or_(fraction, bits_of_one), floats)

        biased = builder.lshr(bits, constant(_FRACTION_BITS))
        exponent = builder.sitofp(builder.sub(biased, constant(_EXPONENT_BIAS)), floats)
        return context.make_tuple(builder, signature.return_type, [mantissa, exponent])

    return types.UniTuple(vector, 2)(vector), emit


@_instruction
def reduce_max(_: TypingContext, vector: Vector) -> _Definition:
    """Return the largest lane."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        lane = args[0].type.element
        if isinstance(vector.dtype, types.Integer):
            return _call(builder, "vector.reduce.smax", lane, args[0], flags=())
        return _call(builder, "vector.reduce.fmax", lane, args[0], flags=("nnan", "nsz"))

    return vector.dtype(vector), emit


@_instruction
def argmax_keys(
    _: TypingContext, vector: Vector, first: types.Integer, mask: types.Integer
) -> _Definition:
    """Return integers that sort as the positive lanes do in float32, with indices in their `mask`.

    The indices count up from `first`. A plain maximum of such keys is an arg-max.
    """
    keys = Vector(types.int32, vector.width)

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
    ) -> ir.Value:
        integers = context.get_value_type(keys)
        start = _broadcast(context, builder, args[1], signature.args[1], keys)
        index_bits = _broadcast(context, builder, args[2], signature.args[2], keys)

        floats = ir.VectorType(ir.FloatType(), keys.width)
        lanes = args[0] if args[0].type == floats else builder.fptrunc(args[0], floats)
        values = builder.and_(builder.bitcast(lanes, integers), builder.not_(index_bits))
        indices = builder.add(start, integers(list(range(keys.width))))
        return builder.or_(values, indices)

    return keys(vector, first, mask), emit


def _lanewise(combine: _BinaryOperation) -> Callable[..., Lanes]:
    """Make an instruction of two operands, either of which may be a scalar."""

    def define(_: TypingContext, left: types.Type, right: types.Type) -> _Definition:
        vector = left if isinstance(left, Vector) else right

        def emit(
            context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values
        ) -> ir.Value:
            operands = zip(args, signature.args, strict=True)
            vectors = (_broadcast(context, builder, *operand, vector) for operand in operands)
            return combine(builder, *vectors)

        return vector(left, right), emit

    return _instruction(define)


def _less(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """Emit `a < b` for each lane, of integers or of floats."""
    is_integer = isinstance(a.type.element, ir.IntType)
    return (builder.icmp_signed if is_integer else builder.fcmp_ordered)("<", a, b)


only_below = _lanewise(lambda builder, a, b: builder.select(_less(builder, a, b), a, a.type(None)))
"""Keep the lanes that are below the second operand, and make the others zero."""


def _extend(functions: list[Callable[..., object]], combine: _BinaryOperation) -> None:
    """Teach Python's own functions of two operands to take vectors."""
    instruction = _lanewise(combine)

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: instruction(left, right)
        return None

    for function in functions:
        overload(function)(choose)


_extend([operator.add, operator.iadd], lambda builder, a, b: builder.fadd(a, b, flags=_FAST_MATH))
_extend([operator.sub, operator.isub], lambda builder, a, b: builder.fsub(a, b, flags=_FAST_MATH))
_extend([operator.mul], lambda builder, a, b: builder.fmul(a, b, flags=_FAST_MATH))
_extend([operator.truediv], lambda builder, a, b: builder.fdiv(a, b, flags=_FAST_MATH))
_extend([max], lambda builder, a, b: builder.select(_less(builder, a, b), b, a))
overload(abs)(lambda x: (lambda x: max(x, 0.0 - x)) if isinstance(x, Vector) else None)
