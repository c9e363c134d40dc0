"""Fitted estimators as models that `mlflow.pyfunc.load_model` can open."""

import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import dosa
from dosa._utils.errors import InputError
from dosa_pipeline.planning.plan import Combination, Plan
from dosa_pipeline.storage.formats import read_json, write_json
from dosa_pipeline.storage.splits import SplitData


@contextmanager
def packaged_model(
    root: Path, plan: Plan, combination: Combination, pickled: Path
) -> Iterator[Path]:
    """A temporary folder in MLflow's format, with the user's modules that the pickle needs."""
    import mlflow.pyfunc

    data = SplitData.read(root, combination.dataset)
    cut = data.cut(*combination.cut)
    names = {"features": data.feature_names, "labels": [data.label_names[at] for at in cut.labels]}
    with TemporaryDirectory() as scratch:
        content, folder = Path(scratch, "estimator"), Path(scratch, "model")
        write_json(content / "names.json", names)
        shutil.copyfile(pickled, content / "estimator.pkl")
        mlflow.pyfunc.save_model(
            folder,
            loader_module=__name__,  # logged models name this module, so it must stay here
            data_path=content,
            code_paths=[str(path) for path in plan.user_modules] or None,
            pip_requirements=[f"dosa-snn=={dosa.__version__}"],
        )
        yield folder


@dataclass(frozen=True)
class _Predictor:
    estimator: Any
    features: list[str]
    labels: list[str]

    def predict(self, rows: Any, params: Any = None) -> Any:
        """A frame of 0 and 1, a column for each label. Named columns are matched by name."""
        import pandas as pd

        columns = list(getattr(rows, "columns", []))
        if any(isinstance(name, str) for name in columns):
            if absent := [name for name in self.features if name not in columns]:
                raise InputError(
                    f"{len(absent)} feature(s) of the model are absent, such as {absent[0]!r}. "
                    "Add those columns, or pass an array in the order of training."
                )
            rows = rows[self.features]
        predicted = self.estimator.predict(rows.to_numpy() if columns else rows)
        cells = predicted.toarray() if hasattr(predicted, "toarray") else np.asarray(predicted)
        return pd.DataFrame(cells.reshape(-1, len(self.labels)).astype(int), columns=self.labels)

    def get_raw_model(self) -> Any:
        return self.estimator


def _load_pyfunc(path: str) -> _Predictor:
    """MLflow calls this by name."""
    names = read_json(Path(path, "names.json"))
    return _Predictor(pickle.loads(Path(path, "estimator.pkl").read_bytes()), **names)
