"""The paper's claims, each as a paired difference on the data sets where the paper makes it."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.stats import rankdata

from dosa_pipeline.report.paper import printed as paper
from dosa_pipeline.report.paper.printed import PAPER, PRINTED_F1, PRINTED_RARE, cifdm, dosa, sea
from dosa_pipeline.report.render.cells import METRIC_NAMES, counted, listed
from dosa_pipeline.report.stats.bootstrap import over_seeds
from dosa_pipeline.report.stats.runs import Arm, Difference, Runs, Studies, difference
from dosa_pipeline.report.stats.significance import SMALLEST_CORRELATION, SMALLEST_GAIN


@dataclass(frozen=True)
class Check:
    """A quantity that is above 0 if the claim holds."""

    quantity: str
    datasets: list[str]  # the wanted ones, which `found` may not all have
    found: Difference
    smallest: float = SMALLEST_GAIN


@dataclass(frozen=True)
class Claim:
    text: str
    evidence: str  # the paper's
    study: str
    check: Check  # gives the verdict
    further: list[Check] = field(default_factory=list)  # other readings of the same claim


def claims(studies: Studies) -> list[Claim]:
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


def _against_the_best(own: Arm, rivals: list[Arm], datasets: list[str], best: str) -> list[Check]:
    """A claim to beat several rivals is judged by the strongest, which comes first."""
    checks = [_gain(own, rival, datasets) for rival in rivals]
    checks.sort(key=lambda check: check.found.mean.value if check.found.per_set else np.inf)
    return [_where(checks[0], best), *checks[1:]]


def _of_losses(studies: Studies) -> list[Claim]:
    fmm = dosa(studies("mll"), "fmm")

    def claim(text: str, table: str, printed: str, study: str, loss: str, more: str = "") -> Claim:
        datasets, rival = paper.printed_with("fmm", printed), dosa(studies(study), loss)
        ahead = sum(PRINTED_F1[name]["fmm"][1] > PRINTED_F1[name][printed][1] for name in datasets)
        further = [_gain(fmm, rival, datasets, metric) for metric in ("micro_f1", "weighted_f1")]
        further.append(_where(_gain(fmm, rival, PAPER["plain_sets"]), "every set"))
        evidence = f"{table}: fmm has the higher macro F1 on {ahead} of {len(datasets)} sets.{more}"
        return Claim(text, evidence, study, _gain(fmm, rival, datasets), further)

    reading = " Its equation for mm has an exponential that its text does without."
    return [
        claim("fmm beats mm", "Table III", "mm", "mll", "mm"),
        claim(
            "fmm beats mm as printed (mm_exp)", "Table III", "mm", "printed_loss", "mm_exp", reading
        ),
        claim("Stopping the gradient helps", "Table II", "fmm_grad", "mll", "fmm_grad"),
    ]


def _of_depth(studies: Studies) -> Claim:
    dataset, best = PAPER["depth_figure"]["dataset"], PAPER["depth_figure"]["best"]
    arms = {
        depth: arm.named(counted(depth, "layer"))
        for depth, arm in paper.depths(studies, "fmm").items()
    }
    own = arms.pop(best, Arm(f"{best} layers", {}))
    rivals = list(arms.values()) or [Arm("another depth", {})]
    hardest, *rest = _against_the_best(own, rivals, [dataset], "the best other depth")
    text = f"{best} hidden layers are best on {dataset}"
    return Claim(text, "Figure 2, by test scores. It gives no numbers.", "mll", hardest, rest)


def _of_rare_labels(studies: Studies) -> list[Claim]:
    found = []
    for index, (metric, what) in enumerate(
        zip(paper.RARE_METRICS, ("the rarest label", "F_iw"), strict=True)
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
            found.append(
                Claim(text, evidence, study, _gain(fmm, mm, list(PRINTED_RARE), metric), further)
            )
    return found


def _of_margins(studies: Studies) -> Claim:
    fmm = dosa(studies("mll"), "fmm")
    shown = paper.margin_sets(studies)
    check = rarity_and_margin(fmm, list(dict.fromkeys([*shown.values(), *shown])))
    for wanted, dataset in shown.items():
        if dataset != wanted:
            check = _where(check, f"with {dataset} in place of {wanted}")
    further = [_where(rarity_and_margin(fmm, PAPER["plain_sets"]), "every set")]
    evidence = f"Figure 3, on {listed(PAPER['margin_figure']['datasets'])}. It gives no numbers."
    return Claim("Rarer labels learn larger margins", evidence, "mll", check, further)


def rarity_and_margin(arm: Arm, datasets: list[str]) -> Check:
    """No test row has a say in a margin, so only the seeds are resampled."""
    shown = arm.on(datasets)
    correlations = {dataset: _correlations(runs) for dataset, runs in shown.runs.items()}
    per_set = {
        name: over_seeds(name, values) for name, values in correlations.items() if len(values)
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


def _of_continual_learning(studies: Studies) -> list[Claim]:
    datasets = PAPER["continual_sets"]
    orders = studies("cmll", "file"), studies("cmll", "shuffled")
    evidence = "Figure 4: fmm is best overall, most clearly on flags. It gives no numbers."
    found = []
    for rivals in ([sea(each, "mm") for each in orders], [cifdm(each) for each in orders]):
        check, shuffled = (
            _gain(sea(order, "fmm"), rival, datasets)
            for order, rival in zip(orders, rivals, strict=True)
        )
        further = [_where(shuffled, "shuffled rows")]
        further.append(_gain(sea(orders[0], "fmm"), rivals[0], datasets, "micro_f1"))
        check = replace(check, quantity=f"final {check.quantity}")
        found.append(
            Claim(f"SEA with fmm beats {rivals[0].name}", evidence, "cmll", check, further)
        )
    return found


def _of_outputs(studies: Studies) -> Claim:
    outputs, datasets = studies("outputs"), PAPER["plain_sets"]

    fmm, mm = (dosa(studies("mll"), loss).named(f"two with {loss}") for loss in ("fmm", "mm"))
    single = [arm.named(f"one with {arm.name}") for arm in paper.single_outputs(outputs)]
    check, *further = _against_the_best(fmm, single, datasets, "the best single output")
    further += [_gain(mm, one, datasets) for one in single]
    evidence = "The premise of its design. None of its tables or figures tests it."
    return Claim("Two outputs beat one", evidence, "outputs", check, further)
