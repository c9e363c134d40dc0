import os
import platform
import re
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.special import expit

from dosa import DOSAClassifier
from dosa._numerics import lane_functions, products
from dosa._numerics.lanes import load, store
from dosa.snn.fused import trainer
from dosa.snn.fused.buffers import layer_input


@numba.njit
def exp_and_tanh(x):
    exp, tanh = np.empty_like(x), np.empty_like(x)
    for at in range(0, len(x), 8):
        store(exp, at, lane_functions.exp(load(x, at, 8)))
        store(tanh, at, lane_functions.tanh(load(x, at, 8)))
    return exp, tanh


def test_exp_and_tanh_keep_their_stated_bounds():
    x = np.linspace(-40, 40, 2**20, dtype=np.float32)
    exp, tanh = exp_and_tanh(x)
    assert np.abs(exp / np.exp(x.astype(float)) - 1).max() < 4e-6
    assert np.abs(tanh - np.tanh(x.astype(float))).max() < 3e-7
    assert exp_and_tanh(np.repeat(np.float32([-1e30, 1e30]), 4))[1].tolist() == [-1] * 4 + [1] * 4


def test_log_keeps_its_stated_bound():
    @numba.njit
    def apply(x):
        for at in range(0, len(x), 8):
            store(x, at, lane_functions.log(load(x, at, 8)))
        return x

    x = np.geomspace(1e-4, 1, 2**16, dtype=np.float32)
    assert np.abs(apply(x.copy()) - np.log(x.astype(float))).max() < 2e-6


def test_the_surrogate_keeps_its_stated_bounds():
    @numba.njit
    def apply(x):
        for at in range(0, len(x), 8):
            store(x, at, lane_functions.surrogate_gradient(load(x, at, 8)))
        return x

    x = np.linspace(-40, 40, 2**20, dtype=np.float32)
    found, scaled = apply(x.copy()), 4 * x.astype(float)
    expected = 4 * expit(scaled) * expit(-scaled)
    assert np.abs(found - expected).max() < 3e-6
    assert np.abs(found / expected - 1)[np.abs(x) <= 4].max() < 1e-4
    assert (apply(np.full(8, 1e30, np.float32)) < 1e-16).all()


def test_the_products_compile_to_vector_instructions():
    @numba.njit
    def multiply(a, b, out):
        products.product((a, 1, 1), (len(a), 1), b, np.zeros_like(b), out, len(b))

    out = np.zeros(16, np.float32)
    multiply(np.float32([1, 2]), np.arange(8, dtype=np.float32), out)
    assert out.tolist() == [*range(8), *range(0, 16, 2)]
    pattern = (
        r"fmla[ \t.].*4s" if platform.machine() in ("arm64", "aarch64") else r"(madd|mul)\d*ps"
    )
    assert len(re.findall(pattern, multiply.inspect_asm(multiply.signatures[0]))) >= 12


def test_spikes_are_independent_draws_at_the_given_rates():
    rates = np.array([0, 1, 0.001, 0.5, 0.999, *np.linspace(0.05, 0.95, 30)])
    X = np.tile(rates, (20_000, 1))
    X[:, -1] = np.linspace(0, 1, len(X))  # rows differ, so that their draws do
    model = DOSAClassifier(n_epochs=1, scaling="none", random_state=0).fit(X[:2], [[0], [1]])
    spikes, rates = model.encode(X)[..., :-1], rates[:-1]
    assert (spikes[..., 0].sum(), spikes[..., 1].min()) == (0, 1)

    spikes, rates = spikes[..., 2:], rates[2:]
    standard = (spikes - rates) / np.sqrt(rates * (1 - rates))
    assert np.abs(standard.mean(axis=(0, 1))).max() < 4.5 / np.sqrt(200_000)
    cells = standard[..., 3:].transpose(1, 0, 2).reshape(len(X), -1)
    between_cells = np.corrcoef(cells.T) - np.eye(cells.shape[1])
    assert np.abs(between_cells).max() < 5.5 / np.sqrt(len(X))
    assert abs((cells[1:] * cells[:-1]).mean()) < 4.5 / np.sqrt(cells.size)
    counts = np.bincount(spikes[..., 1].sum(axis=0).astype(int), minlength=11)
    assert stats.chisquare(counts, len(X) * stats.binom.pmf(range(11), 10, 0.5)).pvalue > 1e-4


