"""The byte format of named arrays, and binary patches between two sets of them.

A file is a header length, a JSON header and the aligned array data. Unlike NumPy's .npz, it can be used in place,
so loading copies nothing and several processes can share one memory map.
"""

import math
import struct
from collections.abc import Buffer
from compression import zstd
from itertools import chain
from typing import IO, Any

import numpy as np
import orjson
from numpy.typing import NDArray

from inkstar.numeric.arrays import Arrays, pack_json, unpack_json

MAGIC = b"INKSTAR1"
PREAMBLE = struct.Struct("<8sQ")  # MAGIC and the header's length
ALIGNMENT = 64
MANIFEST_KEY = ".manifest"
MIN_REFERENCE_BYTES = 64  # zstd rejects a very short dictionary


def write_arrays(arrays: Arrays, file: IO[bytes]) -> None:
    header = orjson.dumps({name: (array.dtype.str, array.shape) for name, array in arrays.items()})
    header_block = memoryview(PREAMBLE.pack(MAGIC, len(header)) + header)
    for block in chain([header_block], map(_get_bytes, arrays.values())):
        file.write(block)
        file.write(bytes(-len(block) % ALIGNMENT))


def parse_arrays(buffer: Buffer) -> Arrays:
    """Return views of `buffer`. Raise ValueError if `write_arrays` did not write it."""
    magic, header_length = PREAMBLE.unpack_from(buffer)
    if magic != MAGIC:
        raise ValueError(f"the buffer starts with {magic!r}, not {MAGIC!r}")
    offset = PREAMBLE.size + header_length
    header = orjson.loads(memoryview(buffer)[PREAMBLE.size : offset])
    arrays: Arrays = {}
    for name, (dtype, shape) in header.items():
        offset += -offset % ALIGNMENT
        arrays[name] = np.frombuffer(buffer, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return arrays


def create_patch(base: Arrays, target: Arrays) -> Arrays:
    """Encode the arrays of `target` that differ from `base`, in a size proportional to the bytes that differ.

    Each is compressed with its base array as the dictionary, so inserted and deleted rows are cheap too.
    """
    patch: Arrays = {}
    layouts = {}
    for name, array in target.items():
        if name in base and _are_identical(base[name], array):
            continue
        reference = base.get(name)
        window_bytes = array.nbytes + (0 if reference is None else reference.nbytes)
        _, max_window_log = zstd.CompressionParameter.window_log.bounds()
        options: dict[int, int] = {
            zstd.CompressionParameter.compression_level: 1,
            zstd.CompressionParameter.window_log: min(max(window_bytes.bit_length(), 10), max_window_log),
            zstd.CompressionParameter.enable_long_distance_matching: 1,
        }
        compressed = zstd.compress(_get_bytes(array), options=options, zstd_dict=_build_dictionary(reference))
        patch[name] = np.frombuffer(compressed, np.uint8)
        layouts[name] = (array.dtype.str, array.shape)
    return patch | {MANIFEST_KEY: pack_json({"layouts": layouts, "names": list(target)})}


def decode_patch(base: Arrays, patch: Arrays) -> Arrays:
    """Return the arrays that differ from `base`, for `merge_arrays`."""
    _, max_window_log = zstd.DecompressionParameter.window_log_max.bounds()
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: max_window_log}
    changed: Arrays = {MANIFEST_KEY: patch[MANIFEST_KEY]}
    for name, (dtype, shape) in unpack_json(patch[MANIFEST_KEY])["layouts"].items():
        content = zstd.decompress(patch[name].data, zstd_dict=_build_dictionary(base.get(name)), options=options)
        changed[name] = np.frombuffer(bytearray(content), dtype).reshape(shape)
    return changed


def merge_arrays(base: Arrays, changed: Arrays) -> Arrays:
    """Return the `target` of `create_patch`. Unchanged arrays are those of `base`, not copies."""
    arrays = base | changed
    return {name: arrays[name] for name in unpack_json(changed[MANIFEST_KEY])["names"]}


def _get_bytes(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _are_identical(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Compare bytes, because NaN differs from itself."""
    if first.dtype != second.dtype or first.shape != second.shape:
        return False
    return first is second or np.array_equal(_get_bytes(first), _get_bytes(second))


def _build_dictionary(reference: NDArray[Any] | None) -> tuple[zstd.ZstdDict, int] | None:
    if reference is None or reference.nbytes < MIN_REFERENCE_BYTES:
        return None
    return zstd.ZstdDict(_get_bytes(reference), is_raw=True).as_prefix
