"""Studies of sequences through the stages and into the report, against direct fits. No Ray."""

import runpy

import numpy as np
import pytest
from dosa_pipeline.report.outline import outline
from dosa_pipeline.report.render.document import Figure, Table, walk
from dosa_pipeline.storage.results import Results
from matplotlib.figure import Figure as Canvas
from scipy.stats import bernoulli

from dosa import DOSASequenceClassifier

pytestmark = pytest.mark.slow

ECHOES = """
import numpy as np


def load():
    random = np.random.default_rng(0)
    X = [(random.random((n, 4)) < 0.2).astype(float) for n in random.integers(20, 40, size=48)]
    Y = [np.pad(steps, [(1, 0), (0, 0)])[:-1].astype(int) for steps in X]
    return X[:36], Y[:36], X[36:], Y[36:]


def tagged():
    X, _, X_test, _ = load()
    tags = lambda rows: np.array([steps.mean(axis=0) > 0.2 for steps in rows])
    return X, tags(X), X_test, tags(X_test)
"""
SMALL = {"n_neurons": 24, "n_epochs": 15}
TREES = {"estimator": "dosa.baselines.ExtraTrees", "args": {"n_trees": 10}}
METHODS = {
    "spiking": {"estimator": "dosa.DOSASequenceClassifier", "args": SMALL},
    "gru": {"estimator": "dosa.baselines.GRU", "args": {"n_neurons": 8, "n_epochs": 2}},
    "trees": {"estimator": "dosa.baselines.OnTraces", "args": {"estimator": TREES}},
}


def report_of(study, loader, **one):
    (study.root / "echoes.py").write_text(ECHOES)
    one = {"datasets": ["echoes"], "compare": {name: {} for name in METHODS}} | one
    study.configure(
        methods=METHODS,
        datasets={"echoes": {"loader": f"echoes.{loader}", "tasks": 2}},
        studies={"one": one | {"under_test": "spiking"}},
        leaderboards={"all": {"studies": ["one"]}},
        seeds=[0],
        ray={"in_process": True},
    )
    study.here("fetch", "split", "plan", "train", "collect")
    pages = outline(Results.read(study.root)).pages
    blocks = [block for page in pages for block in walk(page.sections)]
    return ({b.name: b for b in blocks if isinstance(b, kind)} for kind in (Table, Figure))


def column(table, heading):
    at = table.columns.index(heading)
    return {row.cells[0].text: row.cells[at].numbers.get("") for row in table.rows}


def test_the_leaderboard_and_the_figure_show_what_a_direct_fit_gives(study):
    tables, figures = report_of(study, "load", headline="negative_log_likelihood")
    X, Y, X_test, Y_test = runpy.run_path(str(study.root / "echoes.py"))["load"]()
    model = DOSASequenceClassifier(**SMALL, random_state=0).fit(X, Y)
    steps = np.vstack(Y_test)
    loss = -bernoulli.logpmf(steps, np.vstack(model.predict_proba(X_test))).sum(axis=1).mean()
    scores = column(tables["leaderboard_all"], ("NLL ↓", "mean"))
    assert scores["spiking"] == pytest.approx(loss)
    assert list(scores.values()) == sorted(scores.values())
    operations = column(tables["leaderboard_all"], ("operations", "for each step"))
    # Three gates hear 8 neurons and the inputs that spike, and 4 labels hear the neurons.
    assert operations["gru"] == pytest.approx(24 * (8 + np.vstack(X_test).sum() / len(steps)) + 32)

    figures["study_one_sequence_echoes"].draw(canvas := Canvas())
    first = X_test[:1]
    expected = first[0], model.hidden_spikes(first)[0], Y_test[0], model.predict(first)[0]
    for axes, cells in zip(canvas.axes, expected, strict=True):
        np.testing.assert_array_equal(axes.images[0].get_array().T, cells)


@pytest.mark.parametrize(
    ("loader", "more"),
    [
        ("load", {"protocol": "continual", "headline": "mean_average_precision"}),
        ("tagged", {"protocol": "class_incremental", "tune": {"validation": 0.3}}),
    ],
)
def test_every_method_learns_sequences_task_by_task(study, loader, more):
    compare = {"spiking": {"n_epochs": [1, 15]}, "gru": {}, "trees": {}}
    _, figures = report_of(study, loader, compare=compare, **more)
    results = Results.read(study.root)
    assert results.fits["failure"].is_null().all()
    after_first = results.scores.filter(metric="seen_mean_average_precision", after_task=1)
    assert set(after_first["method"]) == set(METHODS)
    assert "study_one_file_sequence_echoes" in figures
