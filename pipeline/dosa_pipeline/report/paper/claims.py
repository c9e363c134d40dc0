"""The paper's claims, each as a paired difference on the data sets where the paper makes it."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.stats import rankdata

from dosa_pipeline.report.paper import outputs
from dosa_pipeline.report.paper.lookup import (
    PaperStudies,
    cifdm,
    depths,
    dosa,
    margin_sets,
    open_choices,
    sea,
)
from dosa_pipeline.report.paper.printed import (
    PAPER,
    PRINTED_F1,
    PRINTED_RARE,
    RARE_METRICS,
    printed_with,
)
from dosa_pipeline.report.render.cells import METRIC_NAMES, counted, listed
from dosa_pipeline.report.stats.arms import Arm, Difference, difference, runs_of
from dosa_pipeline.report.stats.bootstrap import mean_of, over_runs
from dosa_pipeline.report.stats.runs import Runs
from dosa_pipeline.report.stats.significance import SMALLEST_CORRELATION, SMALLEST_GAIN


@dataclass(frozen=True, eq=False)
class Check:
    """A quantity that is above 0 if the claim holds."""

    quantity: str
    datasets: list[str]  # the wanted ones, which `found` may not all have
    found: Difference
    smallest: float = SMALLEST_GAIN
    choice: str = ""  # where the paper leaves something open, what we chose: "with shuffled rows"


@dataclass(frozen=True, eq=False)
class Claim:
    text: str
    evidence: str  # the paper's
    study: str
    check: Check  # gives the verdict
    further: list[Check] = field(default_factory=list)  # other readings of the same claim


def claims(studies: PaperStudies) -> list[Claim]:
    return [
        *_of_losses(studies),
        _of_depth(studies),
        *_of_rare_labels(studies),
        _of_margins(studies),
        *_of_continual_learning(studies),
        _of_outputs(studies),
    ]


def _gain(first: Arm, second: Arm, datasets: list[str], metric: str = "macro_f1") -> Check:
    quantity = f"{METRIC_NAMES[metric]}, {first.name} − {second.name}"
    return Check(quantity, datasets, difference(first.on(datasets), second, metric))


def _where(check: Check, where: str) -> Check:
    return replace(check, quantity=f"{check.quantity}, {where}")


def _choosing(check: Check, choice: str) -> Check:
    return replace(_where(check, choice), choice=choice)


def _against_the_best(own: Arm, rivals: list[Arm], datasets: list[str], best: str) -> list[Check]:
    """A claim to beat several rivals is judged by the strongest, which comes first."""
    checks = [_gain(own, rival, datasets) for rival in rivals]
    checks.sort(key=lambda check: check.found.mean.value if check.found.per_set else np.inf)
    return [_where(checks[0], best), *checks[1:]]


def _of_losses(studies: PaperStudies) -> list[Claim]:
    fmm = dosa(studies("mll"), "fmm")

    def claim(text: str, table: str, printed: str, study: str, loss: str, more: str = "") -> Claim:
        datasets, rival = printed_with("fmm", printed), dosa(studies(study), loss)
        ahead = sum(PRINTED_F1[name]["fmm"][1] > PRINTED_F1[name][printed][1] for name in datasets)
        further = [_gain(fmm, rival, datasets, metric) for metric in ("micro_f1", "weighted_f1")]
        further.append(_where(_gain(fmm, rival, PAPER["plain_sets"]), "every set"))
        evidence = f"{table}: fmm has the higher macro F1 on {ahead} of {len(datasets)} sets.{more}"
        return Claim(text, evidence, study, _gain(fmm, rival, datasets), further)

    reading = " Its equation for mm has an exponential that its text does without."
    as_written = claim("fmm beats mm", "Table III", "mm", "mll", "mm")
    as_printed = claim(
        "fmm beats mm as printed (mm_exp)", "Table III", "mm", "printed_loss", "mm_exp", reading
    )
    readings = [_choosing(as_printed.check, "with the margin loss as its equation is printed")]
    readings += [
        _choosing(_gain(*pair, as_written.check.datasets), f"with {setting}")
        for setting, pair in open_choices(studies("choices")).items()
        if len(pair[0].varied) > 1 or pair[0].varied["loss"] != "fmm"
    ]
    check = replace(as_written.check, choice="with the margin loss as the text describes it")
    return [
        replace(as_written, check=check, further=as_written.further + readings),
        as_printed,
        claim("Stopping the gradient helps", "Table II", "fmm_grad", "mll", "fmm_grad"),
    ]


def _of_depth(studies: PaperStudies) -> Claim:
    dataset, best = PAPER["depth_figure"]["dataset"], PAPER["depth_figure"]["best"]
    arms = {
        depth: arm.named(counted(depth, "layer")) for depth, arm in depths(studies, "fmm").items()
    }
    own = arms.pop(best, Arm(f"{best} layers", {}))
    rivals = list(arms.values()) or [Arm("another depth", {})]
    hardest, *rest = _against_the_best(own, rivals, [dataset], "the best other depth")
    text = f"{best} hidden layers are best on {dataset}"
    return Claim(text, "Figure 2, by test scores. It gives no numbers.", "mll", hardest, rest)


def _of_rare_labels(studies: PaperStudies) -> list[Claim]:
    found = []
    for index, (metric, what) in enumerate(
        zip(RARE_METRICS, ("the rarest label", "F_iw"), strict=True)
    ):
        ahead = sum(row["fmm"][index] > row["mm"][index] for row in PRINTED_RARE.values())
        printed = f"Table IV: fmm is ahead on {ahead} of {len(PRINTED_RARE)} sets."
        for study, text, evidence in (
            ("mll", f"fmm helps {what}", printed),
            (
                "all_labels",
                f"fmm helps {what}, on all labels",
                f"{printed} It drops some rare labels, we infer.",
            ),
        ):
            fmm, mm = dosa(studies(study), "fmm"), dosa(studies(study), "mm")
            further = [_where(_gain(fmm, mm, PAPER["plain_sets"], metric), "every set")]
            check = _gain(fmm, mm, list(PRINTED_RARE), metric)
            check = replace(check, choice=f"with {studies(study).labels}")
            found.append(Claim(text, evidence, study, check, further))
        found[-2].further.append(_where(check, "on all labels"))
    return found


def _of_margins(studies: PaperStudies) -> Claim:
    fmm = dosa(studies("mll"), "fmm")
    shown = margin_sets(studies)
    check = rarity_and_margin(fmm, list(dict.fromkeys([*shown.values(), *shown])))
    everywhere = rarity_and_margin(fmm, PAPER["plain_sets"])
    further = [_where(everywhere, "every set")]
    for wanted, dataset in shown.items():
        if dataset != wanted:
            check = _choosing(check, f"with {dataset} in place of {wanted}")
            further = [_choosing(everywhere, "with every set")]
    evidence = f"Figure 3, on {listed(PAPER['margin_figure']['datasets'])}. It gives no numbers."
    return Claim("Rarer labels learn larger margins", evidence, "mll", check, further)


def rarity_and_margin(arm: Arm, datasets: list[str]) -> Check:
    """No test row has a say in a margin, so only the seeds are resampled."""
    shown = arm.on(datasets)
    correlations = {dataset: _correlations(runs) for dataset, runs in shown.runs.items()}
    per_set = {
        name: over_runs(name, values) for name, values in correlations.items() if len(values)
    }
    found = Difference(per_set, list(shown.wanted.values()))
    return Check("rank correlation of rarity and margin", datasets, found, SMALLEST_CORRELATION)


def _correlations(runs: Runs) -> np.ndarray:
    """Spearman's, for each seed; 0 where all the margins or all the shares are equal."""
    margins = np.abs([runs.values("margin", label=name) for name in runs.split.label_names]).T
    if not margins.size:
        return np.empty(0)
    centre = (margins.shape[1] + 1) / 2
    rarity = rankdata(-runs.split.Y_train.mean(axis=0)) - centre
    size = rankdata(margins, axis=1) - centre
    scale = np.linalg.norm(size, axis=1) * np.linalg.norm(rarity)
    return size @ rarity / np.where(scale > 0, scale, 1)


