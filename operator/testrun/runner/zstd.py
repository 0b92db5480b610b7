"""Zstandard streams, through the library that dpkg needs. Python's own zlib takes seven times as long to unpack."""

import ctypes
import functools
import io
import struct
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

BLOCK_BYTES = 1024 * 1024

_MAX_FRAME_BYTES = BLOCK_BYTES + BLOCK_BYTES // 64
_LENGTH = struct.Struct("<I")  # precedes each frame
_LEVEL, _CHECKSUM = 100, 201  # of ZSTD_cParameter


class DamagedError(Exception):
    pass


@functools.cache
def library() -> ctypes.CDLL:
    """Raises OSError where there is none."""
    zstd, pointer, size = ctypes.CDLL("libzstd.so.1"), ctypes.c_void_p, ctypes.c_size_t
    zstd.ZSTD_createCCtx.restype = pointer
    zstd.ZSTD_freeCCtx.argtypes = [pointer]
    zstd.ZSTD_CCtx_setParameter.argtypes = [pointer, ctypes.c_int, ctypes.c_int]
    zstd.ZSTD_compress2.argtypes, zstd.ZSTD_compress2.restype = [pointer, pointer, size, pointer, size], size
    zstd.ZSTD_decompress.argtypes, zstd.ZSTD_decompress.restype = [pointer, size, pointer, size], size
    return zstd


class Writer(io.RawIOBase):
    def __init__(self, target: BinaryIO) -> None:
        self._target, self._frame = target, ctypes.create_string_buffer(_MAX_FRAME_BYTES)
        self._context = library().ZSTD_createCCtx()
        for parameter in (_LEVEL, _CHECKSUM):
            library().ZSTD_CCtx_setParameter(self._context, parameter, 1)

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer") -> int:
        block = bytes(memoryview(data)[:BLOCK_BYTES])
        size = library().ZSTD_compress2(self._context, self._frame, _MAX_FRAME_BYTES, block, len(block))
        if size > _MAX_FRAME_BYTES:  # errors are the highest values
            raise OSError("compression failed")
        self._target.write(_LENGTH.pack(size) + ctypes.string_at(self._frame, size))
        return len(block)

    def close(self) -> None:
        library().ZSTD_freeCCtx(self._context)
        self._context = None
        super().close()


class Reader(io.RawIOBase):
    """It has no end: what it holds must say where that is. Nothing comes out of it that has failed its checksum."""

    def __init__(self, source: BinaryIO) -> None:
        self._source, self._block = source, ctypes.create_string_buffer(BLOCK_BYTES)
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if not self._left:
            (length,) = _LENGTH.unpack(self._exactly(_LENGTH.size))
            frame = self._exactly(min(length, _MAX_FRAME_BYTES))
            size = library().ZSTD_decompress(self._block, BLOCK_BYTES, frame, len(frame))
            if not 0 < size <= BLOCK_BYTES:
                raise DamagedError("it fails its checksum")
            self._left = memoryview(self._block).cast("B")[:size]
        target = memoryview(buffer)
        size = min(len(target), len(self._left))
        target[:size], self._left = self._left[:size], self._left[size:]
        return size

    def _exactly(self, size: int) -> bytes:
        if len(data := self._source.read(size)) < size:
            raise DamagedError("it is cut short")
        return data
