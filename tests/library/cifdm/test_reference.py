"""Five-seed means against those of an independent implementation."""

import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MinMaxScaler

from dosa import CIFDMClassifier, datasets
from dosa.base import MultiLabelClassifier


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rows", "labels", "scaled", "macro", "micro", "tolerance"),
    [
        ("yeast", [500] * 3, [7, 3, 3], True, 0.389, 0.602, 0.03),
        ("flags", [43] * 3, [3, 2, 2], True, 0.442, 0.629, 0.05),
        ("scene", [405, 403, 403], [2, 2, 2], True, 0.482, 0.459, 0.03),
        ("yeast", [500] * 3, [7, 3, 3], False, 0.431, 0.638, 0.03),
        ("scene", [1211], [6], True, 0.719, 0.697, 0.03),
    ],
)
def test_reference_scores(
    real_datasets, monkeypatch, tmp_path, name, rows, labels, scaled, macro, micro, tolerance
):
    monkeypatch.setenv("DOSA_DATA_MIRROR", str(real_datasets))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    data = datasets.load(name)
    X, X_test = data.X_train, data.X_test
    if scaled:  # the reference scales by the whole training set, not by the first task
        scaler = MinMaxScaler(clip=True).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    models = [CIFDMClassifier(scaling="none", random_state=seed) for seed in range(5)]
    row = label = 0
    for n_rows, n_labels in zip(rows, labels, strict=True):
        own = slice(row, row + n_rows)
        MultiLabelClassifier.fit_together(
            models, X[own], data.Y_train[own, label : label + n_labels], afresh=False
        )
        row, label = row + n_rows, label + n_labels
    truth, predictions = data.Y_test[:, :label], [model.predict(X_test) for model in models]
    means = [
        np.mean([f1_score(truth, Y, average=average, zero_division=0) for Y in predictions])
        for average in ("macro", "micro")
    ]
    print(name, np.round(means, 3))
    assert means == pytest.approx([macro, micro], abs=tolerance)
