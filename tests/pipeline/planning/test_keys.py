"""A change must give new keys to the fits that it can affect, and to no others."""

import ast
import importlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from dosa_pipeline.planning import keys, syntax
from dosa_pipeline.planning.keys import Sources
from dosa_pipeline.planning.plan import Plan

import dosa
from dosa._utils.errors import InputError

LOSS = """
from helpers.maths import square

def loss(positive, negative, targets):
    return square(positive - negative - targets).sum()
"""


def write_table(path, seed):
    rng = np.random.default_rng(seed)
    cells = np.hstack([rng.random((60, 3)), rng.integers(0, 2, (60, 2))])
    np.savetxt(path, cells, fmt="%g", delimiter=",", header="a,b,c,sky,sea", comments="")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    importlib.invalidate_caches()


def planned(study):
    study.here("fetch", "split", "plan")
    return {each.describe(): each.keys for each in Plan.read(study.root).combinations}


def test_only_the_fits_that_a_change_reaches_get_new_keys(study):
    write(study.root, {"mine.py": LOSS, "helpers/maths.py": "def square(x):\n    return x * x\n"})
    for seed, name in enumerate("xy"):
        write_table(study.root / f"{name}.csv", seed)
    params = {
        "methods": {"dosa": {"estimator": "dosa.DOSAClassifier"}},
        "datasets": {name: {"path": f"{name}.csv", "labels": "last:2"} for name in "xy"},
        "studies": {
            "one": {"datasets": ["x", "y"], "compare": {"dosa": {"loss": ["fmm", "mine.loss"]}}},
            "two": {"datasets": ["x"], "compare": {"dosa": {"n_layers": 3}}},
        },
    }
    study.configure(**params, seeds=[0, 1])
    before = planned(study)
    assert before["two / x / dosa n_layers=3"] == before["one / x / dosa loss=fmm"]  # the defaults
    assert len(Plan.read(study.root).keys) == 8

    # A module that the loss imports, one file, one more seed, and settings that are not hashed.
    write(study.root, {"helpers/maths.py": "def square(x):\n    return x**2\n"})
    write_table(study.root / "y.csv", seed=2)
    study.configure(**params, seeds=[0, 1, 2], ray={"address": "head:6379", "device": "cpu"})
    study.root = shutil.move(study.root, study.home / "moved")
    after = planned(study)
    unchanged = {name for name in before if after[name][:2] == before[name]}
    assert unchanged == {"one / x / dosa loss=fmm", "two / x / dosa n_layers=3"}


@pytest.fixture
def our_copy(tmp_path, monkeypatch):
    """A copy of the library that the keys are read from, to edit."""
    copy = shutil.copytree(
        Path(dosa.__file__).parent, tmp_path / "dosa", ignore=shutil.ignore_patterns("__pycache__")
    )
    real = keys.location
    monkeypatch.setattr(keys, "location", lambda top: copy if top == "dosa" else real(top))
    return copy


OURS = {
    "dosa": "dosa.DOSAClassifier.recommended",
    "sea": "dosa.SEAClassifier",
    "cifdm": "dosa.CIFDMClassifier",
    "plus": "dosa.DOSAPlusClassifier",
    "svc": "dosa.baselines.TunedSVC",
    "ridge": "dosa.baselines.LaplacianKernelRidge",
    "old_path": "dosa.estimators.cifdm.CIFDMClassifier",
    "foreign": "sklearn.svm.SVC",
}


def our_hashes(root):
    sources = Sources(root)
    return {name: sources.of_fit([path]) for name, path in OURS.items()}


def test_an_edit_to_our_code_reaches_just_the_estimators_that_import_it(our_copy):
    before = our_hashes(our_copy)
    for file in our_copy.rglob("*.py"):  # drops every comment and reformats every line
        file.write_text(f'"""Another docstring."""\n{ast.unparse(ast.parse(file.read_text()))}')
    assert our_hashes(our_copy) == before
    svc = dosa.baselines.TunedSVC.__module__.removeprefix("dosa.").replace(".", "/")
    for module, reached in {
        "cifdm/losses": {"cifdm", "old_path"},
        "snn/sea": {"sea"},
        "snn/fused/kernels/neurons": {"dosa", "sea"},
        svc: {"svc"},
        "base": OURS.keys() - {"foreign"},
        "io/nir": set(),
    }.items():
        with (our_copy / f"{module}.py").open("a") as file:
            file.write("\nedited = True\n")
        after = our_hashes(our_copy)
        assert {name for name in OURS if after[name] != before[name]} == reached, module
        before = after