def _of_continual_learning(studies: PaperStudies) -> list[Claim]:
    """The paper does not say in which order its tasks take the rows, or the labels."""
    datasets = PAPER["continual_sets"]
    orders = [studies("cmll", "file"), studies("cmll", "shuffled"), *studies.orders("label_order")]
    evidence = "Figure 4: fmm is best overall, most clearly on flags. It gives no numbers."
    found = []
    for rivals in ([sea(each, "mm") for each in orders], [cifdm(each) for each in orders]):
        check, *further = (
            _choosing(_gain(sea(each, "fmm"), rival, datasets), f"with {each.order_name}")
            for each, rival in zip(orders, rivals, strict=True)
        )
        further.append(_gain(sea(orders[0], "fmm"), rivals[0], datasets, "micro_f1"))
        check = replace(check, quantity=f"final {check.quantity}")
        text = f"SEA with fmm beats {rivals[0].name}"
        found.append(Claim(text, evidence, "cmll", check, further))
    return found


def _of_outputs(studies: PaperStudies) -> Claim:
    """A pair that differs in its loss as well would measure the loss."""
    study, datasets = studies("outputs"), PAPER["plain_sets"]
    same, akin = outputs.same_loss(study), outputs.akin_losses(study)
    further = [_gain(*pair, datasets) for pair in same + akin]
    pairs = [each.found for each in further[: len(same) or len(akin)]]
    shared = [name for name in datasets if pairs and all(name in each.per_set for each in pairs)]
    per_set = {name: mean_of(each.per_set[name] for each in pairs) for name in shared}
    alike = "the same loss" if same or not akin else "akin losses"
    quantity = "macro F1, two − one, averaged over the losses"
    check = Check(quantity, datasets, Difference(per_set, runs_of(pairs)))
    further += [
        _choosing(_gain(*pair, datasets), "with the best loss of each side on the test rows")
        for pair in outputs.best_of_each(study)
    ]
    evidence = "The premise of its design. None of its tables or figures tests it."
    check = _choosing(check, f"with {alike} on both sides")
    return Claim("Two outputs beat one", evidence, "outputs", check, further)
