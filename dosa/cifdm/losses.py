"""CIFDM's losses, each with its gradient.

`p` holds probabilities and `y` targets in [0, 1], both (seeds, rows, labels). A loss returns its
sum over rows and labels for each seed, and its gradient with respect to `p`.
"""

import math

from dosa._numerics.devices import Array, library_of

_CELLS = (-2, -1)
_FLOOR = 1e-8


def sigmoid(x: Array) -> Array:
    return 1 / (1 + library_of(x).exp(-x))


def asymmetric(p: Array, y: Array, *, y_follows: Array | None = None) -> tuple[Array, Array]:
    """A focal loss with the exponent 1 on positives and 6 on negatives: −Σ c · m^γ.

    With yes = σ(p), a second sigmoid as in the authors' program, and no = 1.05 − yes:
    c = y log yes + (1 − y) log no,  m = 1 − y · yes − (1 − y) · no,  γ = 6 − 5y.
    Where `y_follows` is true, y is p itself, and the gradient includes ∂/∂y.
    """
    xp, yes, not_y = library_of(p), sigmoid(p), 1 - y
    no = 1.05 - yes  # their cap at 1 never binds, since yes >= 0.5
    miss, exponent = 1 - y * yes - not_y * no, 6 - 5 * y
    log_yes, log_no, log_miss = xp.log(yes), xp.log(no), xp.log(miss)
    likelihood, focus = y * log_yes + not_y * log_no, xp.exp(exponent * log_miss)
    by_miss = likelihood * exponent / miss
    gradient = (not_y / no - y / yes + by_miss * (y - not_y)) * yes * (1 - yes)
    if y_follows is not None:
        by_y = log_no - log_yes + 5 * likelihood * log_miss + by_miss * (yes - no)
        gradient += y_follows * by_y
    return -(likelihood * focus).sum(_CELLS), gradient * focus


def pairing(y: Array, positive_weight: float) -> tuple[Array, Array, Array, Array]:
    """The factors a and b of `correlation`, and which rows have no positive or no negative label.

    a = (1 + (w − 1) y) y² / (n⁺ n⁻) and b = 1 − y, with n⁺ = Σ y and n⁻ = L − n⁺ over L labels.
    A row without negatives has a = w / L, and one without positives b = 1 / (e L).
    """
    xp, n_labels = library_of(y), y.shape[-1]
    n_positive = y.sum(-1, keepdims=True)
    no_positive, no_negative = n_positive == 0, n_positive == n_labels
    positives = (1 + (positive_weight - 1) * y) * y**2 / _count_pairs(n_positive, n_labels)
    return (
        xp.where(no_negative, positive_weight / n_labels, positives),
        xp.where(no_positive, 1 / (math.e * n_labels), 1 - y),
        no_positive,
        no_negative,
    )


def correlation(
    p: Array, positives: Array, negatives: Array, no_positive: Array, no_negative: Array
) -> tuple[Array, Array]:
    """The mean of exp(p_negative − p_positive) over a row's pairs: (Σ a exp(−p)) · (Σ b exp(p)).

    A sum over no labels counts as 1. The other arguments come from `pairing`.
    """
    xp = library_of(p)
    raised, ones = xp.exp(p), xp.ones_like(p[0, 0, :, None])
    positives, negatives = positives / raised, negatives * raised
    over_positives, over_negatives = positives @ ones + no_positive, negatives @ ones + no_negative
    gradient = over_positives * negatives - over_negatives * positives
    return (over_positives * over_negatives).sum(_CELLS), gradient


def correlation_by_target(p: Array, y: Array, positive_weight: float) -> Array:
    """∂ `correlation` / ∂y, in rows that have both kinds of label.

    With A = Σ a exp(−p) and B = Σ b exp(p), it is
    B · ((2y + 3 (w − 1) y²) exp(−p) − A (n⁻ − n⁺)) / (n⁺ n⁻) − A exp(p).
    """
    raised, n_labels, n_positive = library_of(p).exp(p), y.shape[-1], y.sum(-1, keepdims=True)
    positives, negatives, *_ = pairing(y, positive_weight)
    over_positives = (positives / raised).sum(-1, keepdims=True)
    over_negatives = (negatives * raised).sum(-1, keepdims=True)
    growth = (2 + 3 * (positive_weight - 1) * y) * y / raised
    growth -= over_positives * (n_labels - 2 * n_positive)
    return over_negatives * growth / _count_pairs(n_positive, n_labels) - over_positives * raised


def distillation(p: Array, y: Array) -> tuple[Array, Array]:
    """Cross-entropy of the confident positives alone: −Σ y⁸ log max(p, 1e-8)."""
    floored, weights = p.clip(min=_FLOOR), -(((y**2) ** 2) ** 2)
    return (weights * library_of(p).log(floored)).sum(_CELLS), weights / floored * (p >= _FLOOR)


def mean_square(outputs: Array, targets: Array) -> tuple[Array, Array]:
    """Σ (output − target)² over the number of cells: unlike the others, a mean."""
    errors, n_cells = outputs - targets, math.prod(outputs.shape[-2:])
    return (errors**2).sum(_CELLS) / n_cells, errors * (2 / n_cells)


def _count_pairs(n_positive: Array, n_labels: int) -> Array:
    pairs = n_positive * (n_labels - n_positive)
    return pairs + (pairs == 0)
