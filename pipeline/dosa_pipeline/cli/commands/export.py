"""`dosa export`: a study's method, with the settings that it chose, as a saved model."""

import shlex
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dosa
from dosa._utils.errors import InputError, suggest
from dosa_pipeline.cli.commands._reading import warn
from dosa_pipeline.cli.commands.fit import check_output

if TYPE_CHECKING:
    from dosa_pipeline.planning.plan import Combination


def register(subparsers: Any) -> None:
    summary = "save a method of the study in this folder, with its tuned settings, as a model"
    parser = subparsers.add_parser(
        "export",
        help=summary,
        description=summary,
        epilog="The study's fit is repeated on its training rows, so its test scores hold. "
        "An error lists the choices if the flags leave several.",
    )
    add = parser.add_argument
    add("method", metavar="METHOD", help="its key under `methods` in params.yaml")
    add("-o", "--output", metavar="MODEL", type=Path, required=True)
    add("--study", metavar="NAME")
    add("--dataset", metavar="NAME")
    add(
        "--where",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="a point of a grid that is not tuned, or an order or label_order",
    )
    add("--seed", type=int, help="default: the study's first")
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    import numpy as np

    from dosa._numerics.repeats import fingerprints
    from dosa.datasets.preprocessing.preprocessor import Preprocessor
    from dosa.io.saved_models import check_saveable
    from dosa_pipeline.cli.commands._scores import unit_of
    from dosa_pipeline.evaluation.scorer import spell
    from dosa_pipeline.execution.fitting import fit
    from dosa_pipeline.planning.fits import Fits
    from dosa_pipeline.planning.plan import Plan
    from dosa_pipeline.planning.tuning import chosen
    from dosa_pipeline.storage.store import Store

    check_output(output := arguments.output)
    root = Path.cwd()
    plan, store = Plan.read(root), Store(root)
    each = _pick(chosen(root, plan), arguments)
    seed = each.seeds[0] if arguments.seed is None else arguments.seed
    if seed not in each.seeds:
        raise InputError(f"The study has the seeds {each.seeds}. Give one of them as --seed.")
    check_saveable(each.spec.build(seed))
    if each.fits.get(seed) not in store.finished():
        raise InputError(f"{each.describe()} has no finished fit. Run `dvc repro` first.")
    fits = Fits(root, plan.studies, {each.dataset: plan.datasets[each.dataset]})
    (job,), data = fits.jobs([each], done=set()), fits.data[each.dataset]
    tuned = {n: v for n, v in each.arguments.items() if each.method_arguments.get(n) != v}
    settings = "".join(f", {name}={spell(value)}" for name, value in tuned.items())
    print(f"Training {replace(each, varied={}).describe()}: seed {seed}{settings}.", flush=True)
    split = data.take(job.cut)
    ((model, result),) = fit(job, split, [seed])
    if not np.array_equal(result.predictions[-1], store.read(each.fits[seed]).predictions[-1]):
        warn(["Its test answers differ from the study's, as on other hardware or after an edit."])
    model.fingerprints_ = {
        str(number): np.unique(fingerprints(split.X_train[task.rows]))
        for number, task in enumerate(split.tasks, 1)
    }
    fields = data.preprocessor and data.preprocessor | {"label_names": split.label_names}
    dosa.save_model(model, output, preprocessor=Preprocessor(**fields) if fields else None)
    rows = f"{len(split.Y_train):,} {unit_of(split.X_train)}"
    print(f"Saved {output}: {len(split.label_names)} label(s), {rows}.")


def _pick(combinations: list["Combination"], arguments: Namespace) -> "Combination":
    """The one that the flags describe. Equal fits of several studies count as one."""
    methods = list(dict.fromkeys(each.method for each in combinations))
    if arguments.method not in methods:
        raise InputError(
            f"No study has the method {arguments.method!r}. {suggest(arguments.method, methods)}"
        )
    flags_of = [(_flags(each), each) for each in combinations if each.method == arguments.method]
    given = {("--study", arguments.study), ("--dataset", arguments.dataset)}
    given = {flag for flag in given if flag[1]} | {("--where", each) for each in arguments.where}
    found = [(flags, each) for flags, each in flags_of if given.issubset(flags)]
    found = [pair for pair in found if given == set(pair[0])] or found
    if len({(*each.keys,) or each.describe() for _, each in found}) == 1:
        return found[0][1]
    choices = (
        shlex.join(word for flag in flags for word in flag) for flags, _ in found or flags_of
    )
    fault = "Several fits match" if found else "No fit matches"
    raise InputError("\n  ".join([f"{fault}. Give one of:", *choices]))


def _flags(each: "Combination") -> list[tuple[str, str]]:
    from dosa_pipeline.evaluation.scorer import spell

    point = {"order": each.order, "label_order": each.label_order}
    point = {name: value for name, value in point.items() if value is not None} | each.varied
    where = [("--where", f"{name}={spell(value)}") for name, value in point.items()]
    return [("--study", each.study), ("--dataset", each.dataset), *where]
