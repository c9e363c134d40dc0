import csv

import numpy as np
import pytest
from dosa_pipeline.cli import main


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A model of two labels, each decided by one feature, and its rows."""
    folder, X = tmp_path_factory.mktemp("explain"), np.random.default_rng(0).random((120, 4))
    X[2] = [0.99, 0.01, 0.3, 0.7]
    rows, model = str(folder / "rows.csv"), str(folder / "model.dosa")
    table = np.hstack([X, X[:, :2] > 0.5])
    np.savetxt(rows, table, "%g", ",", header="=a,b,c,d,hot,wet", comments="")
    options = "--labels last:2 --test-size 0 --set n_neurons=64"
    assert main(["fit", rows, "-o", model, *options.split()]) == 0
    return model, rows


def printed(capsys, *arguments):
    capsys.readouterr()
    assert main(list(arguments)) == 0
    return list(csv.DictReader(capsys.readouterr().out.splitlines()))


def test_the_lines_add_up_to_the_score_that_predict_prints(files, capsys):
    score = float(printed(capsys, "predict", *files)[2]["hot"])
    lines = printed(capsys, "explain", *files, "--row", "3", "--top", "1")
    assert {line["label"] for line in lines} == {"hot"}
    assert [line["feature"] for line in lines] == [
        "'=a",
        "(3 other features)",
        "(baseline)",
        "(score)",
    ]
    *parts, total = (float(line["contribution"]) for line in lines)
    assert total == score == pytest.approx(sum(parts), abs=1e-4)


def test_a_label_that_is_not_predicted_can_be_asked_for(files, capsys):
    first = printed(capsys, "explain", *files, "--row", "3", "--label", "wet")[0]
    assert (first["feature"], first["value"], first["contribution"][0]) == ("b", "0.01", "-")


@pytest.mark.parametrize(
    ("option", "message"),
    [("--row=0", "120 row(s)"), ("--label=hott", "'hott'"), ("--top=-1", "0 or more")],
)
def test_a_bad_option_is_named(files, capsys, option, message):
    capsys.readouterr()
    assert main(["explain", *files, option]) != 0
    out, err = capsys.readouterr()
    assert not out
    assert message in err
