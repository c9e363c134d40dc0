"""`DOSASequenceClassifier`'s network with SpikingJelly, which has no such neuron of its own."""

import torch
from spikingjelly.activation_based import base, surrogate


class AdaptiveLayer(base.MemoryModule):
    def __init__(self, recurrent, places):
        super().__init__()
        self.step_mode, self.recurrent = "m", recurrent
        self.fire = surrogate.PiecewiseExp(alpha=5.0)  # five times as high as ours
        tau_u, tau_w = 0.5 * 50 ** places[0], 4 * 75 ** places[1]
        self.alpha, self.beta = (-1 / tau_u).exp(), (-1 / tau_w).exp()
        self.a, self.b = (1 - self.beta) * 0.7 * tau_w * places[2:] ** 4
        for name in ("u", "w", "spikes"):
            self.register_memory(name, torch.zeros(1, len(recurrent)))

    def single_step_functional_forward(self, inputs, states):
        (current,), (u, w, spikes) = inputs, states
        u = torch.lerp(current + spikes @ self.recurrent - w, u, self.alpha)
        spikes, u = self.fire(u - 1), u * (u <= 1)
        return (spikes,), (u, self.beta * w + self.a * u + self.b * spikes, spikes)


class LeakyOutputs(base.MemoryModule):
    def __init__(self, places):
        super().__init__()
        self.step_mode, self.retention = "m", (-1 / (0.1 * 1000**places)).exp()
        self.register_memory("output", torch.zeros_like(places))

    def single_step_functional_forward(self, inputs, states):
        output = torch.lerp(*inputs, *states, self.retention)
        return (output,), (output,)


def batch_loss(weights, x, y):
    for index in range(2):
        own = {name.removeprefix(f"layers.{index}."): each for name, each in weights.items()}
        currents = x @ (own["gain"].detach() * weights[f"layers.{index}.weight"][0])
        layer = AdaptiveLayer(own["weight_recurrent"], own["neuron.places"].sigmoid())
        x = layer(currents + weights[f"layers.{index}.bias"])
    currents = torch.einsum("trn,nsl->trsl", x, weights["weight"])
    positive, negative = LeakyOutputs(weights["places"].sigmoid())(currents).unbind(2)
    logits = positive - negative + weights["bias"]
    return torch.nn.functional.binary_cross_entropy_with_logits(logits, y, reduction="sum") / len(x)


def train(weights, batches, rate):
    """Take a step from `weights` for each batch, and return the losses."""
    weights = {name: torch.tensor(each, requires_grad=True) for name, each in weights.items()}
    optimizer, losses = torch.optim.Adam(weights.values(), rate, fused=True), []
    for batch in batches:
        optimizer.zero_grad()
        loss = batch_loss(weights, *(torch.from_numpy(each).transpose(0, 1) for each in batch))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.5)
        optimizer.step()
        losses.append(loss.item())
    return losses
