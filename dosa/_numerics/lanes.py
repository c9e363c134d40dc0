"""Short vectors for numba, so that vector code does not depend on a compiler's guess.

`load` gives a value of several lanes, on which the arithmetic operators work lane by lane and
comparisons give 0 or 1. They become plain LLVM vectors, which LLVM lowers to whatever the CPU
has: AVX-512, AVX2, SSE or NEON. Nothing is reassociated, so every lane rounds alike.
"""

import operator
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from dosa._numerics.jit import DeferredCompiler

# Without numba's runtime there is no reference counting, and an allocation fails to compile.
OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True}
_INNER = OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": DeferredCompiler}
helper: Any = numba.njit(error_model="numpy", **_INNER)
inlined: Any = numba.njit(error_model="numpy", forceinline=True, **_INNER)


class Lanes(types.Type):
    """`count` numbers, held in parts whose size is a power of two: 24 is 16 + 8."""

    def __init__(self, dtype: types.Number, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.sizes = [2**bit for bit in reversed(range(count.bit_length())) if count & 2**bit]
        super().__init__(name=f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        parts = [ir.VectorType(number, size) for size in lanes.sizes]
        super().__init__(manager, lanes, ir.LiteralStructType(parts))


def _parts(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> list[Any]:
    """The LLVM vectors of `value`; a scalar is spread over `lanes`."""
    if isinstance(kind, Lanes):
        return cgutils.unpack_tuple(builder, value)
    widest = context.get_value_type(lanes).elements[0]
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(widest(ir.Undefined), scalar, cgutils.int32_t(0))
    masks = (ir.VectorType(cgutils.int32_t, size)(None) for size in lanes.sizes)
    return [builder.shuffle_vector(first, first, everywhere) for everywhere in masks]


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """A code generator that calls ``emit(builder, *vectors)`` for each part."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = signature.return_type
        operands = [
            _parts(context, builder, value, kind, lanes)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        parts = zip(*operands, strict=True)
        return cgutils.pack_struct(builder, [emit(builder, *vectors) for vectors in parts])

    return generate


def _pointers(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> list[Any]:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    if isinstance(signature.args[1], types.BaseTuple):
        places = cgutils.unpack_tuple(builder, values[1], len(lanes.sizes))
    else:
        at = context.cast(builder, values[1], signature.args[1], types.intp)
        places = [builder.add(at, at.type(skip)) for skip in accumulate([0, *lanes.sizes[:-1]])]
    parts = zip(places, context.get_value_type(lanes).elements, strict=True)
    return [builder.bitcast(builder.gep(array.data, [at]), part.as_pointer()) for at, part in parts]


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, at: Any, count: Any) -> Any:
    """`count` items of a C-ordered array, from the flat position `at`.

    With a tuple for `at`, each part of the lanes has its own position.
    """
    lanes = Lanes(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _pointers(context, builder, signature, values, lanes)
        return cgutils.pack_struct(builder, [builder.load(part, align=1) for part in pointers])

    return lanes(array, at, count), generate


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """The inverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = _pointers(context, builder, signature, values, lanes)
        for pointer, part in zip(pointers, cgutils.unpack_tuple(builder, values[2]), strict=True):
            builder.store(part, pointer, align=1)

    return types.none(array, at, lanes), generate


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for an item's cache line, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (pointer,) = _pointers(context, builder, signature, values, Lanes(array.dtype, 1))
        for_reading, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        operands = [builder.bitcast(pointer, cgutils.voidptr_t), for_reading, to_keep, as_data]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, operands)

    return types.none(array, at), generate


@intrinsic
def to_bytes(_: Any, lanes: Any) -> Any:
    """Lanes of 0 and 1, in one part, as bytes."""
    narrow = Lanes(types.uint8, lanes.count)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (vector,) = context.get_value_type(narrow).elements
        (part,) = cgutils.unpack_tuple(builder, values[0])
        mask = _compare(builder, "!=", part, part.type(None))
        return cgutils.pack_struct(builder, [builder.zext(mask, vector)])

    return narrow(lanes), generate


@intrinsic
def to_bits(_: Any, lanes: Any) -> Any:
    """A whole number with a bit for each lane that is not 0. The lanes are in one part."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (part,) = cgutils.unpack_tuple(builder, values[0])
        mask = _compare(builder, "!=", part, part.type(None))
        return builder.zext(builder.bitcast(mask, ir.IntType(lanes.count)), cgutils.intp_t)

    return types.intp(lanes), generate


@intrinsic(prefer_literal=True)
def zeros(_: Any, count: Any) -> Any:
    lanes = Lanes(types.float32, count.literal_value)
    return lanes(count), lambda context, *_: context.get_value_type(lanes)(None)


@intrinsic
def view(_: Any, lanes: Any, dtype: Any) -> Any:
    """The same bits as numbers of another type."""
    other = Lanes(dtype.dtype, lanes.count * lanes.dtype.bitwidth // dtype.dtype.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = context.get_value_type(other).elements
        parts = cgutils.unpack_tuple(builder, values[0])
        return cgutils.pack_struct(builder, list(map(builder.bitcast, parts, vectors)))

    return other(lanes, dtype), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, from first to last."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = ir.FloatType()(0)
        for part in cgutils.unpack_tuple(builder, values[0]):
            for lane in range(part.type.count):
                result = builder.fadd(result, builder.extract_element(part, cgutils.int32_t(lane)))
        return result

    return types.float32(lanes), generate


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = vectors[0].type
        signature = ir.FunctionType(kind, [kind] * len(vectors))
        full_name = f"llvm.{name}.v{kind.count}f32"
        function = cgutils.get_or_insert_function(builder.module, signature, full_name)
        return builder.call(function, vectors)

    return _lanewise(emit)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, with one rounding where the CPU can."""
    return _first_lanes(a, b, c)(a, b, c), _llvm("fmuladd")


@intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    return lanes(lanes), _llvm("sqrt")


def _first_lanes(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _is_float(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.FloatType)


def _compare(builder: Any, relation: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)(relation, a, b)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, f"f{name}" if _is_float(a) else name)(a, b)


def _indicator(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(
        _compare(builder, relation, a, b), a.type(1), a.type(None)
    )


def _bound(relation: str) -> Callable[..., Any]:
    """min or max; NaN in the first operand stays NaN."""
    return lambda builder, a, b: builder.select(_compare(builder, relation, b, a), b, a)


for _operation, _emit in {
    operator.add: _arithmetic("add"),
    operator.sub: _arithmetic("sub"),
    operator.mul: _arithmetic("mul"),
    operator.truediv: _arithmetic("div"),
    operator.and_: _arithmetic("and_"),
    operator.xor: _arithmetic("xor"),
    operator.lshift: _arithmetic("shl"),
    operator.rshift: _arithmetic("lshr"),
    operator.gt: _indicator(">"),
    operator.ge: _indicator(">="),
    operator.lt: _indicator("<"),
    min: _bound("<"),
    max: _bound(">"),
}.items():
    type_callable(_operation)(lambda _: lambda a, b: _first_lanes(a, b))
    for _kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(_operation, *_kinds)(_lanewise(_emit))
