"""Array type aliases, and helpers that serialize models as named arrays (never as pickles)."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
type Arrays = dict[str, NDArray[Any]]
type Sparse = csr_array[Any, tuple[int, int]]


def concatenate_columns(parts: Iterable[Iterable[Any]]) -> list[NDArray[Any]]:
    """Concatenate tuples of arrays field by field: `[(a1, b1), (a2, b2)]` gives `[a1 a2, b1 b2]`."""
    return [np.concatenate(column_parts) for column_parts in zip(*parts, strict=True)]


def add_key_prefix(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """Return `arrays` with each key changed to `prefix/key`."""
    return {f"{prefix}/{key}": array for key, array in arrays.items()}


def select_by_prefix(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """Return the arrays whose keys start with `prefix/`, with that prefix removed."""
    return {key.removeprefix(f"{prefix}/"): array for key, array in arrays.items() if key.startswith(f"{prefix}/")}


def pack_json(value: object) -> NDArray[np.uint8]:
    """Encode `value` as the bytes of its JSON text, with sorted keys."""
    return np.frombuffer(json.dumps(value, sort_keys=True).encode(), np.uint8)


def unpack_json(array: NDArray[Any]) -> Any:
    return json.loads(array.tobytes())
