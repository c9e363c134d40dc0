from itertools import product

import numpy as np
import pytest
from dosa_pipeline.report.paper.constant_predictors import ConstantPredictors
from dosa_pipeline.report.paper.printed import PRINTED_F1
from sklearn.metrics import f1_score

from dosa.datasets import load


def test_each_fixed_answer_is_found_from_its_scores():
    truth = np.arange(50)[:, None] < [31, 17, 8, 3]
    predictors = ConstantPredictors(truth)
    for answer in product([0, 1], repeat=4):
        said = np.tile(answer, (50, 1))
        averages = ("micro", "macro", "weighted")
        scores = [f1_score(truth, said, average=name, zero_division=0) for name in averages]
        match = predictors.match(*scores)
        assert match.label_sets == [np.flatnonzero(answer).tolist()]
        assert match.chance == pytest.approx(1 / 101**3)  # no other answer comes near
        assert predictors.match(scores[0], scores[1] + 0.0002, scores[2]).label_sets == []


@pytest.mark.parametrize(
    ("dataset", "loss", "labels"),
    [
        ("flags", "fmm_grad", [3, 4]),
        ("flags", "mm", [3, 4, 5]),
        ("flags", "fmm", [0, 1, 3, 4, 5, 6]),
        ("plant", "mm", [1, 4, 5, 6, 7, 10, 11]),
        ("birds", "fmm", None),
    ],
)
def test_the_printed_rows_on_the_real_test_sets(real_datasets, dataset, loss, labels):
    truth = load(dataset, folder=real_datasets).Y_test
    match = ConstantPredictors(truth).match(*PRINTED_F1[dataset][loss])
    if labels:
        assert labels in match.label_sets
        assert match.chance < 0.001
    else:  # among 2**19 sets a match means little
        assert match.label_sets
        assert match.chance > 0.001
