"""Hamming distances from one 128-bit descriptor to a block of others, by table lookups in SIMD registers.

A block is stored transposed: 32 planes, each with one nibble of all its descriptors. The distance between a nibble of
the single descriptor and a whole plane is then one byte shuffle, as in the fast scan of faiss, so no vector
popcount is needed. Only the shuffle instruction differs between AVX-512, AVX2 and NEON.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from ridgeflow.runtime.jit import kernel
from ridgeflow.types.arrays import Array

BLOCK_SIZE = 64  # descriptors
PLANE_COUNT = 32
_TABLE_SIZE = 16
_CACHE_LINE_BYTES = 64
_INT8, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_BLOCK_VECTOR, _TABLE_VECTOR = ir.VectorType(_INT8, BLOCK_SIZE), ir.VectorType(_INT8, _TABLE_SIZE)


class ByteShuffle(NamedTuple):
    """An LLVM intrinsic that looks up `lane_count` bytes in a table that repeats every 16 lanes."""

    name: str
    lane_count: int


# By the CPU feature that they need, in order of preference.
BYTE_SHUFFLES = {
    "+avx512bw": ByteShuffle("llvm.x86.avx512.pshuf.b.512", 64),
    "+avx2": ByteShuffle("llvm.x86.avx2.pshuf.b", 32),
    "+neon": ByteShuffle("llvm.aarch64.neon.tbl1.v16i8", 16),
}


def transpose_descriptors(descriptors: Array) -> Array:
    """Return the blocks of `descriptors`, which is ``uint64`` with two words for each.

    The result is ``uint8`` of shape (block_count, PLANE_COUNT, BLOCK_SIZE). The last descriptor pads the last block.
    """
    return _transpose_rows(np.array(descriptors, "<u8", order="C").view(np.uint8).reshape(-1, PLANE_COUNT // 2))


@kernel
def _transpose_rows(rows: Array) -> Array:
    blocks = np.empty(((len(rows) + BLOCK_SIZE - 1) // BLOCK_SIZE, PLANE_COUNT, BLOCK_SIZE), np.uint8)
    for block in range(len(blocks)):
        for lane in range(BLOCK_SIZE):
            row = min(block * BLOCK_SIZE + lane, len(rows) - 1)
            for byte in range(PLANE_COUNT // 2):
                value = rows[row, byte]
                blocks[block, 2 * byte, lane], blocks[block, 2 * byte + 1, lane] = value & 15, value >> 4
    return blocks


@intrinsic  # type: ignore[untyped-decorator]
def find_nearest_in_block(_context: Any, blocks: Any, _block: Any, _low: Any, _high: Any) -> Any:
    """``find_nearest_in_block(blocks, block, low, high)``: ``distance << 16 | lane`` of the first nearest descriptor.

    `low` and `high` are the words of the single descriptor. `block` is not checked.
    """

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(blocks)(context, builder, values[0]).data
        distances = emit_distances(builder, _select_byte_shuffle(), data, *values[1:])
        minimum = _call_intrinsic(builder, f"llvm.vector.reduce.umin.v{BLOCK_SIZE}i8", _INT8, distances)
        is_minimum = builder.icmp_unsigned("==", distances, _repeat_scalar(builder, minimum, BLOCK_SIZE))
        lane = builder.cttz(builder.bitcast(is_minimum, _INT64), ir.IntType(1)(1))
        return builder.or_(builder.shl(builder.zext(minimum, _INT64), _INT64(16)), lane)

    return types.int64(blocks, types.int64, types.uint64, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_block_distances(_context: Any, blocks: Any, _block: Any, _low: Any, _high: Any, out: Any, _start: Any) -> Any:
    """``store_block_distances(blocks, block, low, high, out, start)``: fill `BLOCK_SIZE` bytes of `out`, unchecked."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(blocks)(context, builder, values[0]).data
        distances = emit_distances(builder, _select_byte_shuffle(), data, *values[1:4])
        pointer = builder.gep(context.make_array(out)(context, builder, values[4]).data, [values[5]])
        builder.store(distances, builder.bitcast(pointer, _BLOCK_VECTOR.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(blocks, types.int64, types.uint64, types.uint64, out, types.int64), generate


def emit_distances(builder: Any, shuffle: ByteShuffle | None, data: Any, block: Any, low: Any, high: Any) -> Any:
    """Emit the distances to block number `block` at `data`, as `BLOCK_SIZE` bytes. Without `shuffle`, by popcounts."""
    lane_count = shuffle.lane_count if shuffle else BLOCK_SIZE
    vector = ir.VectorType(_INT8, lane_count)
    first_byte = builder.gep(data, [builder.mul(block, _INT64(PLANE_COUNT * BLOCK_SIZE))])
    vectors = builder.bitcast(first_byte, vector.as_pointer())
    sums = [vector(None)] * (BLOCK_SIZE // lane_count)
    for plane in range(PLANE_COUNT):
        word, shift = (low, high)[plane // 16], plane % 16 // 2 * 8
        byte = builder.and_(builder.lshr(word, _INT64(shift)), _INT64(255))
        if shuffle:
            pointer = builder.gep(_get_distance_tables(builder.module), [_INT64(0), byte, _INT64(plane % 2)])
            lanes = [lane % _TABLE_SIZE for lane in range(lane_count)]
            operand = _select_lanes(builder, builder.load(pointer), None, lanes)
        else:
            nibble = builder.and_(builder.lshr(byte, _INT64(plane % 2 * 4)), _INT64(15))
            operand = _repeat_scalar(builder, builder.trunc(nibble, _INT8), lane_count)
        for index, total in enumerate(sums):
            nibbles = builder.load(builder.gep(vectors, [_INT64(plane * len(sums) + index)]), align=1)
            if shuffle:
                counts = _call_intrinsic(builder, shuffle.name, vector, operand, nibbles)
            else:
                counts = _call_intrinsic(builder, f"llvm.ctpop.v{lane_count}i8", vector, builder.xor(operand, nibbles))
            sums[index] = builder.add(total, counts)
    while len(sums) > 1:
        lanes = list(range(2 * sums[0].type.count))
        sums = [_select_lanes(builder, sums[index], sums[index + 1], lanes) for index in range(0, len(sums), 2)]
    return sums[0]


def _select_byte_shuffle() -> ByteShuffle | None:
    """Return the best shuffle of the CPU that Numba compiles for."""
    features = numba.config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    enabled = {name for name in features.split(",") if numba.config.ENABLE_AVX or not name.startswith("+avx")}
    return next((shuffle for name, shuffle in BYTE_SHUFFLES.items() if name in enabled), None)


def _get_distance_tables(module: Any) -> Any:
    """For each byte, and for its low and its high nibble, the distances to all 16 nibbles."""
    name = "nibble_distance_tables"
    if name not in module.globals:
        pair = ir.ArrayType(_TABLE_VECTOR, 2)
        rows = [_TABLE_VECTOR([(nibble ^ other).bit_count() for other in range(_TABLE_SIZE)]) for nibble in range(16)]
        tables = ir.GlobalVariable(module, ir.ArrayType(pair, 256), name)
        tables.initializer = tables.value_type([pair([rows[byte & 15], rows[byte >> 4]]) for byte in range(256)])
        tables.global_constant, tables.linkage, tables.align = True, "internal", _CACHE_LINE_BYTES
    return module.globals[name]


def _select_lanes(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second or first, ir.VectorType(_INT32, len(lanes))(lanes))


def _repeat_scalar(builder: Any, value: Any, lane_count: int) -> Any:
    first_lane = builder.insert_element(ir.VectorType(value.type, lane_count)(None), value, _INT32(0))
    return _select_lanes(builder, first_lane, None, [0] * lane_count)


def _call_intrinsic(builder: Any, name: str, return_type: Any, *values: Any) -> Any:
    function_type = ir.FunctionType(return_type, [value.type for value in values])
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, function_type, name), values)
