"""Fitted estimators as models that `mlflow.pyfunc.load_model` can open."""

import pickle
import shutil
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

import dosa
from dosa._numerics.sequences import pool_steps
from dosa._utils.errors import InputError
from dosa_pipeline.planning.keys import Sources
from dosa_pipeline.planning.plan import Combination, Plan
from dosa_pipeline.storage.formats import read_json, write_json
from dosa_pipeline.storage.splits import SplitData

if TYPE_CHECKING:
    from dosa.datasets.preprocessing.preprocessor import Preprocessor

_IMAGE_MODEL = "image_model"
_PACKAGING = Lock()  # neither MLflow's saving nor a filter of warnings is safe in threads


@contextmanager
def packaged_models(
    root: Path, plan: Plan, combination: Combination, pickled: Path
) -> Iterator[Path]:
    """A temporary folder with `model` and, for a user's file, `raw_model`, in MLflow's format.

    Both take raw rows. Only the second names their columns in its signature, since MLflow then
    refuses arrays of features, which programs give to the first.
    """
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    data = SplitData.read(root, combination.dataset)
    labels = [data.label_names[at] for at in data.cut(*combination.cut).labels]
    fitted = _preprocessor(data.preprocessor)
    inputs = {"model": None} | ({"raw_model": _raw_schema(fitted)} if fitted else {})
    outputs = Schema([ColSpec("long", name) for name in labels])
    needs = replace(plan, sources=Sources(root).of(combination.spec.mentions()))
    with _PACKAGING, TemporaryDirectory() as scratch, warnings.catch_warnings():
        # An example would put a row of the user's data on the server.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        content, code, models = (Path(scratch, name) for name in ("estimator", "code", "models"))
        facts: dict[str, Any] = {"features": data.feature_names, "labels": labels}
        facts |= {"preprocessor": data.preprocessor, "has_files": bool(needs.user_files)}
        write_json(content / "names.json", facts)
        _copy(pickled, content / "estimator.pkl")
        for network in fitted.pictures.values() if fitted else ():
            if Path(network["model"]).is_dir():
                _copy(Path(network["model"]), content / _IMAGE_MODEL)
        for path in needs.user_modules:
            _copy(path, code / path.name)
        for path in needs.user_files:  # beside the modules, as in the study folder
            _copy(root / path, code / path)
        extra = "[images]" if fitted and fitted.pictures else ""
        for name, schema in inputs.items():
            mlflow.pyfunc.save_model(
                models / name,
                loader_module=__name__,  # logged models name this module, so it must stay here
                data_path=content,
                code_paths=list(map(str, code.glob("*"))) or None,
                signature=ModelSignature(schema, outputs),
                pip_requirements=[f"dosa-snn{extra}=={dosa.__version__}"],
            )
        yield models


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, target)


def _preprocessor(fields: dict[str, Any] | None) -> "Preprocessor | None":
    from dosa.datasets.preprocessing.preprocessor import Preprocessor

    return Preprocessor(**fields) if fields else None


def _raw_schema(fitted: "Preprocessor") -> Any:
    from mlflow.types import ColSpec, Schema

    numbers = fitted.numeric.keys() - fitted.yes_no
    keys = [str(fitted.options[key]) for key in ("sequence", "time") if key in fitted.options]
    names = [*keys, *fitted.columns]
    return Schema([ColSpec("double" if name in numbers else "string", name) for name in names])


@dataclass(frozen=True)
class _Predictor:
    estimator: Any
    features: list[str]
    labels: list[str]
    preprocessor: "Preprocessor | None"
    files: Path | None

    def predict(self, rows: Any, params: Any = None) -> Any:
        """A frame of 0 and 1, a column for each label. Named columns are matched by name."""
        import pandas as pd

        is_records = isinstance(rows, list) and rows and isinstance(rows[0], dict)
        X, order = self._encode(
            pd.DataFrame(rows) if is_records or isinstance(rows, dict) else rows
        )
        with _among(self.files):
            predicted = pool_steps(self.estimator.predict(X))
        cells = predicted.toarray() if hasattr(predicted, "toarray") else np.asarray(predicted)
        cells = cells.reshape(-1, len(self.labels))[order]
        return pd.DataFrame(cells.astype(int), columns=self.labels)

    def get_raw_model(self) -> Any:
        return self.estimator

    def _encode(self, rows: Any) -> tuple[Any, Any]:
        """The features, and the order that puts answers at each step back in that of the rows."""
        from dosa.datasets.options import ReadOptions

        columns = set(getattr(rows, "columns", []))
        if not any(isinstance(name, str) for name in columns):
            return rows.to_numpy() if columns else rows, slice(None)
        absent, fitted = [name for name in self.features if name not in columns], self.preprocessor
        if fitted and (absent or columns.issuperset(fitted.columns)):
            table = fitted.read_rows(rows, ReadOptions())
            X, notes = fitted.encode_all(table)
            for note in notes:
                warnings.warn(note, stacklevel=2)
            if fitted.labels_at == "step" and table.lines is not None:
                return X, table.lines.argsort()
            return X, slice(None)
        if absent:
            raise InputError(
                f"{len(absent)} feature(s) of the model are absent, such as {absent[0]!r}. "
                "Add those columns, or pass an array in the order of training."
            )
        return rows[self.features].to_numpy(), slice(None)


def _among(files: Path | None) -> AbstractContextManager[Any]:
    """A user's code names its files from the study folder, for which their copy stands in."""
    return chdir(files) if files else nullcontext()


def _load_pyfunc(path: str) -> _Predictor:
    """MLflow calls this by name. A model of release 0.2.0 has only features and labels."""
    content = Path(path).resolve()
    facts = read_json(content / "names.json")
    fitted = _preprocessor(facts.get("preprocessor"))
    for network in fitted.pictures.values() if fitted and (content / _IMAGE_MODEL).is_dir() else ():
        network["model"] = str(content / _IMAGE_MODEL)
    files = content.parents[1] / "code" if facts.get("has_files") else None
    with _among(files):
        estimator = pickle.loads((content / "estimator.pkl").read_bytes())
    return _Predictor(estimator, facts["features"], facts["labels"], fitted, files)
