"""Made-up results: the real plan and the real scoring, around predictions that a test dictates."""

import json
import zlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from dosa_pipeline.config import read_settings
from dosa_pipeline.evaluation.scoring import Score, score_fit
from dosa_pipeline.planning.combinations import combinations
from dosa_pipeline.planning.metrics import import_metrics
from dosa_pipeline.report.outline import outline
from dosa_pipeline.report.render.document import Table, walk
from dosa_pipeline.storage.failures import kind_in_format_1
from dosa_pipeline.storage.results import FITS, SCORES, FitResult, Results, SplitFacts
from ruamel.yaml import YAML

from dosa.datasets.catalogue import catalogue

PARAMS = Path(__file__).parents[3] / "params.yaml"
SHARES = np.array([0.5, 0.4, 0.35, 0.3, 0.2, 0.1])
LABELS = ["a", "b", "c", "d", "e", "f"]


def seeded(*parts):
    return np.random.default_rng(zlib.crc32(repr(parts).encode()))


@dataclass(frozen=True)
class MadeUp(Results):
    splits: dict = field(default_factory=dict)
    stored: dict = field(default_factory=dict)

    def split(self, study, dataset, order, label_order=None):
        return self.splits[study, dataset, order, label_order]

    def fit(self, fit_key):
        return self.stored[fit_key]


def made_up_split(dataset, protocol, label_order, test_rows, labels, repeated, groups):
    train = np.arange(100)[:, None] < 100 * SHARES
    test = seeded(dataset).random((test_rows, len(SHARES))) < SHARES
    test[:, -1] &= dataset != "hollow"
    order = np.arange(6) if label_order is None else seeded(label_order).permutation(6)
    train, test = train[:, order].astype(np.int8), test[:, order].astype(np.int8)
    tasks = ([100], [6]) if protocol == "plain" else ([40, 30, 30], [2, 2, 2])
    scored = [np.flatnonzero(test[:, :end].any(axis=1)) for end in (2, 4, 6)]
    scored = scored if protocol == "class_incremental" else []
    names = [labels[i] for i in order]
    return SplitFacts(9, names, train, test, *tasks, scored, repeated, groups_test=groups)


def made_up_fit(each, seed, split, wrong, margins):
    """`wrong(combination)` is the share of cells to get wrong, or the predictions themselves."""
    truth, predicted = split.Y_test.astype(bool), wrong(each)
    if each.role == "trivial":
        predicted = np.ones_like(truth)
    elif np.ndim(predicted) == 0:
        random = seeded(each.dataset, each.method, each.arguments, seed * each.spec.takes_seed)
        predicted = truth ^ (random.random(truth.shape) < predicted)
    ends = np.cumsum(split.task_labels) if each.spec.sees != "all_tasks" else [truth.shape[1]]
    predictions = [np.broadcast_to(predicted, truth.shape)[:, :end] for end in ends]
    margins = margins * (1 + seed * SHARES / 100)  # so that the seeds differ
    has_margins = "fmm" in str(each.arguments.get("loss"))
    size = float(each.arguments.get("n_neurons", 10) + 1)
    return FitResult(
        predictions=predictions,
        scores=[cells - 0.5 for cells in predictions],
        loss_curve=None,
        margins=margins if has_margins else None,
        margin_curve=np.linspace(np.ones_like(margins), margins, 5) if has_margins else None,
        seconds=0.25 if seed else 30.0,  # the first fit pays for what it sets up
        predict_seconds=0.002,
        cost={"parameters": size, "accumulates": 1000 * size, "multiply_accumulates": 10.0},
        model_bytes=[5000 + 1000 * int(end) for end in ends],
    )