def test_training_draws_fresh_spikes_for_every_row_and_epoch(job):
    settings, rows, (start,) = job(X=np.full((2, 100), 0.5))
    fused, trains = trainer.FusedTrainer(settings, rows, start), []
    for _ in range(2):
        fused.run(np.array([[np.arange(2)]]), np.zeros(1)[None])
        spikes = layer_input(fused._net, fused._works[0], 0, 2)
        trains.extend(spikes.swapaxes(0, 1).reshape(2, -1))
    assert np.abs(np.corrcoef(trains) - np.eye(4)).max() < 0.15


@given(
    n_rows=st.integers(1, 40),
    n_features=st.integers(1, 70),
    n_labels=st.integers(1, 40),
    n_neurons=st.integers(1, 80),
    n_layers=st.integers(0, 2),
    n_steps=st.integers(1, 12),
    encoder=st.sampled_from(["poisson", "direct"]),
    readout=st.sampled_from(["mean", "last"]),
    dropout=st.sampled_from([0, 0.3]),
    input_dropout=st.sampled_from([0, 0.3]),
    density=st.sampled_from([1, 0.1]),
)
def test_kernels_stay_inside_their_buffers(n_rows, n_features, n_labels, density, **arguments):
    """Each buffer is followed by poison, which a stray read spreads and a stray write changes."""
    X = np.random.default_rng(0).random((n_rows, n_features))
    X = X if density == 1 else sparse.csr_array(X * (density > X))
    Y = np.random.default_rng(1).random((n_rows, n_labels)) < 0.5
    guards = []

    def guarded(*shape, dtype=np.float32):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        raw = np.zeros(size + 4096, np.uint8)
        raw[size:] = 255
        guards.append(raw[size:])
        return raw[:size].view(dtype).reshape(shape)

    model = DOSAClassifier(n_epochs=1, random_state=0, **arguments)
    expected = model.fit(X, Y).decision_function(X)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dosa.snn.fused.buffers.aligned", guarded)
        patch.setattr(trainer, "aligned", guarded)
        np.testing.assert_array_equal(model.fit(X, Y).decision_function(X), expected)
    assert guards
    assert all((guard == 255).all() for guard in guards)


@pytest.mark.parametrize("density", [1, 0.1])
def test_epochs_that_share_a_call_learn_what_single_ones_do(monkeypatch, density):
    rng = np.random.default_rng(0)
    X, Y = rng.random((45, 30)) * (rng.random((45, 30)) < density), rng.random((45, 3)) < 0.5
    results = []
    for at_once in (1, 3):
        monkeypatch.setattr(trainer, "_MOST_ROWS", at_once * len(X))
        model = DOSAClassifier(n_epochs=7, schedule="one_cycle", random_state=0).fit(X, Y)
        results.append([model.weights_, model.loss_curve_, model.margin_curve_])
    np.testing.assert_equal(*results)


def test_threads_share_a_wide_fit_and_reach_the_same_weights(job):
    results = []
    for n_jobs in (1, 3):
        settings, rows, (start,) = job(
            n_features=400, n_neurons=300, n_layers=1, n_rows=33, optimizer="sgd", n_jobs=n_jobs
        )
        fused = trainer.FusedTrainer(settings, rows, start)
        assert len(fused._works) == n_jobs
        results.append(
            (
                fused.run(np.array([[np.arange(33)]]), np.full(2, 1e-3)[None]),
                *fused.weights(),
                *fused.loss_states(),
            )
        )
    (loss, weights, margins), (other_loss, other_weights, other_margins) = results
    assert other_loss == pytest.approx(loss, rel=1e-5)
    for name, array in (weights | margins).items():
        np.testing.assert_allclose((other_weights | other_margins)[name], array, atol=1e-5)


FIT = """
import sys
import numpy as np
from dosa import DOSAClassifier
X = np.random.default_rng(0).random((60, 30))
model = DOSAClassifier(n_epochs=3, random_state=0).fit(X, X[:, :3] > 0.5)
model.predict(X)
assert "torch" not in sys.modules
print(model.loss_curve_[-1])
"""


def start_fit(**environment):
    return subprocess.Popen(
        [sys.executable, "-c", FIT],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """The last loss, and whether the process said that it compiled."""
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return float(output), "compiling" in errors


def test_the_fused_engine_needs_no_torch():
    assert finish(start_fit())[0] > 0


@pytest.mark.slow
def test_a_cache_is_built_once_and_serves_two_kinds_of_cpu(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = map(finish, [start_fit(**cache), start_fit(**cache)])
    assert first[1] or second[1]
    loss, has_compiled = finish(start_fit(**cache, NUMBA_CPU_NAME="generic"))
    assert has_compiled
    assert loss == pytest.approx(first[0], rel=1e-4)
    assert finish(start_fit(**cache)) == (first[0], False)
    assert finish(start_fit(**cache, NUMBA_CPU_NAME="generic")) == (loss, False)
