"""Public files, against figures that other programs gave for them."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from dosa._utils.errors import InputError
from dosa.datasets import read
from dosa.datasets.options import ReadOptions
from dosa.datasets.reading import read_labelled
from dosa.datasets.summary import summarise

OPTIONS = {
    "medical.arff": {},
    "genbase-test.arff": {"labels": "genbase.xml"},
    "hierarchical-test.arff": {"labels": "hierarchical.xml"},
    "Enron.arff.bz2": {},
    "emotion.mat": {},
    "fungi.csv": {"labels": "last:12"},
    "flag.data": {"header": False, "labels": "11-17", "ignore": "1"},
    "starwars.csv": {"tags": "films", "ignore": "name,vehicles,starships"},
    "yeast_test.txt": {"format": "libsvm"},
    "delicious_test.txt": {},
}


@pytest.fixture(scope="module")
def cases(real_formats):
    return {case["file"]: case for case in json.loads((real_formats / "cases.json").read_text())}


def test_no_case_is_left_out(cases):
    assert set(cases) == {*OPTIONS, "solar_flare.arff"}


@pytest.mark.parametrize("name", OPTIONS)
def test_figures(name, cases, real_formats):
    path, options = real_formats / name, ReadOptions(**OPTIONS[name])
    found, labelled = summarise(path, options), read_labelled(path, options)
    table, expected = labelled.table, dict(cases[name]["expected"])
    switches = {
        column: [value in ("1", "YES") for value in table.categories[column]].index(True)
        for column in labelled.features
        if table.categories.get(column) in (["0", "1"], ["YES", "NO"])
    }
    ones = zip(table.columns(list(switches)), switches.values(), strict=True)
    found |= {
        "first_row_labels": np.flatnonzero(labelled.Y[0]).tolist(),
        "first_and_last_label": [labelled.label_names[0], labelled.label_names[-1]],
        "yes_no_feature_ones": sum((cells == yes).sum() for cells, yes in ones),
        "test_rows": found["rows"] - (found["train_rows"] or 0),
    }
    expected["numeric_sum"] = pytest.approx(expected["numeric_sum"], rel=1e-5)
    assert {figure: found[figure] for figure in expected} == expected


def test_files_as_people_keep_them(real_formats, monkeypatch):
    monkeypatch.chdir(real_formats.with_name("inputs"))
    for case in json.loads(Path("cases.json").read_text()):
        flags, expected = case["flags"], case["expected"]
        names = [flag[2:].replace("-", "_") for flag in flags[::2]]
        options = ReadOptions(**dict(zip(names, flags[1::2], strict=True)))
        if "refusal" in expected:
            with pytest.raises(InputError, match="--tag-separator"):
                summarise(Path(case["file"]), options)
        else:
            found = summarise(Path(case["file"]), options)
            assert {figure: found[figure] for figure in expected} == expected, case["file"]


def test_multi_class_targets_are_refused(real_formats):
    with pytest.raises(InputError, match=r"solar_flare.arff, line 64: .*'c-class'.*multi-class"):
        read(real_formats / "solar_flare.arff")


def test_an_identifier_is_left_out_and_yes_is_one(real_formats):
    data = read(real_formats / "genbase-test.arff", test_size=0)
    assert (data.X_train.shape, data.X_train.sum()) == ((199, 1185), 517)


@pytest.mark.parametrize("name", ["medical.arff", "Enron.arff.bz2", "delicious_test.txt"])
def test_sparse_stays_sparse(name, real_formats):
    data = read(real_formats / name)
    assert sparse.issparse(data.X_train)
    assert sparse.issparse(data.X_test)
