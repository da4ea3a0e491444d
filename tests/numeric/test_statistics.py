import numpy as np

from inkstar.numeric.statistics import assign_folds, center_columns, compute_damped_means


def test_damped_means_shrink_toward_the_prior():
    means = compute_damped_means(np.array([0.0, 10.0]), np.array([0, 2]), damping=2, prior_mean=3)
    assert means.tolist() == [3, 4]


def test_folds_use_all_64_bits_of_a_hash():
    hashes = [2**64 - 1, 2**64 - 2, 7, 2**64 - 1]
    assert assign_folds(np.array(hashes, np.uint64), 5).tolist() == [value % 5 for value in hashes]


def test_centering_ignores_nan():
    values = np.array([[1, np.nan], [np.nan, np.nan], [3, np.nan]])
    np.testing.assert_array_equal(center_columns(values), [[-1, np.nan], [np.nan, np.nan], [1, np.nan]])
