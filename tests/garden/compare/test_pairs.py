import numpy as np
import pytest

from mossbook.garden.compare.pairs import nearest_rows


@pytest.mark.parametrize("exact_up_to", [10_000, 100])
def test_planted_twins_are_found_and_nothing_else(exact_up_to):
    random = np.random.default_rng(0)
    vectors = random.standard_normal((3_000, 128), dtype=np.float32)
    vectors[-100:] = vectors[:100] + 0.2 * random.standard_normal((100, 128), dtype=np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert set(nearest_rows(vectors, 0.8, exact_up_to)) == {(row, 2_900 + row) for row in range(100)}


def test_many_equal_vectors_give_a_bounded_number_of_pairs():
    vectors = np.full((1_500, 4), 0.5, np.float32)
    assert 1_499 <= len(nearest_rows(vectors, 0.8, 100)) <= 5 * 1_500
