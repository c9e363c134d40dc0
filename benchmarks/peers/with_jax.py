"""DOSA with `fmm` in JAX: each epoch is one compiled scan over the batches."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np

STEPS, BATCH = 10, 32


def fire(u):
    """A step forwards, and the sigmoid's gradient backwards."""
    soft = jax.nn.sigmoid(4 * u)
    return (u >= 0) + (soft - jax.lax.stop_gradient(soft))


def plif(currents, w):
    def step(v, current):
        h = v + (current - v) * jax.nn.sigmoid(w)
        spike = fire(h - 1)
        return h * (1 - spike), spike

    return jax.lax.scan(step, jnp.zeros_like(currents[0]), currents)[1]


def scores(parameters, x, key):
    # 16 random bits a draw, like the fused engine: about twice as quick as random.bernoulli.
    words = jax.random.bits(key, (STEPS // 2, *x.shape), jnp.uint32)
    spikes = (jnp.concatenate([words >> 16, words & 0xFFFF]) < x * 2**16).astype(jnp.float32)
    *hidden, (weight, bias) = parameters["layers"]
    for (inner_weight, inner_bias), w in zip(hidden, parameters["w"], strict=True):
        spikes = plif(spikes @ inner_weight + inner_bias, w)
    outputs = jnp.tanh(jnp.cumsum(spikes @ weight + bias, axis=0)).mean(axis=0)
    positive, negative = jnp.split(outputs, 2, axis=1)
    return positive - negative


def batch_loss(parameters, x, y, key):
    gap = y * scores(parameters, x, key) - parameters["margins"]
    factor = jax.lax.stop_gradient(jnp.maximum(jnp.exp(-gap), 1e-3))
    return (jnp.abs(y) * factor * gap**2).sum()


@jax.jit
def run_epoch(state, x, y, batches, key):
    def adam_step(state, batch):
        (parameters, means, squares, count), (rows, key) = state, batch
        gradients = jax.grad(batch_loss)(parameters, x[rows], y[rows], key)
        count += 1
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
        squares = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, squares, gradients)
        rate, correction = 1e-3 / (1 - 0.9**count), 1 - 0.999**count
        parameters = jax.tree.map(
            lambda p, m, s: p - rate * m / (jnp.sqrt(s / correction) + 1e-8),
            *(parameters, means, squares),
        )
        return (parameters, means, squares, count), None

    return jax.lax.scan(adam_step, state, (batches, jax.random.split(key, len(batches))))[0]


def fit(X, Y, n_layers, n_neurons, n_epochs):
    """Train on scaled rows, and return a function that predicts."""
    rng = np.random.default_rng(0)
    sizes = [X.shape[1], *[n_neurons] * n_layers, 2 * Y.shape[1]]
    layers = [
        [rng.uniform(-1, 1, shape) / n_in**0.5 for shape in ((n_in, n_out), n_out)]
        for n_in, n_out in pairwise(sizes)
    ]
    start = {"layers": layers, "w": np.zeros(n_layers), "margins": np.ones(Y.shape[1])}
    parameters = jax.tree.map(jnp.asarray, start)
    zeros = jax.tree.map(jnp.zeros_like, parameters)
    state = parameters, zeros, zeros, jnp.float32(0)
    # A blank last row fills the short batch.
    x, y = (jnp.asarray(np.pad(a, ((0, 1), (0, 0)))) for a in (X, 2.0 * Y - 1))
    filler = np.full(-len(X) % BATCH, len(X))
    for epoch in range(n_epochs):
        batches = np.concatenate([rng.permutation(len(X)), filler]).reshape(-1, BATCH)
        state = run_epoch(state, x, y, batches, jax.random.key(epoch))
    parameters = jax.block_until_ready(state[0])
    return lambda rows: np.asarray(scores(parameters, rows, jax.random.key(n_epochs)) > 0)
