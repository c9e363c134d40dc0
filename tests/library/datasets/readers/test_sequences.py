"""Sequences as 3-D arrays and as long tables."""

import io

import h5py
import numpy as np
import polars as pl
import pytest
from scipy.io import savemat

from dosa import InputError
from dosa.datasets import read

draw = np.random.default_rng(0)
X = draw.integers(-9, 9, (10, 4, 3)).astype(float)
AT_STEPS, WHOLE = (X[:, :, :2] > 0).astype(int), (X[:, 0, :2] > 0).astype(int)


def saved(form, **arrays):
    file = io.BytesIO()
    if form == "mat 7.3":
        with h5py.File(file, "w", userblock_size=512) as content:
            content.update({name: array.T for name, array in arrays.items()})
        return b"MATLAB 7.3".ljust(126) + b"IM" + file.getvalue()[128:]
    np.savez(file, **arrays) if form == "npz" else savemat(file, arrays)
    return file.getvalue()


def long_table(Y, lengths=(4,) * 10):
    """The steps are shuffled, but each sequence starts before the next."""
    Y = np.broadcast_to(Y[:, None], AT_STEPS.shape) if Y.ndim == 2 else Y
    rows = [(f"s{n}", t, *X[n, t], *Y[n, t]) for n in range(10) for t in range(lengths[n])]
    rows.sort(key=lambda row: [2, 0, 3, 1][row[1]] if row[1] else -1)
    return pl.DataFrame(rows, ["take", "t", "a", "b", "c", "up", "on"], orient="row")


LONG = {"labels": "up,on", "sequence": "take", "time": "t"}


@pytest.mark.parametrize("form", ["npz", "mat", "mat 7.3"])
@pytest.mark.parametrize("Y", [AT_STEPS, WHOLE], ids=["at steps", "whole"])
def test_arrays_keep_their_own_split_and_groups(write, form, Y):
    who = {"who_train": np.arange(7)[:, None] // 2, "who_test": np.full((3, 1), 9)}
    content = saved(form, X_train=X[:7], Y_train=Y[:7], X_test=X[7:], Y_test=Y[7:], **who)
    data = read(write(content), group="who")
    for found, expected in zip(
        (data.X_train, data.Y_train, data.X_test, data.Y_test),
        (X[:7], Y[:7], X[7:], Y[7:]),
        strict=True,
    ):
        np.testing.assert_array_equal(found, expected)
    assert (data.groups_train.tolist(), data.groups_test.tolist()) == ([*"0011223"], [*"999"])


def test_an_array_may_have_its_labels_and_groups_in_a_table(read_text, write):
    np.save(file := io.BytesIO(), X)
    table = pl.DataFrame({"who": [*"aabbccddee"], "up": WHOLE[:, 0], "on": WHOLE[:, 1]})
    data = read_text(file.getvalue(), labels_file=write(table.write_csv(), "y.csv"), group="who")
    assert (data.X_train.tolist(), data.Y_train.tolist()) == (X.tolist(), WHOLE.tolist())
    assert data.groups_train.tolist() == table["who"].to_list()


@pytest.mark.parametrize("Y", [AT_STEPS, WHOLE], ids=["at steps", "whole"])
def test_a_long_table_gives_the_arrays(read_text, Y):
    data = read_text(long_table(Y).write_csv(), **LONG)
    assert (data.X_train.tolist(), data.Y_train.tolist()) == (X.tolist(), Y.tolist())
    assert (data.feature_names, data.label_names) == (["a", "b", "c"], ["up", "on"])
    np.testing.assert_array_equal(data.preprocessor.transform(long_table(Y).drop("up", "on")), X)


def test_sequences_of_any_lengths_are_split_whole(write):
    lengths = [4, 3, 2, 4, 3, 2, 4, 3, 2, 1]
    table = long_table(AT_STEPS, lengths)
    dated = table.with_columns(t=pl.datetime(2024, 1, 9 + pl.col("t")).dt.to_string("%F %R"))
    data = read(write(dated.write_csv()), **LONG)
    assert (data.X_train.shape, data.Y_test.shape) == ((7,), (3,))
    expected = [(X[n, :end].tolist(), AT_STEPS[n, :end].tolist()) for n, end in enumerate(lengths)]
    pairs = zip([*data.X_train, *data.X_test], [*data.Y_train, *data.Y_test], strict=True)
    assert sorted((x.tolist(), y.tolist()) for x, y in pairs) == sorted(expected)
    assert data.take_labels([1]).Y_test[0].tolist() == data.Y_test[0][:, [1]].tolist()


def test_columns_given_by_position_are_remembered_by_name(read_text):
    table = long_table(WHOLE).select("up", "on", "take", "t", "a", "b", "c")
    data = read_text(table.write_csv(), labels="first:2", sequence=3, time=4)
    np.testing.assert_array_equal(data.preprocessor.transform(table.drop("up", "on")), X)


def test_recordings_that_share_a_name_are_noticed(read_text):
    assert not read_text(long_table(WHOLE).write_csv(), **LONG).notes
    table = long_table(WHOLE).with_columns(pl.col("take").replace("s1", "s0"))
    (note,) = read_text(table.write_csv(), **LONG).notes
    assert "two steps at the same time, in line 2 and line 3" in note


def test_a_test_file_is_laid_out_as_the_training_file(write):
    train, test = (write(long_table(Y).write_csv(), f"{Y.ndim}.csv") for Y in (AT_STEPS, WHOLE))
    assert read(train, test=test, **LONG).Y_test.shape == AT_STEPS.shape
    with pytest.raises(InputError, match="needs labels for each sequence"):
        read(test, test=train, **LONG)


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        (saved("npz", X=X.transpose(0, 2, 1), Y=AT_STEPS), {}, r"must be \(rows, steps, channels"),
        (saved("npz", X=X, Y=WHOLE, who=np.arange(3)), {"group": "who"}, "each of the 10 rows"),
        ("take,t,x,up,on\na,1/2/24,1,0,1\n", LONG, "times such as 2024-01-31"),
        ("take,t,x,up,on\na,,1,0,1\n", LONG, "line 2: the --time is missing"),
        ("take,t,x,up,on\na,1,1,0,1\n", {"labels": "up", "time": "t"}, "goes with --sequence"),
        ("take,t,x,y,up,on\na,1,1,1,0,1\na,2,2,1,0,1\n", LONG | {"group": "x"}, "line 3: the --g"),
    ],
    ids=range(6),
)
def test_a_mistake_is_named(read_text, content, options, reason):
    with pytest.raises(InputError, match=reason):
        read_text(content, **options)
