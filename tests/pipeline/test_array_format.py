import io

import numpy as np
import pytest

from inkstar.pipeline.array_format import create_patch, decode_patch, merge_arrays, parse_arrays, write_arrays


def serialize_arrays(arrays):
    file = io.BytesIO()
    write_arrays(arrays, file)
    return file.getvalue()


def assert_arrays_equal(actual, expected):
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name], array, name, strict=True)


def generate_arrays(rng):
    shapes = [(), (0,), (3,), (0, 4), (50, 7), (1_000,)]
    dtypes = [np.bool_, np.int8, np.int32, np.uint64, np.float16, np.float32, "U3"]
    return {
        f"组/{index}": rng.integers(0, 100, shapes[rng.integers(len(shapes))]).astype(rng.choice(dtypes)).T
        for index in rng.choice(12, rng.integers(12), replace=False)
    }


@pytest.mark.parametrize("seed", range(20))
def test_arrays_and_patches_round_trip(seed):
    rng = np.random.default_rng(seed)
    base = generate_arrays(rng)
    target = dict(list(base.items())[::2]) | generate_arrays(rng)
    loaded_base = parse_arrays(serialize_arrays(base))
    assert_arrays_equal(loaded_base, base)
    assert all(array.flags.aligned for array in loaded_base.values())
    patch = parse_arrays(serialize_arrays(create_patch(base, target)))
    assert_arrays_equal(merge_arrays(loaded_base, decode_patch(loaded_base, patch)), target)


def test_a_patch_is_proportional_to_the_change():
    rng = np.random.default_rng(0)
    base = {"edited": rng.random(500_000), "unchanged": np.array([np.nan, 1])}
    target = {
        "edited": np.insert(base["edited"], rng.integers(0, 500_000, 20), 0.5),
        "unchanged": np.array([np.nan, 1]),
    }
    patch = create_patch(base, target)
    assert len(serialize_arrays(patch)) < 5_000
    assert merge_arrays(base, decode_patch(base, patch))["unchanged"] is base["unchanged"]


def test_another_format_is_rejected():
    file = io.BytesIO()
    np.savez(file, format=1)
    with pytest.raises(ValueError, match="starts with b'PK"):
        parse_arrays(file.getvalue())
