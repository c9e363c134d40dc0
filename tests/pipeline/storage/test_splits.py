"""What a data set knows of its rows and columns reaches each fit."""

from dataclasses import replace

import numpy as np
import pytest
from dosa_pipeline.storage.splits import SplitData

from dosa import InputError

ROWS = "import numpy as np\nX = np.arange(40.0)[:, None] // 4\nY = np.tile(np.eye(2), (20, 1))\n"


def split(study, **entry):
    methods = {"every_label": {"estimator": "dosa.baselines.EveryLabel"}}
    studies = {"one": {"datasets": ["mine"], "compare": {"every_label": {}}}}
    study.configure(datasets={"mine": entry}, methods=methods, studies=studies)
    study.here("fetch", "split")
    return SplitData.read(study.root, "mine")


def loaded(study, returned):
    (study.root / "own.py").write_text(f"{ROWS}def load(): return {returned}")
    return split(study, loader="own.load")


@pytest.fixture
def visits(study):
    rows = [f"{n // 4},{n // 4},{'ab'[n % 2]},{n % 2},{1 - n % 2}" for n in range(40)]
    (study.root / "mine.csv").write_text("\n".join(["patient,age,ward,cough,fever", *rows]))
    return split(study, path="mine.csv", labels="last:2", group="patient", tasks=2)


def test_each_row_keeps_its_group_in_every_cut(visits):
    shuffled = visits.cut("all", "shuffled")
    for cut in shuffled, shuffled.holding_out(np.array([1, 5, 20])):
        taken = visits.take(cut)
        assert taken.feature_kinds == ["auto", "category", "category"]
        assert taken.groups_train.astype(int).tolist() == taken.X_train[:, 0].tolist()
        assert taken.groups_test.astype(int).tolist() == taken.X_test[:, 0].tolist()


def test_other_rows_are_negative_in_the_class_incremental_protocol(visits):
    incremental = visits.cut("all", "file", {"tasks": 2})
    assert visits.take(incremental).other_rows == "negative"
    assert visits.take(incremental.holding_out(np.array([0]))).other_rows == "negative"
    assert visits.take(visits.cut("all", "file")).other_rows == "unknown"


def test_a_fit_is_keyed_by_all_that_it_is_told(visits):
    taken = visits.take(visits.cut("all", None))
    changes = {"feature_kinds": None, "groups_train": None, "other_rows": "negative"}
    digests = {replace(taken, **{name: value}).digest() for name, value in changes.items()}
    assert len(digests | {taken.digest()}) == 4


def test_a_loader_may_give_groups_and_kinds(study):
    data = loaded(study, "{'X': X, 'Y': Y, 'groups': X[:, 0], 'feature_kinds': 'number'}")
    assert (data.feature_kinds, len(data.Y_test)) == (["number"], 12)
    assert data.groups_test.astype(float).tolist() == data.X_test[:, 0].tolist()
    assert not np.intersect1d(data.X_train, data.X_test).size


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("'group': X[:, 0]", "Did you mean 'groups'"),
        ("'groups': [1, 2]", r"40 rows, but groups of shape \(2,\)"),
        ("'feature_kinds': ['words']", "Did you mean 'word'"),
    ],
)
def test_a_loaders_mistake_is_named(study, more, reason):
    with pytest.raises(InputError, match=reason):
        loaded(study, f"{{'X': X, 'Y': Y, {more}}}")


SEQUENCES = "[np.full((2 + n % 3, 2), n) for n in range(40)]"


@pytest.mark.parametrize("at_steps", [False, True])
def test_a_loaders_sequences_stay_whole_in_every_cut(study, at_steps):
    labels = "[np.tile(Y[n], (2 + n % 3, 1)) for n in range(40)]" if at_steps else "Y"
    data = loaded(study, f"{SEQUENCES}, {labels}")
    plain, incremental = data.cut("all", None), data.cut("all", None, {"increment": 1}, 3)
    for cut in plain, plain.holding_out(np.arange(5)), incremental:
        seen = data.take(cut)
        assert seen.n_features == 2
        for x, y in zip([*seen.X_train, *seen.X_test], [*seen.Y_train, *seen.Y_test], strict=True):
            assert x.tolist() == [[x[0, 0]] * 2] * (2 + x[0, 0] % 3)
            expected = [name == f"label{x[0, 0] % 2}" for name in seen.label_names]
            assert y.tolist() == ([expected] * len(x) if at_steps else expected)
    assert data.take(plain).digest() == SplitData.read(study.root, "mine").take(plain).digest()


def test_a_loaders_labels_must_have_the_steps_of_its_sequences(study):
    with pytest.raises(InputError, match=r"Sequence 1 has 3 steps in the X of own\.load, but 2"):
        loaded(study, f"{SEQUENCES}, np.zeros((40, 2, 3))")
