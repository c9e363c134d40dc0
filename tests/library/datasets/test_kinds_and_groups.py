import numpy as np
import pytest

from dosa import InputError
from dosa.datasets import load, read
from dosa.datasets.splitting import cut_tasks


def visits(patients):
    """`patient` is too long a number for a float, and `age` gives it away."""
    rows = [f"{p},{n % 2},{p % 2},{10**18 + p}" for p in patients for n in range(4)]
    return "\n".join(["age,cough,fever,patient", *rows])


def test_a_reader_says_the_kind_of_each_feature(read_text):
    content = "mass,home,note,sings\n" + "1,reef,a bird,1\n2,wood,a bird,0\n" * 2
    data = read_text(content, labels="sings", text="note")
    kinds = dict(zip(data.feature_names, data.feature_kinds, strict=True))
    found = [kinds[name] for name in ("mass", "home=reef", "note:bird", "note:#0")]
    assert found == ["auto", "category", "word", "word"]


def test_the_catalogue_says_the_kind_of_each_feature(real_datasets, tmp_path, monkeypatch):
    monkeypatch.setenv("DOSA_DATA_MIRROR", str(real_datasets))
    assert load("digits").feature_kinds == ["number"] * 64
    assert load("flags", folder=tmp_path).feature_kinds == ["number"] * 19
    assert load("medical", folder=tmp_path).feature_kinds == ["word"] * 1449


def test_a_group_stays_on_one_side_and_is_neither_feature_nor_label(write):
    data = read(write(visits(range(20))), labels="last:2", group="patient")
    assert (data.feature_names, data.label_names) == (["age"], ["cough", "fever"])
    assert (len(data.Y_test), data.notes) == (24, [])
    assert not np.intersect1d(data.X_train, data.X_test).size
    shuffled, *_ = cut_tasks(data, rows=2, labels=2, row_seed=0)
    for X, groups in (shuffled.X_train, shuffled.groups_train), (data.X_test, data.groups_test):
        assert [int(group) - 10**18 for group in groups] == X[:, 0].tolist()


def test_a_test_file_is_checked_for_the_training_groups(write):
    train, options = write(visits(range(5))), {"labels": "last:2", "group": "patient"}
    assert read(train, test=write(visits([5, 6]), "test.csv"), **options).notes == []
    (note,) = read(train, test=write(visits([4, 5]), "test.csv"), **options).notes
    assert note.startswith("4 of the 8 test rows are not held out") and str(10**18 + 4) in note
    with pytest.raises(InputError, match="no column 'patient', which --group names"):
        read(train, test=write("age,cough,fever\n1,0,1\n", "test.csv"), **options)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (visits([1]), "too few or too uneven groups"),
        (visits([1, 2]) + "\n3,0,1,", "line 10: the column 'patient' is empty"),
    ],
)
def test_groups_that_cannot_be_split_are_refused(write, content, reason):
    with pytest.raises(InputError, match=reason):
        read(write(content), labels="last:2", group="patient")
