"""Random bits for all seeds in a fixed number of operations, the same on any device."""

from collections.abc import Callable
from math import prod

import torch
from torch import Tensor

Words = Callable[[int], Tensor]  # n -> (seeds, n) random 64-bit integers

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # 2⁶⁴ / φ, which spreads a counter over all bits
_MULTIPLIER = 0xD6E8FEB86659FD93 - 2**64


class KeyedWords:
    """Word i of a seed is a hash of key + i · 2⁶⁴ / φ. It needs no generator on the device."""

    def __init__(self, keys: Tensor) -> None:
        self._keys = keys[:, None].clone()

    def __call__(self, n: int) -> Tensor:
        words = self._keys.add(torch.arange(n, device=self._keys.device), alpha=_GOLDEN)
        self._keys += (n * _GOLDEN + 2**63) % 2**64 - 2**63  # in place, as a CUDA graph needs it
        low, high = words.view(torch.int32).view(-1, 2).unbind(1)
        for _ in range(2):
            low.bitwise_xor_(high)  # x ^= x >> 32
            words.mul_(_MULTIPLIER)
        low.bitwise_xor_(high)
        return words


def global_words(n: int) -> Tensor:
    """For one seed on the CPU, from torch's global generator."""
    return torch.empty(1, n, dtype=torch.int64).random_(-(2**63), None)


def bernoulli(rate: Tensor | float, shape: tuple[int, ...], words: Words) -> Tensor:
    """(seeds, *shape): 1 with the probability `rate`, else 0. A word makes four draws."""
    n_draws = prod(shape)
    draws = words(-(-n_draws // 4)).view(torch.int16)[:, :n_draws].float().view(-1, *shape)
    limit = rate * 2**16 - 2**15
    return draws.lt_(limit.round() if isinstance(limit, Tensor) else round(limit))


def dropout_mask(share: float, shape: tuple[int, ...], words: Words) -> Tensor:
    """(seeds, *shape): 0 with the probability `share`, else 1 / (1 − share)."""
    return bernoulli(1 - share, shape, words).div_(1 - share)