def test_the_code_around_a_fit_counts_and_must_exist(tmp_path, monkeypatch):
    assert "dosa_pipeline.execution.fitting" in Sources(tmp_path).of_fit(["sklearn.svm.SVC"])
    monkeypatch.setattr(keys, "_RUNNERS", ("dosa_pipeline.gone",))
    with pytest.raises(ModuleNotFoundError):
        Sources(tmp_path).of_fit([])


MAKE = "def make():\n    return {}\n"


@pytest.mark.parametrize(
    ("files", "edited"),
    [
        ({"mine/__init__.py": MAKE.format(1), "mine/table.json": "1"}, "mine/table.json"),
        ({"mine/__init__.py": "", "mine/never_imported.py": "1"}, "mine/never_imported.py"),
        ({"mine/__init__.py": "from . import a", "mine/a.py": "import far"}, "far.py"),
        ({"mine.py": MAKE.format("Net(loss='far.hinge')")}, "far.py"),
        (
            {"mine.py": "from parts import *", "parts/__init__.py": "", "parts/a.py": ""},
            "parts/a.py",
        ),
        ({"mine.py": MAKE.format("import_module('far')")}, "far.py"),
        ({"mine.py": MAKE.format("importlib.import_module('f' + name)")}, "far.py"),
        ({"mine.py": "def make():\n    from far import late"}, "far.py"),
        ({"mine.py": MAKE.format("open('cut.txt')"), "cut.txt": "1"}, "cut.txt"),
        ({"mine.py": MAKE.format("load('weights/')"), "weights/a.bin": "1"}, "weights/a.bin"),
    ],
)
def test_whatever_a_users_model_reaches_is_hashed(tmp_path, monkeypatch, files, edited):
    monkeypatch.syspath_prepend(tmp_path)
    write(tmp_path, files | {"far.py": "x = 1\n", "notes.txt": ""})
    before = Sources(tmp_path).of(["mine.make"])
    write(tmp_path, {"notes.txt": "more", "far.py": "'Doc.'\nx = (1)  # the same\n"})
    assert Sources(tmp_path).of(["mine.make"]) == before
    write(tmp_path, {edited: "x = 2"})
    assert Sources(tmp_path).of(["mine.make"]) != before


def test_what_never_runs_and_chance_words_are_left_out(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    code = (
        "import typing, dosa as d\n"
        "if typing.TYPE_CHECKING:\n    import for_types\n"
        "WORDS = 'results', 'results/', '.', './', '/', 'x' * 9, '\\0', 'a' * 999\n"
        "def make():\n    'far'\n    return d.CIFDMClassifier()\n"
    )
    write(tmp_path, {"mine.py": code, "for_types.py": "", "far.py": "", "results/a.txt": ""})
    found = Sources(tmp_path).of(["mine.make"])
    assert [name for name in found if not keys.is_ours(name)] == ["mine"]
    assert "dosa.cifdm.classifier" in found and "dosa.snn.classifier" not in found


def test_the_form_that_is_hashed_is_the_same_on_every_python():
    code = """
class A(B, flag=True):
    async def f(self, a, /, *b, c: int = 1_0, **d) -> None:
        print(f"{a!r:>{c}} é{{}}" "more" f"{b:{c}}", u"x", b"y", 1e3, -1, ..., [*b][1:])
        match a:
            case {"k": [1, *rest]} if rest:
                return lambda: (yield)
"""
    # Written by Python 3.11; `make test-versions` runs this on a later one.
    assert keys.digest(syntax.canonical(ast.parse(code))) == "03d07948d26b3548dcb58aae", sys.version


def test_train_refuses_what_has_changed_since_the_plan(study):
    model = "from dosa.baselines import EveryLabel\ndef make(file):\n    return EveryLabel()\n"
    write(study.root, {"mine.py": model, "cut.txt": "1"})
    study.configure(
        methods={"mine": {"estimator": "mine.make", "args": {"file": "cut.txt"}}},
        studies={"one": {"datasets": ["digits"], "compare": {"mine": {}}}},
    )
    planned(study)
    plan = Plan.read(study.root)
    assert plan.user_files == [Path("cut.txt")]
    write(study.root, {"cut.txt": "2"})
    with pytest.raises(InputError, match=r"cut\.txt has changed"):
        study.here("train")
