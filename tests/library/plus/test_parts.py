"""The parts of DOSA+ against direct, slow computations."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from dosa._numerics.features import checked_kinds, choose_kinds
from dosa.plus import hidden, ridge, running
from dosa.plus.encoder import SPACINGS, Cells
from dosa.plus.kernels.bits import BitMatrix
from dosa.plus.layers import FixedLayers
from dosa.plus.readout import Readout
from dosa.plus.state import SeenRows
from dosa.plus.terms import Terms
from dosa.plus.words import Normaliser

RNG = np.random.default_rng


def as_bits(matrix):
    padded = np.pad(matrix, [(0, 0), (0, -matrix.shape[1] % 64)])
    return BitMatrix(np.packbits(padded, 1, "little").view(np.uint64), matrix.shape[1])


def layers_for(X, n_levels=8, spacing="mixed", n_neurons=300):
    kinds = choose_kinds(X, checked_kinds(None, X.shape[1]))
    layers = FixedLayers.without_cells(X, kinds, Normaliser.fit(X, kinds == "word", None))
    return layers.grown(X, n_levels, spacing, X.shape[0], RNG(0)).wired(X, None, n_neurons, RNG(0))


def problem(n_rows=60):
    """Layers, rows, their (rows, terms) matrix, a function that gives its parts, and labels."""
    X = RNG(0).random((n_rows, 5))
    layers = layers_for(X)
    terms = Terms.fit(layers, layers.cell_spikes(X))

    def design_of(rows):
        return terms.design(layers, layers.cell_spikes(X[rows]))

    Y = (X[:, :3] + RNG(1).normal(0, 0.2, (n_rows, 3)) > 0.5).astype(np.float32)
    return layers, X, design_of(np.arange(n_rows)).toarray().astype(float), design_of, Y


@pytest.mark.parametrize("shape", [(1, 1), (3, 64), (65, 130), (131, 67)])
def test_a_bit_matrix_computes_as_a_dense_one(shape):
    dense = RNG(0).random(shape) < 0.4
    bits, weights = as_bits(dense), RNG(1).integers(-99, 99, (shape[1], 19))
    np.testing.assert_array_equal(bits.T.toarray(), dense.T)
    np.testing.assert_array_equal(bits.tocsr().toarray(), dense)
    np.testing.assert_array_equal(bits @ weights, dense @ weights)
    np.testing.assert_array_equal(bits.gram(), dense.astype(int) @ dense.T)


@pytest.mark.parametrize("fan_in", [3, 9])
def test_a_neuron_fires_on_two_spikes(fan_in):
    spikes, wiring = RNG(0).random((12, 70)) < 0.3, hidden.wire(np.ones(12), 100, fan_in, RNG(1))
    inputs = spikes[wiring].sum(axis=0)
    for parity, expected in ((False, inputs >= 2), (True, inputs % 2)):
        found = hidden.coincidences(as_bits(spikes), wiring, parity=parity)
        np.testing.assert_array_equal(found.toarray(), expected)


def test_cells_sit_between_values_and_fire_on_the_rarer_side():
    X = sparse.csc_array(np.column_stack([np.arange(8.0) - 3, np.arange(8) == 0, np.ones(8)]))
    cells = Cells.fit(X, np.arange(3), n_levels=2, spacing="quantile")
    assert cells.feature.tolist() == [0, 0, 1]
    assert cells.threshold.tolist() == [-0.5, 3.5, 0.5]
    assert cells.step.tolist() == [0.5, 0.5, 1]
    assert cells.fire(X).toarray().sum(axis=1).tolist() == [3, 1, 1]


@pytest.mark.parametrize("spacing", SPACINGS)
def test_sparse_rows_give_the_same_cells_and_spikes(spacing):
    X = RNG(0).normal(size=(60, 6)) * (RNG(1).random((60, 6)) < [0, 0.05, 0.3, 0.6, 0.9, 1])
    dense, thin = (layers_for(rows, spacing=spacing) for rows in (X, sparse.csr_array(X)))
    cells = dense.cells
    np.testing.assert_equal(vars(cells), vars(thin.cells))
    expected = (X[:, cells.feature] > cells.threshold) ^ cells.fires_below
    np.testing.assert_array_equal(thin.cell_spikes(sparse.csr_array(X)).T.toarray(), expected)


def test_the_unit_of_a_feature_does_not_matter():
    X = RNG(0).normal(size=(50, 3))
    words = RNG(0).poisson(0.1, (50, 80)).astype(float)
    for rows, changed in (
        (X, X * [1e300, 1e-300, 1] + [0, 0, 1e6]),
        (words, words * 4.0 ** np.arange(80)),
    ):
        spikes = (layers_for(each).cell_spikes(each).toarray() for each in (rows, changed))
        np.testing.assert_array_equal(*spikes)


def test_words_get_one_length_and_other_features_stay():
    X = np.column_stack([RNG(0).normal(2000, 9, 90), RNG(1).poisson(0.1, (90, 100))])
    values = Normaliser.fit(X, np.arange(101) > 0, None).transform(X).toarray()
    np.testing.assert_array_equal(values[:, 0], X[:, 0])
    np.testing.assert_allclose(np.sum(values[:, 1:] ** 2, axis=1), np.count_nonzero(X[:, 1:]) / 90)
    assert not layers_for(X[:, :40]).has_words


def test_each_cell_gets_its_share_of_the_synapses():
    wiring = hidden.wire(np.array([1, 0, 2, 7]), 100, 3, RNG(0))
    assert np.bincount(wiring.ravel()).tolist() == [30, 0, 60, 210]


@pytest.mark.parametrize("X", [RNG(0).random((70, 5)), RNG(0).poisson(0.03, (70, 200)) * 1.0])
def test_terms_are_sums_of_hidden_spikes_with_a_variance_of_one(X):
    layers = layers_for(X)
    terms = Terms.fit(layers, layers.cell_spikes(X))
    dense = terms.design(layers, layers.cell_spikes(X)).toarray()
    from_spikes = terms.of_hidden(layers) @ layers.hidden_spikes(X).toarray()
    np.testing.assert_allclose(from_spikes.T[:, 1:], dense[:, 1:], atol=1e-6)
    assert dense.var(axis=0).sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("unknown", [0, 0.2, 0.7])
def test_the_solution_is_weighted_ridge_regression_on_the_known_cells(unknown):
    _, _, terms, design_of, Y = problem(40)
    Y[RNG(2).random(Y.shape) < unknown] = np.nan
    weight = RNG(3).uniform(0.5, 2, len(Y))
    found = ridge.solve(design_of, Y, weight, None, [0.3], RNG(0))
    for label, y in enumerate(Y.T):
        known = np.flatnonzero(~np.isnan(y))
        mean = np.average(y[known], weights=weight[known])
        for rows, at, scores in (
            (known, slice(None), terms @ found.weights[:, label]),
            (known[1:], known[:1], found.held_out[known[:1], label]),
        ):
            direct = Ridge(0.3, fit_intercept=False).fit(terms[rows], y[rows] - mean, weight[rows])
            np.testing.assert_allclose(scores, mean + direct.predict(terms[at]), atol=1e-3)


@pytest.mark.parametrize("unknown", [0, 0.2])
def test_blocks_of_rows_come_close_to_the_exact_solution(unknown, monkeypatch):
    _, _, terms, design_of, Y = problem(600)
    Y[RNG(2).random(Y.shape) < unknown] = np.nan
    monkeypatch.setattr(ridge, "BLOCK_ROWS", 200)
    exact = ridge.solve(design_of, Y, np.ones(600), None, [3.0], RNG(0))
    monkeypatch.setattr(ridge, "_ONE_BLOCK_ROWS", 200)
    blocks = ridge.solve(design_of, Y, np.ones(600), None, [3.0], RNG(0))
    assert 0 < np.std(terms @ (blocks.weights - exact.weights)) < 0.05
    assert np.nanstd(blocks.held_out - exact.held_out) < 0.08


@pytest.mark.parametrize("sizes", [[500], [1, 9, 490], [450, 50]])
def test_corrections_end_at_the_ridge_solution_of_all_rows(sizes):
    layers, X, _, _, Y = problem(500)
    weight = RNG(3).uniform(0.5, 2, len(Y))
    sums = running.RunningRidge.start(layers, layers.cell_spikes(X), 1.0, 0.0)
    terms = sums.terms.design(layers, layers.cell_spikes(X)).toarray().astype(float)
    weights, cost = np.zeros((terms.shape[1], 3)), 0
    for rows in np.split(np.arange(500), np.cumsum(sizes)[:-1]):

        def design_of(some, rows=rows, terms=sums.terms):
            return terms.design(layers, layers.cell_spikes(X[rows[some]]))

        residuals = (Y[rows] - terms[rows] @ weights).astype(np.float32)
        sums, found = sums.learn(design_of, residuals, weight[rows], rows >= 0, None)
        weights, cost = weights + found.change, cost + found.cost
    direct = Ridge(float(sums.ridge), fit_intercept=False).fit(terms, Y, weight)
    np.testing.assert_allclose(terms @ weights, direct.predict(terms), atol=0.01)
    least = weight @ (Y - direct.predict(terms)) ** 2 + direct.alpha * np.sum(direct.coef_**2, 1)
    np.testing.assert_allclose(cost, least, rtol=0.01)
    moments = terms.T * weight @ terms + direct.alpha * np.eye(terms.shape[1])
    leverages = weight * np.sum(terms * np.linalg.solve(moments, terms.T).T, axis=1)
    assert sums.leverage == pytest.approx(np.average(leverages, weights=weight), rel=0.05)


@pytest.mark.parametrize("unknown", [0, 0.2])
def test_a_group_is_held_out_whole(unknown):
    _, _, terms, design_of, Y = problem(40)
    Y[RNG(2).random(Y.shape) < unknown] = np.nan
    groups, y = np.arange(40) % 8, Y[:, 0]
    found = ridge.solve(design_of, Y, np.ones(40), groups, [0.3], RNG(0))
    rest, own, mean = (groups != 3) & ~np.isnan(y), (groups == 3) & ~np.isnan(y), np.nanmean(y)
    direct = Ridge(0.3, fit_intercept=False).fit(terms[rest], y[rest] - mean)
    np.testing.assert_allclose(found.held_out[own, 0], mean + direct.predict(terms[own]), atol=1e-3)


def test_only_a_feature_that_follows_the_labels_gains_much_importance():
    X = RNG(0).random((400, 10))
    layers = layers_for(X)
    factors = layers.importance(layers.cell_spikes(X), (X[:, [3]] > 0.5).astype(float))
    assert factors[layers.cells.feature == 3].min() > 5
    assert 1 <= factors.min() <= factors[layers.cells.feature != 3].max() < 2


def test_rounding_keeps_the_scores_and_makes_sums_exact():
    weights, bias = RNG(0).normal(size=(5000, 2)).astype(np.float32), np.array([3.0, -2.0])
    readout, rng = Readout.none().padded(5000, 2), RNG(1)
    readout.add(np.arange(2), weights, bias + 0.5, rng)
    np.testing.assert_allclose(readout.unit * readout.weights, weights, atol=1e-3)
    np.testing.assert_allclose(readout.unit * readout.bias, bias, atol=1e-3)
    assert (readout.bias % 1 == 0.5).all()
    assert (np.abs(readout.weights).sum(axis=0) + np.abs(readout.bias)).max() < 2**23
    before = readout.weights.mean()
    for _ in range(20):  # steps of a tenth of a unit
        readout.add(np.arange(2), np.full((5000, 2), 0.1) * readout.unit, np.zeros(2), rng)
    assert readout.weights.mean() - before == pytest.approx(2, abs=0.1)


def test_rows_are_known_again():
    X = RNG(0).random((3000, 4))
    seen, is_new = SeenRows.none().met(X[:2000])
    assert is_new.all()
    assert seen.met(sparse.csr_array(X[1000:]))[1].tolist() == [False] * 1000 + [True] * 1000
