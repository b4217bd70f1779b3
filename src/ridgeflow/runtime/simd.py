"""SIMD and bit intrinsics for kernels, emitted as portable LLVM instructions.

A vector is `LANE_COUNT` ``float32`` values in registers, with ``+``, ``-``, ``*`` and ``/`` between vectors and
scalars. A loop that short would spend more time in its prologue and epilogue than in its body.
The floating-point options are those of the calling kernel.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANE_COUNT = 32
DOT_LENGTH = LANE_COUNT**2
_FLOAT32, _INT32 = ir.FloatType(), ir.IntType(32)
_LLVM_VECTOR = ir.VectorType(_FLOAT32, LANE_COUNT)

Emitter = Callable[..., Any]  # from an LLVM builder and values to a value


class VectorType(types.Type):  # type: ignore[misc]
    """The Numba type of a vector."""


_VECTOR = VectorType("Vector")
register_model(VectorType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _LLVM_VECTOR))


def _wrap_emitter(emit: Emitter) -> Emitter:
    """Adapt `emit` to Numba's code generator signature. An array argument is passed on as its data pointer."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = (
            context.make_array(type_)(context, builder, value).data if isinstance(type_, types.Array) else value
            for type_, value in zip(signature.args, values, strict=True)
        )
        result = emit(builder, *arguments)
        return context.get_dummy_value() if signature.return_type is types.none else result

    return generate


def _broadcast(builder: Any, value: Any) -> Any:
    if value.type == _LLVM_VECTOR:
        return value
    first_lane = builder.insert_element(_LLVM_VECTOR(None), value, _INT32(0))
    return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(_INT32, LANE_COUNT)(None))


def _call_llvm(builder: Any, name: str, return_type: Any, *values: Any) -> Any:
    function_type = ir.FunctionType(return_type, [value.type for value in values])
    function = builder.module.globals.get(name) or ir.Function(builder.module, function_type, name)
    return builder.call(function, values)


def _get_vector_pointer(builder: Any, data: Any, index: Any) -> Any:
    return _get_lanes_pointer(builder, data, builder.mul(index, index.type(LANE_COUNT)))


def _get_lanes_pointer(builder: Any, data: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(data, [start]), ir.VectorType(data.type.pointee, LANE_COUNT).as_pointer())


def _define_operator(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    def infer_signature(left: Any, right: Any) -> Any:
        operands = [operand if operand == _VECTOR else types.float32 for operand in (left, right)]
        return _VECTOR(*operands) if _VECTOR in operands else None

    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(_broadcast(builder, left), _broadcast(builder, right))

    type_callable(operation)(lambda _context: infer_signature)
    for operands in ((VectorType, VectorType), (VectorType, types.float32), (types.float32, VectorType)):
        lower_builtin(operation, *operands)(_wrap_emitter(emit))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic  # type: ignore[untyped-decorator]
def load_vector(_context: Any, array: Any, _index: Any) -> Any:
    """``load_vector(array, index)``: read vector number `index` of a contiguous ``float32`` array, unchecked."""

    def emit(builder: Any, data: Any, index: Any) -> Any:
        return builder.load(_get_vector_pointer(builder, data, index), align=4)

    return _VECTOR(array, types.int64), _wrap_emitter(emit)


@intrinsic  # type: ignore[untyped-decorator]
def store_vector(_context: Any, array: Any, _index: Any, _vector: Any) -> Any:
    """``store_vector(array, index, vector)``: the inverse of `load_vector`."""

    def emit(builder: Any, data: Any, index: Any, vector: Any) -> None:
        builder.store(vector, _get_vector_pointer(builder, data, index), align=4)

    return types.none(array, types.int64, _VECTOR), _wrap_emitter(emit)


@intrinsic  # type: ignore[untyped-decorator]
def sum_lanes(_context: Any, _vector: Any) -> Any:
    """``sum_lanes(vector)``: the sum of all lanes, by adding the upper half to the lower until one lane remains."""

    def emit(builder: Any, vector: Any) -> Any:
        while count := vector.type.count // 2:
            masks = (ir.VectorType(_INT32, count)(list(range(start, start + count))) for start in (0, count))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, mask) for mask in masks))
        return builder.extract_element(vector, _INT32(0))

    return types.float32(_VECTOR), _wrap_emitter(emit)


