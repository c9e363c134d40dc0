"""Write each data set's training and test rows, and its tasks in every order, to data/splits/."""

from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

import dosa.datasets
from dosa._utils.errors import InputError
from dosa.datasets import Dataset
from dosa.datasets.catalogue import catalogue
from dosa.datasets.splitting import cut_tasks
from dosa_pipeline.storage import loaders
from dosa_pipeline.storage.formats import from_json, read_json
from dosa_pipeline.storage.splits import Cut, SplitData, cut_name
from dosa_pipeline.storage.workspace import workspace

# One shuffle serves all seeds, so that methods and seeds are compared on the same tasks.
_ORDERS: dict[str, dict[str, int]] = {
    "file": {},
    "shuffled": {"row_seed": 0},
    "labels_shuffled": {"label_seed": 0},
}


def run(root: Path) -> None:
    (root / "data" / "splits").mkdir(parents=True, exist_ok=True)
    sources = read_json(root / "data" / "sources.json")["datasets"]
    at_hand = [name for name, facts in sources.items() if not facts["missing"]]
    for name in tqdm(at_hand, desc="Splitting", unit="set", leave=False, disable=None):
        facts = sources[name]
        try:
            if facts["kind"] == "user":
                dataset, cuts = _users_set(name, **from_json(facts["file"]))
            else:
                dataset, cuts = _named_set(
                    name, workspace(root) / "data" / "raw", facts.get("tasks")
                )
        except InputError as error:
            raise InputError(f"params.yaml: datasets.{name}: {error}") from None
        SplitData.of(dataset, cuts).write(root, name)


def _named_set(name: str, folder: Path, own_tasks: Any) -> tuple[Dataset, dict[str, Cut]]:
    entry, dataset = catalogue()[name], dosa.datasets.load(name, folder=folder)
    cuts: dict[str, Cut] = {}
    for labels, kept in (("paper", entry.paper_labels), ("all", list(range(entry.n_labels)))):
        *earlier, _ = entry.task_labels  # labels that the paper drops enlarge the last task
        tasks = {"rows": entry.task_rows, "labels": [*earlier, len(kept) - sum(earlier)]}
        cuts |= _cuts(labels, len(dataset.Y_train), kept, _run_sizes(own_tasks) or tasks)
    return dataset, cuts


def _users_set(name: str, tasks: Any = None, **options: Any) -> tuple[Dataset, dict[str, Cut]]:
    if "loader" in options:
        dataset = loaders.load(args=options.pop("args", {}), **options)
    else:
        dataset = dosa.datasets.read(test=options.pop("test_path", None), **options)
    for note in dataset.notes:
        tqdm.write(f"{name}: {note}")
    cut = (len(dataset.Y_train), list(range(len(dataset.label_names))), _run_sizes(tasks))
    return dataset, _cuts("all", *cut) | _cuts("paper", *cut)


def _run_sizes(tasks: Any) -> Any:
    """The tasks of the paper's protocol. A base and an increment give none."""
    if isinstance(tasks, int):
        return {"rows": tasks, "labels": tasks}
    return tasks if "rows" in (tasks or {}) else None


def _cuts(labels: str, n_rows: int, kept: list[int], tasks: Any) -> dict[str, Cut]:
    rows, columns = np.arange(n_rows), np.array(kept)
    cuts = {cut_name(labels, None): Cut.of_runs(rows, columns, [n_rows], [len(kept)])}
    # A stand-in whose cells are their own row and label numbers shows how the cut orders them.
    numbers = np.broadcast_to(columns, (n_rows, len(kept)))
    stand_in = Dataset(rows, numbers, None, numbers[:1], [""] * len(kept), [])
    for order, seeds in _ORDERS.items() if tasks else ():
        ordered, task_rows, task_labels = cut_tasks(stand_in, **tasks, **seeds)
        cuts[cut_name(labels, order)] = Cut.of_runs(
            ordered.X_train, ordered.Y_test[0], task_rows, task_labels
        )
    return cuts
