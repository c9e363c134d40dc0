"""Matrices of 0 and 1, and their products."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from scipy import sparse

from dosa._numerics.jit import kernel

_LANES = 16  # columns of a product that are summed at once


@dataclass(frozen=True)
class BitMatrix:
    """Bit b of ``packs[i, p]`` is the entry (i, 64 p + b). Bits past the last column are 0."""

    packs: np.ndarray  # uint64
    n_columns: int

    def __len__(self) -> int:
        return len(self.packs)

    @property
    def T(self) -> Self:
        return type(self)(_transpose(self.packs, self.n_columns), len(self))

    def above(self, other: Self) -> Self:
        return type(self)(np.vstack([self.packs, other.packs]), self.n_columns)

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        """The product with (columns, any) `weights`, in float32."""
        return self.add_product(weights, np.zeros((len(self), weights.shape[1]), np.float32))

    def add_product(self, weights: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Add that product to `total`, in place."""
        by_pack, count = np.ascontiguousarray(self.packs.T), weights.shape[1]
        padded = np.zeros((64 * len(by_pack), _LANES), np.float32)
        for start in range(0, count, _LANES):
            width = min(_LANES, count - start)
            padded[: self.n_columns, :width] = weights[:, start : start + width]
            total[:, start : start + width] += _product(by_pack, padded)[:, :width]
        return total

    def gram(self) -> np.ndarray:
        """The product with its own transpose, in float32."""
        return _gram(self.packs)

    def row_sums(self) -> np.ndarray:
        return _row_sums(self.packs)

    def toarray(self) -> np.ndarray:
        return np.unpackbits(self.packs.view(np.uint8), 1, self.n_columns, "little")

    def tocsr(self) -> sparse.csr_array:
        starts = np.r_[0, self.row_sums().cumsum()]
        columns = _set_bits(self.packs, starts[-1])
        entries = np.ones(len(columns), np.float32), columns, starts.astype(np.int32)
        return sparse.csr_array(entries, (len(self), self.n_columns))


@intrinsic
def _count_bits(_context: Any, pack: Any) -> Any:
    return pack(pack), lambda _context, builder, _signature, packs: builder.ctpop(packs[0])


@intrinsic
def _add_chosen(_context: Any, sums: Any, row: Any, tables: Any, pack: Any) -> Any:
    """``sums[row] += tables[i, d]`` for each of the 16 four-bit digits d of `pack`, as vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def vector_at(argument: int, index: Any) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, values[argument])
            start = builder.gep(array.data, [builder.mul(index, index.type(_LANES))])
            return builder.bitcast(start, ir.VectorType(ir.FloatType(), _LANES).as_pointer())

        bits, target = values[3], vector_at(0, values[1])
        parts = []
        for place in range(16):
            digit = builder.and_(builder.lshr(bits, bits.type(4 * place)), bits.type(15))
            entry = vector_at(2, builder.add(digit, bits.type(16 * place)))
            parts.append(builder.load(entry, align=4))
        parts.append(builder.load(target, align=4))
        while len(parts) > 1:  # in pairs, so that the additions overlap
            parts = [*parts[2:], builder.fadd(*parts[:2])]
        builder.store(parts[0], target, align=4)

    return types.void(sums, row, tables, pack), generate


@kernel
def _product(by_pack: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The method of four Russians: each subset of four weights is summed once, then looked up."""
    sums = np.zeros((by_pack.shape[1], _LANES), np.float32)
    room = np.zeros(257 * _LANES, np.float32)
    skip = -np.int64(room.ctypes.data) % 64 // 4  # so that no entry straddles two cache lines
    tables = room[skip : skip + 256 * _LANES].reshape(16, 16, _LANES)
    for pack in range(len(by_pack)):
        for place in range(16):
            for bit in range(4):
                column, half = 64 * pack + 4 * place + bit, 1 << bit
                for digit in range(half):
                    for lane in range(_LANES):
                        entry = tables[place, digit, lane] + weights[column, lane]
                        tables[place, np.uint64(half + digit), lane] = entry
        for row in range(len(sums)):
            if by_pack[pack, row]:
                _add_chosen(sums, row, tables, by_pack[pack, row])
    return sums


@kernel
def _gram(packs: np.ndarray) -> np.ndarray:
    count = len(packs)
    gram = np.empty((count, count), np.float32)
    for start in range(0, count, 32):  # so many rows stay in the cache
        for j in range(start, count, 2):
            k = min(j + 1, count - 1)
            for h in range(start, min(start + 32, count), 2):  # two by two halves the loads
                i = min(h + 1, count - 1)
                a, b, c, d = packs[h], packs[i], packs[j], packs[k]
                ac = ad = bc = bd = np.uint64(0)
                for p in range(len(a)):
                    ac += _count_bits(a[p] & c[p])
                    ad += _count_bits(a[p] & d[p])
                    bc += _count_bits(b[p] & c[p])
                    bd += _count_bits(b[p] & d[p])
                gram[h, j] = gram[j, h] = ac
                gram[h, k] = gram[k, h] = ad
                gram[i, j] = gram[j, i] = bc
                gram[i, k] = gram[k, i] = bd
    return gram


@kernel
def _transpose(packs: np.ndarray, n_columns: int) -> np.ndarray:
    """Each 64 × 64 tile swaps its off-diagonal halves, then quarters, down to single bits."""
    result = np.empty((n_columns, (len(packs) + 63) // 64), np.uint64)
    tiles = np.empty((64, packs.shape[1]), np.uint64)
    for down in range(result.shape[1]):
        for i in range(64):
            for p in range(packs.shape[1]):
                tiles[i, p] = (
                    packs[64 * down + i, p] if 64 * down + i < len(packs) else np.uint64(0)
                )
        mask = np.uint64(0xFFFFFFFF)
        for width in (32, 16, 8, 4, 2, 1):
            shift = np.uint64(width)
            for pair in range(32):
                upper, lower = tiles[pair + (pair & -width)], tiles[pair + (pair & -width) + width]
                for p in range(len(upper)):
                    swap = ((upper[p] >> shift) ^ lower[p]) & mask
                    upper[p] ^= swap << shift
                    lower[p] ^= swap
            mask ^= mask << (shift >> np.uint64(1))
        for column in range(n_columns):
            result[column, down] = tiles[column & 63, column >> 6]
    return result


@kernel
def _row_sums(packs: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(packs), np.int64)
    for row in range(len(packs)):
        for pack in packs[row]:
            sums[row] += np.int64(_count_bits(pack))
    return sums


@kernel
def _set_bits(packs: np.ndarray, count: int) -> np.ndarray:
    columns, found, one = np.empty(count, np.int32), 0, np.uint64(1)
    for row in range(len(packs)):
        for p in range(packs.shape[1]):
            pack = packs[row, p]
            while pack:
                columns[found] = 64 * p + np.int64(_count_bits(~pack & (pack - one)))
                pack &= pack - one
                found += 1
    return columns
