"""A data set as a function: pictures of two handwritten digits, labelled with both.

In params.yaml: ``datasets: {pairs: {loader: own_loader.digit_pairs, args: {n_rows: 600}}}``
"""

import numpy as np
from sklearn.datasets import load_digits

from dosa import DOSAPlusClassifier


def digit_pairs(n_rows: int = 800) -> tuple[np.ndarray, np.ndarray]:
    """Pictures (rows, 1, 8, 16) and labels (rows, 10). The study holds out the test rows."""
    digits = load_digits()
    pairs = np.random.default_rng(0).permutation(len(digits.images))[: 2 * n_rows].reshape(-1, 2)
    X = np.concatenate([digits.images[pairs[:, 0]], digits.images[pairs[:, 1]]], axis=2) / 16
    return X[:, None], np.eye(10)[digits.target[pairs]].max(axis=1)


if __name__ == "__main__":
    X, Y = digit_pairs()
    rows = X.reshape(len(X), -1)  # a network with a `backbone` takes the pictures as they are
    model = DOSAPlusClassifier(random_state=0).fit(rows[:600], Y[:600])
    print(f"macro F1 {model.score(rows[600:], Y[600:]):.3f}")
