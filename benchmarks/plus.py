"""DOSA+'s figures in docs/dosa-plus.md, on one thread: python benchmarks/plus.py [PART ...]"""

import pickle
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

from dosa import DOSAPlusClassifier, datasets
from dosa.baselines import CosineKernelRidge
from dosa.continual import class_incremental
from dosa.datasets.catalogue import catalogue
from dosa.datasets.splitting import cut_tasks
from dosa.metrics import macro_f1, mean_average_precision

LARGER = ["medical", "enron", "yahoo_recreation", "reuters_k500", "corel5k", "eukaryote_go"]
LARGER += ["bibtex", "yelp", "ohsumed", "ng20", "delicious", "tmc2007_500"]
PAPER = ["flags", "foodtruck", "yeast", "emotions", "birds", "gpositive", "gnegative", "plant"]
PAPER += ["human", "virus", "scene"]
BY_CLASS = ["yeast", "emotions", "scene", "birds", "human", *LARGER[:4], "bibtex"]


def plus(seed=0):
    return DOSAPlusClassifier(random_state=seed)


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def scored(model, X, Y):
    scores = model.decision_function(X)
    return macro_f1(Y, scores > 0), mean_average_precision(Y, scores)


def table(headings, names, measure):
    print(f"| set | {' | '.join(headings)} |\n|---|{'---|' * len(headings)}")
    rows = []
    for name in [*names, "mean"]:
        rows.append(np.mean(rows, axis=0) if name == "mean" else measure(name))
        print(f"| {name} | {' | '.join(f'{figure:.4g}' for figure in rows[-1])} |", flush=True)


def at_once(model, name):
    data = datasets.load(name)
    _, seconds = timed(model.fit, data.X_train, data.Y_train)
    return *scored(model, data.X_test, data.Y_test), seconds


def larger():
    table(["macro F1", "mAP", "CPU seconds"], LARGER, lambda name: at_once(plus(), name))


def kernel_ridge():
    table(
        ["macro F1", "mAP", "CPU seconds"], LARGER, lambda name: at_once(CosineKernelRidge(), name)
    )


def paper():
    table(["macro F1", "mAP", "CPU seconds"], PAPER, lambda name: at_once(plus(), name))


def by_class():
    def measure(name):
        data, model = datasets.load(name), plus()
        tasks = class_incremental(data.Y_train, data.Y_test, label_order=0)
        for task in tasks:
            model.fit_task(data.X_train[task.rows], data.Y_train[np.ix_(task.rows, task.labels)])
        rows, labels = tasks[-1].test_rows, np.concatenate([task.labels for task in tasks])
        return scored(model, data.X_test[rows], data.Y_test[np.ix_(rows, labels)])

    table(["last macro F1", "last mAP"], BY_CLASS, measure)


def paper_tasks():
    def measure(name, row_seed):
        entry, data, model = catalogue()[name], datasets.load(name), plus()
        data = data.take_labels(list(entry.paper_labels))
        sizes = {"rows": entry.task_rows, "labels": entry.task_labels}
        data, *sizes = cut_tasks(data, **sizes, row_seed=row_seed)
        rows, labels = (np.split(np.arange(sum(each)), np.cumsum(each)[:-1]) for each in sizes)
        for some, own in zip(rows, labels, strict=True):
            model.fit_task(data.X_train[some], data.Y_train[np.ix_(some, own)])
        predicted = model.predict(data.X_test)
        return np.mean([macro_f1(data.Y_test[:, own], predicted[:, own]) for own in labels])

    names = ["flags", "virus", "scene", "human"]
    table(["file order", "shuffled"], names, lambda name: (measure(name, None), measure(name, 0)))


def stream():
    data, learner = datasets.load("yeast"), plus()
    X, Y, test = data.X_train, data.Y_train, (data.X_test, data.Y_test)
    model, seconds = timed(plus().fit, X, Y)
    _, with_unknown = timed(
        plus().fit, X, np.where(np.random.default_rng(0).random(Y.shape) < 0.1, np.nan, Y)
    )
    batches = np.split(np.arange(len(Y)), range(200, len(Y), 10))
    times = [timed(learner.partial_fit, X[rows], Y[rows])[1] for rows in batches]
    print(f"yeast: {seconds:.2f} s a fit, {with_unknown:.2f} s with a tenth of the cells unknown")
    print(f"{np.median(times):.3f} s a batch of 10")
    for name, each in (("one fit", model), ("stream", learner)):
        brier = np.mean((each.predict_proba(data.X_test) - data.Y_test) ** 2)
        print(f"{name}: macro F1 {each.score(*test):.3f}, Brier score {brier:.4f}")


def memory():
    def measure(name):
        data = datasets.load(name)
        model = plus().fit(data.X_train, data.Y_train)
        whole, light = (len(pickle.dumps(m)) / 1e6 for m in (model, model.without_learning_state()))
        return light, whole - light

    table(["network MB", "learning state MB"], ["human", "eukaryote_go"], measure)


PARTS = [larger, kernel_ridge, paper, by_class, paper_tasks, stream, memory]


def run(part):
    with threadpool_limits(1):
        plus().fit(np.eye(30), np.eye(30)[:, :2]).predict(np.eye(30))  # compiles
        part()
    unit = 1 if sys.platform == "darwin" else 1024
    print(f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:.0f} MB\n")


if __name__ == "__main__":
    parts = {part.__name__: part for part in PARTS}
    for name in sys.argv[1:] or parts:
        print(f"## {name}", flush=True)
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for a peak of its own
            fresh.submit(run, parts[name]).result()
