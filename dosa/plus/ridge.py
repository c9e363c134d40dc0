"""Ridge regression on the hidden spikes of one block of rows, solved through their kernel.

Its terms are the relays' spikes and the parities of the coincidence neurons' three cells.
A parity is the sum of the three relays less twice the coincidence neuron, so the solution is a
plain read-out of the layer, and a far better one than a penalty on those weights would give.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numba.extending import intrinsic
from scipy import sparse
from scipy.linalg import blas, lapack

from dosa._numerics.jit import kernel
from dosa._utils.errors import InputError
from dosa.plus.encoder import batches
from dosa.plus.hidden import synapses

_PARITY_SHARE = 0.8  # of the kernel's variance; the relays have the rest


@dataclass(frozen=True)
class Solution:
    ridge: float
    weights: np.ndarray  # (hidden neurons, targets)
    optimism: np.ndarray  # each row's fitted scores less those it gets when left out


class Regression:
    """The kernel of some rows. `importance` is each relay's prior variance, up to a factor."""

    def __init__(self, cell_spikes: np.ndarray, wiring: np.ndarray, importance: np.ndarray):
        self.cell_spikes, self.wiring = cell_spikes, wiring
        self.gram, for_relays = _normalise(_relay_gram(cell_spikes, importance), 1 - _PARITY_SHARE)
        parity_gram, for_parities = _normalise(_parity_gram(cell_spikes, wiring), _PARITY_SHARE)
        self.gram += parity_gram
        variances = np.r_[np.full(wiring.shape[1], for_parities), for_relays * importance]
        self.variances = variances.astype(np.float32)
        self.spikes_to_terms = _spikes_to_terms(wiring, len(cell_spikes))

    def solve(self, Y: np.ndarray, ridges: Sequence[float]) -> Solution:
        """Regress `Y`, less its mean, at the ridge whose leave-one-out scores follow it best."""
        targets = (Y - Y.mean(axis=0)).astype(np.float32)
        ridge, dual, errors = max(
            ((ridge, *_dual_and_errors(self.gram, targets, ridge)) for ridge in ridges),
            key=lambda found: _merit(targets, errors=found[2]),
        )
        dual -= dual.mean(axis=0)
        relays = (self.cell_spikes[cells] for cells in batches(len(self.cell_spikes)))
        terms = chain(_parities(self.cell_spikes, self.wiring), relays)
        products = np.vstack([dual[:0], *(term.astype(np.float32) @ dual for term in terms)])
        return Solution(ridge, self.readout_along(products), errors - ridge * dual)

    def readout_along(self, directions: np.ndarray) -> np.ndarray:
        """Weights for the hidden neurons that give the kernel with these (terms, any) vectors."""
        return self.spikes_to_terms.T @ (self.variances[:, None] * directions)


def _spikes_to_terms(wiring: np.ndarray, n_cells: int) -> sparse.csr_array:
    own = -2 * sparse.eye_array(wiring.shape[1] + n_cells, wiring.shape[1], dtype=np.float32)
    return sparse.hstack([own, synapses(wiring, n_cells)[0]], format="csr")


def _dual_and_errors(
    gram: np.ndarray, targets: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """Dual coefficients and leave-one-out errors, with an intercept that is not penalised."""
    # The constant removes the direction of the intercept, which centring left without variance.
    system = gram + np.float32(1 / len(gram))
    system[np.diag_indices_from(system)] += ridge
    factor, failed = lapack.spotrf(system.T, lower=True, overwrite_a=True)
    if failed:
        raise InputError(f"A ridge of {ridge:g} is too small for these rows. Use larger ridges.")
    inverse, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
    dual = inverse.T @ (inverse @ targets)
    diagonal = np.einsum("ij,ij->j", inverse, inverse) - 1 / ((1 + ridge) * len(gram))
    return dual, dual / diagonal[:, None]


def _merit(targets: np.ndarray, errors: np.ndarray) -> float:
    """Correlation of the left-out scores with the targets, less their relative squared error.

    Like a threshold, the first ignores scale; the second decides where there is little signal.
    """
    scores, spread = targets - errors, targets.std(axis=0).clip(min=1e-9)
    correlation = (targets * scores).mean(axis=0) / spread / scores.std(axis=0).clip(min=1e-9)
    return float(np.mean(correlation - np.mean((errors / spread) ** 2, axis=0)))


def _normalise(gram: np.ndarray, variance: float) -> tuple[np.ndarray, float]:
    """Centre a kernel and scale its mean diagonal to `variance`, in place; also that factor."""
    means = gram.mean(axis=0, dtype=float)
    gram -= means
    gram -= (means - means.mean())[:, None]
    found = float(gram.diagonal().mean())
    factor = variance / found if found > 1e-9 else 0.0
    gram *= factor
    return gram, factor


def _relay_gram(cell_spikes: np.ndarray, importance: np.ndarray) -> np.ndarray:
    gram = np.zeros((cell_spikes.shape[1],) * 2, np.float32, order="F")
    for cells in batches(len(cell_spikes)):
        terms = cell_spikes[cells].astype(np.float32)
        terms -= terms.mean(axis=1, keepdims=True)
        terms *= np.sqrt(importance[cells, None], dtype=np.float32)
        gram = blas.ssyrk(1.0, terms.T, beta=1.0, c=gram, overwrite_c=True)
    return gram.T + np.triu(gram, 1)


def _parities(cell_spikes: np.ndarray, wiring: np.ndarray) -> Iterator[np.ndarray]:
    for neurons in batches(wiring.shape[1]):
        a, b, c = cell_spikes[wiring[:, neurons]]
        yield a ^ b ^ c


def _parity_gram(cell_spikes: np.ndarray, wiring: np.ndarray) -> np.ndarray:
    """Minus half the Hamming distances, which centring turns into the products."""
    bits = np.zeros((cell_spikes.shape[1], -(-wiring.shape[1] // 64) * 8), np.uint8)
    start = 0
    for parities in _parities(cell_spikes, wiring):
        packed = np.packbits(np.ascontiguousarray(parities.T), axis=1)
        bits[:, start : start + packed.shape[1]] = packed
        start += packed.shape[1]
    return _hamming(bits.view(np.uint64)) / np.float32(-2)


@intrinsic
def _count_bits(_context: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, words: builder.ctpop(words[0])


@kernel
def _hamming(words: np.ndarray) -> np.ndarray:
    distances = np.zeros((len(words), len(words)), np.float32)
    for start in range(0, len(words), 32):  # so many rows stay in the cache
        for other in range(start + 1, len(words)):
            for row in range(start, min(start + 32, other)):
                a, b, total = words[row], words[other], np.uint64(0)
                for word in range(len(a)):
                    total += _count_bits(a[word] ^ b[word])
                distances[row, other] = distances[other, row] = total
    return distances
