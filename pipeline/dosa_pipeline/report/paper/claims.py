"""The paper's eight claims, each as a paired difference on the data sets where it makes them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dosa_pipeline.report.paper import margins
from dosa_pipeline.report.paper.lookup import PaperStudies, depths, dosa, margin_sets, sea
from dosa_pipeline.report.paper.printed import (
    PAPER,
    PRINTED_F1,
    PRINTED_RARE,
    RARE_METRICS,
    printed_with,
)
from dosa_pipeline.report.render.cells import METRIC_NAMES, listed
from dosa_pipeline.report.stats.arms import Arm, Difference, difference
from dosa_pipeline.report.stats.significance import SMALLEST_GAIN, contests


@dataclass(frozen=True, eq=False)
class Check:
    """A quantity that is above 0 if the claim holds."""

    quantity: str
    datasets: list[str]  # the wanted ones, which `found` may not all have
    found: Difference
    choice: str = ""  # where the paper leaves something open, what we chose: "with shuffled rows"
    flat: float = 0  # a value that is nearer to 0 does not bear the claim out

    @cached_property
    def verdict(self) -> str:
        return contests([self.found], self.flat)[0].verdict(self.flat or SMALLEST_GAIN)


@dataclass(frozen=True, eq=False)
class Claim:
    text: str
    evidence: str  # the paper's
    check: Check  # gives the verdict
    further: list[Check]  # other readings of the same claim


def claims(studies: PaperStudies) -> list[Claim]:
    """The central one comes first."""
    return [
        *_of_losses(studies),
        _of_depth(studies),
        *_of_rare_labels(studies),
        _of_margins(studies),
        *_of_continual_learning(studies),
    ]


def _gain(
    first: Arm, second: Arm, datasets: list[str], metric: str = "macro_f1", choice: str = ""
) -> Check:
    quantity = f"{METRIC_NAMES[metric]}, {first.name} − {second.name}"
    return Check(quantity, datasets, difference(first.on(datasets), second, metric), choice)


def _everywhere(check: Check) -> Check:
    return replace(check, quantity=f"{check.quantity}, every set")


def _of_losses(studies: PaperStudies) -> list[Claim]:
    fmm = dosa(studies("mll"), "fmm")

    def claim(text: str, table: str, loss: str, choice: str = "") -> Claim:
        datasets, rival = printed_with("fmm", loss), dosa(studies("mll"), loss)
        ahead = sum(PRINTED_F1[name]["fmm"][1] > PRINTED_F1[name][loss][1] for name in datasets)
        further = [_gain(fmm, rival, datasets, metric) for metric in ("micro_f1", "weighted_f1")]
        further.append(_everywhere(_gain(fmm, rival, PAPER["plain_sets"])))
        evidence = f"{table}: fmm has the higher macro F1 on {ahead} of {len(datasets)} sets."
        return Claim(text, evidence, _gain(fmm, rival, datasets, choice=choice), further)

    central = claim("fmm beats mm", "Table III", "mm", "if the plain loss follows the text")
    as_printed = "if that loss follows the printed equation"
    mm_exp = dosa(studies("printed_loss"), "mm_exp")
    central.further.insert(0, _gain(fmm, mm_exp, central.check.datasets, choice=as_printed))
    return [central, claim("Stopping the gradient helps", "Table II", "fmm_grad")]


def _of_depth(studies: PaperStudies) -> Claim:
    """It must beat every other depth, so the strongest of them decides."""
    dataset, best = PAPER["depth_figure"]["dataset"], PAPER["depth_figure"]["best"]
    arms, absent = depths(studies, "fmm"), Arm("", {})
    own = arms.pop(best, absent)
    checks = [_gain(own, rival, [dataset]) for rival in arms.values() or [absent]]
    checks.sort(key=lambda check: check.found.mean.value if check.found.per_set else np.inf)
    text = f"{best} hidden layers are best on {dataset}"
    return Claim(text, "Figure 2, by test scores.", checks[0], checks[1:])


def _of_rare_labels(studies: PaperStudies) -> list[Claim]:
    mll, found = studies("mll"), []
    for index, what in enumerate(("the rarest label", "F_iw")):
        metric = RARE_METRICS[index]
        ahead = sum(row["fmm"][index] > row["mm"][index] for row in PRINTED_RARE.values())
        evidence = f"Table IV: fmm is ahead on {ahead} of {len(PRINTED_RARE)} sets."
        check, on_all_labels, on_every_set = (
            _gain(dosa(each, "fmm"), dosa(each, "mm"), datasets, metric, choice)
            for each, datasets, choice in (
                (mll, list(PRINTED_RARE), "with the paper's labels"),
                (studies("all_labels"), list(PRINTED_RARE), "with all labels"),
                (mll, PAPER["plain_sets"], ""),
            )
        )
        further = [on_all_labels, _everywhere(on_every_set)]
        found.append(Claim(f"fmm helps {what}", evidence, check, further))
    return found


def _of_margins(studies: PaperStudies) -> Claim:
    def check(datasets: list[str], choice: str) -> Check:
        found = margins.by_data_set(dosa(studies("mll"), "fmm").on(datasets), margins.rarer_half)
        quantity = "relative Δ in margin, rarer − commoner half of the labels"
        return Check(quantity, datasets, found, choice, margins.FLAT)

    shown = margin_sets(studies)
    stand_ins = [f"with {name} in place of {own}" for own, name in shown.items() if name != own]
    own = check(list(dict.fromkeys([*shown.values(), *shown])), ", ".join(stand_ins))
    further = [_everywhere(check(PAPER["plain_sets"], ""))]
    evidence = f"Figure 3, on {listed(shown)}."
    return Claim("Rarer labels learn larger margins", evidence, own, further)


def _of_continual_learning(studies: PaperStudies) -> list[Claim]:
    """The paper does not say in which order its tasks take the rows, or the labels."""
    datasets, found = PAPER["continual_sets"], []
    orders = [studies("cmll", "file"), studies("cmll", "shuffled"), *studies.orders("label_order")]
    for rival, arms in {
        "SEA with mm": [sea(each, "mm") for each in orders],
        "CIFDM": [each.arm("cifdm") for each in orders],
    }.items():
        check, *further = (
            _gain(sea(each, "fmm"), arm, datasets, choice=f"with {each.order_name}")
            for each, arm in zip(orders, arms, strict=True)
        )
        further.append(_gain(sea(orders[0], "fmm"), arms[0], datasets, "micro_f1"))
        evidence = "Figure 4: fmm is best overall, most clearly on flags."
        found.append(Claim(f"SEA with fmm beats {rival}", evidence, check, further))
    return found
