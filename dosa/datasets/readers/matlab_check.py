"""Finding damage in a MATLAB 5 file before SciPy does, whose reader crashes on a wrong type tag."""

import struct
import zlib

from dosa.datasets import limits
from dosa.datasets.readers.source import Source

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_NUMBER_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16)
_SPARSE, _NUMERIC_CLASSES = 5, range(5, 16)
_IS_LOGICAL, _IS_COMPLEX = 0x200, 0x800


def check_elements(source: Source) -> None:
    """Raise ValueError, zlib.error or struct.error if a variable is not well formed."""
    header, file, unpacked = source.head(_HEADER_BYTES), source.file, 0
    if 0 in header[:4]:
        return  # version 4, which SciPy reads in Python
    order = "<" if header[126:] == b"IM" else ">"
    while tag := file.read(8):
        kind, size = struct.unpack(f"{order}II", tag)
        end = file.tell() + size
        if kind == _MATRIX:
            _check_matrix(source, order, end)
        elif kind == _COMPRESSED:
            stream = zlib.decompressobj()  # it verifies a checksum at its end
            while not stream.eof and (chunk := file.read(min(2**14, end - file.tell()))):
                unpacked += len(stream.decompress(chunk))
                limits.check(source.path, unpacked, limits.BYTES, "bytes, decompressed")
            if not stream.eof:
                raise ValueError("a variable is cut short")
        file.seek(end)


def _check_matrix(source: Source, order: str, end: int) -> None:
    file = source.file
    flags = struct.unpack(f"{order}4I", file.read(16))[2]
    if flags & 0xFF not in _NUMERIC_CLASSES:
        if flags & _IS_LOGICAL:
            raise ValueError("a variable has a wrong class")
        return  # never loaded
    # The shape and the name, a sparse matrix's two indices, then real and imaginary values.
    for _ in range(3 + 2 * (flags & 0xFF == _SPARSE) + bool(flags & _IS_COMPLEX)):
        kind, size = struct.unpack(f"{order}II", file.read(8))
        if kind >> 16:  # a short element lies within its tag
            kind, size = kind & 0xFFFF, 0
        if kind not in _NUMBER_TYPES or file.tell() + size > end:
            raise ValueError("a variable has a wrong type or size")
        file.seek(size + -size % 8, 1)
