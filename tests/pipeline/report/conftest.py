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
from dosa_pipeline.report.stats.runs import Studies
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

    def split(self, study, dataset, order):
        return self.splits[dataset, order is not None]

    def fit(self, fit_key):
        return self.stored[fit_key]


def made_up_split(dataset, continual, test_rows, labels):
    train = np.arange(100)[:, None] < 100 * SHARES
    test = seeded(dataset).random((test_rows, len(SHARES))) < SHARES
    tasks = ([40, 30, 30], [2, 2, 2]) if continual else ([100], [6])
    return SplitFacts(9, labels, train.astype(np.int8), test.astype(np.int8), *tasks)


def made_up_fit(each, seed, split, wrong, margins):
    """`wrong(combination)` is the share of cells to get wrong, or the predictions themselves."""
    truth, predicted = split.Y_test.astype(bool), wrong(each)
    if each.role == "trivial":
        predicted = np.ones_like(truth)
    elif np.ndim(predicted) == 0:
        random = seeded(each.dataset, each.method, each.arguments, seed)
        predicted = truth ^ (random.random(truth.shape) < predicted)
    ends = np.cumsum(split.task_labels) if each.recipe.sees != "all_tasks" else [truth.shape[1]]
    predictions = [np.broadcast_to(predicted, truth.shape)[:, :end] for end in ends]
    has_margins = "fmm" in str(each.arguments.get("loss"))
    size = float(each.arguments.get("n_neurons", 10) + 1)
    return FitResult(
        predictions=predictions,
        scores=[cells - 0.5 for cells in predictions],
        loss_curve=None,
        margins=margins if has_margins else None,
        margin_curve=np.linspace(np.ones_like(margins), margins, 5) if has_margins else None,
        seconds=1.0,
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
        fails=lambda combination, seed: False,
        **params,
    ):
        root, yaml = tmp_path_factory.mktemp("made_up"), YAML(typ="safe")
        yaml.sort_base_mapping_type_on_output = False
        yaml.dump(yaml.load(PARAMS) | {"seeds": [0, 1]} | params, root / "params.yaml")
        settings = read_settings(root)
        split_of = cache(lambda *key: made_up_split(*key, test_rows, labels))
        named, datasets, splits, stored, fits, scores = catalogue(), {}, {}, {}, [], []
        for each in combinations(settings):
            entry, continual = named.get(each.dataset), each.order is not None
            datasets[each.dataset] = {
                "kind": entry.kind if entry else "user",
                "credit": entry.credit if entry else "",
                "checksums": entry.checksums if entry else {},
                "missing": each.dataset in missing,
            }
            split = splits[each.dataset, continual] = split_of(each.dataset, continual)
            own_metrics = import_metrics(settings.studies[each.study].metrics)
            for seed in each.seeds:
                key = f"{len(fits):032x}"
                failure = "it diverged" if fails(each, seed) else None
                failure = "missing data set" if each.dataset in missing else failure
                row = vars(each) | {
                    "description": settings.studies[each.study].description,
                    "protocol": each.protocol,
                    "sees": each.recipe.sees,
                    "estimator": each.recipe.estimator,
                    "variant": ", ".join(f"{name}={value}" for name, value in each.varied.items()),
                    "varied": json.dumps(each.varied),
                    "arguments": json.dumps(each.arguments),
                    "base": json.dumps(each.method_arguments),
                    "seed": seed,
                    "fit_key": key,
                    "run_id": None if failure else key,
                    "failure": failure,
                }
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
        return MadeUp(score_table, fit_table, datasets, provenance, root, splits, stored)

    return invent


@pytest.fixture(scope="session")
def tables():
    """The tables of some results by name, without drawing any figure."""

    def tables(results):
        blocks = walk(outline(Studies(results)).sections)
        return {block.name: block for block in blocks if isinstance(block, Table)}

    return tables


@pytest.fixture(scope="session")
def cell():
    """The cell under a heading, in the one row that starts with the given texts."""

    def cell(table, heading, *start):
        (row,) = [r for r in table.rows if tuple(c.text for c in r.cells[: len(start)]) == start]
        return row.cells[list(table.columns).index(heading)]

    return cell
