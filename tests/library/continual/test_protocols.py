import numpy as np
import pytest
from scipy import sparse

from dosa import InputError
from dosa.continual import class_incremental

RNG = np.random.default_rng(0)
TRAIN, TEST = (RNG.random((rows, 15)) < 0.12 for rows in (80, 40))
TRAIN[:, 3] = False
KEPT = [label for label in range(15) if label != 3]


def as_lists(tasks):
    return [(task.labels.tolist(), task.rows.tolist(), task.test_rows.tolist()) for task in tasks]


@pytest.mark.parametrize("seed", [None, 0, 7])
def test_tasks_equal_a_plain_loop(seed):
    order = KEPT if seed is None else np.array(KEPT)[np.random.default_rng(seed).permutation(14)]
    expected, seen = [], []
    for block in np.array_split(order, 5):
        seen += block.tolist()
        rows = [row for row in range(80) if TRAIN[row, block].any()]
        test_rows = [row for row in range(40) if TEST[row, seen].any()]
        expected.append((block.tolist(), rows, test_rows))
    assert as_lists(class_incremental(TRAIN, TEST, label_order=seed)) == expected


@pytest.mark.parametrize(
    ("arguments", "sizes"),
    [
        ({"base": 6, "increment": 4}, [6, 4, 4]),
        ({"base": 0, "increment": 5}, [5, 5, 4]),
        ({"increment": 7}, [7, 7]),
        ({"tasks": 10}, [2] * 7),
        ({"tasks": 1}, [14]),
        ({"tasks": [1, 10, 3]}, [1, 10, 3]),
    ],
)
def test_task_sizes(arguments, sizes):
    tasks = class_incremental(TRAIN, **arguments)
    assert [len(task.labels) for task in tasks] == sizes
    assert np.concatenate([task.labels for task in tasks]).tolist() == KEPT
    assert all(task.test_rows is None for task in tasks)


def test_sparse_and_unknown_cells_give_the_same_tasks():
    expected = as_lists(class_incremental(TRAIN, TEST))
    unknown = np.where(TRAIN, 1, np.where(np.eye(80, 15), np.nan, 0))
    assert as_lists(class_incremental(unknown, TEST.tolist())) == expected
    assert (
        as_lists(class_incremental(sparse.csr_matrix(unknown), sparse.coo_array(TEST))) == expected
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"base": 14, "increment": 2}, "base=14 leaves no second task: 14 label"),
        ({"increment": 20}, "increment=20 leaves no second task"),
        ({"base": 6}, "needs an increment"),
        ({"base": -1, "increment": 2}, "base must be a whole number"),
        ({"increment": 0}, "increment must be a whole number"),
        ({"tasks": 2.5}, "tasks must be a whole number"),
        ({"tasks": [10, 5]}, "add up to 15, but 14"),
        ({"label_order": -1}, "label_order"),
        ({"Y_test": TEST[:, :4]}, "Y_test has 4"),
        ({"Y_train": TRAIN[:, 0]}, "must be a matrix"),
        ({"Y_train": 2 * TRAIN}, "holds 2"),
        ({"Y_train": 0 * TRAIN}, "No label has a positive"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        class_incremental(**{"Y_train": TRAIN, **arguments})
