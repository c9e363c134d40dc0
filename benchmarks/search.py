"""What a search finds on emotions, and how many fits ASHA saves.

    python benchmarks/search.py [--seeds 0 1 2]

Each row is a search from an empty store over DOSA's learning rate and two widths.
"""

import argparse
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.planning.tuning import chosen
from dosa_pipeline.stages import fetch, plan, split, train
from dosa_pipeline.storage.splits import SplitData
from dosa_pipeline.storage.store import Store

from dosa.metrics import macro_f1

METHOD = {"estimator": "dosa.DOSAClassifier", "args": {"loss": "fmm_balanced", "n_layers": 1}}
SPACE = {"learning_rate": {"loguniform": [1e-5, 0.1]}, "n_neurons": [16, 64]}
SEARCHES = {
    "12 samples, 2 folds": {"num_samples": 12, "folds": 2},
    "50 samples, 5 folds": {"num_samples": 50, "folds": 5},
    "the same with ASHA": {"num_samples": 50, "folds": 5, "scheduler": "asha"},
}


def measure(tune: dict[str, object]) -> str:
    study = {"datasets": "emotions", "tune": tune, "compare": {"dosa": SPACE}}
    params = {"methods": {"dosa": METHOD}, "studies": {"search": study}, "strict": True}
    with TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "params.yaml").write_text(json.dumps(params | {"ray": {"in_process": True}}))
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            for stage in (fetch, split, plan, train):
                stage.run(root)
        (winner,) = chosen(root, Plan.read(root))
        truth = SplitData.read(root, "emotions").Y_test
        test = [macro_f1(truth, Store(root).read(key).predictions[-1]) for key in winner.keys]
    found = winner.tuning
    rates = {each["varied"]["learning_rate"] for each in found["candidates"]}
    return f"{len(rates)} | {found['n_fits']} | {found['score']:.3f} | {np.mean(test):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="of the search")
    seeds = parser.parse_args().seeds
    print("| search | seed | rates | fits | held-out macro F1 | test macro F1 |")
    print("|---" * 6 + "|")
    for name, tune in SEARCHES.items():
        for seed in seeds:
            figures = measure(tune | {"search": "optuna", "seed": seed})
            print(f"| {name} | {seed} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
