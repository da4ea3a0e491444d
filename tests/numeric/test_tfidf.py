import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer

from inkstar.numeric.tfidf import compute_idf, compute_tfidf, count_document_frequencies


@pytest.mark.parametrize("normalize", [True, False])
def test_tfidf_matches_scikit_learn(normalize):
    term_counts = csr_array(np.random.default_rng(0).poisson(0.3, (40, 5)).astype(np.float32))
    idf = 1 + compute_idf(count_document_frequencies(term_counts), document_count=40)
    expected = TfidfTransformer(norm="l2" if normalize else None, smooth_idf=False).fit_transform(term_counts)
    assert compute_tfidf(term_counts, idf, normalize=normalize).toarray() == pytest.approx(expected.toarray(), rel=1e-5)


def test_idf_is_finite_for_zero_counts():
    assert compute_idf(np.array([0, 4]), document_count=4) == pytest.approx([np.log(4), 0])
    assert compute_idf(np.array([0]), document_count=0).tolist() == [0]
