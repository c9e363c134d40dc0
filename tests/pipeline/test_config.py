"""params.yaml: what it leads to, and how it is refused."""

import json
from pathlib import Path

import pytest
from dosa_pipeline.cli import scaffold
from dosa_pipeline.config import parse_settings, read_settings
from dosa_pipeline.planning.combinations import combinations

from dosa._utils.errors import InputError

PARAMS = """
seeds: [0, 1]
methods:
  dosa: {estimator: dosa.DOSAClassifier, args: {n_neurons: 7}, per_dataset: {flags: {n_layers: 1}}}
  trivial: {estimator: dosa.baselines.EveryLabel, role: trivial}
  joint: {estimator: dosa.SEAClassifier, sees: all_tasks, role: reference}
baselines: [trivial, joint]
studies:
  first: {datasets: [flags], compare: {dosa: {loss: [mm, fmm], learning_rate: 1e-2}}}
  second: {protocol: continual, datasets: [digits], compare: {dosa: {}}}
run: [first, second]
ray: {device: auto}
"""


@pytest.fixture
def wanted(tmp_path, monkeypatch):
    monkeypatch.delenv("DOSA_RUN", raising=False)

    def read(text):
        (tmp_path / "params.yaml").write_text(text)
        return combinations(read_settings(tmp_path))

    return read


def test_studies_become_combinations(wanted):
    found = wanted(PARAMS)
    assert [(each.describe(), each.seeds) for each in found] == [
        ("first / flags / dosa loss=mm learning_rate=0.01", [0, 1]),
        ("first / flags / dosa loss=fmm learning_rate=0.01", [0, 1]),
        ("first / flags / trivial", [0]),
        ("second / digits / file / dosa", [0, 1]),
        ("second / digits / file / trivial", [0]),
        ("second / digits / file / joint", [0]),
    ]
    sizes = [(each.arguments["n_layers"], each.arguments["n_neurons"]) for each in found[::3]]
    assert sizes == [(1, 7), (3, 7)]
    assert [each.spec.per_task for each in found] == [False] * 3 + [True, True, False]


def test_cuda_sends_networks_to_the_torch_engine_and_auto_leaves_fused_fits_on_cpus(wanted):
    params = PARAMS.replace("{dosa: {}}", "{cifdm: {}}").replace(
        "methods:", "methods:\n  cifdm: {estimator: dosa.CIFDMClassifier}"
    )

    def placement(text):
        return {each.method: (each.spec.engine, each.spec.takes_gpu) for each in wanted(text)}

    on_gpu, on_cpu = ("torch", True), ("fused", False)
    others = {"cifdm": ("batched", True), "trivial": (None, False)}
    assert placement(params) == {"dosa": on_cpu, "joint": on_cpu, **others}
    assert placement(params.replace("auto", "cuda")) == {"dosa": on_gpu, "joint": on_gpu, **others}


@pytest.mark.parametrize(
    ("old", "new", "key", "hint"),
    [
        ("seeds:", "seed:", "'seed' is not a key", "'seeds'"),
        ("[0, 1]", "[0, -1]", "seeds", "-1"),
        ("[0, 1]", "[0, 0]", "seeds", "listed twice"),
        ("[0, 1]", "[]", "seeds", "at least 1"),
        ("device: auto", "device: gpu", "ray.device", "auto, cpu, cuda"),
        ("device: auto", "adress: null", "ray", "'address'"),
        ("device: auto", "gpus_per_trial: 0", "ray.gpus_per_trial", "0.001"),
        ("continual", "contnual", "studies.second.protocol", "'continual'"),
        ("protocol: continual", "order: shuffled", "studies.second", "protocol: continual"),
        ("[flags]", "[flag]", "studies.first.datasets", "'flags'"),
        ("{flags:", "{flgs:", "methods.dosa.per_dataset", "'flags'"),
        ("{dosa: {}}", "{dossa: {}}", "studies.second.compare", "'dosa'"),
        ("{dosa: {}}", "[dosa]", "studies.second.compare", "keys and their values"),
        ("[mm, fmm]", "[mm, fmn]", "studies.first.compare.dosa", "'fmm'"),
        ("[mm, fmm]", "[]", "studies.first.compare.dosa.loss", "at least 1"),
        ("[mm, fmm]", "[nowhere.hinge]", "studies.first.compare.dosa", "nowhere.py"),
        ("n_neurons: 7", "n_nuerons: 7", "methods.dosa", "'n_neurons'"),
        ("n_neurons: 7", "n_neurons: 0", "methods.dosa", "at least 1"),
        ("n_neurons: 7", "random_state: 7", "methods.dosa", "'seeds' sets it"),
        ("DOSAClassifier", "DOSAClasifier", "methods.dosa", "'DOSAClassifier'"),
        ("dosa.baselines.EveryLabel", "Every Label", "methods.trivial", "import path"),
        ("dosa.baselines.EveryLabel", "queue.Queue", "methods.trivial", "fit(X, Y)"),
        ("run: [first", "run: [frist", "run", "'first'"),
        ("[flags],", "[flags], tune: {metric: macro},", "studies.first.tune.metric", "'macro_f1'"),
        ("[flags],", "[flags], metrics: {m: math.tau},", "studies.first.metrics.m", "function"),
        ("run:", "datasets: {flags: {path: a.csv}}\nrun:", "datasets.flags", "built-in"),
        ("run:", "datasets: {own: {tasks: 2}}\nrun:", "datasets.own", "'path' or a 'loader'"),
        ("run:", "datasets: {own: {loader: a.b, tags: t}}\nrun:", "datasets.own", "needs 'path'"),
        ("[flags],", "[flags], headline: mAP,", "studies.first.headline", "mean_average_precision"),
        ("[flags],", "[flags], label_orders: 2,", "studies.first", "protocol: class_incremental"),
        ("continual", "class_incremental, tasks: {base: 2}", "second.tasks.increment", "required"),
        ("continual", "class_incremental, tasks: 0", "studies.second.tasks", "equal to 1"),
        ("role: trivial", "name: dosa", "methods", "two are called 'dosa'"),
        ("[flags],", "[flags], under_test: joint,", "studies.first.under_test", "dosa"),
        ("[flags],", "[flags], start_from: second,", "first.start_from", "must have 'tune'"),
        ("run:", "leaderboards: {a: {studies: frist}}\nrun:", "leaderboards.a", "'first'"),
        ("run:", "leaderboards: {a: {studies: [first, second]}}\nrun:", "a.studies", "protocol"),
        ("run:", "mlflow: {log_models: true, summaries_only: true}\nrun:", "mlflow", "omits"),
        ("run:", "seeds: [2]\nrun:", "not valid YAML", "duplicate key"),
    ],
)
def test_a_mistake_is_refused_with_its_key_and_a_hint(wanted, old, new, key, hint):
    assert old in PARAMS
    with pytest.raises(InputError) as refusal:
        wanted(PARAMS.replace(old, new))
    assert key in str(refusal.value) and hint in str(refusal.value)


