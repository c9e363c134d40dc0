"""Import paths of earlier releases, which programs and pickles still name."""

import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# A module's entry covers its submodules too. "module:Name" is a name that has changed as well.
LIBRARY = {
    "dosa._numerics.loss_recipes": "dosa._numerics.loss_switches",
    "dosa._numerics.loss_recipes:LossRecipe": "dosa._numerics.loss_switches:LossSwitches",
    "dosa.baselines.features": "dosa._numerics.old_scalers",
    "dosa.baselines.kernels": "dosa.baselines.svc",
    "dosa.baselines.kernels:LaplacianKernelRidge": "dosa.baselines:LaplacianKernelRidge",
    "dosa.cost": "dosa._numerics.cost",
    "dosa.datasets.columns": "dosa.datasets.readers.columns",
    "dosa.datasets.encoding": "dosa.datasets.preprocessing.encoding",
    "dosa.datasets.formats": "dosa.datasets.readers",
    "dosa.datasets.labels": "dosa.datasets.readers.labels",
    "dosa.datasets.profiling": "dosa.datasets.preprocessing.profiling",
    "dosa.datasets.repeats": "dosa._numerics.repeats",
    "dosa.datasets.source": "dosa.datasets.readers.source",
    "dosa.datasets.table": "dosa.datasets.readers.table",
    "dosa.datasets.table:Table": "dosa.datasets.readers.table:RawTable",
    "dosa.datasets.words": "dosa.datasets.readers.spelling",
    "dosa.engines": "dosa.snn",
    "dosa.engines.devices": "dosa._numerics.devices",
    "dosa.engines.fused.kernels.functions": "dosa._numerics.lane_functions",
    "dosa.engines.fused.kernels.lanes": "dosa._numerics.lanes",
    "dosa.engines.fused.kernels.products": "dosa._numerics.products",
    "dosa.engines.jit": "dosa._numerics.jit",
    "dosa.engines.ordered": "dosa._numerics.ordered",
    "dosa.engines.rows": "dosa._numerics.rows",
    "dosa.engines.torch.rows": "dosa._numerics.device_rows",
    "dosa.errors": "dosa._utils.errors",
    "dosa.estimators": "dosa.snn",
    "dosa.estimators.base": "dosa.base",
    "dosa.estimators.base:learn_together": "dosa.base:MultiLabelClassifier.fit_together",
    "dosa.estimators.checks": "dosa._utils.checks",
    "dosa.estimators.cifdm": "dosa.cifdm.classifier",
    "dosa.estimators.dosa": "dosa.snn.classifier",
    "dosa.estimators.dosa_arguments": "dosa.snn.arguments",
    "dosa.estimators.plus": "dosa.plus.classifier",
    "dosa.estimators.state": "dosa._utils.state",
    "dosa.exchange": "dosa.io.nir",
    "dosa.f1": "dosa._numerics.f1",
    "dosa.files": "dosa._utils.files",
    "dosa.imports": "dosa._utils.imports",
    "dosa.loss_recipes": "dosa._numerics.loss_switches",
    "dosa.loss_recipes:Recipe": "dosa._numerics.loss_switches:LossSwitches",
    "dosa.network": "dosa.snn.network",
    "dosa.persistence": "dosa.io.saved_models",
    "dosa.plus.contrast": "dosa.plus.tasks",
    "dosa.plus.contrast:Homes": "dosa.plus.tasks:TaskRates",
    "dosa.plus.training": "dosa.plus.learning",
    "dosa.scaling": "dosa._numerics.scaling",
    "dosa.snn.scaling": "dosa._numerics.old_scalers",
    "dosa.thresholds": "dosa._numerics.thresholds",
}

_served: dict[str, str] = {}


def serve(table: Mapping[str, str]) -> None:
    """Make the old paths of `table` importable."""
    if not _served:
        sys.meta_path.append(_OldModules())  # last, so that a file of that name wins
    _served.update(table)


def present_path(path: str) -> str:
    """Where a dotted path leads today.

    >>> present_path("dosa.engines.fused.trainer"), present_path("dosa.metrics")
    ('dosa.snn.fused.trainer', 'dosa.metrics')
    """
    parts = path.split(".")
    for end in range(len(parts), 0, -1):
        module, rest = ".".join(parts[:end]), parts[end:]
        if rest and (renamed := _served.get(f"{module}:{rest[0]}")):
            return ".".join([renamed.replace(":", "."), *rest[1:]])
        if module in _served:
            return ".".join([_served[module], *rest])
    return path


class _OldModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if present_path(name) != name else None

    def exec_module(self, module: ModuleType) -> None:
        present = vars(import_module(present_path(module.__name__)))
        vars(module).update({name: present[name] for name in present.keys() - vars(module).keys()})
        for old, new in _served.items():
            if old.startswith(f"{module.__name__}:"):
                setattr(module, old.partition(":")[2], resolve_name(new))
