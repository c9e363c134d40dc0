"""`DOSASequenceClassifier`'s network in JAX: a scan over the steps for each layer."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.custom_jvp
def fire(potential):
    return (potential > 1).astype(potential.dtype)


fire.defjvps(lambda change, _, potential: change * 0.5 * jnp.exp(-5 * jnp.abs(potential - 1)))


def layer(inputs, own):
    places = jax.nn.sigmoid(own("neuron.places"))
    tau_u, tau_w = 0.5 * 50 ** places[0], 4 * 75 ** places[1]
    alpha, beta = jnp.exp(-1 / tau_u), jnp.exp(-1 / tau_w)
    a, b = (1 - beta) * 0.7 * tau_w * places[2:] ** 4

    def step(state, current):
        u, w, spikes = state
        u = alpha * u + (1 - alpha) * (current + spikes @ own("weight_recurrent") - w)
        spikes = fire(u)
        u = u * (u <= 1)
        return (u, beta * w + a * u + b * spikes, spikes), spikes

    currents = inputs @ (jax.lax.stop_gradient(own("gain")) * own("weight")[0]) + own("bias")
    return jax.lax.scan(step, (jnp.zeros_like(currents[0]),) * 3, currents)[1]


def batch_loss(weights, x, y):
    for index in range(2):
        x = layer(x, lambda name, index=index: weights[f"layers.{index}.{name}"])
    retention = jnp.exp(-1 / (0.1 * 1000 ** jax.nn.sigmoid(weights["places"])))

    def step(output, current):
        return (retention * output + (1 - retention) * current,) * 2

    currents = jnp.einsum("trn,nsl->trsl", x, weights["weight"])
    outputs = jax.lax.scan(step, jnp.zeros_like(currents[0]), currents)[1]
    logits = outputs[:, :, 0] - outputs[:, :, 1] + weights["bias"]
    return (jax.nn.softplus(logits) - y * logits).sum() / len(x)


@jax.jit
def adam_step(state, x, y, rate):
    weights, means, squares, count = state
    loss, gradients = jax.value_and_grad(batch_loss)(weights, x.swapaxes(0, 1), y.swapaxes(0, 1))
    norm = jnp.sqrt(sum(jnp.square(each).sum() for each in gradients.values()))
    gradients, count = jax.tree.map(lambda g: g * jnp.minimum(1, 1.5 / norm), gradients), count + 1
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
    squares = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, squares, gradients)
    rate, correction = rate / (1 - 0.9**count), 1 - 0.999**count
    weights = jax.tree.map(
        lambda p, m, s: p - rate * m / (jnp.sqrt(s / correction) + 1e-8), weights, means, squares
    )
    return (weights, means, squares, count), loss


def train(weights, batches, rate):
    """Take a step from `weights` for each batch, and return the losses."""
    zeros = jax.tree.map(np.zeros_like, weights)
    state, losses = jax.tree.map(jnp.asarray, (weights, zeros, zeros, np.float32(0))), []
    for x, y in batches:
        state, loss = adam_step(state, x, y, rate)
        losses.append(float(loss))
    return losses
