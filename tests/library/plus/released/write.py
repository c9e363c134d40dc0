"""Writes this folder's 254f01e/. Run it with that release's Python, from outside any checkout."""

import gzip
import pickle
from pathlib import Path

import numpy as np
from scipy import sparse

import dosa


def table(rng, count):
    X = rng.random((count, 4)).round(3)
    return X, X > 0.6


def words(rng, count):
    Y = rng.random((count, 4)) < 0.3
    return rng.poisson(0.04 + 0.7 * np.repeat(Y, 25, axis=1) * (np.arange(100) % 25 < 6)), Y


def batches(Y):
    return [(rows, np.arange(4)) for rows in np.split(np.arange(len(Y)), len(Y) // 50)]


def class_incremental(Y):
    return [(np.flatnonzero(Y[:, own].any(axis=1)), own) for own in ([0, 1], [2], [3])]


def separate_rows(Y):
    return list(zip(np.split(np.arange(len(Y)), 3), ([0, 1], [2], [3]), strict=True))


# The rows, how they are cut into steps, and how many steps the stored model has taken.
CASES = {
    "early_stream": (table, batches, 2),
    "late_stream": (table, batches, 6),
    "word_stream": (words, batches, 6),
    "class_incremental_1": (table, class_incremental, 1),
    "class_incremental_2": (table, class_incremental, 2),
    "word_class_incremental": (words, class_incremental, 2),
    "separate_rows": (table, separate_rows, 2),
}


def take_steps(model, X, Y, cut, steps):
    learn = model.partial_fit if cut is batches else model.fit_task
    for rows, labels in cut(Y)[steps]:
        learn(sparse.csr_array(X[rows]), Y[np.ix_(rows, labels)])
    return model


if __name__ == "__main__":
    folder = Path(__file__).with_name("254f01e")
    folder.mkdir(exist_ok=True)
    for name, (draw, cut, taken) in CASES.items():
        rng = np.random.default_rng(0)
        (X, Y), (X_test, Y_test) = draw(rng, 600), draw(rng, 300)
        model = dosa.DOSAPlusClassifier(n_neurons=32, n_levels=16, random_state=0)
        take_steps(model, X, Y, cut, slice(taken))
        dosa.save_model(model, folder / f"{name}.dosa")
        (folder / f"{name}.pkl.gz").write_bytes(gzip.compress(pickle.dumps(model), mtime=0))
        if name == "word_stream":
            dosa.save_model(model, folder / "without_state.dosa", learning_state=False)
        recorded = {"X": X, "Y": Y, "X_test": X_test, "Y_test": Y_test}
        recorded["scores"] = model.decision_function(X_test)
        recorded["probabilities"] = model.predict_proba(X_test)
        recorded["last_f1"] = take_steps(model, X, Y, cut, slice(taken, None)).score(X_test, Y_test)
        np.savez_compressed(folder / f"{name}.npz", **recorded)
        print(name, recorded["last_f1"])