@intrinsic  # type: ignore[untyped-decorator]
def clip_to_unit(_context: Any, _vector: Any) -> Any:
    """``clip_to_unit(vector)``: each lane clipped to [0, 1]."""

    def emit(builder: Any, vector: Any) -> Any:
        for comparison, limit in ((">", 0), ("<", 1)):
            limits = _broadcast(builder, _FLOAT32(limit))
            vector = builder.select(builder.fcmp_ordered(comparison, vector, limits), vector, limits)
        return vector

    return _VECTOR(_VECTOR), _wrap_emitter(emit)


@intrinsic  # type: ignore[untyped-decorator]
def get_negative_mask(_context: Any, _vector: Any) -> Any:
    """``get_negative_mask(vector)``: a ``uint32`` whose bit i is set if lane i is below 0."""

    def emit(builder: Any, vector: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered("<", vector, _LLVM_VECTOR(None)), _INT32)

    return types.uint32(_VECTOR), _wrap_emitter(emit)


@intrinsic  # type: ignore[untyped-decorator]
def copy_lanes(_context: Any, source: Any, _source_start: Any, target: Any, _target_start: Any) -> Any:
    """``copy_lanes(source, start, target, start)``: copy `LANE_COUNT` elements between flat indices, unchecked."""

    def emit(builder: Any, source_data: Any, source_start: Any, target_data: Any, target_start: Any) -> None:
        lanes = builder.load(_get_lanes_pointer(builder, source_data, source_start), align=1)
        builder.store(lanes, _get_lanes_pointer(builder, target_data, target_start), align=1)

    return types.none(source, types.int64, target, types.int64), _wrap_emitter(emit)


@intrinsic  # type: ignore[untyped-decorator]
def dot_int16(_context: Any, first: Any, _first_start: Any, second: Any, _second_start: Any) -> Any:
    """``dot_int16(first, start, second, start)``: the ``int32`` dot product of `DOT_LENGTH` ``int16`` values.

    They begin at flat indices of contiguous arrays, unchecked. Adding adjacent products first is the pattern that LLVM
    compiles to one multiply-add instruction.
    """

    def emit(builder: Any, *arguments: Any) -> Any:
        pointers = _get_lanes_pointer(builder, *arguments[:2]), _get_lanes_pointer(builder, *arguments[2:])
        sums_type = ir.VectorType(_INT32, LANE_COUNT // 2)
        sums, masks = sums_type(None), [sums_type(list(range(parity, LANE_COUNT, 2))) for parity in range(2)]
        for block in range(DOT_LENGTH // LANE_COUNT):
            factors = (builder.load(builder.gep(pointer, [_INT32(block)]), align=2) for pointer in pointers)
            products = builder.mul(*(builder.sext(factor, ir.VectorType(_INT32, LANE_COUNT)) for factor in factors))
            sums = builder.add(sums, builder.add(*(builder.shuffle_vector(products, products, mask) for mask in masks)))
        return _call_llvm(builder, f"llvm.vector.reduce.add.v{LANE_COUNT // 2}i32", _INT32, sums)

    return types.int32(first, types.int64, second, types.int64), _wrap_emitter(emit)


@intrinsic  # type: ignore[untyped-decorator]
def popcount(_context: Any, word: Any) -> Any:
    """``popcount(word)``: the number of set bits in a 64-bit integer. A loop over it vectorizes."""
    return types.int64(word), _wrap_emitter(lambda builder, value: builder.ctpop(value))


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_context: Any, array: Any, _index: Any) -> Any:
    """``prefetch(array, index)``: start loading ``array[index]`` into the CPU caches. `index` may be out of bounds."""

    def emit(builder: Any, data: Any, index: Any) -> None:
        pointer = builder.bitcast(builder.gep(data, [index]), ir.IntType(8).as_pointer())
        read_access, max_locality, data_cache = _INT32(0), _INT32(3), _INT32(1)
        _call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, read_access, max_locality, data_cache)

    return types.none(array, types.int64), _wrap_emitter(emit)