def test_an_ablation_brings_the_search_that_it_starts_from(monkeypatch):
    monkeypatch.delenv("DOSA_RUN", raising=False)
    text = PARAMS.replace("[flags],", "[flags, yeast], tune: {},").replace("first, second", "third")
    third = "  third: {datasets: [yeast], start_from: first, compare: {dosa: {}}}\nrun:"
    assert list(parse_settings(text.replace("run:", third)).active) == ["first", "third"]
    with pytest.raises(InputError, match="'first' has no winner for 'birds'"):
        parse_settings(text.replace("run:", third.replace("yeast", "birds")))


def test_a_refusal_comes_before_any_work_and_without_a_traceback(study):
    (study.root / "params.yaml").write_text(PARAMS.replace("fmm", "fmn"))
    output = study.run("dosa", "stage", "fetch", fails=True)
    assert "Did you mean 'fmm'?" in output and "Traceback" not in output
    assert not (study.root / "data").exists()


def test_one_at_a_time_changes_each_choice_alone(wanted):
    grids = [{"loss": ["mm", "fmm"], "one_at_a_time": {"n_steps": [5], "scaling": "none"}}]
    grids.append({"loss": ["mm", "fmm_row"]})
    found = wanted(PARAMS.replace("{loss: [mm, fmm], learning_rate: 1e-2}", json.dumps(grids)))
    assert [each.varied for each in found if (each.study, each.method) == ("first", "dosa")] == [
        {"loss": "mm"},
        {"loss": "fmm"},
        {"loss": "mm", "n_steps": 5},
        {"loss": "fmm", "n_steps": 5},
        {"loss": "mm", "scaling": "none"},
        {"loss": "fmm", "scaling": "none"},
        {"loss": "fmm_row"},
    ]


def test_the_repositorys_studies_are_the_papers(wanted, monkeypatch):
    monkeypatch.setenv("DOSA_RUN", "paper")
    methods = [each for each in wanted(scaffold.template("params.yaml")) if each.role == "method"]
    assert sum(len(each.seeds) for each in methods) == 5 * (10 * (3 * 5 + 1) + 5 * 2 * 3)
    sizes = {
        each.dataset: (each.method_arguments["n_layers"], each.arguments["n_neurons"])
        for each in methods
        if each.method == "dosa"
    }
    assert sizes == {
        **dict.fromkeys(["flags", "foodtruck"], (2, 5)),
        **dict.fromkeys(["yeast", "emotions"], (3, 10)),
        **dict.fromkeys(
            ["birds", "gpositive", "gnegative", "plant", "human", "eukaryote"], (3, 20)
        ),
    }


def test_the_long_groups_are_valid_and_hold_every_study(wanted, monkeypatch, tmp_path):
    monkeypatch.setenv("DOSA_RUN", "extended,benchmark,sequences")
    found = wanted(scaffold.template("params.yaml"))
    assert {each.study for each in found} == read_settings(tmp_path).studies.keys()


def test_the_code_that_dvc_watches_exists():
    lines = [line.strip(" -") for line in scaffold.template("dvc.yaml").splitlines()]
    watched = [line for line in lines if line.startswith(("dosa/", "pipeline/"))]
    assert watched and all((Path(__file__).parents[2] / path).exists() for path in watched)
