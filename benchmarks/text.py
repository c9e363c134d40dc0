"""`dosa fit --text` against tf-idf and logistic regression, on the same splits of one file.

    python benchmarks/text.py FILE --tags COLUMN --text COLUMN [--seeds 5] [--no-spaces]

The rival sees the text alone. Its C and each label's threshold are those with the best F1 in five
folds of the training rows. DOSA+ is scored on the text alone, and with the file's other columns.
--no-spaces joins the text's words, as Thai does, and gives the rival character n-grams.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_recall_curve

from dosa import DOSAPlusClassifier, datasets
from dosa.datasets.examples import read_labelled
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.columns import Names
from dosa.datasets.splitting import stratified_folds, stratified_split


def logistic_scores(
    X: sparse.csr_matrix, Y: np.ndarray, X_new: sparse.csr_matrix, C: float
) -> np.ndarray:
    scores = np.zeros((X_new.shape[0], Y.shape[1]))
    for label in np.flatnonzero(Y.any(axis=0) & ~Y.all(axis=0)):
        model = LogisticRegression(C=C, solver="liblinear").fit(X, Y[:, label])
        scores[:, label] = model.predict_proba(X_new)[:, 1]
    return scores


def best_cut(truth: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The highest F1, and its threshold."""
    if not truth.any():
        return 0.0, np.inf
    precision, recall, cuts = precision_recall_curve(truth, scores)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    return f1.max(), cuts[f1.argmax()]


def rival(texts: np.ndarray, Y: np.ndarray, new: np.ndarray, by_character: bool) -> np.ndarray:
    ngrams = {"analyzer": "char", "ngram_range": (2, 5), "min_df": 2} if by_character else {}
    vectoriser = TfidfVectorizer(sublinear_tf=True, **ngrams)
    X, tried = vectoriser.fit_transform(texts), []
    for C in (1, 10, 100):
        scores = np.zeros(Y.shape)
        for train, held_out in stratified_folds(Y, 5, seed=0):
            scores[held_out] = logistic_scores(X[train], Y[train], X[held_out], C)
        f1, cuts = np.transpose(list(map(best_cut, Y.T, scores.T)))
        tried.append((f1.mean(), C, cuts))
    _, C, cuts = max(tried, key=lambda each: each[0])
    return logistic_scores(X, Y, vectoriser.transform(new), C) >= cuts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--tags", required=True)
    parser.add_argument("--text", required=True)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--no-spaces", action="store_true")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if arguments.no_spaces:
            table = pl.read_csv(arguments.file, infer_schema=False)
            arguments.file = Path(scratch, "joined.csv")
            joined = pl.col(arguments.text).str.replace_all(r"\s", "")
            table.with_columns(joined).write_csv(arguments.file)
        compare(arguments)


def compare(arguments: argparse.Namespace) -> None:
    options = {"tags": arguments.tags, "text": arguments.text}
    labelled = read_labelled(arguments.file, ReadOptions(**options))
    table, Y = labelled.table, labelled.Y
    (column,) = Names(table.source, table.names).select(arguments.text, "--text")
    texts = np.array(table.texts(column), object)
    others = [other + 1 for other in labelled.features if other != column]
    print("| seed | tf-idf and logistic | DOSA+, text | DOSA+, all columns |\n" + "|---" * 4 + "|")
    rows = []
    for seed in range(arguments.seeds):
        train, test = stratified_split(Y, 0.3, seed=seed)
        predictions = [rival(texts[train], Y[train], texts[test], arguments.no_spaces)]
        for ignore in others, None:
            data = datasets.read(arguments.file, seed=seed, ignore=ignore, **options)
            model = DOSAPlusClassifier(random_state=seed)
            model.fit(data.X_train, data.Y_train, feature_kinds=data.feature_kinds)
            predictions.append(model.predict(data.X_test))
        rows.append([f1_score(Y[test], p, average="macro", zero_division=0) for p in predictions])
        print(f"| {seed} |", *(f"{score:.3f} |" for score in rows[-1]), flush=True)
    print("| mean |", *(f"{score:.3f} |" for score in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
