"""The class-balanced fit of both logistic baselines."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from dosa.base import Matrix


def fit_balanced(
    model: LogisticRegression, X: Matrix, y: np.ndarray, C: float
) -> LogisticRegression:
    """Minimise ½‖w‖² + C · Σᵢ lossᵢ · rows / (2 · rows of i's class).

    C enters through the rows' weights, since scikit-learn 1.10 warns of the argument at every fit.
    """
    classes = y.astype(int)
    return model.fit(X, classes, sample_weight=C * len(y) / (2 * np.bincount(classes)[classes]))
