import random
from contextlib import closing

import pytest

from inkstar.pipeline import spooled_texts


@pytest.mark.parametrize("max_memory_characters", [10, 1_500, 2**20])
def test_spooled_texts_behave_like_a_list(monkeypatch, max_memory_characters):
    monkeypatch.setattr(spooled_texts, "MAX_MEMORY_CHARACTERS", max_memory_characters)
    monkeypatch.setattr(spooled_texts, "ITERATION_BYTES", 40)
    rng = random.Random(0)
    expected = ["".join(rng.choices("好a😀\n", k=rng.choice([0, 0, 3, 50]))) for _ in range(200)]
    with closing(spooled_texts.SpooledTexts()) as texts:
        assert (list(texts), texts[:]) == ([], [])
        for page in (expected[:70], [], expected[70:]):
            texts.extend(page)
        assert list(texts) == expected
        assert [texts[row] for row in range(-200, 200)] == expected * 2
        for _ in range(200):
            rows = slice(rng.randint(-220, 220), rng.randint(-220, 220), rng.choice([None, 1, 3, -1]))
            assert texts[rows] == expected[rows]
        with pytest.raises(IndexError):
            texts[200]
