"""Writes a release's folder here. Run it with that release's Python, from outside any checkout."""

import gzip
import inspect
import json
import pickle
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn.base import clone

import dosa

ROWS = Path(__file__).parents[1] / "io" / "saved_models" / "rows.csv"


def estimators():
    from dosa import baselines

    seeded = {"random_state": 0}
    return {
        "DOSAClassifier": dosa.DOSAClassifier(n_layers=1, n_neurons=8, n_epochs=20, **seeded),
        "SEAClassifier": dosa.SEAClassifier(n_epochs=20, **seeded),
        "CIFDMClassifier": dosa.CIFDMClassifier(embedding_size=4, n_epochs=3, **seeded),
        "DOSAPlusClassifier": dosa.DOSAPlusClassifier(n_neurons=64, n_levels=8, **seeded),
        "EveryLabel": baselines.EveryLabel(),
        "FrequentLabels": baselines.FrequentLabels(),
        "TunedLogistic": baselines.TunedLogistic(**seeded),
        "TunedSVC": baselines.TunedSVC(**seeded),
        "LaplacianKernelRidge": baselines.LaplacianKernelRidge(**seeded),
        "PerTask": baselines.PerTask(baselines.TunedLogistic(**seeded)),
    }


def later_estimators():
    """What 0.2.0 added. A name that ends in "words" is fitted on counts."""
    from dosa import baselines, continual

    network = dosa.SEAClassifier.recommended(n_neurons=8, n_epochs=20)
    added = {
        "DOSAClassifier.recommended": dosa.DOSAClassifier.recommended(n_neurons=8),
        "CosineKernelRidge": baselines.CosineKernelRidge(),
        "TfidfLogistic": baselines.TfidfLogistic(),
        "MLP": baselines.MLP(n_neurons=8),
        "L3A": continual.L3A(n_neurons=16),
        "Replay": continual.Replay(network, rows_per_label=3),
    }
    added |= {f"{name}.words": clone(model) for name, model in added.items()}
    added |= {name: getattr(continual, name)(network) for name in ("FineTuning", "LwF", "EWC")}
    added["ExtraTrees"] = baselines.ExtraTrees(n_trees=3)
    added["TunedLogistic.robust"] = baselines.TunedLogistic(scaling="robust")
    for model in added.values():
        model.set_params(**{"random_state": 0} if hasattr(model, "random_state") else {})
    return added


def write_pickles(folder):
    X = np.random.default_rng(0).normal(size=(60, 4))
    Y, objects, recorded = (X > 0).astype(int), {}, {"X": X}
    recorded["counts"] = np.hstack([Y, np.random.default_rng(1).poisson(0.05, (60, 80))])
    for name, model in (estimators() | later_estimators()).items():
        rows = recorded["counts"] if name.endswith(".words") else X
        if hasattr(model, "fit_task"):
            model.fit_task(rows[:30], Y[:30, :2]).fit_task(rows[30:], Y[30:, 2:3])
        else:
            model.fit(rows, Y[:, :3])
        objects[name], recorded[name] = model, model.decision_function(rows)
        if name.startswith("DOSAClassifier.recommended"):
            dosa.save_model(model, folder / f"{name}.dosa")
    words = np.where(Y[:, 0], "spam", "ham")
    objects["words"] = estimators()["SEAClassifier"].fit(X, words)
    recorded["words"] = objects["words"].decision_function(X)
    objects["Preprocessor"] = dosa.datasets.read(ROWS, labels="last:2").preprocessor
    recorded["Preprocessor"] = objects["Preprocessor"].transform(ROWS)
    for name, value in objects.items():
        (folder / f"{name}.pkl.gz").write_bytes(gzip.compress(pickle.dumps(value), mtime=0))
    np.savez_compressed(folder / "recorded.npz", **recorded)


def write_names(folder):
    """The arguments of what a module exports or the docs name."""
    modules = ["dosa", *(found.name for found in pkgutil.walk_packages(dosa.__path__, "dosa."))]
    paths = {f"{m}.{name}" for m in modules for name in getattr(import_module(m), "__all__", ())}
    root = Path(dosa.__file__).parents[1]
    for page in [root / "README.md", *root.glob("docs/*.md"), *root.glob("examples/*.py")]:
        text = page.read_text()
        paths.update(re.findall(r"(?<![\w./])dosa(?:\.[A-Za-z]\w*)+", text))
        for module, names in re.findall(r"from (dosa[\w.]*) import (.+)", text):
            paths.update(f"{module}.{name.strip()}" for name in names.split(","))
    paths = {path for path in paths if ".readers." not in path}  # private, though listed
    offered = {}
    for path in sorted(paths.difference(modules)):
        try:
            found = pkgutil.resolve_name(path)
        except (AttributeError, ImportError):  # a file's name
            continue
        takes_arguments = inspect.isfunction(found) or (
            inspect.isclass(found) and not issubclass(found, Exception)
        )
        offered[path] = " ".join(inspect.signature(found).parameters) if takes_arguments else ""
    (folder / "names.json").write_text(json.dumps({"offered": offered}, indent=0))


if __name__ == "__main__":
    folder = Path(__file__).with_name(dosa.__version__)
    folder.mkdir(exist_ok=True)
    write_pickles(folder)
    write_names(folder)
