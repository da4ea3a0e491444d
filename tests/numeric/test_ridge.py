import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge

from inkstar.numeric.ridge import cross_fit_ridge, fit_ridge, fit_ridge_in_chunks
from inkstar.parallel.chunks import serial_map

RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(60, 6)).astype(np.float32)
TARGETS = RNG.normal(1, size=(60, 11))
SAMPLE_WEIGHTS = RNG.integers(3, size=(60, 11)).astype(float)


@pytest.mark.parametrize("intercept_penalty", [0, np.inf])
def test_each_model_matches_scikit_learn(intercept_penalty):
    fit = fit_ridge(csr_array(FEATURES), TARGETS, SAMPLE_WEIGHTS, penalty=2, intercept_penalty=intercept_penalty)
    for model in range(TARGETS.shape[1]):
        expected = Ridge(2, fit_intercept=intercept_penalty == 0)
        expected.fit(FEATURES, TARGETS[:, model], SAMPLE_WEIGHTS[:, model])
        assert fit.coefficients[:, model] == pytest.approx(expected.coef_, abs=1e-3)
        assert fit.intercepts[model] == pytest.approx(expected.intercept_, abs=1e-3)


def test_samples_with_zero_weight_have_no_effect():
    altered_targets = np.where(SAMPLE_WEIGHTS == 0, 100, TARGETS)
    expected = fit_ridge(csr_array(FEATURES), TARGETS, SAMPLE_WEIGHTS, penalty=2)
    np.testing.assert_equal(fit_ridge(csr_array(FEATURES), altered_targets, SAMPLE_WEIGHTS, penalty=2), expected)


def test_fitting_in_chunks_gives_the_same_models():
    arguments = (csr_array(FEATURES), TARGETS[:, 0], SAMPLE_WEIGHTS, 2, 1)
    expected = fit_ridge(*arguments)
    actual = fit_ridge_in_chunks(*arguments, serial_map)
    assert actual.coefficients == pytest.approx(expected.coefficients, abs=1e-5)
    assert actual.intercepts == pytest.approx(expected.intercepts, abs=1e-5)


def test_cross_fit_matches_one_scikit_learn_model_per_target_and_fold():
    targets = np.where(SAMPLE_WEIGHTS == 0, np.nan, TARGETS)
    folds = np.arange(60) % 4
    fit = cross_fit_ridge(csr_array(FEATURES), targets, folds, fold_count=4, penalty=2)
    for column, target in enumerate(targets.T):
        is_observed = ~np.isnan(target)
        full_model = Ridge(2).fit(FEATURES[is_observed], target[is_observed])
        assert fit.coefficients[:, column] == pytest.approx(full_model.coef_, abs=1e-3)
        assert fit.intercepts[column] == pytest.approx(full_model.intercept_ - np.nanmean(target), abs=1e-3)
        training_mask = is_observed & (folds != 1)
        test_mask = is_observed & (folds == 1)
        fold_model = Ridge(2).fit(FEATURES[training_mask], target[training_mask])
        expected = fold_model.predict(FEATURES[test_mask]) - target[training_mask].mean()
        assert fit.out_of_fold_predictions[test_mask, column] == pytest.approx(expected, abs=1e-3)
    assert fit.last_target_coefficients[:, 1] == pytest.approx(fold_model.coef_, abs=1e-3)