@pytest.fixture(scope="session")
def invent(tmp_path_factory):
    """Results for the repository's params.yaml, with the given top-level keys replaced."""

    def invent(
        wrong=lambda combination: 0.2,
        *,
        test_rows=60,
        labels=LABELS,
        margins=1 - SHARES,
        missing=("eukaryote",),
        fails=lambda combination, seed: False,  # or the cause
        repeated=0,
        test_groups=None,
        **params,
    ):
        root, yaml = tmp_path_factory.mktemp("made_up"), YAML(typ="safe")
        yaml.sort_base_mapping_type_on_output = False
        usual = {"seeds": [0, 1]} | ({"leaderboards": {}} if "studies" in params else {})
        yaml.dump(yaml.load(PARAMS) | usual | params, root / "params.yaml")
        settings = read_settings(root)
        studies = {name: study.model_dump() for name, study in settings.active.items()}
        split_of = cache(lambda *key: made_up_split(*key, test_rows, labels, repeated, test_groups))
        named, datasets, splits, stored, fits, scores = catalogue(), {}, {}, {}, [], []
        for each in combinations(settings):
            entry, continual = named.get(each.dataset), each.order is not None
            datasets[each.dataset] = {
                "kind": entry.kind if entry else "user",
                "credit": entry.credit if entry else "",
                "checksums": entry.checksums if entry else {},
                "missing": each.dataset in missing,
            }
            split = split_of(each.dataset, each.protocol, each.label_order)
            splits[each.study, each.dataset, each.order, each.label_order] = split
            own_metrics = import_metrics(studies[each.study]["metrics"])
            for seed in each.seeds:
                key = f"{len(fits):032x}"
                failure = "it diverged" if (cause := fails(each, seed)) is True else cause or None
                failure = "missing data set" if each.dataset in missing else failure
                row = (
                    vars(each)
                    | vars(each.spec)
                    | studies[each.study]
                    | {
                        "labels": each.labels,
                        "order": each.order,
                        "tasks": None,
                        "variant": ", ".join(
                            f"{name}={value}" for name, value in each.varied.items()
                        ),
                        "varied": json.dumps(each.varied),
                        "arguments": json.dumps(each.arguments),
                        "base": json.dumps(each.method_arguments),
                        "seed": seed,
                        "fit_key": key,
                        "run_id": None if failure else key,
                        "failure": failure,
                        "failure_kind": failure and kind_in_format_1(failure).value,
                    }
                )
                fits.append({name: row.get(name) for name in FITS})
                if not failure:
                    stored[key] = made_up_fit(each, seed, split, wrong, margins)
                    found = score_fit(
                        stored[key], split, continual=continual, own_metrics=own_metrics
                    )
                    scores += [(key, *score) for score in found]
        fit_table = pl.DataFrame(fits, FITS)
        schema = {name: SCORES[name] for name in ("fit_key", *Score._fields)}
        score_table = pl.DataFrame(scores, schema, orient="row")
        score_table = score_table.join(fit_table, "fit_key", maintain_order="left").select(*SCORES)
        provenance = {"commit": "abc123", "parameters": (root / "params.yaml").read_text("utf-8")}
        provenance["studies"] = studies
        return MadeUp(score_table, fit_table, datasets, provenance, root, splits, stored)

    return invent


RIDGE = "sklearn.linear_model.RidgeClassifier"
METHODS = {
    "good": {"estimator": RIDGE},
    "poor": {"estimator": "sklearn.tree.DecisionTreeClassifier"},
    "blind": {"estimator": "sklearn.dummy.DummyClassifier"},
    "unseeded": {"estimator": "sklearn.neighbors.KNeighborsClassifier"},
    "all": {"estimator": "dosa.baselines.EveryLabel", "role": "trivial"},
    "oracle": {"estimator": RIDGE, "role": "contrast"},
    "joint": {"estimator": RIDGE, "role": "reference", "sees": "all_tasks"},
}
WRONG = {"good": 0.1, "poor": 0.3, "unseeded": 0.2, "blind": np.eye(6, dtype=bool)[0]}


@pytest.fixture(scope="session")
def own(invent):
    """Results of a user's studies, by default the one called `mine`."""

    def own(datasets, wrong=None, *, studies=None, options=None, board=None, **study):
        """`board` holds the keys of a leaderboard called `plain`."""
        compare = {name: {} for name in ("good", "poor", "blind", "oracle")}
        shared = {"datasets": datasets, "compare": compare} | study
        studies = {name: shared | each for name, each in (studies or {"mine": {}}).items()}
        return invent(
            wrong or (lambda each: WRONG.get(each.method, 0)),
            datasets={name: {"path": "rows.csv", "tasks": 3} for name in datasets},
            baselines=["all", "joint"],
            studies=studies,
            run=list(studies),
            groups={},
            leaderboards={} if board is None else {"plain": {"studies": list(studies)} | board},
            **{"methods": METHODS} | (options or {}),
        )

    return own


@pytest.fixture(scope="session")
def blocks():
    """The blocks of a kind in a report, or in that of some results, without drawing any figure."""

    def blocks(source, kind):
        report = outline(source) if isinstance(source, Results) else source
        found = (block for page in report.pages for block in walk(page.sections))
        return {block.name: block for block in found if isinstance(block, kind)}

    return blocks


@pytest.fixture(scope="session")
def tables(blocks):
    return lambda source: blocks(source, Table)


@pytest.fixture(scope="session")
def cell():
    """The cell under a heading, in the one row that starts with the given texts."""

    def cell(table, heading, *start):
        (row,) = [r for r in table.rows if tuple(c.text for c in r.cells[: len(start)]) == start]
        return row.cells[list(table.columns).index(heading)]

    return cell
