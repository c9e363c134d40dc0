"""An affine map with a fixed order of summation.

BLAS rounds a row differently with different neighbours, and rounding can flip a prediction.
"""

import numpy as np

from dosa._numerics.jit import kernel


def affine(X: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """``X @ weight.T + bias`` in float32, where each row's result depends on that row alone."""
    return _affine(*(np.require(array, np.float32, ["C", "W"]) for array in (X, weight.T, bias)))


@kernel
def _affine(X: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    result = np.empty((len(X), len(bias)), np.float32)
    for row in range(len(X)):
        total = result[row]
        for output in range(len(bias)):
            total[output] = bias[output]
        for feature in range(len(weight)):
            value = X[row, feature]
            if value != 0:
                for output in range(len(bias)):
                    total[output] += value * weight[feature, output]
    return result
