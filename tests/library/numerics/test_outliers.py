import numpy as np
import pytest
from scipy import sparse

from dosa._numerics.outliers import find_outliers
from dosa._numerics.scaling import Scaler
from dosa.datasets import load

draw = np.random.default_rng(0)
ORDINARY = np.column_stack(
    [
        draw.normal(size=300),
        draw.lognormal(size=300),
        draw.poisson(0.3, 300),
        draw.random(300) < 0.02,
        draw.normal(1000, 1, 300),
        np.where(draw.random(300) < 0.1, draw.normal(1000, 1, 300), 0),
        np.ones(300),
    ]
)
LAYOUTS = pytest.mark.parametrize("layout", [np.asarray, np.float32, sparse.csr_array])


@LAYOUTS
def test_skewed_rare_and_constant_features_have_none(layout):
    assert not find_outliers(layout(ORDINARY))


@pytest.mark.parametrize("name", ["emotions", "yeast", "scene"])
def test_real_data_has_none(name, real_datasets):
    assert not find_outliers(load(name, folder=real_datasets).X_train)


@LAYOUTS
@pytest.mark.parametrize("rows", [[7], list(range(0, 300, 10))])
@pytest.mark.parametrize("code", [-9999, 1e30])
def test_a_code_is_found_and_robust_scaling_passes_it_over(layout, rows, code):
    X = ORDINARY[:, :5].copy()
    X[rows] = code
    found = find_outliers(layout(X))
    assert (found.rows.tolist(), found.columns.tolist()) == (rows, [0, 1, 2, 3, 4])
    clean = np.delete(X, rows, axis=0)
    expected = (clean - clean.min(axis=0)) / np.ptp(clean, axis=0)
    scaled = Scaler.fit(layout(X), "robust").transform(clean)
    np.testing.assert_allclose(scaled, expected, atol=1e-4)


def test_the_description_names_rows_and_columns():
    X = ORDINARY.copy()
    X[:7, 1] = -9999
    said = find_outliers(X).describe([*"abcdefg"], np.arange(300) + 1)
    assert "-9999, in rows 1, 2, 3, 4, 5 and 2 more and column 'b'" in said


@LAYOUTS
def test_only_constant_features_are_scaled_again(layout):
    first = Scaler.fit(np.array([[0.0, 2, 5], [4, 2, 5]]), "minmax")
    later = first.extended(layout(np.array([[-8.0, 3, 5], [8, 6, 5]])), "minmax")
    assert later.transform(np.array([[1, 2, 5], [2, 4, 9]])).tolist() == [
        [0.25, 0, 0],
        [0.5, 0.5, 0],
    ]


def test_the_few_weights_of_a_rare_word_are_no_outliers():
    assert not find_outliers(sparse.random_array((1000, 3000), density=0.002, rng=0).tocsr())
