"""What `dosa inspect` says of a file."""

import numpy as np
import pytest

from dosa.datasets.options import ReadOptions
from dosa.datasets.summary import summarise

SKY = ReadOptions(labels="sky")


@pytest.mark.parametrize(
    ("cell", "advice"), [("the sky on day {}", "--text: 'raw'"), ("{}.JPG", "--images: 'raw'")]
)
def test_figures_and_advice_without_a_usable_feature(write, cell, advice):
    rows = "".join(f"{cell.format(n)},{'1' * (n < 4)}\n" for n in range(6))
    facts = summarise(
        write("raw,sky\n" + rows), ReadOptions(labels="sky", missing_labels="unknown")
    )
    keys = ("rows", "features", "label_names", "positive_label_cells", "unknown_label_cells")
    assert [facts[key] for key in keys] == [6, 0, ["sky"], 4, 2]
    assert advice in facts["warnings"][-1]


def test_repeated_rows_are_placed(write):
    train = write("x,y,sky\n1,2,1\n5,4,0\n\n1,2,0\n")
    facts = summarise(train, SKY, test=write("y,x,sky\n9,9,1\n4,5,1\n", "test.csv"))
    assert (facts["repeated_rows"], facts["test_rows_in_training"]) == (1, 1)
    assert facts["warnings"][0].endswith("line 5 repeats line 2.")
    assert facts["warnings"][1].startswith("1 of 2 test rows")
    assert facts["warnings"][1].endswith("row 2.")


def test_a_code_such_as_minus_9999_is_named(write):
    def warnings(X):
        rows = "".join(f"{a},{b},{int(a > 0.5)}\n" for a, b in X)
        return summarise(write("mass,span,sky\n" + rows), SKY)["warnings"]

    X = np.random.default_rng(0).random((50, 2))
    assert warnings(X) == []
    X[6, 1] = -9999
    assert "-9999, in row 7 and column 'span'" in warnings(X)[0]
